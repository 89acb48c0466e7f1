// Package aliases edits the mail aliases file, or the one that the setting
// aliases.file names, and then runs newaliases if there is one.
package aliases

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/modules/config"
	"salt/state/value"
)

// Module returns the aliases functions.
func Module() function.Module {
	return function.Module{Name: "aliases", Functions: []function.Function{
		function.Query("list_aliases", "Return each alias's target.", list),
		function.Query("get_target", "Return an alias's target, or an empty text.", func(ctx context.Context, env *function.Env, a named) (string, error) {
			return a.current(ctx, env)
		}),
		function.Query("has_target", "Say whether an alias has a target.", func(ctx context.Context, env *function.Env, a targeted) (bool, error) {
			target, err := a.current(ctx, env)
			return target != "" && target == a.text(), err
		}),
		function.Define("set_target", "Add or change an alias.", func(ctx context.Context, env *function.Env, a targeted) (bool, error) {
			if err := a.check(); err != nil {
				return false, err
			}
			return true, a.set(ctx, env, a.text())
		}),
		function.Define("rm_alias", "Remove an alias.", func(ctx context.Context, env *function.Env, a named) (bool, error) {
			return true, a.set(ctx, env, "")
		}),
	}}
}

// StateModule returns the alias states.
func StateModule() function.Module {
	return function.Module{Name: "alias", States: []function.State{
		function.DefineState("present", "Make a mail alias have a target.", present),
		function.DefineState("absent", "Remove a mail alias.", absent),
	}}
}

// entry is an alias with the lines that continue it, or a line that is no alias.
type entry struct {
	lines                 []string
	name, target, comment string
}

func parse(lines []string) (entries []entry) {
	for _, line := range lines {
		text, comment := line, ""
		if at := strings.Index(strings.ReplaceAll(" "+line, "\t", " "), " #"); at >= 0 {
			text = strings.TrimRight(line[:at], " \t")
			comment = line[len(text):]
		}
		last := len(entries) - 1
		if name, target, ok := strings.Cut(text, ":"); text != "" && (text[0] == ' ' || text[0] == '\t') && last >= 0 && entries[last].name != "" {
			entries[last].lines = append(entries[last].lines, line)
			entries[last].target = strings.TrimSpace(entries[last].target + " " + strings.TrimSpace(text))
		} else if ok {
			entries = append(entries, entry{[]string{line}, strings.TrimSpace(name), strings.TrimSpace(target), comment})
		} else {
			entries = append(entries, entry{lines: []string{line}})
		}
	}
	return entries
}

func path(ctx context.Context, env *function.Env) (string, error) {
	setting, err := config.Option(ctx, env, "aliases.file")
	return value.Str(setting), err
}

func list(ctx context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	file, err := path(ctx, env)
	if err != nil {
		return nil, err
	}
	lines, err := linefile.Read(file)
	targets := value.NewDict()
	for _, e := range parse(lines) {
		if e.name != "" && !targets.Has(e.name) {
			targets.Set(e.name, e.target)
		}
	}
	return targets, err
}

type named struct {
	Name string `arg:"name,required,alias=alias" doc:"The alias."`
}

func (n named) current(ctx context.Context, env *function.Env) (string, error) {
	targets, err := list(ctx, env, function.NoArgs{})
	return targets.Text(n.Name), err
}

// set gives the alias a target, or removes it if that is "".
func (n named) set(ctx context.Context, env *function.Env, target string) error {
	file, err := path(ctx, env)
	if err != nil {
		return err
	}
	changed := false
	err = linefile.Edit(file, 0o644, func(old []string) (lines []string, _ error) {
		placed := target == ""
		for _, e := range append(parse(old), entry{name: n.Name}) {
			if e.name != n.Name || e.name == "" {
				lines = append(lines, e.lines...)
			} else if !placed {
				lines, placed = append(lines, n.Name+": "+target+e.comment), true
			}
		}
		changed = !slices.Equal(old, lines)
		return lines, nil
	})
	if err == nil && changed && env.Proc.Which("newaliases") != "" {
		_, err = env.Proc.Output(ctx, "newaliases")
	}
	return err
}

type targeted struct {
	named
	Target value.Value `arg:"target,required" doc:"Where its mail goes: one target, or a list."`
}

func (t targeted) text() string {
	return strings.TrimSpace(strings.Join(value.Texts(value.Listify(t.Target)), ", "))
}

func (t targeted) check() error {
	if t.Name == "" || strings.ContainsAny(t.Name, ":# \t") {
		return fmt.Errorf("%q is not the name of an alias", t.Name)
	}
	if t.text() == "" {
		return errors.New("target can not be an empty string")
	}
	return linefile.OneLine(t.Name, t.text())
}

func (n named) pending(env *function.Env, target, would, did string) function.Plan {
	return function.Pending(would, nil, func(ctx context.Context) (function.Outcome, error) {
		if err := n.set(ctx, env, target); err != nil {
			return function.Outcome{}, err
		}
		return function.Done(did, value.NewDict("alias", n.Name)), nil
	})
}

func present(ctx context.Context, env *function.Env, a targeted) (function.Plan, error) {
	if err := a.check(); err != nil {
		return function.Plan{}, err
	}
	if target, err := a.current(ctx, env); err != nil || target == a.text() {
		return function.Unchanged("Alias %s already present", a.Name), err
	}
	route := a.Name + " -> " + value.Str(a.Target)
	return a.pending(env, a.text(), "Alias "+route+" is set to be added", "Set email alias "+route), nil
}

func absent(ctx context.Context, env *function.Env, a named) (function.Plan, error) {
	if target, err := a.current(ctx, env); err != nil || target == "" {
		return function.Unchanged("Alias %s already absent", a.Name), err
	}
	return a.pending(env, "", "Alias "+a.Name+" is set to be removed", "Removed alias "+a.Name), nil
}
