package render

import (
	"errors"
	"fmt"
	"strings"

	"salt/state/jinja"
	"salt/state/render/filters"
	"salt/state/source"
)

// Error is a fault in a rendered file.
type Error struct {
	At      source.Position
	Message string

	details []string // the line at fault, and how the render came to it
	cause   error
}

func (e *Error) Error() string {
	return strings.Join(append([]string{e.At.String() + ": " + e.Message}, e.details...), "\n")
}
func (e *Error) Unwrap() error { return e.cause }

// Position implements source.Positioned.
func (e *Error) Position() source.Position { return e.At }

// Summary implements source.Positioned.
func (e *Error) Summary() string { return source.Line(e.Message, 1) }

func (r *rendering) faultf(format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	return &Error{At: source.Position{File: r.Name}, Message: cause.Error(), cause: cause}
}

func excerpt(line string) string {
	if line = strings.TrimSpace(line); len(line) > 200 {
		return strings.ToValidUTF8(line[:200], "") + " ..."
	}
	return line
}

// dataFault reports bad YAML or JSON at the template line that wrote it.
func (r *rendering) dataFault(err error) error {
	explained, line := filters.Explain(err, r.doc.text)
	if place, known := r.doc.text.Place(line); known {
		return templateFault(&jinja.Error{Place: place, Err: explained})
	}
	fault := &Error{At: source.Position{File: r.Name, Line: line}, Message: explained.Message, cause: err}
	if len(r.doc.Decrypted) == 0 {
		fault.details = []string{"    " + excerpt(explained.Rendered)}
	}
	return fault
}

// shownFrames is how many steps are shown at each end of a long chain.
const shownFrames = 5

func templateFault(err error) error {
	fault, ok := errors.AsType[*jinja.Error](err)
	if !ok {
		return err
	}
	written := excerpt(fault.Source())
	e := &Error{At: fault.Position(), Message: fault.Err.Error(), details: []string{"    " + written}, cause: fault.Err}
	// The prefixes are Salt's, which scripts look for.
	switch cause := fault.Err.(type) { //nolint:errorlint // a wrapped one came from a function, not from this template
	case *filters.DataError:
		if rendered := excerpt(cause.Rendered); rendered != written {
			e.details = append(e.details, "  rendered as", "    "+rendered)
		}
	case *jinja.Undefined:
		e.Message = "Jinja variable " + e.Message
	default:
		if fault.Syntax {
			e.Message = "Jinja syntax error: " + e.Message
		} else {
			e.Message = "Jinja error: " + e.Message
		}
	}
	for i, frame := range fault.Chain {
		if omitted := len(fault.Chain) - 2*shownFrames; i < shownFrames || i >= shownFrames+omitted {
			e.details = append(e.details, fmt.Sprintf("  %s at %s: %s", frame.How, frame.Position(), excerpt(frame.Source())))
		} else if i == shownFrames {
			e.details = append(e.details, fmt.Sprintf("  ... %d more", omitted))
		}
	}
	return e
}
