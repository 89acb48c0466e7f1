package engine

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/sls"
	"salt/state/source"
	"salt/state/value"
)

// globalArguments are those that the engine takes for every state, besides the requisites.
var globalArguments = [...]string{
	"order", "onlyif", "unless", "creates", "check_cmd", "cmd_opts_exclude", "retry", "failhard", "parallel", "onfail_stop",
	"runas", "umask", "saltenv", "fire_event", "reload_modules", "reload_grains", "reload_pillar", "force_reload_modules",
	"aggregate", "sfun",
}

// conditionOptions are the arguments of any state that its onlyif and unless commands also obey.
var conditionOptions = [...]string{"cwd", "root", "runas", "env", "prepend_path", "umask", "timeout", "success_retcodes", "shell"}

func isGlobal(key string) bool {
	return slices.Contains(globalArguments[:], key) || sls.IsRequisite(key) || strings.HasPrefix(key, "__")
}

// Verify returns the state that a chunk calls, or the reasons why it cannot be called.
func Verify(registry *function.Registry, c *sls.Chunk) (*function.State, []string) {
	if c.Function == "" {
		return nil, []string{fmt.Sprintf("No function declared in state '%s' in SLS '%s'", c.ID, c.SLS)}
	}
	name := c.FullName()
	state := registry.State(name)
	if state == nil {
		if fault := registry.StateFault(name); fault != "" {
			return nil, []string{notFound(name, c), "Reason: " + fault}
		}
		return nil, []string{notFound(name, c) + hint(name, registry.StateNames())}
	}
	var faults []string
	given := func(key string) bool { _, ok := c.Lookup(key); return ok }
	for p := range state.Signature().Required() {
		if !given(p.Name) && !slices.ContainsFunc(p.Aliases, given) {
			faults = append(faults, fmt.Sprintf("Missing parameter %s for state %s", p.Name, name))
		}
	}
	if _, err := umask(c); err != nil {
		faults = append(faults, err.Error())
	}
	return state, faults
}

func notFound(name string, c *sls.Chunk) string {
	if c.SLS == "" {
		return fmt.Sprintf("Specified state '%s' was not found", name)
	}
	return fmt.Sprintf("State '%s' was not found in SLS '%s'", name, c.SLS)
}

func hint(name string, candidates []string) string {
	if suggestion := source.Suggestion(name, candidates); suggestion != "" {
		return "." + suggestion
	}
	return ""
}

func umask(c *sls.Chunk) (*fs.FileMode, error) {
	written := c.Get("umask")
	if written == nil {
		return nil, nil
	}
	bits, err := strconv.ParseUint(strings.TrimPrefix(value.Str(written), "0o"), 8, 12)
	if err != nil {
		return nil, fmt.Errorf("Invalid umask: %s", value.Str(written))
	}
	return new(fs.FileMode(bits) & fs.ModePerm), nil
}

// Stray is an argument that neither its state nor the engine takes.
type Stray struct {
	sls.Argument
	Nearest string // the argument that was probably meant, or ""
}

// Strays returns the arguments of c that its state does not declare. Unless the state takes any keyword, they have no effect.
func Strays(state *function.State, c *sls.Chunk) []Stray {
	signature := state.Signature()
	var strays []Stray
	for _, a := range c.Arguments {
		if a.Key == "name" || signature.Declares(a.Key) || isGlobal(a.Key) ||
			slices.Contains(conditionOptions[:], a.Key) && (c.Get("onlyif") != nil || c.Get("unless") != nil) {
			continue
		}
		strays = append(strays, Stray{a, source.Nearest(a.Key, slices.Concat(signature.Names(), globalArguments[:], sls.RequisiteNames()))})
	}
	return strays
}

// Describe says what is wrong with the argument, which was given to the named state function.
func (s Stray) Describe(function string) string {
	text := fmt.Sprintf("'%s' is not an argument of %s, and has no effect.", s.Key, function)
	if s.Nearest != "" {
		text += " Did you mean '" + s.Nearest + "'?"
	}
	return text
}

// Arguments returns what a chunk hands to its state function. The lists and dicts
// are copies, since "names" and YAML aliases share them and templates change them.
func Arguments(state *function.State, c *sls.Chunk) *value.Dict {
	signature, arguments := state.Signature(), value.SizedDict(len(c.Arguments))
	for i := range c.Arguments {
		if a := &c.Arguments[i]; signature.Declares(a.Key) || !isGlobal(a.Key) {
			arguments.Set(a.Key, value.Clone(a.Value))
		}
	}
	return arguments
}

// CompileOptions are the options with which to compile a plan that env will run.
func CompileOptions(env *function.Env) sls.Options {
	return sls.Options{
		Reacts:             func(module string) bool { return reacts(env.Registry, module) },
		DisabledRequisites: value.Texts(value.Listify(env.Opts.Get("disabled_requisites"))),
	}
}

// reacts is also true of a module that is not loaded yet, since it may be by the time its state runs.
func reacts(registry *function.Registry, module string) bool {
	loaded := false
	for name := range registry.StatesOf(module) {
		if state := registry.State(name); state == nil || state.Watch != nil {
			return true
		}
		loaded = true
	}
	return !loaded
}
