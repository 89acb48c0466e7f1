package check

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"salt/state/extension"
	"salt/state/files"
	"salt/state/function"
	"salt/state/jinja"
	"salt/state/regex"
	"salt/state/sls"
	"salt/state/source"
	"salt/state/value"
)

func (c *checker) judgeRendering(saltenv, name string, r *rendering) {
	f := sls.RenderFault("Rendering failed", r.err)
	if f.Position.File == "" {
		f.Position.File = strings.ReplaceAll(name, ".", "/") + ".sls"
	}
	s, message := fault, f.Summary
	// Only running a template depends on the minion; its syntax, its imports and its own variables do not.
	inTemplate := strings.HasPrefix(message, "Jinja variable") || strings.HasPrefix(message, "Jinja error")
	_, called, isUnknown := strings.Cut(message, "has no such function: '")
	switch {
	case isUnknown:
		called, _, _ = strings.Cut(called, "'")
		s, message = c.unknownFunction(called)
	case errors.Is(r.err, function.ErrInert), c.lacksKeys(message):
		s = note
	case strings.Contains(message, "is not supported"), errors.As(r.err, new(*extension.NoPythonError)):
		s = unsupported
	case strings.HasPrefix(message, "Jinja syntax"), errors.Is(r.err, files.ErrNotFound), strings.Contains(message, "' is undefined"):
	case errors.Is(r.err, fs.ErrNotExist), errors.Is(r.err, fs.ErrPermission):
		s, message = note, "not checked, since it reads a file of the minion's: "+message
	case r.guessed:
		s, message = note, "not checked, since it depends on a function that salt check does not run: "+message
	case r.starved && inTemplate:
		s, message = note, "not checked, since it may need pillar data (see --pillar-root): "+message
	case inTemplate && c.Grains.Len() == 0 && c.readsGrains(saltenv, f.Position):
		s, message = note, "not checked, since it may need a minion's own grains (see --grains): "+message
	}
	c.found(s, saltenv, f.Position, "%s", message)
}

