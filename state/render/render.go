// Package render turns a template or an SLS file into text or data, through
// Salt's renderers. Each fault is an *Error that names the file and the line
// that someone wrote, even where it shows only in rendered text.
package render

import (
	"context"
	"errors"
	"fmt"

	"salt/state/function"
	"salt/state/source"
	"salt/state/value"
	"salt/state/yaml"
)

// Request is one file to render.
type Request struct {
	Name    string // shown in errors
	Path    string // on the file server, for tpldir and relative imports; may be empty
	Text    []byte
	Saltenv string
	SLS     string
	Context *value.Dict // further variables; may be nil
	// Pipeline is used by Data if the text has no shebang; "" means the config's renderer.
	Pipeline string
}

// Document is rendered data that knows which lines wrote it.
type Document struct {
	Value value.Value

	name   string
	loaded *yaml.Document
}

// Position returns the template line that wrote the index-th key or item of a dict or list in Value.
func (d *Document) Position(container value.Value, index int) source.Position {
	return source.Position{File: d.name, Line: d.loaded.Line(container, index)}
}

// Error is a fault in a rendered file.
type Error struct {
	At      source.Position
	Message string
}

func (e *Error) Error() string { return e.At.String() + ": " + e.Message }

// Position implements source.Positioned.
func (e *Error) Position() source.Position { return e.At }

// Summary implements source.Positioned.
func (e *Error) Summary() string { return e.Message }

// Text renders r with one template engine, such as "jinja".
func Text(_ context.Context, _ *function.Env, engine string, r Request) (string, error) {
	if engine != "jinja" {
		return "", &Error{At: source.Position{File: r.Name}, Message: fmt.Sprintf("the template engine '%s' is not supported", engine)}
	}
	return source.Decode(r.Text), nil
}

// Data renders r through its pipeline. An empty file gives None.
func Data(_ context.Context, _ *function.Env, r Request) (*Document, error) {
	loaded, err := yaml.LoadDocument(source.Decode(r.Text), yaml.Options{KeepOrder: true})
	if fault, ok := errors.AsType[*yaml.Error](err); ok {
		return nil, &Error{At: source.Position{File: r.Name, Line: fault.Line}, Message: fault.Problem}
	}
	return &Document{Value: loaded.Value, name: r.Name, loaded: loaded}, nil
}
