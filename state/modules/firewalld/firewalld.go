// Package firewalld manages zones and services through firewall-cmd.
// The states change the permanent config with as few commands as they can, and then have it loaded once.
package firewalld

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/value"
)

// Module returns the firewalld functions and states.
func Module() function.Module {
	functions := slices.Concat(generalFunctions(), zoneFunctions())
	return function.Module{Name: "firewalld", Functions: functions, States: []function.State{
		function.DefineState("present", "Make a zone exist, and hold the given settings.", planZone),
		function.DefineState("service", "Make a service exist, with exactly these ports and protocols.", planService),
	}}
}

const permanent = "--permanent"

func run(ctx context.Context, env *function.Env, options ...string) (string, error) {
	const notRunning = 252
	out, err := env.Proc.Output(ctx, append([]string{"firewall-cmd"}, options...)...)
	exit, ran := errors.AsType[*proc.ExitError](err)
	if ran && (exit.Exit == notRunning || strings.Contains(exit.Stderr, "DBUS_ERROR")) {
		err = &need.Error{Kind: need.Service, Name: "firewalld", Err: err}
	}
	return strings.TrimSpace(out), err
}

// info is what firewall-cmd says of a zone or a service: a line for each setting,
// and under some of them a further line for each item.
type info map[string][]string

func parseInfo(text string) info {
	found, key := info{}, ""
	for _, line := range linefile.Split(text) {
		label, rest, _ := strings.Cut(line, ":")
		switch {
		case strings.HasPrefix(line, "\t") && strings.TrimSpace(line) != "":
			found[key] = append(found[key], strings.TrimSpace(line))
		case strings.HasPrefix(line, " "):
			key = strings.TrimSpace(label)
			found[key] = strings.Fields(rest)
		}
	}
	return found
}

// describe returns nil for a zone or a service that does not exist.
func describe(ctx context.Context, env *function.Env, kind, name string) (info, error) {
	out, err := run(ctx, env, permanent, "--info-"+kind+"="+name)
	switch {
	case err == nil:
		return parseInfo(out), nil
	case strings.Contains(err.Error(), "INVALID_"+strings.ToUpper(kind)):
		return nil, nil
	}
	return nil, err
}

// forwarding is a port whose packets go elsewhere.
type forwarding struct{ port, to, protocol, address string }

func (f forwarding) String() string {
	return fmt.Sprintf("port=%s:proto=%s:toport=%s:toaddr=%s", f.port, f.protocol, f.to, f.address)
}

func parseForwarding(text string) (f forwarding) {
	text, f.address, _ = strings.Cut(text, ":toaddr=")
	text, f.to, _ = strings.Cut(text, ":toport=")
	f.port, f.protocol, _ = strings.Cut(strings.TrimPrefix(text, "port="), ":proto=")
	return f
}

func (f forwarding) describe() *value.Dict {
	return value.NewDict(
		"Source port", f.port, "Protocol", f.protocol, "Destination port", f.to, "Destination address", f.address,
	)
}
