package jinja

import (
	"context"
	"fmt"
	"slices"

	"salt/state/value"
)

// Func is a filter, a test, a method or a global function. It reads all of its
// arguments from c, in order, before anything else; any left unread are an error.
// A filter's or a test's subject, and a method's receiver, is the first.
type Func func(c *Call) Value

// Call is one call of a Func. Its methods that can fail end the render instead of returning.
type Call struct {
	render   *render
	scope    *scope
	name     string
	args     []Value     // not yet read
	keywords *value.Dict // not yet read; may be nil
	room     [4]Value
}

// callable is a value that a template can call.
type callable interface{ call(c *Call) Value }

// function is a Func as a value. A bound method has its receiver.
type function struct {
	name     string
	run      Func
	receiver Value
}

// NewFunction makes f a value that templates can call.
func NewFunction(name string, f Func) Value { return &function{name: name, run: f} }

func (f *function) call(c *Call) Value {
	if c.name = f.name; f.receiver != nil {
		c.args = slices.Insert(c.args, 0, f.receiver)
	}
	return f.run(c)
}
func (f *function) TypeName() string { return "function" }
func (f *function) Repr() string     { return "<function " + f.name + ">" }

func (c *Call) addKeyword(key, v Value) {
	if c.keywords == nil {
		c.keywords = value.NewDict()
	} else if c.keywords.Has(key) {
		fail("got multiple values for keyword argument '%s'", value.Str(key))
	}
	c.keywords.Set(key, v)
}

func (c *Call) invoke(callee Value) Value {
	f, ok := callee.(callable)
	if IsPlaceholder(callee) {
		return callee
	} else if !ok {
		requireDefined(callee)
		fail("'%s' object is not callable", value.TypeName(callee))
	}
	return c.finish(f.call(c))
}

// apply runs the filter or test that c names.
func (c *Call) apply(test bool) Value {
	f, err := c.render.Library.find(c.name, test)
	if check(err); !test && slices.ContainsFunc(c.args, IsPlaceholder) {
		return Placeholder()
	}
	return c.finish(f(c))
}

func (c *Call) finish(result Value) Value {
	if len(c.args) > 0 {
		c.Failf("got %d more argument(s) than it takes", len(c.args))
	}
	if c.keywords.Len() > 0 {
		c.Failf("got an unexpected keyword argument '%s'", value.Str(c.keywords.Keys()[0]))
	}
	c.render.poll()
	return c.render.made(result)
}

// derive prepares a call that c's function makes.
func (c *Call) derive(name string, keywords *value.Dict, args ...Value) *Call {
	c.render.step()
	derived := &Call{render: c.render, scope: c.scope, name: name, args: args}
	if keywords.Len() > 0 {
		derived.keywords = keywords.Copy()
	}
	return derived
}

// CallMethod calls a method of owner, and reports whether there is one.
func (c *Call) CallMethod(owner Value, name string, args []Value, keywords *value.Dict) (Value, bool) {
	method, ok := ownAttribute(owner, name)
	if !ok {
		return nil, false
	}
	return c.derive(name, keywords, args...).invoke(method), true
}

// Context is the render's context.
func (c *Call) Context() context.Context { return c.render.ctx }

// Variable returns a variable as the calling template sees it.
func (c *Call) Variable(name string) Value { return c.render.lookup(c.scope, name) }

// VariableNames lists the variables that the calling template sees.
func (c *Call) VariableNames() []string { return c.scope.names() }

// Origin returns v's text, with the lines that wrote it if v is a module or has just been captured.
func (c *Call) Origin(v Value) *Output {
	if m, ok := v.(*module); ok {
		return m.output
	}
	text := Str(v)
	if captured := c.render.captured; captured != nil && captured.Text == text {
		return captured
	}
	return &Output{Text: text}
}

// Fail ends the render with err. An *Error keeps its own place.
func (c *Call) Fail(err error) { panic(fault{err}) }

// Failf ends the render with a message that starts with the function's name.
func (c *Call) Failf(format string, args ...any) {
	c.Fail(fmt.Errorf("%s() %w", c.name, fmt.Errorf(format, args...)))
}

