package apache

import (
	"context"
	"fmt"
	"os"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/cmd"
	"salt/state/need"
	"salt/state/value"
)

const root = "/etc/apache2/"

// kind is one of the things that Debian's a2en and a2dis programs switch.
type kind struct {
	noun   string // as in the state module's name
	word   string // as in the programs' names
	folder string // before -available and -enabled
	ending string
}

func kinds() []kind {
	return []kind{{"module", "mod", "mods", ".load"}, {"site", "site", "sites", ".conf"},
		{"conf", "conf", "conf", ".conf"}}
}

type switchArgs struct {
	Name string `arg:"name,required,alias=mod,alias=site,alias=conf" doc:"Its name."`
}

// setting is a thing of one kind being on, or off.
type setting struct {
	kind
	on bool
}

func (k kind) functions() []function.Function {
	check := func(ctx context.Context, env *function.Env, a switchArgs) (bool, error) {
		return k.enabled(ctx, env, a.Name)
	}
	return []function.Function{
		function.Query("check_"+k.word+"_enabled", "Report whether a "+k.noun+" is enabled.", check),
		function.Define("a2en"+k.word, "Enable a "+k.noun+".", setting{k, true}.call),
		function.Define("a2dis"+k.word, "Disable a "+k.noun+".", setting{k, false}.call),
	}
}

func (k kind) states() function.Module {
	return function.Module{Name: "apache_" + k.noun, States: []function.State{
		function.DefineState("enabled", "Enable one of Apache's "+k.noun+"s.", setting{k, true}.plan),
		function.DefineState("disabled", "Disable one of Apache's "+k.noun+"s.", setting{k, false}.plan),
	}}
}

// base returns a name without its ending, and under Debian's name for the default site.
func (k kind) base(name string) string {
	name = strings.TrimSuffix(strings.TrimSuffix(name, ".conf"), k.ending)
	if k.noun == "site" && name == "default" && !localfs.Exists(k.path("available", name)) {
		return "000-default"
	}
	return name
}

func (k kind) path(side, base string) string {
	return root + k.folder + "-" + side + "/" + base + k.ending
}

// listsInSysconfig is true on SUSE, whose a2enmod keeps a list in place of links.
func (k kind) listsInSysconfig() bool {
	return k.noun == "module" && !localfs.IsDir(root+"mods-available") && localfs.Exists("/etc/sysconfig/apache2")
}

func (k kind) enabled(ctx context.Context, env *function.Env, name string) (bool, error) {
	// The programs take a name for a glob.
	if name == "" || strings.ContainsAny(name, "/*?[{") || name[0] == '-' {
		return false, fmt.Errorf("'%s' is not the name of a %s", name, k.noun)
	}
	if k.listsInSysconfig() {
		report, err := cmd.Program{Argv: []string{"a2enmod", "-q", name}}.Run(ctx, env)
		return report.Retcode == 0, err
	}
	_, err := os.Lstat(k.path("enabled", k.base(name)))
	return err == nil, nil
}

func (s setting) pick(on, off string) string {
	if s.on {
		return on
	}
	return off
}

func (s setting) set(ctx context.Context, env *function.Env, name string) error {
	if _, err := s.enabled(ctx, env, name); err != nil {
		return err
	}
	// For some modules a2dismod asks again. Its --force would also disable those that depend on them.
	program := cmd.Program{Argv: []string{s.pick("a2en", "a2dis") + s.word, s.base(name)}, Stdin: "Yes, do as I say!\n"}
	_, err := program.Output(ctx, env)
	if now, _ := s.enabled(ctx, env, name); err == nil && now != s.on {
		return fmt.Errorf("%s changed nothing", program.Argv[0])
	}
	return err
}

func (s setting) call(ctx context.Context, env *function.Env, a switchArgs) (function.Result, error) {
	word := strings.ToUpper(s.word[:1]) + s.word[1:]
	result, status := function.Result{}, s.pick("enabled", "disabled")
	if err := s.set(ctx, env, a.Name); err != nil {
		if localfs.Exists(s.path("available", s.base(a.Name))) || need.Of(err) != nil {
			return result, err
		}
		result.Retcode, status = 1, "Not found"
	}
	result.Value = value.NewDict(
		"Name", "Apache2 "+s.pick("Enable ", "Disable ")+word, word, a.Name, "Status", word+" "+a.Name+" "+status)
	return result, nil
}

func (s setting) plan(ctx context.Context, env *function.Env, a switchArgs) (function.Plan, error) {
	verb := s.pick("enable", "disable")
	if enabled, err := s.enabled(ctx, env, a.Name); err != nil || enabled == s.on {
		return function.Unchanged("%s already %sd.", a.Name, verb), err
	}
	failed := fmt.Sprintf("Failed to %s %s Apache %s", verb, a.Name, s.noun)
	if path := s.path("available", s.base(a.Name)); s.on && !s.listsInSysconfig() && !localfs.Exists(path) {
		return function.Plan{}, need.Missing(need.Path, path, "%s (%s does not exist)", failed, path)
	}
	changes := value.NewDict("old", a.Name, "new", nil)
	if s.on {
		changes = value.NewDict("old", nil, "new", a.Name)
	}
	comment := fmt.Sprintf("Apache %s %s is set to be %sd.", s.noun, a.Name, verb)
	return function.Pending(comment, changes, func(ctx context.Context) (function.Outcome, error) {
		if err := s.set(ctx, env, a.Name); err != nil {
			return function.Outcome{}, fmt.Errorf("%s (%w)", failed, err)
		}
		return function.Done("", changes), nil
	}), nil
}
