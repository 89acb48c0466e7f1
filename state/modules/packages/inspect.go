package packages

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/machine"
	"salt/state/modules/service"
	"salt/state/value"
)

// describe builds a package's details from pairs such as "url=Homepage": our key, and the field that holds it.
func describe(field func(name string) string, pairs string) *value.Dict {
	details := value.NewDict()
	for pair := range strings.FieldsSeq(pairs) {
		key, name, _ := strings.Cut(pair, "=")
		if text := field(name); text != "" {
			details.Set(key, text)
		}
	}
	return details
}

// setDate gives a time both as text and as seconds since 1970.
func setDate(details *value.Dict, key, digits string) {
	if seconds, err := strconv.Atoi(digits); err == nil {
		details.Set(key, time.Unix(int64(seconds), 0).UTC().Format(time.RFC3339))
		details.Set(key+"_time_t", seconds)
	}
}

// among returns the installed packages that were asked for, or all, and the names that stand for none.
func (a several) among(ctx context.Context, s session) (found, missing []string, _ error) {
	have, err := s.inventory(ctx)
	if err != nil {
		return nil, nil, err
	}
	if len(a.Names) == 0 {
		a.Names = []string{"*"}
	}
	for _, pattern := range a.Names {
		for _, name := range have.installed.matching(s.normalize(pattern)) {
			if have.installed[name] == nil {
				missing = append(missing, name)
			} else {
				found = append(found, name)
			}
		}
	}
	return found, missing, nil
}

func infoInstalled(ctx context.Context, s session, a struct {
	several
	FailHard    bool     `arg:"failhard" default:"true" doc:"Fail if one of them is not installed."`
	Attributes  []string `arg:"attr" doc:"Only these details, as a list or parted by commas."`
	AllVersions bool     `arg:"all_versions,unsupported"`
}) (*value.Dict, error) {
	names, missing, err := a.among(ctx, s)
	if len(missing) > 0 && a.FailHard {
		return nil, fmt.Errorf("Error getting packages information: %s is not installed", strings.Join(missing, ", "))
	}
	wanted := strings.Fields(strings.ReplaceAll(strings.Join(a.Attributes, " "), ",", " "))
	byName := value.NewDict()
	for _, name := range names {
		details, err := s.details(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, key := range value.Texts(details.Keys()) {
			if len(wanted) > 0 && !slices.Contains(wanted, key) {
				details.Delete(key)
			}
		}
		byName.Set(name, details)
	}
	return byName, err
}

func fileDict(ctx context.Context, s session, a several) (*value.Dict, error) {
	names, missing, err := a.among(ctx, s)
	byName := value.NewDict()
	for _, name := range names {
		paths, err := s.files(ctx, name)
		if err != nil {
			return nil, err
		}
		byName.Set(name, value.Strings(paths))
	}
	complaints := each(missing, func(name string) string { return "package " + name + " is not installed" })
	return value.NewDict("errors", value.Strings(complaints), "packages", byName), err
}

func fileList(ctx context.Context, s session, a several) (*value.Dict, error) {
	report, err := fileDict(ctx, s, a)
	var paths []string
	for _, listed := range report.Dict("packages").All() {
		paths = append(paths, value.Texts(value.Listify(listed))...)
	}
	slices.Sort(paths)
	return value.NewDict("errors", report.Get("errors"), "files", value.Strings(slices.Compact(paths))), err
}

// servicesToRestart needs none of the programs that Salt asks: the kernel marks code whose file was replaced.
func servicesToRestart(context.Context, *function.Env, function.NoArgs) (names []string, _ error) {
	if !service.SystemdRuns() {
		return nil, errors.New("pkg.services_need_restart needs systemd, to know which service a process belongs to")
	}
	packaged := func(path string) bool {
		folder, _, _ := strings.Cut(path[1:], "/")
		return slices.Contains([]string{"usr", "lib", "lib64", "bin", "sbin", "opt"}, folder)
	}
	all, err := machine.Processes()
	for _, p := range all {
		group, _, isService := strings.Cut(p.ControlGroup()+"/", ".service/")
		if isService && strings.HasPrefix(group, "/system.slice/") && slices.ContainsFunc(p.DeletedCode(), packaged) {
			names = append(names, path.Base(group))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}
