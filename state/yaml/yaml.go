// Package yaml reads and writes YAML 1.1 as Salt does.
//
// Loading keeps the order of keys, refuses a repeated key, leaves dates as text
// and reads 0644 as the decimal 644. Nesting and alias expansion are bounded, so
// no input overflows the stack or exhausts memory. Dumps match those of Python's
// libyaml binding byte for byte, and load back as the value that was dumped.
package yaml

import (
	"fmt"
	"strings"
	"sync"

	"salt/state/merge"
	"salt/state/source"
	"salt/state/value"
)

// maxAliased is the most bytes that the aliases of one document may stand for, with valueSize for each value.
const (
	maxAliased = 64 << 20
	valueSize  = 8
)

// Error is a fault in YAML text.
type Error struct {
	Line    int
	Problem string
	// RelatedLine, if not 0, is an earlier line that explains the fault, and Related says what stands there.
	RelatedLine int
	Related     string
}

func (e *Error) Error() string {
	if e.RelatedLine == 0 {
		return fmt.Sprintf("line %d: %s", e.Line, e.Problem)
	}
	return fmt.Sprintf("line %d: %s (%s line %d)", e.Line, e.Problem, e.Related, e.RelatedLine)
}

// blameNoBreakSpace points at one that stands for a space of the syntax, on the fault's line or the one before.
// Text pasted from a web page has them, and no editor shows them.
func (e *Error) blameNoBreakSpace(text string) {
	for n := e.Line; n >= max(e.Line-1, 1); n-- {
		if line := source.Line(text, n); strings.Contains(line, ":\u00a0") || strings.HasPrefix(strings.TrimLeft(line, " -"), "\u00a0") {
			*e = Error{Line: n, Problem: "found a no-break space (U+00A0) where YAML needs a plain one; type the line's spaces again"}
			return
		}
	}
}

// Load reads one document. Its errors are *Error.
func Load(text string) (value.Value, error) { return load(text, Options{}, nil) }

// Options vary LoadDocument.
type Options struct {
	// KeepOrder marks each dict so that no dump sorts it, as Salt does for SLS files.
	KeepOrder bool
	// Aggregates, if not nil, turns on Salt's yamlex: it receives each value tagged !aggregate,
	// and a repeated key merges instead of being refused.
	Aggregates merge.Aggregates
	// MaxAliased, if not 0, is a lower limit on the bytes that aliases may stand for, as for text from a stranger.
	MaxAliased int
}

// Document is a loaded value that remembers where its parts stood.
type Document struct {
	Value value.Value

	containers []placed
	lines      []int32
	indexOnce  sync.Once
	index      map[value.Value]int
}

// placed says which run of Document.lines belongs to a dict or list.
type placed struct {
	container  value.Value
	start, end int32
}

// LoadDocument is Load that keeps the line of each dict key and list item.
func LoadDocument(text string, options Options) (*Document, error) {
	// About one collection for each line and each bracket, with two members.
	guess := min(strings.Count(text, "\n")+strings.Count(text, "{")+strings.Count(text, "["), 1<<17)
	doc := &Document{containers: make([]placed, 0, guess), lines: make([]int32, 0, 2*guess)}
	var err error
	if doc.Value, err = load(text, options, doc); err != nil {
		return nil, err
	}
	return doc, nil
}

// Line returns the line of the index-th key or item, as loaded, of a dict or list in the document, or 0.
func (d *Document) Line(container value.Value, index int) int {
	if lines := d.linesOf(container); index >= 0 && index < len(lines) {
		return int(lines[index])
	}
	return 0
}

func (d *Document) linesOf(container value.Value) []int32 {
	switch container.(type) {
	case *value.Dict, *value.List:
	default:
		return nil
	}
	d.indexOnce.Do(func() {
		d.index = make(map[value.Value]int, len(d.containers))
		for i, p := range d.containers {
			d.index[p.container] = i
		}
	})
	i, ok := d.index[container]
	if !ok {
		return nil
	}
	return d.lines[d.containers[i].start:d.containers[i].end]
}

// Argument types one value from a command line as Salt does: what reads as a
// YAML scalar, [list] or {dict} becomes one, and all else stays the text typed.
func Argument(text string) value.Value {
	trimmed := strings.TrimSpace(text)
	switch {
	case text == "None":
		return nil
	case trimmed == "" || trimmed == "---" || trimmed == "..." || text == "|" || text == "!",
		strings.ContainsAny(text, "\t\r\n"),
		strings.Contains(text, "_") && strings.Trim(trimmed, "0123456789_") == "":
		return text
	}
	loaded, err := Load(text)
	if err != nil {
		return text
	}
	switch loaded.(type) {
	case nil, string:
		if !strings.Contains(text, "#") {
			return loaded
		}
	case bool, int, float64:
		return loaded
	case *value.List:
		if text[0] == '[' {
			return loaded
		}
	case *value.Dict:
		if text[0] == '{' {
			return loaded
		}
	}
	return text
}
