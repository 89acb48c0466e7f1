package jinja

import (
	"slices"
	"strings"

	"salt/state/jinja/syntax"
	"salt/state/source"
	"salt/state/value"
)

// macro is a macro and the scope that it was defined in.
type macro struct {
	*syntax.Macro
	template *Template
	closure  *scope
}

func (m *macro) call(c *Call) Value {
	r, s := c.render, m.closure.detached()
	omitted := m.bindArguments(c, s)
	return r.safe(r.capture(func() {
		r.enter(m.template, "called", func() {
			for _, param := range omitted {
				s.set(param.Name, r.eval(s, param.Default))
			}
			r.run(s, m.Body)
		})
	}).Text)
}

// bindArguments sets the parameters in s, and returns those that are left to their defaults.
func (m *macro) bindArguments(c *Call, s *scope) (omitted []syntax.Param) {
	missing := func(problem string) Value { return &Undefined{problem: problem, lenient: c.render.AllowUndefined} }
	s.bindings = make([]binding, 0, len(m.Params)+2)
	for _, param := range m.Params {
		v, given := c.take(param.Name)
		if !given && param.Default != nil {
			omitted = append(omitted, param)
		} else if !given {
			v = missing("the parameter '" + param.Name + "' was not provided")
		}
		s.set(param.Name, v)
	}
	if m.Caller {
		caller, given := c.keywords.Delete("caller")
		if !given {
			caller = missing("'caller' is undefined outside a call block")
		}
		s.set("caller", caller)
	}
	if m.Varargs {
		s.set("varargs", value.Tuple(c.Rest()))
	} else if len(c.args) > 0 {
		fail("macro '%s' takes not more than %d argument(s)", m.Name, len(m.Params))
	}
	if m.Kwargs {
		s.set("kwargs", c.Keywords())
	} else if c.keywords.Len() > 0 {
		name := value.Str(c.keywords.Keys()[0])
		if slices.Contains(m.parameterNames(), name) {
			fail("macro '%s' got multiple values for argument '%s'", m.Name, name)
		}
		fail("macro '%s' takes no keyword argument '%s'.%s", m.Name, name, source.Suggestion(name, m.parameterNames()))
	}
	return omitted
}

func (m *macro) parameterNames() []string {
	names := make([]string, len(m.Params))
	for i, param := range m.Params {
		names[i] = param.Name
	}
	return names
}

func (m *macro) Attribute(name string) (Value, bool) {
	return value.NewDict("name", m.Name, "arguments", value.Tuple(value.Strings(m.parameterNames()).Items),
		"catch_kwargs", m.Kwargs, "catch_varargs", m.Varargs, "caller", m.Caller).Lookup(name)
}

func (m *macro) Names() []string {
	return strings.Fields("name arguments catch_kwargs catch_varargs caller")
}
func (m *macro) TypeName() string { return "macro" }
func (m *macro) Repr() string     { return "<Macro '" + m.Name + "'>" }
