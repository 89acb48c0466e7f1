// Package jinja renders Jinja 3.1 templates over the shared value model, with Python's semantics.
//
// A Template is compiled once, never changes, and may be rendered by many
// goroutines at a time. A render reaches the world only through its Environment
// and Variables. It ends within the limits that this package declares, or when
// its context does. Every fault is an *Error with the line that caused it and
// the imports and macro calls that led there.
//
// Inside a render a fault travels as a panic, as in text/template, so that the
// evaluator and the filters read as plain expressions. None escapes Render.
package jinja

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"salt/state/jinja/syntax"
	"salt/state/source"
	"salt/state/value"
)

// Value is a value of the shared model, or one of this package's objects.
type Value = value.Value

// Library holds what templates can call by name.
type Library struct {
	Filters, Tests map[string]Func
	Globals        map[string]Value
}

// NewLibrary returns Jinja's own filters, tests and globals, for the caller to add to before first use.
func NewLibrary() *Library {
	library := &Library{Filters: map[string]Func{}, Tests: tests(), Globals: globals()}
	for _, filters := range []map[string]Func{textFilters(), htmlFilters(), numberFilters(), sequenceFilters(), selectionFilters()} {
		maps.Copy(library.Filters, filters)
	}
	return library
}

func (l *Library) find(name string, test bool) (Func, error) {
	kind, table := "filter", l.Filters
	if test {
		kind, table = "test", l.Tests
	}
	if f := table[name]; f != nil {
		return f, nil
	}
	return nil, fmt.Errorf("no %s named '%s'.%s", kind, name, source.Suggestion(name, slices.Sorted(maps.Keys(table))))
}

// Template is a compiled template.
type Template struct {
	name, text string
	file       *syntax.File
}

// Compile parses text, and checks that the library has the filters and tests that it needs. name is shown in errors.
func (l *Library) Compile(name, text string, options syntax.Options) (*Template, error) {
	file, err := syntax.Parse(text, options)
	t := &Template{name: name, text: text, file: file}
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, &Error{Place: Place{t, fault.Line}, Err: errors.New(fault.Message), Syntax: true}
	}
	for _, apply := range file.Needs {
		if _, err := l.find(apply.Name, apply.Test); err != nil {
			return nil, &Error{Place: Place{t, apply.Line}, Err: err, Syntax: true}
		}
	}
	return t, nil
}

// Name is the name that the template was compiled under.
func (t *Template) Name() string { return t.name }

// Variables are the names that a template starts with. They are asked for only when used.
type Variables interface {
	Lookup(name string) (v Value, found bool, err error)
	Names() []string
}

// ErrNotFound is what a Loader wraps for a template that does not exist.
var ErrNotFound = errors.New("template not found")

// Loader finds the templates that another imports, includes or extends.
type Loader interface {
	// Load also returns the variables that the template has when it does not share its importer's context.
	// A module is run once for each *Template in a render.
	Load(name string, from *Template) (*Template, Variables, error)
}

// Environment is the setting of a render.
type Environment struct {
	Library *Library
	Loader  Loader
	// AllowUndefined makes an undefined value false and empty instead of an error.
	AllowUndefined bool
	Autoescape     bool
	// TrackLines makes Output.Place work.
	TrackLines bool
	// Ending is added to the output.
	Ending string
}

// scratches are where renders start to write, which for most is room enough.
var scratches = sync.Pool{New: func() any { return new([4096]byte) }}

// Render runs a template.
func (e Environment) Render(ctx context.Context, t *Template, variables Variables) (output *Output, err error) {
	r := &render{Environment: e, ctx: ctx, place: Place{t, 1}}
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case fault:
			err = r.locate(caught.error)
		default:
			panic(caught)
		}
	}()
	scratch := scratches.Get().(*[4096]byte)
	defer scratches.Put(scratch)
	r.out.text = scratch[:0]
	r.runTemplate(t, newInstance(variables, nil))
	r.out.text = append(r.out.text, e.Ending...)
	return r.out.finish(), nil
}

// Place is a line of a template.
type Place struct {
	Template *Template
	Line     int
}

// Position names the place.
func (p Place) Position() source.Position {
	return source.Position{File: p.Template.name, Line: p.Line}
}

// Source returns the text of the line.
func (p Place) Source() string { return source.Line(p.Template.text, p.Line) }

// Frame is one step on the way to a fault.
type Frame struct {
	Place
	How string // such as "imported" or "called"
}

// Error is a fault in a template.
type Error struct {
	Place
	Err    error
	Syntax bool    // found by Compile
	Chain  []Frame // innermost first
}

func (e *Error) Error() string { return e.Position().String() + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// fault carries an error up to Render.
type fault struct{ error }

func fail(format string, args ...any) { panic(fault{fmt.Errorf(format, args...)}) }

func check(err error) {
	if err != nil {
		panic(fault{err})
	}
}

// locate gives an error the render's place and chain of calls, which a panic leaves as they were.
func (r *render) locate(err error) *Error {
	located := &Error{Place: r.place, Err: err}
	if inner, ok := err.(*Error); ok { //nolint:errorlint // a wrapped one belongs to another render
		*located = *inner
		if inner.Template != r.place.Template {
			located.Chain = append(slices.Clone(inner.Chain), Frame{r.place, "loaded"})
		}
	}
	for _, frame := range slices.Backward(r.frames) {
		located.Chain = append(located.Chain, frame)
	}
	return located
}
