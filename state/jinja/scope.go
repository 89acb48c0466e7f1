package jinja

import (
	"slices"

	"salt/state/jinja/syntax"
)

// instance is one run of a template, together with the templates that it extends.
type instance struct {
	variables Variables
	top       scope
	blocks    map[string][]definedBlock // by name, the most derived first
	parent    *Template                 // set by "extends"
}

type definedBlock struct {
	*syntax.Block
	template *Template
}

// scope holds the names that a template, a macro call or a loop iteration has set.
// They are few, so a scan beats a map.
type scope struct {
	*instance
	outer    *scope
	bindings []binding
	silenced *bool // whether top-level output is dropped; nil inside macros, blocks and captures
}

type binding struct {
	name     string
	value    Value
	imported bool // a module does not export what it imported
}

// newInstance starts a run that also sees the names in context, if that is not nil, as they are now.
func newInstance(variables Variables, context *scope) *instance {
	in := &instance{variables: variables}
	in.top.instance = in
	if context != nil {
		in.variables = context.variables
		in.top.outer = &scope{instance: in}
		for s := context; s != nil; s = s.outer {
			in.top.outer.bindings = append(in.top.outer.bindings, s.bindings...)
		}
	}
	return in
}

func (s *scope) inner() *scope { return &scope{instance: s.instance, outer: s, silenced: s.silenced} }

// detached is inner for code whose output is not the template's own.
func (s *scope) detached() *scope { return &scope{instance: s.instance, outer: s} }

func (s *scope) silent() bool { return s.silenced != nil && *s.silenced }

func (s *scope) find(name string) *binding {
	for i := range s.bindings {
		if s.bindings[i].name == name {
			return &s.bindings[i]
		}
	}
	return nil
}

func (s *scope) bind(b binding) {
	if present := s.find(b.name); present != nil {
		*present = b
	} else {
		s.bindings = append(s.bindings, b)
	}
}

func (s *scope) set(name string, v Value) { s.bind(binding{name: name, value: v}) }

func (r *render) lookup(s *scope, name string) Value {
	for in := s; in != nil; in = in.outer {
		if b := in.find(name); b != nil {
			return b.value
		}
	}
	v, found, err := s.variables.Lookup(name)
	if check(err); found {
		return v
	}
	if v, found := r.Library.Globals[name]; found {
		return v
	}
	if name == "self" {
		return &templateSelf{s.instance}
	}
	return &Undefined{key: name, scope: s, lenient: r.AllowUndefined}
}

// names lists every variable in sight, each once.
func (s *scope) names() []string {
	names := s.variables.Names()
	for ; s != nil; s = s.outer {
		for _, b := range s.bindings {
			names = append(names, b.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
