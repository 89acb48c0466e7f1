package proxy

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"salt/state/function"
	"salt/state/value"
)

// dummy is Salt's pretend device, for trying things out. It forgets its changes when the proxy stops.
type dummy struct {
	mu                 sync.Mutex
	services, packages *value.Dict
}

func newDummy() *dummy {
	return &dummy{
		services: value.NewDict("apache", true, "ntp", true, "samba", false),
		packages: value.NewDict("coreutils", "1.0", "apache", "2.4", "tinc", "1.4", "redbull", "999.99"),
	}
}

type named struct {
	Name string `arg:"name,required" doc:"The service or package."`
}

type release struct {
	named
	Version string `arg:"version,keyword" doc:"The version."`
}

// locked declares a function that has the device to itself.
func locked[A any](d *dummy, name, doc string, act func(A) value.Value) function.Function {
	return function.Define(name, doc, func(_ context.Context, _ *function.Env, args A) (value.Value, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		return value.Clone(act(args)), nil
	})
}

func (d *dummy) modules() []function.Module {
	services := func(function.NoArgs) value.Value { return value.NewList(d.services.Keys()...) }
	status := func(a named) value.Value { return d.services.Get(a.Name) == true }
	return []function.Module{{
		Name: "service",
		Functions: []function.Function{
			locked(d, "get_all", "List the services.", services),
			locked(d, "list", "List the services.", services),
			locked(d, "status", "Say whether a service runs.", status),
			locked(d, "running", "Say whether a service runs.", status),
			locked(d, "start", "Start a service.", func(a named) value.Value { d.services.Set(a.Name, true); return "running" }),
			locked(d, "stop", "Stop a service.", func(a named) value.Value { d.services.Set(a.Name, false); return "stopped" }),
			locked(d, "restart", "Restart a service.", func(a named) value.Value { d.services.Set(a.Name, true); return true }),
		},
		States: []function.State{
			function.DefineState("running", "Keep a service running.", func(_ context.Context, _ *function.Env, a named) (function.Plan, error) {
				return d.plan(d.services, a.Name, "running", func(value.Value) value.Value { return true }), nil
			}),
			function.DefineState("dead", "Keep a service stopped.", func(_ context.Context, _ *function.Env, a named) (function.Plan, error) {
				return d.plan(d.services, a.Name, "stopped", func(value.Value) value.Value { return false }), nil
			}),
		},
	}, {
		Name: "pkg",
		Functions: []function.Function{
			locked(d, "list_pkgs", "List the packages with their versions.", func(function.NoArgs) value.Value { return d.packages }),
			locked(d, "version", "Return a package's version.", func(a named) value.Value { return d.packages.Text(a.Name) }),
			locked(d, "remove", "Remove a package.", func(a named) value.Value { d.packages.Delete(a.Name); return d.packages }),
			locked(d, "install", "Install a package.", func(a release) value.Value {
				installed := value.NewDict(a.Name, cmp.Or(a.Version, "1.0"))
				d.packages.Update(installed)
				return installed
			}),
		},
		States: []function.State{
			function.DefineState("installed", "Keep a package installed.", func(_ context.Context, _ *function.Env, a release) (function.Plan, error) {
				return d.plan(d.packages, a.Name, "installed", func(old value.Value) value.Value {
					have, _ := old.(string)
					return cmp.Or(a.Version, have, "1.0")
				}), nil
			}),
		},
	}}
}

func (d *dummy) plan(table *value.Dict, name, condition string, wanted func(old value.Value) value.Value) function.Plan {
	d.mu.Lock()
	defer d.mu.Unlock()
	old := table.Get(name)
	want := wanted(old)
	if want == old {
		return function.Unchanged("%s is already %s", name, condition)
	}
	changes := value.NewDict(name, value.NewDict("old", old, "new", want))
	return function.Pending(fmt.Sprintf("%s would be %s", name, condition), changes, func(context.Context) (function.Outcome, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		table.Set(name, want)
		return function.Done(fmt.Sprintf("%s is now %s", name, condition), changes), nil
	})
}
