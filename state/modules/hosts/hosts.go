// Package hosts edits the hosts file, or the one that the setting hosts.file names.
// It keeps every comment and every other name. Like Salt, it lines up all entries when it adds one.
package hosts

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/modules/config"
	"salt/state/value"
)

// Module returns the hosts functions.
func Module() function.Module {
	return function.Module{Name: "hosts", Functions: []function.Function{
		function.Query("list_hosts", "Return each address's names.", query(listHosts)),
		function.Query("get_ip", "Return the first address of a name.", query(func(f file, a struct {
			Host string `arg:"host,required" doc:"The name."`
		}) string {
			return append(f.addressesOf(a.Host), "")[0]
		})),
		function.Query("get_alias", "List the names of an address.", query(func(f file, a addressed) []string { return f.namesOf(a.IP) })),
		function.Query("has_pair", "Say whether an address has a name.", query(func(f file, a pair) bool {
			return !slices.ContainsFunc(a.names(), func(name string) bool { return !f.has(a.IP, name) })
		})),
		function.Define("add_host", "Give an address a name.", change(func(f file, a pair) file {
			for _, name := range a.names() {
				f = f.add(a.IP, name)
			}
			return f
		})),
		function.Define("rm_host", "Take a name from an address.", change(func(f file, a pair) file {
			return f.remove(a.IP, a.names()...)
		})),
		function.Define("set_host", "Replace the names of an address.", change(func(f file, a struct {
			pair
			commented
		}) file {
			return f.replace(entry{a.IP, a.names(), a.Comment})
		})),
	}}
}

type addressed struct {
	IP string `arg:"ip,required" doc:"The address."`
}

type pair struct {
	addressed
	Alias []string `arg:"alias,required" doc:"A name, or several."`
}

func (p pair) names() []string { return strings.Fields(strings.Join(p.Alias, " ")) }

// check takes any one word for the address, as Salt does everywhere but in host.present.
func (p pair) check() error {
	if p.IP == "" || strings.ContainsAny(p.IP, " \t\r\n#") {
		return fmt.Errorf("Invalid IP Address for %s (%s)", strings.Join(p.names(), " "), p.IP)
	}
	return check(nil, p.names())
}

type commented struct {
	Comment string `arg:"comment" doc:"A comment for the end of the line."`
}

func check(addresses, names []string) error {
	for _, address := range addresses {
		if _, err := netip.ParseAddr(address); err != nil || strings.ContainsAny(address, " \t\n#") {
			return fmt.Errorf("Invalid IP Address for %s (%s)", strings.Join(names, " "), address)
		}
	}
	for _, name := range names {
		if name == "" || strings.ContainsAny(name, " \t\r\n#") {
			return fmt.Errorf("%q is not a host name", name)
		}
	}
	return nil
}

func path(ctx context.Context, env *function.Env) (string, error) {
	setting, err := config.Option(ctx, env, "hosts.file")
	return value.Str(setting), err
}

func load(ctx context.Context, env *function.Env) (file, error) {
	name, err := path(ctx, env)
	if err != nil {
		return nil, err
	}
	return linefile.Read(name)
}

func edit(ctx context.Context, env *function.Env, change func(file) file) error {
	name, err := path(ctx, env)
	if err != nil {
		return err
	}
	return linefile.Edit(name, 0o644, func(lines []string) ([]string, error) { return change(lines), nil })
}

func query[A, R any](answer func(file, A) R) func(context.Context, *function.Env, A) (R, error) {
	return func(ctx context.Context, env *function.Env, a A) (R, error) {
		f, err := load(ctx, env)
		return answer(f, a), err
	}
}

func change[A interface{ check() error }](apply func(file, A) file) func(context.Context, *function.Env, A) (bool, error) {
	return func(ctx context.Context, env *function.Env, a A) (bool, error) {
		if err := a.check(); err != nil {
			return false, err
		}
		return true, edit(ctx, env, func(f file) file { return apply(f, a) })
	}
}

func listHosts(f file, _ function.NoArgs) *value.Dict {
	listed, comments := value.NewDict(), 0
	for _, line := range f {
		if e := parse(line); e.address != "" {
			listed.Set(e.address, value.NewDict("aliases", value.Strings(f.namesOf(e.address))))
			if comment := f.commentOf(e.address); comment != "" {
				listed.Dict(e.address).Set("comment", comment)
			}
		} else if line = strings.TrimSpace(line); line != "" {
			listed.Set(fmt.Sprintf("comment-%d", comments), value.NewList(line))
			comments++
		}
	}
	return listed
}
