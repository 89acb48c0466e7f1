package selinux

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

func portFunctions() []function.Function {
	return []function.Function{
		function.Query("port_get_policy", "Describe the rule for a port, or return None.", getPort),
		portChanger("port_add_policy", "Give a port a type.", "--add"),
		portChanger("port_modify_policy", "Change the type of a port.", "--modify"),
		portChanger("port_delete_policy", "Remove the rule for a port.", "--delete"),
	}
}

type portArgs struct {
	Name     string `arg:"name,required" doc:"The protocol and port, such as tcp/8080, unless those are given."`
	Type     string `arg:"sel_type" doc:"The port's type."`
	Protocol string `arg:"protocol" doc:"tcp, udp, sctp or dccp."`
	Port     string `arg:"port" doc:"A port, or a range such as 8000-8010."`
	Level    string `arg:"sel_range" doc:"Its range of levels."`
}

func (a portArgs) address() (protocol, port string, _ error) {
	protocol, port = a.Protocol, a.Port
	if protocol == "" || port == "" {
		protocol, port, _ = strings.Cut(a.Name, "/")
	}
	if port == "" || port[0] == '-' || strings.Trim(port, "0123456789-") != "" {
		return "", "", fmt.Errorf(`Invalid name "%s": give one such as tcp/8080, or protocol and port`, a.Name)
	}
	return protocol, port, nil
}

// find returns the rule that names just this port or range. A local one wins over the policy's own.
func (a portArgs) find(ctx context.Context, env *function.Env) (*value.Dict, error) {
	protocol, port, err := a.address()
	for _, scope := range [][]string{{"--locallist"}, nil} {
		listing := ""
		if err == nil {
			listing, err = env.Proc.Output(ctx, append([]string{"semanage", "port", "--list"}, scope...)...)
		}
		for line := range strings.Lines(listing) {
			fields := strings.Fields(strings.ReplaceAll(line, ",", " "))
			if len(fields) > 2 && fields[1] == protocol && slices.Contains(fields[2:], port) {
				ports := strings.Join(fields[2:], ", ")
				return value.NewDict("sel_type", fields[0], "protocol", protocol, "port", ports), err
			}
		}
	}
	return nil, err
}

func (a portArgs) agrees(rule *value.Dict) bool {
	return rule != nil && (a.Type == "" || rule.Text("sel_type") == a.Type)
}

func (a portArgs) command(verb string) ([]string, error) {
	protocol, port, err := a.address()
	argv := []string{"semanage", "port", verb, "--proto=" + protocol}
	if verb != "--delete" {
		argv = slices.Concat(argv, option("--type", a.Type), option("--range", a.Level))
	}
	return append(argv, port), err
}

func getPort(ctx context.Context, env *function.Env, a portArgs) (value.Value, error) {
	rule, err := a.find(ctx, env)
	if !a.agrees(rule) {
		return nil, err
	}
	return rule, err
}

func portChanger(name, doc, verb string) function.Function {
	change := func(ctx context.Context, env *function.Env, a portArgs) (function.Result, error) {
		argv, err := a.command(verb)
		if err != nil {
			return function.Result{}, err
		}
		return ran(run(ctx, env, argv...))
	}
	return function.Define(name, doc, change)
}

func planPort(ctx context.Context, env *function.Env, a portArgs) (function.Plan, error) {
	if a.Type == "" {
		return function.Refused("'sel_type' must be set"), nil
	}
	subject := `SELinux policy for "` + a.Name + `"`
	rule, err := a.find(ctx, env)
	if err != nil || a.agrees(rule) {
		return function.Unchanged(`%s already present with specified sel_type "%s".`, subject, a.Type), err
	}
	argv, err := a.command(verbFor(rule != nil))
	changes := change(rule.Copy(), value.NewDict("sel_type", a.Type))
	return pending(env, subject+" would be set", subject+" was set", changes, argv...), err
}

func planNoPort(ctx context.Context, env *function.Env, a portArgs) (function.Plan, error) {
	subject := `SELinux policy for "` + a.Name + `"`
	rule, err := a.find(ctx, env)
	if err != nil || !a.agrees(rule) {
		return function.Unchanged("%s already absent.", subject), err
	}
	argv, err := a.command("--delete")
	return pending(env, subject+" would be removed", subject+" was removed", change(rule, nil), argv...), err
}
