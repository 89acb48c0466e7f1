package netconfig

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/netinfo"
	"salt/state/value"
)

// link is one network.managed state as it is worked out.
type link struct {
	settings
	format
	env         *function.Env
	path        string
	old, wanted []string
	rewrites    bool
	isUp        bool
}

func isUp(name string) (bool, error) {
	all, err := netinfo.Interfaces()
	labelled := func(a netinfo.Address) bool { return a.Label == name }
	return slices.ContainsFunc(all, func(i netinfo.Interface) bool {
		return i.Up && (i.Name == name || slices.ContainsFunc(i.Addresses, labelled))
	}), err
}

func (l *link) examine() (err error) {
	l.format, err = formatOf(l.env)
	if err = cmp.Or(err, l.check(), refuseNetplan(l.env, "network.managed")); err != nil {
		return err
	}
	l.path, l.old, err = l.read(l.Name, l.Filename)
	if err != nil {
		return err
	}
	l.wanted, err = l.render(&l.settings, l.old)
	if err != nil {
		return err
	}
	l.rewrites = !l.same(l.old, l.wanted)
	l.isUp, err = isUp(l.Name)
	return err
}

// toggles reports whether the interface itself is to be touched. A slave is left to its master.
func (l *link) toggles() bool {
	return !l.FileOnly && l.Type != "slave" && (l.isUp != l.Enabled || l.rewrites && l.isUp)
}

func planManaged(_ context.Context, env *function.Env, a settings) (function.Plan, error) {
	l := &link{settings: a, env: env}
	if err := l.examine(); err != nil || !l.rewrites && !l.toggles() {
		return function.Unchanged("Interface %s is up to date.", l.Name), err
	}
	if !l.FileOnly && env.Proc.Which("ifup") == "" {
		return function.Plan{}, need.Missing(need.Program, "ifup",
			"ifup is not installed, so nothing would read %s", l.path)
	}
	subject, changes := "Interface "+l.Name, value.NewDict()
	would, did := subject+" is set to be brought up or down.", subject+" is up to date."
	switch {
	case l.rewrites && len(l.old) == 0:
		would, did = subject+" is set to be added.", subject+" added."
		changes.Set("interface", "Added network interface.")
	case l.rewrites:
		diff := localfs.Diff(linefile.Join(l.old), linefile.Join(l.wanted))
		would, did = subject+" is set to be updated:\n"+diff, subject+" updated."
		changes.Set("interface", diff)
	}
	switch {
	case !l.toggles():
	case !l.Enabled:
		changes.Set("status", subject+" down")
	case l.isUp:
		changes.Set("status", subject+" restart to validate")
	default:
		changes.Set("status", subject+" is up")
	}
	return function.Pending(would, changes, func(ctx context.Context) (function.Outcome, error) {
		if err := l.apply(ctx); err != nil {
			return function.Outcome{}, err
		}
		return function.Done(did, changes), env.RefreshGrains(ctx)
	}), nil
}

func (l *link) write(lines []string) error {
	if !l.rewrites {
		return nil
	}
	return linefile.Edit(l.path, 0o644, func(file []string) ([]string, error) {
		return l.replace(file, l.Name, lines), nil
	})
}

func (l *link) run(ctx context.Context, tool string) error {
	_, err := toggle(ctx, l.env, l.format, tool, l.Name)
	return err
}

func (l *link) apply(ctx context.Context) error {
	if !l.toggles() {
		return l.write(l.wanted)
	}
	// It goes down under its old settings, so that the addresses and routes of those are removed.
	wasConfigured := l.isUp && len(l.old) > 0
	var lowering error
	if wasConfigured {
		lowering = l.run(ctx, "ifdown")
	}
	err := l.write(l.wanted)
	switch {
	case err == nil && l.Enabled:
		err = l.run(ctx, "ifup")
	case err == nil && wasConfigured:
		return lowering
	case err == nil:
		return l.run(ctx, "ifdown")
	}
	if err == nil || !l.rewrites {
		return err
	}
	return fmt.Errorf("%w\nThe old settings were put back.%s", err, l.restore(ctx, wasConfigured))
}

// restore returns what else went wrong, if anything, as a further line.
func (l *link) restore(ctx context.Context, wasConfigured bool) string {
	if wasConfigured || !l.isUp {
		_ = l.run(ctx, "ifdown") // it undoes whatever part of the new settings took hold, and fails for the rest
	}
	err := l.write(l.old)
	if err == nil && wasConfigured {
		err = l.run(ctx, "ifup")
	}
	if err != nil {
		return "\nThat failed too: " + err.Error()
	}
	return ""
}
