package mount

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/machine"
	"salt/state/value"
)

func describeSwap(s machine.Swap) *value.Dict {
	return value.NewDict(
		"type", s.Type, "size", strconv.Itoa(s.Size), "used", strconv.Itoa(s.Used),
		"priority", strconv.Itoa(s.Priority),
	)
}

func listSwaps(context.Context, *function.Env, function.NoArgs) (*value.Dict, error) {
	listed := value.NewDict()
	for _, s := range machine.Swaps() {
		listed.Set(escape(s.Path), describeSwap(s))
	}
	return listed, nil
}

type swapName struct {
	Name string `arg:"name,required" doc:"The device or file."`
}

// stats describes the swap space, or is nil if it is not in use.
func (n swapName) stats(ctx context.Context, env *function.Env) *value.Dict {
	path, err := resolveDevice(ctx, env, n.Name)
	for _, s := range machine.Swaps() {
		if err == nil && localfs.RealPath(s.Path) == path {
			return describeSwap(s)
		}
	}
	return nil
}

type swapOnArgs struct {
	swapName
	Priority *int `arg:"priority" doc:"Space of a higher priority is used first."`
}

func swapOn(ctx context.Context, env *function.Env, a swapOnArgs) (*value.Dict, error) {
	if stats := a.stats(ctx, env); stats != nil {
		return value.NewDict("stats", stats, "new", false), nil
	}
	argv := []string{"swapon"}
	if a.Priority != nil {
		argv = append(argv, "-p", strconv.Itoa(*a.Priority))
	}
	if _, err := env.Proc.Output(ctx, append(argv, "--", a.Name)...); err != nil {
		return nil, err
	}
	stats := a.stats(ctx, env)
	if stats == nil {
		return nil, fmt.Errorf("swapon succeeded, but the kernel does not list %s", a.Name)
	}
	return value.NewDict("stats", stats, "new", true), nil
}

func swapOff(ctx context.Context, env *function.Env, a swapName) (function.Result, error) {
	if a.stats(ctx, env) == nil {
		return function.Result{}, nil
	}
	_, err := env.Proc.Output(ctx, "swapoff", "--", a.Name)
	return env.Succeeded(err)
}

type swapArgs struct {
	swapName
	Persist bool `arg:"persist" default:"true" doc:"Record it in fstab."`
	table
}

// recorded reports whether fstab has the space under any of its names. Such an entry keeps its options.
func (a swapArgs) recorded(ctx context.Context, env *function.Env) (bool, error) {
	all, err := a.entries()
	return slices.ContainsFunc(all, func(e entry) bool {
		if e.fstype != "swap" || e.device == a.Name {
			return e.fstype == "swap"
		}
		ours, oursErr := resolveDevice(ctx, env, a.Name)
		theirs, theirsErr := resolveDevice(ctx, env, e.device)
		return cmp.Or(oursErr, theirsErr) == nil && ours == theirs
	}), err
}

func planSwap(ctx context.Context, env *function.Env, a swapArgs) (function.Plan, error) {
	recorded, err := a.recorded(ctx, env)
	if err != nil {
		return function.Plan{}, err
	}
	inUse := a.stats(ctx, env) != nil
	toRecord := a.Persist && !recorded
	comment := "Swap " + a.Name + " is set to be activated"
	switch {
	case inUse && !toRecord:
		return function.Unchanged("Swap %s already active", a.Name), nil
	case inUse:
		comment = "Swap " + a.Name + " is set to be added to the fstab and to be activated"
	}
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		report, err := swapOn(ctx, env, swapOnArgs{swapName: a.swapName})
		if err != nil { // then it is not recorded, lest it hold up the next boot
			return function.Failed("Swap %s failed to activate: %v", a.Name, err), nil
		}
		outcome := function.Done("Swap "+a.Name+" already active", value.NewDict())
		if !inUse {
			outcome = function.Done("Swap "+a.Name+" activated", report.Dict("stats"))
		}
		if !toRecord {
			return outcome, nil
		}
		fresh := record{matching: matching{table: a.table}, wanted: entry{a.Name, "none", "swap", "defaults", "0", "0"}}
		if err := fresh.write(); err != nil {
			return outcome, err
		}
		outcome.Comment += ". Added new entry to the fstab."
		outcome.Changes.Set("persist", "new")
		return outcome, nil
	}), nil
}
