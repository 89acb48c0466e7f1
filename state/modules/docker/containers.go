package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/regex"
	"salt/state/value"
)

// The states of a container.
const (
	running = "running"
	paused  = "paused"
	stopped = "stopped"
)

func stateOf(container *value.Dict) value.Value {
	switch state := container.Dict("State"); {
	case container == nil:
		return nil
	case state.Get("Paused") == true:
		return paused
	case state.Get("Running") == true:
		return running
	}
	return stopped
}

func nameOf(container *value.Dict) string { return strings.TrimPrefix(container.Text("Name"), "/") }

// at is the path of a container, or of one of its actions.
func at(container *value.Dict, action ...string) string {
	return strings.Join(append([]string{containers, container.Text("Id")}, action...), "/")
}

func (e engine) container(ctx context.Context, name string) (*value.Dict, error) {
	return e.inspect(ctx, containers, name)
}

type listing struct {
	All     bool `arg:"all,keyword" doc:"Include stopped containers, or untagged images."`
	Verbose bool `arg:"verbose,keyword" doc:"Add each one's whole description, under Info."`
}

// byID files a listing as Salt does.
func (l listing) byID(ctx context.Context, e engine, kind string, entries []*value.Dict) (*value.Dict, error) {
	all := value.NewDict()
	for _, entry := range entries {
		id, _ := entry.Delete("Id")
		created, _ := entry.Delete("Created")
		seconds, _ := created.(int)
		entry.Set("Time_Created_Epoch", created)
		entry.Set("Time_Created_Local", time.Unix(int64(seconds), 0).Format("2006-01-02 15:04:05 MST"))
		if l.Verbose {
			details, err := e.find(ctx, kind, value.Str(id))
			if err != nil {
				return nil, err
			}
			entry.Set("Info", details.Copy())
		}
		all.Set(id, entry)
	}
	return all, nil
}

func ps(ctx context.Context, env *function.Env, a struct {
	Filters *value.Dict `arg:"filters" doc:"Such as {label: role=web}."`
	listing
}) (*value.Dict, error) {
	entries, err := engineOf(env).list(ctx, get(containers+"/json", "all", a.All, "filters", asFilters(a.Filters)))
	if err != nil {
		return nil, err
	}
	return a.byID(ctx, engineOf(env), containers, entries)
}

func listContainers(ctx context.Context, env *function.Env, a struct {
	All bool `arg:"all" doc:"Include those that are stopped."`
}) (names []string, err error) {
	entries, err := engineOf(env).list(ctx, get(containers+"/json", "all", a.All))
	for _, entry := range entries {
		for _, name := range value.Texts(value.Listify(entry.Get("Names"))) {
			names = append(names, strings.TrimPrefix(name, "/"))
		}
	}
	slices.Sort(names)
	return names, err
}

func exists(ctx context.Context, env *function.Env, a named) (bool, error) {
	container, err := engineOf(env).find(ctx, containers, a.Name)
	return container != nil, err
}

func state(ctx context.Context, env *function.Env, a named) (value.Value, error) {
	container, err := engineOf(env).container(ctx, a.Name)
	return stateOf(container), err
}

func pid(ctx context.Context, env *function.Env, a named) (value.Value, error) {
	container, err := engineOf(env).container(ctx, a.Name)
	return container.Dict("State").Get("Pid"), err
}

func port(ctx context.Context, env *function.Env, a struct {
	named
	Port string `arg:"private_port" doc:"One port of the container's, such as 80 or 53/udp."`
}) (*value.Dict, error) {
	container, err := engineOf(env).container(ctx, a.Name)
	ports := value.NewDict()
	for key, bindings := range container.Dict("NetworkSettings").Dict("Ports").All() {
		if a.Port == "" || a.Port == key || regex.Glob(a.Port+"/*", value.Str(key)) {
			ports.Set(key, bindings)
		}
	}
	return ports, err
}

// change does an action that should leave a container in some state, and reports as Salt does.
func (e engine) change(ctx context.Context, name, action, expected string, query ...value.Value) (*value.Dict, error) {
	container, err := e.container(ctx, name)
	if err != nil {
		return nil, err
	}
	before := stateOf(container)
	report := value.NewDict("result", false, "state", value.NewDict("old", before, "new", before))
	switch {
	case before == expected && action != "restart":
		report.Set("comment", fmt.Sprintf("Container '%s' already %s", name, expected))
		return report, nil
	case before == paused && action == "start":
		report.Set("comment", fmt.Sprintf("Container '%s' is paused, cannot start", name))
		return report, nil
	}
	if err := e.do(ctx, post(at(container, action), query...)); err != nil {
		return nil, err
	}
	container, err = e.find(ctx, containers, container.Text("Id"))
	report.Dict("state").Set("new", stateOf(container))
	report.Set("result", stateOf(container) == expected || container == nil && expected == stopped)
	return report, err
}

func changing(action, expected string) func(context.Context, *function.Env, named) (*value.Dict, error) {
	return func(ctx context.Context, env *function.Env, a named) (*value.Dict, error) {
		return engineOf(env).change(ctx, a.Name, action, expected)
	}
}

