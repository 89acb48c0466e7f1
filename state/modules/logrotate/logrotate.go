// Package logrotate reads and changes logrotate's settings, one line at a time; all other lines stay as they are.
package logrotate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/value"
)

// Module returns the logrotate functions and state.
func Module() function.Module {
	return function.Module{
		Name: "logrotate",
		Functions: []function.Function{
			function.Query("show_conf", "Return all settings and stanzas.", showConf),
			function.Query("get", "Return a global setting, a stanza, or a setting of one; False if there is none.", get),
			function.Define("set", "Change a setting.", set),
		},
		States: []function.State{function.DefineState("set", "Give a setting its value.", planSet)},
	}
}

type mainFile struct {
	File string `arg:"conf_file" default:"/etc/logrotate.conf" doc:"The main file."`
}

func showConf(_ context.Context, _ *function.Env, a mainFile) (*value.Dict, error) {
	all, err := readAll(a.File, 0)
	settings := value.NewDict()
	for _, d := range all {
		if d.stanzas == nil {
			settings.Set(d.name, d.value)
		}
		for _, stanza := range d.stanzas {
			if settings.Dict(stanza) == nil {
				settings.Set(stanza, value.NewDict())
			}
			if d.name != closing {
				settings.Dict(stanza).Set(d.name, d.value)
			}
		}
	}
	return settings, err
}

func get(ctx context.Context, env *function.Env, a struct {
	Key   string `arg:"key,required" doc:"A global setting, or a stanza's log."`
	Value string `arg:"value" doc:"A setting of that stanza."`
	mainFile
},
) (value.Value, error) {
	settings, err := showConf(ctx, env, a.mainFile)
	if a.Value != "" {
		settings, a.Key = settings.Dict(a.Key), a.Value
	}
	return cmp.Or[value.Value](settings.Get(a.Key), false), err
}

type setArgs struct {
	Key     string      `arg:"key,required" doc:"A global setting, or a stanza's log."`
	Value   value.Value `arg:"value,required" doc:"The global setting's value, or the name of the stanza's setting."`
	Setting value.Value `arg:"setting" doc:"The value of the stanza's setting. True is a setting without a value, and False removes one."`
	mainFile
}

// change is one setting as it is and as it should be.
type change struct {
	file, stanza, name string
	old, wanted        value.Value
}

func (a setArgs) change() (change, error) {
	c := change{file: a.File, name: a.Key, old: false, wanted: typed(a.Value)}
	if a.Setting != nil {
		c.stanza, c.name, c.wanted = a.Key, value.Str(a.Value), typed(a.Setting)
	}
	all, err := readAll(a.File, 0)
	for _, d := range all {
		if c.stanza == "" && slices.Contains(d.stanzas, c.name) {
			return c, errors.New("Error: " + c.name + " includes a dict, and a specific setting inside the dict was not declared")
		}
		if d.within(c.stanza) && d.name == c.name {
			c.file, c.old = d.file, d.value
		} else if d.within(c.stanza) && d.name == closing {
			c.file = d.file
		}
	}
	exists := slices.ContainsFunc(all, func(d directive) bool { return d.within(c.stanza) })
	if err == nil && !exists && !c.done() && strings.ContainsAny(c.stanza, " \t\"'\\") {
		return c, fmt.Errorf("no stanza has the log %q, and a new one takes a single log without blanks or quotes", c.stanza)
	}
	return c, cmp.Or(err, linefile.OneLine(a.Key, value.Str(a.Value), value.Str(a.Setting)))
}

// done does not take 0 for False, or 1 for True, as Python would.
func (c change) done() bool { return c.old == c.wanted }

func (c change) apply(lines []string) ([]string, error) {
	var replacement []string
	if text := c.name + " " + value.Str(c.wanted); c.wanted == true {
		replacement = []string{c.name}
	} else if c.wanted != false {
		replacement = []string{text}
	}
	indented := func(indent string) (out []string) {
		for _, line := range replacement {
			out = append(out, indent+line)
		}
		return out
	}
	directives := slices.DeleteFunc(parse(c.file, lines), func(d directive) bool { return !d.within(c.stanza) })
	for _, name := range []string{c.name, closing} {
		for _, d := range slices.Backward(directives) {
			if line := lines[d.line]; d.name == name && name != closing {
				return slices.Replace(lines, d.line, d.line+1, indented(strings.TrimSuffix(line, strings.TrimLeft(line, " \t")))...), nil
			} else if d.name == name {
				return slices.Insert(lines, d.line, indented("    ")...), nil
			}
		}
	}
	if c.stanza == "" {
		return slices.Insert(lines, 0, replacement...), nil // a global setting applies only to what follows it
	}
	return slices.Concat(lines, []string{c.stanza + " {"}, indented("    "), []string{closing}), nil
}

func set(_ context.Context, _ *function.Env, a setArgs) (bool, error) {
	c, err := a.change()
	if err != nil || c.done() {
		return true, err
	}
	return true, linefile.Edit(c.file, 0o644, c.apply)
}

func planSet(_ context.Context, _ *function.Env, a struct {
	Name string `arg:"name" doc:"Any name."`
	setArgs
},
) (function.Plan, error) {
	c, err := a.change()
	subject, wanted := "command '"+c.name+"'", value.Str(c.wanted)
	if c.stanza != "" {
		subject = "block '" + c.stanza + "' " + subject
	}
	opening := strings.ToUpper(subject[:1]) + subject[1:]
	if err != nil || c.done() {
		return function.Unchanged("%s already has value: %s", opening, wanted), err
	}
	changes := value.NewDict("old", c.old, "new", c.wanted)
	return function.Pending(opening+" will be set to value: "+wanted, changes, func(context.Context) (function.Outcome, error) {
		if err := linefile.Edit(c.file, 0o644, c.apply); err != nil {
			return function.Outcome{}, fmt.Errorf("Unable to set %s value: %s: %w", subject, wanted, err)
		}
		return function.Done("Set "+subject+" value: "+wanted, changes), nil
	}), nil
}
