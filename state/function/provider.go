package function

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/value"
)

// WithProviders returns a registry that obeys the config's "providers", a dict such as {service: mysupervisor}:
// each function of the module mysupervisor also answers in place of that of service.
// A provider that is no module here is left to the subject, whose built-in back ends have names too.
func (r *Registry) WithProviders(providers *value.Dict) *Registry {
	var modules []Module
	for subject, provider := range providers.All() {
		module := Module{Name: value.Str(subject)}
		for _, fullName := range r.FunctionNames() {
			if name, provides := strings.CutPrefix(fullName, value.Str(provider)+"."); provides && provider != subject {
				replacement := *r.function(fullName)
				replacement.Name, replacement.custom = name, true
				module.Functions = append(module.Functions, replacement)
			}
		}
		modules = append(modules, module)
	}
	if len(modules) == 0 {
		return r
	}
	return r.With(modules...)
}

// Provider is the functions that a tree or the config has put in place of a built-in module's.
// The module's states go through it, so that they act as those functions do.
type Provider struct {
	env     *Env
	subject string
}

// Provider returns what replaces the built-in module of that name, which may be nothing.
func (e *Env) Provider(subject string) Provider { return Provider{e, subject} }

// BuiltIn returns the name that the config gives for the subject, unless that is a module's.
// It is then for the subject to know the name as one of its own back ends, or to return Unknown.
func (p Provider) BuiltIn() string {
	name := p.env.Opts.Dict("providers").Text(p.subject)
	if name == "" || p.env.Registry.ownsModule(name) { // one that could only be borrowed replaces nothing
		return ""
	}
	return name
}

// Unknown is the error for a name that is neither a module's nor one of those known.
func (p Provider) Unknown(known string) error {
	name := p.BuiltIn()
	reason := cmp.Or(p.env.Registry.Fault(name), "Sync it with saltutil.sync_modules, or choose one of "+known+".")
	return fmt.Errorf("'providers' names %s for %s, but there is no such module. %s", name, p.subject, reason)
}

// Has reports whether any of the named functions was replaced or added.
func (p Provider) Has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		f := p.env.Registry.function(p.subject + "." + name)
		return f != nil && f.custom
	})
}

// Takes reports whether one of them has an argument of that name.
func (p Provider) Takes(name, argument string) bool {
	f := p.env.Registry.function(p.subject + "." + name)
	return f != nil && f.Signature().Declares(argument)
}

// Call runs one of them. Of the options, it is given those that it declares.
func (p Provider) Call(ctx context.Context, name string, options *value.Dict, args ...value.Value) (Result, error) {
	name = p.subject + "." + name
	f, err := p.env.Registry.Function(name)
	if err != nil {
		return Result{}, err
	}
	accepted := value.NewDict()
	for key, v := range options.All() {
		if f.Signature().TakesAnyKeyword() || f.Signature().Declares(value.Str(key)) {
			accepted.Set(key, v)
		}
	}
	return p.env.Call(ctx, name, args, accepted)
}

// Do is Call for a function that reports a failure by returning False or setting a retcode.
func (p Provider) Do(ctx context.Context, name string, options *value.Dict, args ...value.Value) error {
	result, err := p.Call(ctx, name, options, args...)
	if err == nil && (result.Value == false || result.Retcode != 0) {
		err = fmt.Errorf("%s.%s returned %.500s", p.subject, name, value.Repr(result.Value))
	}
	return err
}