// Check ends the render if err is not nil.
func (c *Call) Check(err error) {
	if err != nil {
		c.Fail(fmt.Errorf("%s(): %w", c.name, err))
	}
}

// CheckText ends the render if a string of this many bytes is past the limit.
func (c *Call) CheckText(size int) { checkText(size, 1) }

// CheckItems ends the render if a list of this many items is past the limit.
func (c *Call) CheckItems(count int) { checkItems(count, 1) }

// take reads the next positional argument, or else the keyword.
func (c *Call) take(name string) (Value, bool) {
	if len(c.args) == 0 {
		return c.keywords.Delete(name)
	}
	v := c.args[0]
	c.args = c.args[1:]
	return v, true
}

// Arg reads a required argument, which may be undefined.
func (c *Call) Arg(name string) Value { return unmarked(c.marked(name)) }

// marked is Arg for the few functions that tell escaped text from other text.
func (c *Call) marked(name string) Value {
	v, given := c.take(name)
	if !given {
		c.Failf("is missing its argument '%s'", name)
	}
	return v
}

// Defined reads a required argument that must not be undefined.
func (c *Call) Defined(name string) Value {
	v := c.Arg(name)
	requireDefined(v)
	return v
}

// Optional reads an argument that has a default.
func (c *Call) Optional(name string, otherwise Value) Value {
	if v, given := c.take(name); given {
		return unmarked(v)
	}
	return otherwise
}

// Keyword reads an argument that can be given only by name.
func (c *Call) Keyword(name string, otherwise Value) Value {
	if v, given := c.keywords.Delete(name); given {
		return v
	}
	return otherwise
}

// Rest reads the remaining positional arguments.
func (c *Call) Rest() []Value {
	rest := c.args
	c.args = nil
	return slices.Clip(rest)
}

// Keywords reads the remaining keyword arguments.
func (c *Call) Keywords() *value.Dict {
	keywords := c.keywords
	if c.keywords = nil; keywords == nil {
		return value.NewDict()
	}
	return keywords
}

// Mismatch ends the render because an argument has the wrong type.
func (c *Call) Mismatch(name, want string, got Value) {
	requireDefined(got)
	c.Failf("needs %s for '%s', not %s", want, name, value.TypeName(got))
}

func (c *Call) asText(name string, v Value) string {
	switch v := v.(type) {
	case string:
		return v
	case value.Bytes:
		return string(v)
	case markup, *module:
		return Str(v)
	}
	if !IsPlaceholder(v) {
		c.Mismatch(name, "a string", v)
	}
	return Str(v)
}

func (c *Call) asInt(name string, v Value) int {
	n, ok := smallInt(v)
	if !ok && !IsPlaceholder(v) {
		c.Mismatch(name, "an integer", v)
	}
	return n
}

// Text reads a required string.
func (c *Call) Text(name string) string { return c.asText(name, c.Arg(name)) }

// Str reads a required argument of any type as the text that it prints as.
func (c *Call) Str(name string) string { return Str(c.Arg(name)) }

// Int reads a required integer.
func (c *Call) Int(name string) int { return c.asInt(name, c.Arg(name)) }

// Items reads a required iterable. The caller must not change the slice.
func (c *Call) Items(name string) []Value { return Items(c.Arg(name)) }

// Dict reads a required dict.
func (c *Call) Dict(name string) *value.Dict {
	v := c.Arg(name)
	d, ok := v.(*value.Dict)
	if !ok {
		c.Mismatch(name, "a dict", v)
	}
	return d
}

// OptionalText reads a string for which None, too, means the default.
func (c *Call) OptionalText(name, otherwise string) string {
	if v := c.Optional(name, nil); v != nil {
		return c.asText(name, v)
	}
	return otherwise
}

// OptionalInt reads an integer for which None, too, means the default.
func (c *Call) OptionalInt(name string, otherwise int) int {
	if v := c.Optional(name, nil); v != nil {
		return c.asInt(name, v)
	}
	return otherwise
}

// Flag reads an optional argument for its truth.
func (c *Call) Flag(name string, otherwise bool) bool { return Truthy(c.Optional(name, otherwise)) }
