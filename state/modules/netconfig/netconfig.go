// Package netconfig keeps the files that configure network interfaces: ifupdown's on Debian, and ifcfg files on RedHat.
//
// A file is compared by what it means, so an interface is restarted only for a real change.
// If it does not come up with the new settings, the old ones are put back.
package netconfig

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/proc"
)

// StateModule returns the network states, and the function that renames the host.
func StateModule() function.Module {
	return function.Module{
		Name: "network",
		Functions: []function.Function{
			function.Define("mod_hostname", "Change the host name, now and for the next boot.", renameHost),
		},
		States: []function.State{
			function.DefineState("managed", "Configure an interface, and bring it up or down.", planManaged),
			function.DefineState("system", "Set the host name and the settings of the whole network.", planSystem),
		},
	}
}

// Module returns the ip functions.
func Module() function.Module {
	return function.Module{Name: "ip", Functions: []function.Function{
		function.Query("get_interface", "List the lines that configure an interface.", getInterface),
		function.Define("up", "Bring an interface up.", switcher("ifup")),
		function.Define("down", "Take an interface down.", switcher("ifdown")),
	}}
}

// format is how one system configures its interfaces.
type format interface {
	// read returns the file that configures an interface, or would, and the lines of it that do.
	read(name, filename string) (path string, lines []string, err error)
	// render returns the lines for the settings. It may keep some of the old ones.
	render(s *settings, old []string) ([]string, error)
	// same reports whether two sets of lines mean the same.
	same(old, wanted []string) bool
	// replace puts the wanted lines in place of the interface's own among a file's.
	replace(file []string, name string, wanted []string) []string
	// force is the options that make ifup and ifdown act whatever they believe of the interface.
	force() []string
}

func formatOf(env *function.Env) (format, error) {
	switch family := env.GrainText("os_family"); family {
	case "Debian":
		return ifupdown{}, nil
	case "RedHat":
		return ifcfg{}, nil
	default:
		return nil, fmt.Errorf("network interfaces are configured on Debian and RedHat alone, so not on %s", family)
	}
}

// refuseNetplan fails where netplan configures the interfaces and ifupdown is not there to read its own files.
// It names ifup as missing, so that a dry run may find the state that installs it.
func refuseNetplan(env *function.Env, what string) error {
	if env.GrainText("os_family") != "Debian" || env.Proc.Which("ifup") != "" {
		return nil
	}
	for _, dir := range []string{"/etc", "/run", "/lib"} {
		if found, _ := filepath.Glob(dir + "/netplan/*.yaml"); len(found) > 0 {
			return need.Missing(need.Program, "ifup", "%s is not supported with netplan, which configures this "+
				"machine's network from %s; manage a file in /etc/netplan instead, or install ifupdown", what, found[0])
		}
	}
	return nil
}

func checkName(name string) error {
	if name == "" || name[0] == '-' || name[0] == '.' || strings.ContainsAny(name, "/#= \t\r\n") {
		return fmt.Errorf("%q is not the name of an interface", name)
	}
	return nil
}

// toggle runs ifup or ifdown to its end, since the link to the master may go down with the interface.
func toggle(ctx context.Context, env *function.Env, f format, tool, name string) (string, error) {
	command := proc.Command{Argv: slices.Concat([]string{tool}, f.force(), []string{name}), Durable: true}
	result, err := env.Proc.Check(context.WithoutCancel(ctx), command)
	return strings.TrimSpace(result.Stdout), err
}

type interfaceArgs struct {
	Name string `arg:"iface,required" doc:"The interface."`
	Type string `arg:"iface_type" doc:"Its type; a slave is left to its master."`
}

func switcher(tool string) func(context.Context, *function.Env, interfaceArgs) (string, error) {
	return func(ctx context.Context, env *function.Env, a interfaceArgs) (string, error) {
		f, err := formatOf(env)
		if err = cmp.Or(err, checkName(a.Name)); err != nil || a.Type == "slave" {
			return "", err
		}
		return toggle(ctx, env, f, tool, a.Name)
	}
}

func getInterface(_ context.Context, env *function.Env, a interfaceArgs) ([]string, error) {
	f, err := formatOf(env)
	if err = cmp.Or(err, checkName(a.Name)); err != nil {
		return nil, err
	}
	_, lines, err := f.read(a.Name, "")
	return localfs.Lines(linefile.Join(lines)), err
}
