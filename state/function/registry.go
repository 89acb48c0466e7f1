package function

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"salt/state/source"
)

// Module is one subject's execution functions and states, named without the module's prefix.
type Module struct {
	Name      string
	Functions []Function
	States    []State
	// Fault, if set, says why the module could not be loaded, for whoever asks for it.
	Fault string
	// Systems says where the module works. Elsewhere a Registry leaves its functions and
	// states out, and tells whoever asks for one why. Two modules for different systems may share names.
	Systems Systems
}

// Registry finds functions and states by their full names.
type Registry struct {
	functions map[string]*Function
	states    map[string]*State
	faults    map[string]string  // by module
	elsewhere map[string]Systems // where the functions and states that were left out do work
	behind    func() *Registry   // where to look for what these lack; may be nil
	lender    Lender
	loans     *loans // nil outside a job
}

// NewRegistry takes over the modules. Of two functions with one name, the later wins.
func NewRegistry(modules ...Module) *Registry {
	var functions, states int
	for _, module := range modules {
		functions, states = functions+len(module.Functions), states+len(module.States)
	}
	r := &Registry{
		functions: make(map[string]*Function, functions),
		states:    make(map[string]*State, states),
		faults:    map[string]string{},
		elsewhere: map[string]Systems{},
	}
	r.add(modules)
	return r
}

// With returns a registry that also has these modules.
func (r *Registry) With(modules ...Module) *Registry {
	extended := &Registry{
		functions: maps.Clone(r.functions),
		states:    maps.Clone(r.states),
		faults:    maps.Clone(r.faults),
		elsewhere: maps.Clone(r.elsewhere),
		behind:    r.behind,
		lender:    r.lender,
		loans:     r.loans,
	}
	extended.add(modules)
	return extended
}

// Over returns a registry that also has the modules of more, where it has no such name itself.
// more is called at most once, at the first name that is missed, so that a short command does not pay for it.
func (r *Registry) Over(more func() []Module) *Registry {
	extended := *r
	extended.behind = sync.OnceValue(func() *Registry { return NewRegistry(more()...) })
	return &extended
}

func (r *Registry) function(name string) *Function {
	if f := r.functions[name]; f != nil || r.behind == nil {
		return f
	}
	return r.behind().functions[name]
}

func (r *Registry) state(name string) *State {
	if s := r.states[name]; s != nil || r.behind == nil {
		return s
	}
	return r.behind().states[name]
}

// ownsModule is HasModule without what could be borrowed.
func (r *Registry) ownsModule(name string) bool {
	for function := range r.functions {
		if isOf(name, function) {
			return true
		}
	}
	return r.behind != nil && r.behind().ownsModule(name)
}

func (r *Registry) add(modules []Module) {
	for _, module := range modules {
		if !module.Available() {
			r.leaveOut(module)
			continue
		}
		if module.Fault != "" {
			r.faults[module.Name] = module.Fault
		}
		for _, f := range module.Functions {
			f.Name = module.Name + "." + f.Name
			r.functions[f.Name] = &f
		}
		for _, s := range module.States {
			s.Name = module.Name + "." + s.Name
			r.states[s.Name] = &s
		}
	}
}

func (r *Registry) leaveOut(module Module) {
	for _, f := range module.Functions {
		r.elsewhere[module.Name+"."+f.Name] |= module.Systems
	}
	for _, s := range module.States {
		r.elsewhere[module.Name+"."+s.Name] |= module.Systems
	}
}

// UnknownError reports a function that the registry lacks.
type UnknownError struct {
	Name    string
	Nearest string
	Fault   string // why its module could not be loaded
}

func (e *UnknownError) Error() string {
	if e.Fault != "" {
		return "'" + e.Name + "' is not available. " + e.Fault
	}
	if e.Nearest == "" {
		return "'" + e.Name + "' is not available."
	}
	return "'" + e.Name + "' is not available. Did you mean '" + e.Nearest + "'?"
}

// Function returns the named function, or an *UnknownError.
func (r *Registry) Function(name string) (*Function, error) {
	if f := r.holder(name, false).function(name); f != nil {
		return f, nil
	}
	fault := r.FunctionFault(name)
	return nil, &UnknownError{Name: name, Nearest: source.Nearest(name, r.FunctionNames()), Fault: fault}
}

// HasFaults reports whether any module could not be loaded.
func (r *Registry) HasFaults() bool {
	if r.loans == nil || len(r.faults) > 0 {
		return len(r.faults) > 0
	}
	r.loans.mu.Lock()
	defer r.loans.mu.Unlock()
	return r.loans.lent.HasFaults()
}

// Fault says why the module of the named function or state could not be loaded, or is "".
func (r *Registry) Fault(name string) string {
	if systems, leftOut := r.elsewhere[name]; leftOut {
		return "It does not work on this system, only on " + systems.String() + "."
	}
	module, _, _ := strings.Cut(name, ".")
	if fault := r.faults[module]; fault != "" || r.behind == nil {
		return fault
	}
	return r.behind().Fault(name)
}

// HasFunction reports whether the named function exists.
func (r *Registry) HasFunction(name string) bool { return r.holder(name, false).function(name) != nil }

// HasModule reports whether any function belongs to the named module.
func (r *Registry) HasModule(name string) bool {
	return r.ownsModule(name) || len(r.Borrowed(name, false)) > 0
}

// State returns the named state, or nil.
func (r *Registry) State(name string) *State { return r.holder(name, true).state(name) }

// FunctionNames lists the functions, sorted, without those that could be borrowed.
func (r *Registry) FunctionNames() []string {
	return r.names(func(r *Registry) iter.Seq[string] { return maps.Keys(r.functions) })
}

// StateNames lists the states, sorted.
func (r *Registry) StateNames() []string {
	return r.names(func(r *Registry) iter.Seq[string] { return maps.Keys(r.states) })
}

// StatesOf yields the names of one module's states, in no order, and perhaps twice.
func (r *Registry) StatesOf(module string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range r.states {
			if isOf(module, name) && !yield(name) {
				return
			}
		}
		if r.behind != nil {
			r.behind().StatesOf(module)(yield)
		}
	}
}

func isOf(module, name string) bool {
	return len(name) > len(module) && name[len(module)] == '.' && name[:len(module)] == module
}

func (r *Registry) names(of func(*Registry) iter.Seq[string]) []string {
	names := slices.Collect(of(r))
	if r.behind != nil {
		names = slices.AppendSeq(names, of(r.behind()))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