// readsGrains reports whether a template's line asks for a grain that this machine lacks.
func (c *checker) readsGrains(saltenv string, at source.Position) bool {
	data, _ := c.env.Files.Read(c.ctx, saltenv, at.File) // one that cannot be read asks for nothing
	pieces := strings.Split(source.Line(source.Decode(data), at.Line), "grains")
	return slices.ContainsFunc(pieces[1:], func(after string) bool {
		words := strings.FieldsFunc(after, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		if len(words) > 1 && words[0] == "get" {
			words = words[1:]
		}
		if len(words) == 0 || c.env.Grains().Has(words[0]) {
			return false
		}
		// One slip away from a real grain is a misspelling.
		return !isSlip(words[0], source.Nearest(words[0], value.Texts(c.env.Grains().Keys())))
	})
}

// index holds what any SLS of the tree declares: by kind, as in sls.Missing, the IDs, names or SLS files.
type index map[string]map[string]bool

func (x index) add(plan *sls.Plan) {
	for _, step := range plan.Steps {
		for _, entry := range [][2]string{{step.Module, step.ID}, {step.Module, step.Name}, {"id", step.ID}, {"id", step.Name}, {"sls", step.SLS}} {
			if x[entry[0]] == nil {
				x[entry[0]] = map[string]bool{}
			}
			x[entry[0]][entry[1]] = true
		}
	}
}

func (x index) has(m sls.Missing) bool {
	if !regex.IsGlob(m.Name) {
		return x[m.Kind][m.Name]
	}
	for name := range x[m.Kind] {
		if regex.Glob(m.Name, name) {
			return true
		}
	}
	return false
}

// judge reports a unit's faults. An SLS may rely on a state that the top file brings in from another, which elsewhere holds.
func (c *checker) judge(u *unit, elsewhere index) {
	faults := slices.Clone(u.faults)
	for _, d := range u.plan.Unheard {
		faults = append(faults, sls.Fault{
			Position: d.Position, Missing: sls.Missing{Kind: d.Module, Name: d.Target},
			Summary: fmt.Sprintf("Referenced state %s: %s does not exist", d.Module, d.Target),
		})
	}
	for _, f := range faults {
		lacksState := f.Missing.Kind != "" && f.Missing.Kind != "include"
		if f.Position.File == "" || c.madeUp(f.Summary, u) || lacksState && (u.partial || elsewhere.has(f.Missing) || c.lacked[lack{f.Position, f.Missing}]) {
			continue
		}
		if lacksState && c.mayBeUnseen(f.Missing) {
			continue
		}
		// A line in a loop, or with "names", lacks the same thing many times.
		if c.lacked[lack{f.Position, f.Missing}] = true; lacksState && elsewhere != nil && c.writtenSomewhere(f.Missing) {
			c.found(note, u.saltenv, f.Position, "'%s' is declared only for other grains or pillar than these", f.Missing.Name)
		} else if c.leftEmpty(f) {
			c.found(note, u.saltenv, f.Position, "empty without pillar data (see --pillar-root): %s", f.Summary)
		} else {
			c.found(fault, u.saltenv, f.Position, "%s", f.Summary)
		}
	}
}

// mayBeUnseen reports whether a missing state may be one of a file that was not rendered as a real run would render it.
// That file has its own finding, if any is due.
func (c *checker) mayBeUnseen(m sls.Missing) bool {
	for key, r := range c.rendered {
		failed := r.err != nil && !errors.Is(r.err, sls.ErrMissing)
		if !failed && !r.guessed && (!r.starved || !c.partialPillar) {
			continue
		}
		_, data, _ := c.env.Files.ReadSLS(c.ctx, key[0], key[1]) // one that cannot be read declares nothing
		if m.Kind == "sls" && key[1] == m.Name || m.Kind != "sls" && mayDeclare(source.Decode(data), m.Name) {
			return true
		}
	}
	return false
}

// mayDeclare reports whether a template has a line that could give a state this ID or name.
func mayDeclare(text, name string) bool {
	for line := range strings.Lines(text) {
		written, isName := strings.CutPrefix(strings.TrimSpace(line), "- name:")
		if !isName {
			var isID bool
			written, isID = strings.CutSuffix(strings.TrimSpace(line), ":")
			if before, _, short := strings.Cut(line, ": "); !isID && short {
				written, isID = before, true
			}
			if !isID || strings.HasPrefix(line, " ") {
				continue
			}
		}
		written = strings.Trim(written, ` "'`)
		if start, end := strings.Index(written, "{{"), strings.LastIndex(written, "}}"); start >= 0 && end > start {
			written = written[:start] + "*" + written[end+2:]
		}
		if written == name || regex.Glob(written, name) || regex.Glob(name, written) {
			return true
		}
	}
	return false
}

// leftEmpty reports a fault at an ID or an include whose body only a pillar would fill.
func (c *checker) leftEmpty(f sls.Fault) bool {
	for _, r := range c.rendered {
		top, _ := r.file.Value.(*value.Dict)
		for i := 0; r.starved && i < top.Len(); i++ {
			if _, body := top.At(i); body == nil && r.file.Locate(top, i) == f.Position {
				return true
			}
		}
	}
	return false
}

type lack struct {
	at source.Position
	sls.Missing
}

// writtenSomewhere reports whether a missing state stands in a branch that a template did not take.
func (c *checker) writtenSomewhere(m sls.Missing) bool {
	for key, r := range c.rendered {
		data, _ := c.env.Files.Read(c.ctx, key[0], r.file.Path)
		text := source.Decode(data)
		if m.Kind == "sls" && key[1] == m.Name && strings.Contains(text, "{%") {
			return true
		}
		declared, _ := r.file.Value.(*value.Dict)
		for line := range strings.Lines(text) {
			if strings.HasPrefix(line, m.Name+":") && (declared.Dict(m.Name) == nil || r.starved && strings.Contains(text, " "+m.Kind+".")) {
				return true
			}
		}
	}
	return false
}

// madeUp reports a fault that quotes the word which stands in for a result that was withheld.
func (c *checker) madeUp(text string, u *unit) bool {
	return u.partial && strings.Contains(text, value.Str(jinja.Plain(jinja.Placeholder())))
}
