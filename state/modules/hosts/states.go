package hosts

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

// StateModule returns the host states.
func StateModule() function.Module {
	return function.Module{Name: "host", States: []function.State{
		function.DefineState("present", "Make a name stand for addresses in the hosts file.", present),
		function.DefineState("absent", "Make a name not stand for addresses in the hosts file.", absent),
		function.DefineState("only", "Make an address have exactly the given names.", only),
	}}
}

// steps gathers a state's edits with the words for each.
type steps struct {
	would, did []string
	edits      []func(file) file
}

func (s *steps) add(would, did string, edit func(file) file) {
	s.would, s.did = append(s.would, would), append(s.did, did)
	if edit != nil {
		s.edits = append(s.edits, edit)
	}
}

func (s *steps) plan(env *function.Env, expected, changes *value.Dict, warnings []string) function.Plan {
	done := function.Outcome{Comment: strings.Join(s.did, "\n"), Warnings: warnings}
	if len(s.edits) == 0 {
		return function.Plan{Outcome: done}
	}
	plan := function.Pending(strings.Join(s.would, "\n"), expected, func(ctx context.Context) (function.Outcome, error) {
		err := edit(ctx, env, func(f file) file {
			for _, step := range s.edits {
				f = step(f)
			}
			return f
		})
		if err == nil {
			done.Changes = changes
		}
		return done, err
	})
	plan.Warnings = warnings
	return plan
}

type stateArgs struct {
	Name string   `arg:"name,required" doc:"The host name."`
	IP   []string `arg:"ip,required" doc:"An address, or a list of them."`
}

func (a stateArgs) label(address string) string { return fmt.Sprintf("%s (%s)", a.Name, address) }

func present(ctx context.Context, env *function.Env, a struct {
	stateArgs
	commented
	Clean bool `arg:"clean" doc:"Take the name from every other address."`
}) (function.Plan, error) {
	// Salt lets several names through as one, and trees rely on that.
	names := strings.Fields(a.Name)
	if len(names) == 0 {
		return function.Refused("The host name is empty"), nil
	}
	if err := check(a.IP, names); err != nil {
		return function.Plan{}, err
	}
	f, err := load(ctx, env)
	if err != nil {
		return function.Plan{}, err
	}
	var s steps
	changes := value.NewDict()
	note := func(kind, address, text string) {
		value.Merge(changes, value.NewDict(kind, value.NewDict(address, value.NewList(text))), true)
	}
	lacks := func(address string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return !f.has(address, name) })
	}
	comment := strings.Join(strings.Fields(a.Comment), " ")
	miscommented := func(address string) bool { return comment != "" && f.commentOf(address) != comment }
	for _, address := range a.IP {
		if !lacks(address) && !miscommented(address) {
			s.add("Host "+a.label(address)+" already present", "Host "+a.label(address)+" already present", nil)
		}
	}
	for _, address := range slices.DeleteFunc(slices.Clone(a.IP), func(address string) bool { return !lacks(address) }) {
		note("added", address, a.Name)
		s.add("Host "+a.label(address)+" would be added", "Added host "+a.label(address), func(f file) file {
			for _, name := range names {
				f = f.add(address, name)
			}
			return f
		})
	}
	for _, address := range a.IP {
		if label := address + " (" + comment + ")"; miscommented(address) {
			note("comment_added", address, comment)
			s.add("Comment for "+label+" would be added", "Set comment for host "+label, func(f file) file {
				return f.amend(address, func(e *entry) { e.comment = comment })
			})
		}
	}
	var warnings []string
	for _, address := range f.addressesOf(names...) {
		switch {
		case slices.Contains(a.IP, address):
		case a.Clean:
			note("removed", address, a.Name)
			s.add("Host "+a.label(address)+" would be removed", "Removed host "+a.label(address), func(f file) file { return f.remove(address, names...) })
		default:
			warnings = append(warnings, fmt.Sprintf("Host %[1]s present for IP address %[2]s. To get rid of this warning, either run this state "+
				"with 'clean' set to True to remove %[1]s from %[2]s, or add %[2]s to the 'ip' argument.", a.Name, address))
		}
	}
	return s.plan(env, changes, changes, warnings), nil
}

func absent(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
	f, err := load(ctx, env)
	var s steps
	names := strings.Fields(a.Name)
	for _, address := range a.IP {
		if label := a.label(address); slices.Contains(f.addressesOf(names...), address) {
			s.add("Host "+label+" needs to be removed", "Removed host "+label, func(f file) file { return f.remove(address, names...) })
		} else {
			s.add("Host "+label+" already absent", "Host "+label+" already absent", nil)
		}
	}
	return s.plan(env, nil, value.NewDict("host", a.Name), nil), err
}

func only(ctx context.Context, env *function.Env, a struct {
	Address string   `arg:"name,required" doc:"The address."`
	Names   []string `arg:"hostnames,required" doc:"Its names; none removes its line."`
}) (function.Plan, error) {
	wanted := pair{addressed{a.Address}, a.Names}
	if err := wanted.check(); err != nil {
		return function.Plan{}, err
	}
	f, err := load(ctx, env)
	before, after := strings.Join(f.namesOf(a.Address), " "), strings.Join(wanted.names(), " ")
	if before == after || err != nil {
		return function.Unchanged(`IP address %s already set to "%s"`, a.Address, after), err
	}
	var s steps
	move := fmt.Sprintf(`%s from "%s" to "%s"`, a.Address, before, after)
	s.add("Would change "+move, "successfully changed "+move, func(f file) file { return f.replace(entry{address: a.Address, names: wanted.names()}) })
	return s.plan(env, nil, value.NewDict(a.Address, value.NewDict("old", before, "new", after)), nil), nil
}