type stopArgs struct {
	named
	Timeout *int `arg:"timeout" doc:"Seconds until it is killed; the default is its own, or 10."`
	Unpause bool `arg:"unpause" doc:"Stop it even if it is paused."`
}

func stop(ctx context.Context, env *function.Env, a stopArgs) (*value.Dict, error) {
	e := engineOf(env)
	container, err := e.container(ctx, a.Name)
	if err != nil {
		return nil, err
	}
	if stateOf(container) == paused && !a.Unpause {
		return value.NewDict("result", false, "state", value.NewDict("old", paused, "new", paused), "comment",
			"Container '"+a.Name+"' is paused, run with unpause=True to unpause before stopping"), nil
	}
	if stateOf(container) == paused {
		if err := e.do(ctx, post(at(container, "unpause"))); err != nil {
			return nil, err
		}
	}
	grace, _ := container.Dict(ownSection).Get("StopTimeout").(int)
	e.timeout += time.Duration(*cmp.Or(a.Timeout, &grace)) * time.Second
	report, err := e.change(ctx, a.Name, "stop", stopped, "t", value.From(a.Timeout))
	if err == nil {
		report.Dict("state").Set("old", stateOf(container))
	}
	return report, err
}

func restart(ctx context.Context, env *function.Env, a struct {
	named
	Timeout int `arg:"timeout" default:"10" doc:"Seconds until it is killed."`
}) (*value.Dict, error) {
	e := engineOf(env)
	e.timeout += time.Duration(a.Timeout) * time.Second
	report, err := e.change(ctx, a.Name, "restart", running, "t", a.Timeout)
	if report.Get("result") == true {
		report.Set("restarted", true)
	}
	return report, err
}

func signal(ctx context.Context, env *function.Env, a struct {
	named
	Signal string `arg:"signal,required" doc:"Such as SIGHUP."`
}) (bool, error) {
	return true, engineOf(env).do(ctx, post(containers+"/"+a.Name+"/kill", "signal", a.Signal))
}

func wait(ctx context.Context, env *function.Env, a struct {
	named
	Tolerant bool `arg:"ignore_already_stopped" doc:"Succeed if it has stopped already."`
	Strict   bool `arg:"fail_on_exit_status" doc:"Fail unless its exit status is 0."`
}) (*value.Dict, error) {
	e := engineOf(env)
	container, err := e.find(ctx, containers, a.Name)
	if container == nil {
		return value.NewDict("result", a.Tolerant, "comment", "Container '"+a.Name+"' absent"), err
	}
	ended, err := e.unhurried().dict(ctx, post(at(container, "wait")))
	status, already := ended.Get("StatusCode"), stateOf(container) == stopped
	report := value.NewDict("result", (!already || a.Tolerant) && (!a.Strict || status == 0),
		"state", value.NewDict("old", stateOf(container), "new", stopped), "exit_status", status)
	if already {
		report.Set("comment", "Container '"+a.Name+"' already stopped")
	}
	return report, err
}

func rename(ctx context.Context, env *function.Env, a struct {
	named
	NewName string `arg:"new_name,required" doc:"Its new name."`
}) (bool, error) {
	return true, engineOf(env).do(ctx, post(containers+"/"+a.Name+"/rename", "name", a.NewName))
}

type removal struct {
	Force   bool `arg:"force" doc:"Kill it if it runs."`
	Volumes bool `arg:"volumes" doc:"Remove its anonymous volumes too."`
	Stop    bool `arg:"stop,keyword" doc:"Stop it if it runs."`
	Timeout *int `arg:"timeout,keyword" doc:"Seconds until stopping becomes killing."`
}

// of removes a container, and returns its id in a list.
func (r removal) of(ctx context.Context, e engine, container *value.Dict) (*value.List, error) {
	if stateOf(container) != stopped && !r.Force {
		if !r.Stop {
			const words = "Container '%s' is running, use force=True to forcibly remove this container"
			return nil, fmt.Errorf(words, nameOf(container))
		}
		if _, err := stop(ctx, e.env, stopArgs{named{container.Text("Id")}, r.Timeout, true}); err != nil {
			return nil, err
		}
	}
	err := e.do(ctx, remove(at(container), "force", r.Force, "v", r.Volumes))
	if container.Dict(hostSection).Get("AutoRemove") == true && refused(err, http.StatusConflict) {
		err = e.do(ctx, post(at(container, "wait"), "condition", "removed"))
	}
	if err != nil && !notFound(err) {
		return nil, err
	}
	if err := os.Remove(e.receiptPath(container)); !errors.Is(err, os.ErrNotExist) && err != nil {
		e.env.Log.Warn("cannot forget a removed container", "error", err)
	}
	return value.NewList(container.Get("Id")), nil
}

func rm(ctx context.Context, env *function.Env, a struct {
	named
	removal
}) (*value.List, error) {
	container, err := engineOf(env).container(ctx, a.Name)
	if err != nil {
		return nil, err
	}
	return a.of(ctx, engineOf(env), container)
}
