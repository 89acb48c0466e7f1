// Package sls compiles rendered SLS files into a plan: the states of a run, in
// order, each with the states that it depends on.
//
// It does no I/O of its own and never changes the data that it is given. Its work
// is linear in the states and requisites, but for sorting and for one scan per
// distinct glob of the names that start as it does. Every state and every fault keeps the line that its author wrote.
package sls

import (
	"fmt"
	"strings"

	"salt/state/source"
	"salt/state/value"
)

// File is one rendered SLS file.
type File struct {
	SLS, Saltenv string
	Path         string // as errors show it; it also tells an init.sls from another
	Value        value.Value
	// Locate, if not nil, finds the index-th key or item of a dict or list in Value.
	Locate func(container value.Value, index int) source.Position
}

// place is a key or an item in a file. Its line is worked out only when someone asks.
type place struct {
	file      *File
	container value.Value
	index     int
}

func (p place) position() source.Position {
	if p.file == nil {
		return source.Position{}
	}
	if p.file.Locate != nil && p.container != nil {
		if found := p.file.Locate(p.container, p.index); found.File != "" {
			return found
		}
	}
	return source.Position{File: p.file.Path}
}

func (p place) within(container value.Value, index int) place {
	return place{p.file, container, index}
}

// Fault is a mistake in a tree.
type Fault struct {
	Position source.Position
	// Summary is the mistake in one line, without its position.
	Summary string
	// Report is the whole text that a run returns.
	Report string
	// Missing is set if the fault is that the run lacks something.
	Missing Missing
}

// Missing is what a run lacks: a state of a module, an "id" of any module, or an "sls" that a requisite or an "include" names.
type Missing struct{ Kind, Name string }

// Faults collects the mistakes of one compilation, so that all are reported at once.
type Faults []Fault

func (f *Faults) add(at place, format string, args ...any) {
	fault := Fault{Position: at.position(), Report: fmt.Sprintf(format, args...)}
	fault.Summary = strings.Join(strings.Fields(fault.Report), " ")
	if fault.Position.File != "" {
		fault.Report += " (" + fault.Position.String() + ")"
	}
	*f = append(*f, fault)
}

// lacking says what the last fault found missing.
func (f Faults) lacking(kind, name string) { f[len(f)-1].Missing = Missing{kind, name} }

// Value is the list of errors that Salt returns in place of a run.
func (f Faults) Value() value.Value {
	reports := value.NewList()
	for _, fault := range f {
		reports.Append(fault.Report)
	}
	return reports
}
