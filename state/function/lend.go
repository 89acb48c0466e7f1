package function

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"salt/state/upstream"
)

// Stance is whether a Lender is asked for a name.
type Stance uint8

// The stances. Even a preferred lender comes after a tree's own code.
const (
	Withheld Stance = iota
	// Unconfigured is a name that the lender would be asked for, had the config named one.
	Unconfigured
	Fallback
	Preferred
)

// Lender supplies what a Registry lacks, from another program.
type Lender interface {
	// Configured reports whether there is such a program.
	Configured() bool
	// Stance judges a function's or a state's full name, and does no I/O.
	Stance(name string) Stance
	// Lend loads, as a part of env's job, the module that has the named function or state. It is empty if there is none.
	Lend(ctx context.Context, env *Env, name string, state bool) Module
}

// WithLender returns a registry that asks lender for what it lacks, once it is part of a job's Env.
func (r *Registry) WithLender(lender Lender) *Registry {
	lending := *r
	lending.lender = lender
	return &lending
}

func (r *Registry) lends() bool { return r != nil && r.lender != nil && r.lender.Configured() }

// loans is what one job has borrowed.
type loans struct {
	env *Env

	mu    sync.Mutex
	lent  *Registry
	asked map[loan]bool
}

type loan struct {
	name  string
	state bool
}

type lifetime struct {
	atomic.Pointer[context.Context]
}

// Begin lets the job borrow, for as long as ctx lasts.
func (e *Env) Begin(ctx context.Context) {
	if e.Registry.lends() {
		Instance[lifetime](e.Memo).Store(&ctx)
		e.Registry = e.Own(e.Registry)
	}
}

// Own returns a registry that borrows within this job. For one registry it is always the same.
func (e *Env) Own(r *Registry) *Registry {
	if !r.lends() || r.loans != nil && r.loans.env.Memo == e.Memo {
		return r
	}
	own, _ := Remember(e.Memo, r, func() (*Registry, error) {
		own := *r
		own.loans = &loans{env: e, lent: &Registry{}, asked: map[loan]bool{}}
		return &own, nil
	})
	return own
}

// Functions returns the host's current registry, as this job's own.
func (e *Env) Functions() *Registry { return e.Own(e.Host.Functions()) }

// MayBorrow reports whether the lender would be asked for a function or a state. It starts nothing.
func (r *Registry) MayBorrow(name string, state bool) bool {
	if r.lender == nil {
		return false
	}
	own := r.Declaration(name, state)
	stance := r.lender.Stance(name)
	return own == nil && stance >= Fallback || stance == Preferred && own.signature == nil
}

// Declaration returns a function's or a state's, or nil. It borrows nothing.
func (r *Registry) Declaration(name string, state bool) *Declaration {
	if state {
		if s := r.state(name); s != nil {
			return &s.Declaration
		}
	} else if f := r.function(name); f != nil {
		return &f.Declaration
	}
	return nil
}

// holder returns the registry in which to look for a name: what was lent, or r itself.
func (r *Registry) holder(name string, state bool) *Registry {
	if r.loans == nil || !strings.Contains(name, ".") || !r.MayBorrow(name, state) {
		return r
	}
	lent := r.borrow(name, state)
	// A preferred module that does not load is an error, and no reason to use ours in silence.
	if lent.Declaration(name, state) != nil || lent.Fault(name) != "" {
		return lent
	}
	return r
}

func (r *Registry) borrow(name string, state bool) *Registry {
	l := r.loans
	l.mu.Lock()
	lent, asked := l.lent, l.asked[loan{name, state}]
	l.mu.Unlock()
	if asked || lent.Declaration(name, state) != nil {
		return lent
	}
	ctx := context.Background()
	if begun := Instance[lifetime](l.env.Memo).Load(); begun != nil {
		ctx = *begun
	}
	// No lock is held, since a module that is loading may call for another.
	module := r.lender.Lend(ctx, l.env, name, state)
	l.mu.Lock()
	defer l.mu.Unlock()
	lent = NewRegistry()
	maps.Copy(lent.functions, l.lent.functions)
	maps.Copy(lent.states, l.lent.states)
	maps.Copy(lent.faults, l.lent.faults)
	lent.add([]Module{module})
	l.lent, l.asked[loan{name, state}] = lent, true
	return lent
}

// Borrowed lists the functions or states of one module that come from the lender.
func (r *Registry) Borrowed(module string, state bool) []string {
	// Asked for a name that no module has, a lender loads all that go by this one.
	if r.loans == nil || r.lender.Stance(module+".") < Fallback {
		return nil
	}
	lent := r.borrow(module+".", state)
	names := lent.FunctionNames()
	if state {
		names = lent.StateNames()
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, module+".") || !r.MayBorrow(name, state)
	})
}

// FunctionFault says why the named function is missing, or is "" if it may simply be a slip.
func (r *Registry) FunctionFault(name string) string {
	return r.whyMissing(name, false, upstream.Functions())
}

// StateFault is FunctionFault for a state.
func (r *Registry) StateFault(name string) string {
	return r.whyMissing(name, true, upstream.States())
}

func (r *Registry) whyMissing(name string, state bool, inSalt upstream.Names) string {
	if fault := r.holder(name, state).Fault(name); fault != "" {
		return fault
	}
	if r.lender != nil && r.lender.Stance(name) == Unconfigured && inSalt.Has(name) {
		return "Python Salt has it; to borrow it from an installed one, set python_salt in the config."
	}
	return ""
}
