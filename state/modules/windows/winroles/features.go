// Package winroles manages Windows Server's features and the firewall, through PowerShell.
// It reads objects and never printed text, so the machine's language does not matter.
package winroles

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/powershell"
	"salt/state/value"
)

// FeatureModule returns the win_servermanager function and states.
func FeatureModule() function.Module {
	return function.Module{Name: "win_servermanager", Functions: []function.Function{
		function.Query("list_installed", "Return the installed features with their display names.", listInstalled),
	}, States: []function.State{
		function.DefineState("installed", "Install roles and features.", featuresInstalled),
		function.DefineState("removed", "Remove roles and features.", featuresRemoved),
	}}
}

const (
	readFeatures = `Get-WindowsFeature | ForEach-Object {
  @{ name = $_.Name; title = $_.DisplayName; installed = $_.Installed; below = @($_.SubFeatures | ForEach-Object { "$_" }) }
}`
	changeFeatures = `$more = @{}
if ($a.source) { $more.Source = $a.source }
$results = @()
if ($a.add) { $results += Install-WindowsFeature -Name $a.add -IncludeManagementTools @more }
if ($a.remove) { $results += Uninstall-WindowsFeature -Name $a.remove -IncludeManagementTools -Remove:$a.payload }
if ($results | Where-Object { -not $_.Success }) { throw "Windows reports a failure: $($results.ExitCode)" }
$reboot = [bool]($results | Where-Object { "$($_.RestartNeeded)" -eq 'Yes' })
if ($reboot -and $a.restart) { shutdown /r /t 10 }
$reboot`
)

type feature struct {
	name, title string
	installed   bool
	below       []string
}

// features is keyed by lower-case name.
type features map[string]feature

func read(ctx context.Context, env *function.Env) (features, error) {
	answer, err := powershell.Call(ctx, env.Proc, readFeatures, nil)
	all := features{}
	for _, item := range value.Listify(answer) {
		d, _ := item.(*value.Dict)
		f := feature{d.Text("name"), d.Text("title"), d.Get("installed") == true, value.Texts(value.Listify(d.Get("below")))}
		all[strings.ToLower(f.name)] = f
	}
	return all, err
}

func listInstalled(ctx context.Context, env *function.Env, _ function.NoArgs) (map[string]string, error) {
	all, err := read(ctx, env)
	installed := map[string]string{}
	for _, f := range all {
		if f.installed {
			installed[f.name] = f.title
		}
	}
	return installed, err
}

// lacking returns those of the named features, and with recurse of the ones below, that are not yet as wanted.
func (all features) lacking(names []string, installed, recurse bool, exclude []string) (found []string, err error) {
	for _, name := range names {
		f, known := all[strings.ToLower(name)]
		if !known {
			err = errors.Join(err, fmt.Errorf("this machine has no feature named '%s'", name))
		}
		if !known || slices.ContainsFunc(exclude, func(other string) bool { return strings.EqualFold(other, name) }) {
			continue
		}
		if f.installed != installed {
			found = append(found, f.name)
		}
		if recurse {
			below, _ := all.lacking(f.below, installed, true, exclude) // some are listed that this edition lacks
			found = append(found, below...)
		}
	}
	return found, err
}

type featureArgs struct {
	Name     string   `arg:"name,required" doc:"A feature, or several between commas."`
	Features []string `arg:"features" doc:"The features, in place of name."`
	Restart  bool     `arg:"restart" doc:"Reboot if the change needs it."`
}

func split(items []string) []string {
	return strings.FieldsFunc(strings.Join(items, ","), func(r rune) bool { return r == ',' || r == ' ' })
}

func (a featureArgs) names() []string {
	if a.Features == nil {
		return split([]string{a.Name})
	}
	return split(a.Features)
}

func featuresInstalled(ctx context.Context, env *function.Env, a struct {
	featureArgs
	Recurse bool     `arg:"recurse" doc:"Install the features below them too."`
	Source  string   `arg:"source" doc:"Where the features' files are, if not on this machine."`
	Exclude []string `arg:"exclude" doc:"Features to leave out, and to remove."`
}) (function.Plan, error) {
	all, err := read(ctx, env)
	if err != nil {
		return function.Plan{}, err
	}
	add, unknown := all.lacking(a.names(), true, a.Recurse, split(a.Exclude))
	remove, err := all.lacking(split(a.Exclude), false, false, nil)
	if err = errors.Join(unknown, err); err != nil || len(add)+len(remove) == 0 {
		return function.Unchanged("The following features are already installed:\n- %s", strings.Join(a.names(), "\n- ")), err
	}
	return all.plan(env, add, remove, value.NewDict("source", a.Source, "restart", a.Restart, "payload", false)), nil
}

func featuresRemoved(ctx context.Context, env *function.Env, a struct {
	featureArgs
	Payload bool `arg:"remove_payload" doc:"Delete their files too."`
}) (function.Plan, error) {
	all, err := read(ctx, env)
	remove, _ := all.lacking(a.names(), false, false, nil) // one that is unknown is not installed
	if err != nil || len(remove) == 0 {
		return function.Unchanged("The following features are not installed:\n- %s", strings.Join(a.names(), "\n- ")), err
	}
	return all.plan(env, nil, remove, value.NewDict("restart", a.Restart, "payload", a.Payload)), nil
}

func (all features) plan(env *function.Env, add, remove []string, orders *value.Dict) function.Plan {
	planned, changes := value.NewDict(), value.NewDict()
	for _, name := range add {
		planned.Set(name, "Will be installed")
		changes.Set(name, value.NewDict("old", "", "new", all[strings.ToLower(name)].title))
	}
	for _, name := range remove {
		planned.Set(name, "Will be removed")
		changes.Set(name, value.NewDict("old", all[strings.ToLower(name)].title, "new", ""))
	}
	orders.Update(value.NewDict("add", value.Strings(add), "remove", value.Strings(remove)))
	return function.Pending("", planned, func(ctx context.Context) (function.Outcome, error) {
		needsReboot, err := powershell.Call(ctx, env.Proc, changeFeatures, orders)
		if err != nil {
			return function.Outcome{}, err
		}
		if needsReboot == true {
			return function.Done("The features were changed, which needs a reboot", changes), nil
		}
		return function.Done("The features were changed", changes), nil
	})
}
