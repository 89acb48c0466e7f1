// Package wintask manages tasks of Windows's Task Scheduler, through PowerShell.
// A task carries a digest of the state that made it, by which a later run knows whether it is as wanted.
package wintask

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/modules/internal/powershell"
	"salt/state/value"
)

// Module returns the task functions and states.
func Module() function.Module {
	return function.Module{Name: "task", Functions: []function.Function{
		function.Query("list_tasks", "List the tasks of a folder.",
			func(ctx context.Context, env *function.Env, a folder) ([]string, error) {
				names, err := powershell.Call(ctx, env.Proc, inFolder+" | ForEach-Object TaskName", identity{folder: a}.orders())
				return value.Texts(value.Listify(names)), err
			}),
		function.Define("run", "Start a task.", func(ctx context.Context, env *function.Env, a identity) (bool, error) {
			return true, powershell.Action(env.Proc, "Start-ScheduledTask -TaskName $a.name -TaskPath $a.path", a.orders())(ctx)
		}),
	}, States: []function.State{
		function.DefineState("present", "Have a task that runs one command at one trigger.", present),
		function.DefineState("absent", "Remove a task.", absent),
	}}
}

const (
	inFolder  = `Get-ScheduledTask | Where-Object TaskPath -eq $a.path`
	findTask  = inFolder + ` | Where-Object TaskName -eq $a.name`
	readTask  = findTask + ` | ForEach-Object { @{ source = "$($_.Source)"; cmd = "$($_.Actions[0].Execute)" } }`
	writeTask = `$more = @{}
if ($a.password) { $more = @{ User = $a.user; Password = $a.password } }
$null = Register-ScheduledTask -TaskName $a.name -TaskPath $a.path -Xml $a.xml -Force @more`
)

type folder struct {
	Location string `arg:"location" doc:"The scheduler's folder; by default the top one."`
}

type identity struct {
	Name string `arg:"name,required" doc:"The task's name."`
	folder
}

func (i identity) orders() *value.Dict {
	return value.NewDict("name", i.Name, "path", strings.Replace(`\`+strings.Trim(i.Location, `\`)+`\`, `\\`, `\`, 1))
}

func (i identity) find(ctx context.Context, env *function.Env) (*value.Dict, error) {
	answer, err := powershell.Call(ctx, env.Proc, readTask, i.orders())
	found, _ := answer.(*value.Dict)
	return found, err
}

type presentArgs struct {
	identity
	definition
	Force bool        `arg:"force" doc:"Replace a task of this name that differs."`
	Extra *value.Dict `arg:"**" doc:"Any other of Salt's arguments is refused."`
}

func present(ctx context.Context, env *function.Env, a presentArgs) (function.Plan, error) {
	for name := range a.Extra.All() {
		return function.Refused("'%s' is not supported", name), nil
	}
	unsigned, invalid := a.document("")
	found, err := a.find(ctx, env)
	if err = errors.Join(invalid, err); err != nil {
		return function.Plan{}, err
	}
	signature := fmt.Sprintf("Salt %.16x", sha256.Sum256([]byte(unsigned)))
	if found.Text("source") == signature && found.Text("cmd") == a.Cmd {
		return function.Unchanged("Task %s is present and up to date", a.Name), nil
	}
	if found != nil && !a.Force {
		return function.Refused(`"force=True" will allow the new task to replace the old one`), nil
	}
	document, err := a.document(signature)
	orders := a.orders()
	orders.Update(value.NewDict("xml", document, "user", a.User, "password", a.password()))
	changes := value.NewDict("task_found", value.NewDict("old", found != nil, "new", true),
		"task_info", value.NewDict("cmd", a.Cmd, "trigger_type", a.Trigger))
	return ensure.Change{Planned: changes, Changes: changes,
		Failed: "Failed to make the task"}.By(powershell.Action(env.Proc, writeTask, orders)), err
}

func absent(ctx context.Context, env *function.Env, a identity) (function.Plan, error) {
	if found, err := a.find(ctx, env); found == nil {
		return function.Unchanged("Task %s is not present", a.Name), err
	}
	changes := value.NewDict("task_found", value.NewDict("old", true, "new", false))
	return ensure.Change{Planned: changes, Changes: changes, Failed: "Failed to remove the task"}.
		By(powershell.Action(env.Proc, findTask+" | Unregister-ScheduledTask -Confirm:$false", a.orders())), nil
}
