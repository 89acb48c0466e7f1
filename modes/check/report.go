package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"salt/state/source"
)

// Finding is one line of a report. Line is 0 where only the file is known.
type Finding struct {
	File    string `salt:"file"`
	Line    int    `salt:"line"`
	Message string `salt:"message"`
}

// Report is what a check found.
type Report struct {
	// Faults would fail a run, or make it do other than what is written.
	Faults []Finding `salt:"faults"`
	// Notes tell of what could not be checked, or may be harmless.
	Notes   []Finding `salt:"notes"`
	Checked int       `salt:"checked"`
}

func settle(findings []Finding) []Finding {
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(findings)
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (r Report) String() string {
	var out strings.Builder
	for _, note := range r.Notes {
		fmt.Fprintf(&out, "%s: note: %s\n", source.Position{File: note.File, Line: note.Line}, note.Message)
	}
	for _, fault := range r.Faults {
		fmt.Fprintf(&out, "%s: %s\n", source.Position{File: fault.File, Line: fault.Line}, fault.Message)
	}
	return out.String() + counted(len(r.Faults), "fault") + " in " + counted(r.Checked, "SLS file") + "\n"
}
