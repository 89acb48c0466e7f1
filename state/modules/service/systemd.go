package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/regex"
)

type systemd struct {
	env     *function.Env
	offline bool
}

func (d systemd) abilities() abilities {
	return abilities{
		offline: d.offline, queues: true, explainsFailure: true,
		masks: d, reloadUnits: d.reload, recentLog: d.journal,
	}
}

func unitOf(name string) string {
	switch path.Ext(name) {
	case ".service", ".socket", ".device", ".mount", ".automount", ".swap", ".target", ".path", ".timer", ".slice", ".scope":
		return name
	}
	return name + ".service"
}

func (systemd) masked(_ context.Context, name string, runtime bool) (bool, error) {
	dir := "/etc/systemd/system/"
	if runtime {
		dir = "/run/systemd/system/"
	}
	target, _ := os.Readlink(dir + unitOf(name))
	return target == "/dev/null", nil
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

// unit is what systemd says of one. It is empty while systemd is offline.
type unit struct {
	id, loadState, activeState string
	outdated                   bool // its files have changed since systemd read them
}

func (d systemd) describe(ctx context.Context, name string) (unit, error) {
	if b, ok := d.dial(); ok {
		defer b.close()
		// systemctl words a refusal better, and escapes a name that needs it.
		if u, err := b.describe(ctx, unitOf(name)); err == nil {
			return u, nil
		}
	}
	properties, err := d.properties(ctx, name, "--property=Id,LoadState,ActiveState,NeedDaemonReload")
	return unit{
		id: properties["Id"], loadState: properties["LoadState"], activeState: properties["ActiveState"],
		outdated: properties["NeedDaemonReload"] == "yes",
	}, err
}

func (d systemd) properties(ctx context.Context, name string, options ...string) (map[string]string, error) {
	out, err := d.control(ctx, name, append([]string{"show"}, options...)...)
	properties := map[string]string{}
	for _, line := range linefile.Split(out) {
		key, text, _ := strings.Cut(line, "=")
		properties[key] = text
	}
	return properties, err
}

// show describes a unit, having had systemd read the unit's files again if it is behind them.
func (d systemd) show(ctx context.Context, name string) (unit, error) {
	if d.offline {
		return unit{}, nil
	}
	u, err := d.describe(ctx, name)
	behind := u.outdated || u.loadState == "not-found" && unitFileExists(name)
	if err != nil || !behind || d.env.Test || d.env.Inert {
		return u, err
	}
	if err := d.reload(ctx); err != nil {
		return unit{}, err
	}
	return d.describe(ctx, name)
}

func (d systemd) exists(ctx context.Context, name string) (bool, error) {
	if found := unitFileExists(name); found || d.offline {
		return found, nil
	}
	u, err := d.show(ctx, name)
	return u.loadState != "not-found", err
}

func (d systemd) condition(ctx context.Context, name string) (condition, error) {
	u, err := d.show(ctx, name)
	switch u.activeState {
	case "active", "reloading", "refreshing":
		return up, err
	case "activating", "deactivating":
		return restless, err
	}
	return down, err
}

// realName resolves an alias, which can be neither asked about nor enabled.
func (d systemd) realName(ctx context.Context, name string) string {
	if u, _ := d.show(ctx, name); u.id != "" {
		return u.id
	}
	for _, file := range unitPaths(unitOf(name)) {
		target := filepath.Base(localfs.RealPath(file))
		if localfs.IsFile(file) && path.Ext(target) == path.Ext(file) && !strings.Contains(target, "@.") {
			return target
		}
	}
	return name
}

func (d systemd) command(ctx context.Context, verb, name string, noBlock bool) error {
	switchesBoot := verb == "enable" || verb == "disable"
	if d.offline && !switchesBoot {
		return fmt.Errorf("Cannot run in offline mode: systemd is not running, so it cannot %s %s", verb, name)
	}
	var err error
	if switchesBoot {
		name = d.realName(ctx, name)
	} else if _, err = d.show(ctx, name); err != nil {
		return err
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

func (d systemd) journal(ctx context.Context, name string, since time.Time) string {
	if d.offline {
		return ""
	}
	// Without a journal there is nothing to add, so errors are dropped. The first call waits for what is in flight.
	_, _ = d.env.Proc.Run(ctx, proc.Command{Argv: []string{"journalctl", "--sync"}, Timeout: 5 * time.Second})
	lines, _ := d.env.Proc.Output(ctx, "journalctl", "--quiet", "--no-pager", "--output=cat", "--lines=15",
		fmt.Sprintf("--since=@%d", since.Unix()), "--unit="+d.realName(ctx, name))
	return lines
}
