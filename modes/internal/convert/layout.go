package convert

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/modes/install"
	"salt/state/proc"
	"salt/state/store"
)

const (
	recordFile = folder + "/conversion.json"
	// asideSuffix marks a file of Python Salt's that ours has taken the place of.
	asideSuffix = ".python-salt"
	unitDir     = "/usr/lib/systemd/system"
	packageName = "salt-go"
)

// record is what a conversion did. It is written before each step, so that half of one can be undone.
type record struct {
	Aside   []string `json:"aside"`
	Created []string `json:"created"`
}

func (r record) save() error {
	data, _ := json.Marshal(r) // text always encodes
	return store.WriteFile(recordFile, data, 0o600)
}

func loadRecord() (r record, err error) {
	data, err := os.ReadFile(recordFile)
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	return r, err
}

// inTheWay lists the files that have the names of ours, or would be found before them.
func inTheWay() (paths []string) {
	candidates := []string{Program, filepath.Join(unitDir, service), "/etc/systemd/system/" + service}
	if merged, _ := filepath.EvalSymlinks("/lib"); merged != "/usr/lib" {
		candidates = append(candidates, "/lib/systemd/system/"+service)
	}
	for _, tool := range []string{"salt-minion", "salt-call", "salt-proxy"} {
		candidates = append(candidates, "/usr/bin/"+tool)
		if target, _ := filepath.EvalSymlinks("/usr/local/bin/" + tool); filepath.Base(target) != "salt" {
			candidates = append(candidates, "/usr/local/bin/"+tool)
		}
	}
	return slices.DeleteFunc(candidates, func(path string) bool { return !exists(path) })
}

// divert tells dpkg, where there is one, that a path is our package's. An upgrade or
// a removal of Python Salt's then touches the file that was set aside, and not ours.
func divert(ctx context.Context, action, path string) error {
	if (proc.Context{Environ: &proc.Environ{}}).Which("dpkg-divert") == "" {
		return nil
	}
	names := []string{path}
	if path == filepath.Join(unitDir, service) { // a package may know it by its name from before /usr was merged
		names = append(names, strings.TrimPrefix(path, "/usr"))
	}
	for _, name := range names {
		err := run(ctx, "dpkg-divert", "--quiet", "--no-rename", "--package", packageName, "--divert", name+asideSuffix, action, name)
		if err != nil {
			return err
		}
	}
	return nil
}

// layOut installs what our package would.
func (c Change) layOut(ctx context.Context) error {
	done := record{Aside: inTheWay()}
	for _, tool := range install.Tools() {
		if path := "/usr/bin/" + tool; !exists(path) {
			done.Created = append(done.Created, path)
		}
	}
	if unit := filepath.Join(unitDir, service); !exists(unit) {
		done.Created = append(done.Created, unit)
	}
	if err := done.save(); err != nil {
		return err
	}
	for _, path := range done.Aside {
		if err := divert(ctx, "--add", path); err != nil {
			return err
		}
		if err := os.Rename(path, path+asideSuffix); err != nil {
			return err
		}
	}
	if err := copyProgram(ownCopy, Program); err != nil {
		return err
	}
	var made strings.Builder
	err := install.Run(install.Options{
		Program: Program, Tools: install.Tools(), Manuals: c.Manuals,
		ConfigDir: c.ConfigDir, UnitDir: unitDir, Daemons: []string{"minion"},
	}, &made)
	for line := range strings.Lines(made.String()) {
		// What is made among the config stays, since the administrator may come to use it.
		path, created := strings.CutPrefix(strings.TrimSpace(line), "created ")
		if created && !strings.HasPrefix(path, c.ConfigDir) && !slices.Contains(slices.Concat(done.Aside, done.Created), path) {
			done.Created = append(done.Created, path)
		}
	}
	return errors.Join(err, done.save())
}

// restorePython undoes as much of layOut as was done.
func restorePython(ctx context.Context) error {
	done, err := loadRecord()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	failure := remove(done.Created...)
	for _, path := range done.Aside {
		if exists(path + asideSuffix) {
			failure = errors.Join(failure, os.Rename(path+asideSuffix, path))
		}
		_ = divert(ctx, "--remove", path) // it may never have been added, and the minion must come back regardless
	}
	if failure != nil {
		return failure
	}
	return remove(recordFile)
}

func checkWayBack() error {
	done, err := loadRecord()
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("this host was not converted by manage.convert")
	}
	for _, path := range done.Aside {
		if !exists(path + asideSuffix) {
			return fmt.Errorf("%s is gone, so Python Salt has been removed; install its package again by hand", path+asideSuffix)
		}
	}
	return err
}
