package winroles

import (
	"context"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/modules/internal/powershell"
	"salt/state/value"
)

// FirewallModules returns the firewall functions and the win_firewall states.
func FirewallModules() []function.Module {
	return []function.Module{{Name: "firewall", Functions: []function.Function{
		function.Query("get_config", "Say which profiles are enabled.", profiles),
		function.Query("rule_exists", "Say whether a rule of that name exists.", ruleExists),
		function.Define("delete_rule", "Remove the rules of a name.",
			func(ctx context.Context, env *function.Env, a ruleName) (bool, error) {
				return true, powershell.Action(env.Proc, findRule+" | Remove-NetFirewallRule", value.NewDict("name", a.Name))(ctx)
			}),
	}}, {Name: "win_firewall", States: []function.State{
		function.DefineState("enabled", "Switch a profile on.", switched(true).plan),
		function.DefineState("disabled", "Switch a profile off.", switched(false).plan),
		function.DefineState("add_rule", "Add a rule, unless one has its name.", addRule),
	}}}
}

const (
	readProfiles  = `$on = @{}; Get-NetFirewallProfile | ForEach-Object { $on[$_.Name] = "$($_.Enabled)" -ne 'False' }; $on`
	writeProfiles = `Set-NetFirewallProfile -Name $a.names -Enabled $a.enabled`
	findRule      = `Get-NetFirewallRule | Where-Object DisplayName -eq $a.name`
	writeRule     = `$rule = @{}; $a.PSObject.Properties | ForEach-Object { $rule[$_.Name] = $_.Value }
$null = New-NetFirewallRule @rule`
)

func profiles(ctx context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	answer, err := powershell.Call(ctx, env.Proc, readProfiles, nil)
	enabled, _ := answer.(*value.Dict)
	return enabled.Copy(), err
}

type switched bool

func (on switched) plan(ctx context.Context, env *function.Env, a struct {
	Name string `arg:"name" default:"allprofiles" doc:"allprofiles, domainprofile, privateprofile or publicprofile."`
}) (function.Plan, error) {
	enabled, err := profiles(ctx, env, function.NoArgs{})
	word, changes, known := map[switched]string{true: "enabled", false: "disabled"}[on], value.NewDict(), false
	for profile, is := range enabled.All() {
		if a.Name == "allprofiles" || strings.EqualFold(a.Name, value.Str(profile)+"profile") {
			if known = true; is != bool(on) {
				changes.Set(profile, word)
			}
		}
	}
	if err == nil && !known {
		err = fmt.Errorf("Invalid profile name: %s", a.Name)
	}
	if err != nil || changes.Len() == 0 {
		return function.Unchanged("Firewall profile %s is %s", a.Name, word), err
	}
	orders := value.NewDict("names", value.NewList(changes.Keys()...), "enabled", value.Str(bool(on)))
	return ensure.Change{Planned: changes, Changes: changes, Failed: "Firewall profile " + a.Name + " could not be " + word}.
		By(powershell.Action(env.Proc, writeProfiles, orders)), nil
}

type ruleName struct {
	Name string `arg:"name,required" doc:"The rule's name."`
}

func ruleExists(ctx context.Context, env *function.Env, a ruleName) (bool, error) {
	found, err := powershell.Call(ctx, env.Proc, "[bool]("+findRule+")", value.NewDict("name", a.Name))
	return found == true, err
}

type ruleArgs struct {
	ruleName
	Ports     []string `arg:"localport,required" doc:"Ports and ranges, or any."`
	Protocol  string   `arg:"protocol" default:"tcp" doc:"tcp, udp, icmpv4, icmpv6, any or a number."`
	Action    string   `arg:"action" default:"allow" doc:"allow or block."`
	Direction string   `arg:"dir" default:"in" doc:"in or out."`
	Remote    []string `arg:"remoteip" default:"any" doc:"Addresses, ranges and networks, or any."`
}

// parameters are those of New-NetFirewallRule.
func (a ruleArgs) parameters() (*value.Dict, error) {
	if a.Direction != "in" && a.Direction != "out" || a.Action != "allow" && a.Action != "block" {
		return nil, fmt.Errorf("dir must be in or out, and action allow or block; not '%s' and '%s'", a.Direction, a.Action)
	}
	protocol, icmpType, typed := strings.Cut(strings.ToLower(a.Protocol), ":")
	rule := value.NewDict("DisplayName", a.Name, "Direction", a.Direction+"bound", "Action", a.Action, "Protocol", protocol,
		"RemoteAddress", value.Strings(split(a.Remote)))
	switch ports := split(a.Ports); {
	case typed:
		rule.Set("IcmpType", strings.Replace(strings.TrimSuffix(icmpType, ",any"), ",", ":", 1))
	case strings.HasPrefix(protocol, "icmp"): // as in Salt, the port that must be given means nothing
	case len(ports) != 1 || !strings.EqualFold(ports[0], "any"):
		rule.Set("LocalPort", value.Strings(ports))
	}
	return rule, nil
}

func addRule(ctx context.Context, env *function.Env, a ruleArgs) (function.Plan, error) {
	rule, err := a.parameters()
	if err != nil {
		return function.Plan{}, err
	}
	if exists, err := ruleExists(ctx, env, a.ruleName); exists || err != nil {
		return function.Unchanged("A rule with that name already exists"), err
	}
	changes := value.NewDict("new rule", a.Name)
	return ensure.Change{Planned: changes, Changes: changes,
		Failed: "Could not add rule"}.By(powershell.Action(env.Proc, writeRule, rule)), nil
}
