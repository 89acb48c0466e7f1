package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/proc"
	"salt/state/regex"
)

type systemd struct {
	env     *function.Env
	offline bool
}

func unitOf(name string) string {
	switch path.Ext(name) {
	case ".service", ".socket", ".device", ".mount", ".automount", ".swap", ".target", ".path", ".timer", ".slice", ".scope":
		return name
	}
	return name + ".service"
}

func unitFileExists(name string) bool {
	unit := unitOf(name)
	paths := []string{initScripts + name}
	for _, dir := range []string{"/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"} {
		paths = append(paths, dir+"/systemd/system/"+unit)
		if template, _, instance := strings.Cut(unit, "@"); instance {
			paths = append(paths, dir+"/systemd/system/"+template+"@"+path.Ext(unit))
		}
	}
	return slices.ContainsFunc(paths, func(p string) bool {
		_, err := os.Stat(p)
		return err == nil
	})
}

func isMasked(name string, runtime bool) bool {
	dir := "/etc/systemd/system/"
	if runtime {
		dir = "/run/systemd/system/"
	}
	target, _ := os.Readlink(dir + unitOf(name))
	return target == "/dev/null"
}

// control refuses a glob, which systemctl would apply to every unit that it matches.
func (d systemd) control(ctx context.Context, name string, arguments ...string) (string, error) {
	if regex.IsGlob(name) {
		return "", fmt.Errorf("%q is a pattern, not the name of a service", name)
	}
	return d.env.Proc.Output(ctx, slices.Concat([]string{"systemctl"}, arguments, []string{"--", unitOf(name)})...)
}

func (d systemd) reload(ctx context.Context) error {
	if d.offline {
		return nil // it will read them when it starts
	}
	_, err := d.env.Proc.Output(ctx, "systemctl", "daemon-reload")
	return err
}

// show returns a unit's properties, having had systemd read the unit's files again if it is behind them.
func (d systemd) show(ctx context.Context, name string) (map[string]string, error) {
	properties := map[string]string{}
	for reloaded := false; !d.offline; reloaded = true {
		out, err := d.control(ctx, name, "show", "--property=Id,LoadState,ActiveState,NeedDaemonReload")
		for line := range strings.Lines(out) {
			key, text, _ := strings.Cut(strings.TrimSpace(line), "=")
			properties[key] = text
		}
		behind := properties["NeedDaemonReload"] == "yes" || properties["LoadState"] == "not-found" && unitFileExists(name)
		if err != nil || !behind || reloaded || d.env.Test || d.env.Inert {
			return properties, err
		}
		if err := d.reload(ctx); err != nil {
			return nil, err
		}
	}
	return properties, nil
}

func (d systemd) exists(ctx context.Context, name string) (bool, error) {
	if found := unitFileExists(name); found || d.offline {
		return found, nil
	}
	properties, err := d.show(ctx, name)
	return properties["LoadState"] != "not-found", err
}

func (d systemd) active(ctx context.Context, name string) (bool, error) {
	properties, err := d.show(ctx, name)
	return slices.Contains([]string{"active", "reloading", "refreshing"}, properties["ActiveState"]), err
}

// restless reports a unit that is not up, but that systemd is starting, stopping or keeps restarting.
func (d systemd) restless(ctx context.Context, name string) (bool, error) {
	properties, err := d.show(ctx, name)
	return properties["ActiveState"] == "activating" || properties["ActiveState"] == "deactivating", err
}

// realName resolves an alias, which can be neither asked about nor enabled.
func (d systemd) realName(ctx context.Context, name string) string {
	if properties, _ := d.show(ctx, name); properties["Id"] != "" {
		return properties["Id"]
	}
	return name
}

func (d systemd) boot(ctx context.Context, name string) (bootSetting, error) {
	out, err := d.control(ctx, name, "is-enabled")
	if strings.TrimSpace(out) == "alias" {
		out, err = d.control(ctx, d.realName(ctx, name), "is-enabled")
	}
	if exit, refused := errors.AsType[*proc.ExitError](err); refused && (out != "" || strings.Contains(exit.Stderr, "No such file")) {
		err = nil // that is its way to say no
	}
	switch strings.TrimSpace(out) {
	case "enabled", "alias":
		return bootOn, err
	case "static", "indirect", "generated", "transient":
		return bootFixed, err
	}
	return bootOff, err // also for enabled-runtime, which the next boot forgets
}

func (d systemd) command(ctx context.Context, verb, name string, noBlock bool) error {
	switchesBoot := verb == "enable" || verb == "disable"
	if d.offline && !switchesBoot {
		return fmt.Errorf("Cannot run in offline mode: systemd is not running, so it cannot %s %s", verb, name)
	}
	properties, err := d.show(ctx, name)
	if err != nil {
		return err
	}
	if switchesBoot && properties["Id"] != "" {
		name = properties["Id"]
	}
	if noBlock {
		_, err = d.control(ctx, name, "--no-block", verb)
	} else {
		_, err = d.control(ctx, name, verb)
	}
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && exit.Stderr != "" {
		return refusal{exit}
	}
	return err
}

// refusal is a failure of systemctl, whose own words say it all.
type refusal struct{ *proc.ExitError }

func (r refusal) Error() string { return strings.TrimSpace(r.Stderr) }
func (r refusal) Unwrap() error { return r.ExitError }

func (d systemd) setMask(ctx context.Context, name string, masked, runtime bool) error {
	arguments := []string{"unmask"}
	if masked {
		arguments = []string{"mask"}
	}
	if runtime {
		arguments = append(arguments, "--runtime")
	}
	_, err := d.control(ctx, name, arguments...)
	return err
}

func (d systemd) list(ctx context.Context, filter listFilter) ([]string, error) {
	query := [...][]string{
		listAll: {"list-unit-files"}, listEnabled: {"list-unit-files", "--state=enabled"},
		listDisabled: {"list-unit-files", "--state=disabled"}, listRunning: {"list-units", "--state=running"},
	}[filter]
	out, err := d.env.Proc.Output(ctx, append([]string{"systemctl", "--full", "--plain", "--no-legend", "--no-pager"}, query...)...)
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && exit.Stderr == "" {
		err = nil // an empty list
	}
	var names []string
	for line := range strings.Lines(out) {
		if f := strings.Fields(line); len(f) > 1 && !strings.HasSuffix(f[0], ".scope") {
			names = append(names, strings.TrimSuffix(f[0], ".service"))
		}
	}
	return names, err
}

func (d systemd) job() *function.Env { return d.env }
