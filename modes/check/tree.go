package check

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/engine"
	"salt/state/extension"
	"salt/state/files"
	"salt/state/function"
	"salt/state/jinja"
	"salt/state/regex"
	"salt/state/sls"
	"salt/state/source"
	"salt/state/value"
)

// rendering is one SLS, rendered once however many files include it.
type rendering struct {
	file sls.File
	err  error
	// guessed is set if a result that the template asked for was made up.
	guessed bool
	// starved is set if the template read a pillar, and none was given.
	starved bool
}

// Render implements sls.Tree. It keeps a failure to itself, and gives an empty file, so that each is judged once.
func (c *checker) Render(saltenv, name string) (sls.File, error) {
	r := c.render(saltenv, name)
	if errors.Is(r.err, sls.ErrMissing) {
		return sls.File{}, r.err
	}
	return r.file, nil
}

func (c *checker) render(saltenv, name string) *rendering {
	key := [2]string{saltenv, name}
	if r := c.rendered[key]; r != nil {
		return r
	}
	r := &rendering{}
	c.rendered[key], c.pillar.read, c.env.Withheld = r, false, func(string) { r.guessed = true }
	c.env.SetPillar(nil)
	r.file, r.err = c.tree.Render(saltenv, name)
	r.file.SLS, r.file.Saltenv, r.starved = name, saltenv, c.pillar.read && c.pillar.data.Len() == 0
	return r
}

// Names implements sls.Tree.
func (c *checker) Names(saltenv string) ([]string, error) { return c.tree.Names(saltenv) }

// Saltenvs implements sls.Tree.
func (c *checker) Saltenvs() ([]string, error) { return c.tree.Saltenvs() }

// unit is what compiling one SLS, or the highstate, gave.
type unit struct {
	saltenv string
	plan    *sls.Plan
	faults  sls.Faults
	// partial is set if some file's states are unknown, so that a state which seems missing may not be.
	partial bool
}

// watched is the tree for one unit, which learns whether each of its files is known for sure.
type watched struct {
	*checker
	unit *unit
}

func (w watched) Render(saltenv, name string) (sls.File, error) {
	r := w.render(saltenv, name)
	w.unit.partial = w.unit.partial || r.err != nil || r.guessed
	return w.checker.Render(saltenv, name)
}

func (c *checker) compile(selections ...sls.Selection) *unit {
	u := &unit{saltenv: selections[0].Saltenv}
	high, faults := (&sls.Gatherer{Tree: watched{c, u}, AutoOrder: c.tree.Settings.AutoOrder}).Select(selections...)
	u.plan, u.faults = sls.Compile(high, engine.CompileOptions(c.env))
	u.faults = append(faults, u.faults...)
	return u
}

func (c *checker) checkTree() error {
	var units []*unit
	for _, saltenv := range value.Texts(c.roots.Keys()) {
		entries, err := c.env.Files.List(c.ctx, saltenv, "", false)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			c.scanCalls(saltenv, entry)
			if name, ok := c.stateFile(saltenv, entry); ok && c.ctx.Err() == nil {
				units = append(units, c.compile(sls.Selection{Saltenv: saltenv, Names: []string{name}}))
			}
		}
	}
	if c.report.Checked = len(units); len(units) == 0 {
		return errors.New("there is no SLS file to check; name the folder that holds the states")
	}
	declared := index{}
	for _, u := range units {
		declared.add(u.plan)
	}
	seen := map[string]bool{}
	for _, u := range units {
		c.judge(u, declared)
		for _, step := range u.plan.Steps {
			if key := step.Saltenv + step.SLS + value.Repr(step.Low().Keys()) + step.Tag(); !seen[key] {
				seen[key] = true
				c.checkState(step.Chunk)
			}
		}
	}
	c.checkTop()
	for key, r := range c.rendered {
		if r.err != nil && !errors.Is(r.err, sls.ErrMissing) {
			c.judgeRendering(key[0], key[1], r)
		}
	}
	return nil
}

// stateFile returns the SLS name of a file that holds states. Others are checked only if something includes them.
func (c *checker) stateFile(saltenv string, entry files.Entry) (string, bool) {
	stem, isSLS := strings.CutSuffix(entry.Path, ".sls")
	folders := strings.Split(path.Dir(entry.Path), "/")
	if !isSLS || entry.Kind != files.File || strings.Contains(stem, ".") || entry.Path == c.tree.TopPath() ||
		slices.ContainsFunc(folders, func(name string) bool { return strings.Trim(name, "_s") == "pillar" }) || c.inPillar(entry.Local) {
		return "", false
	}
	name := strings.ReplaceAll(strings.TrimSuffix(stem, "/init"), "/", ".")
	if r := c.render(saltenv, name); isReaction(r) || r.err == nil && (isData(r.file.Value) || isTop(stem, r.file.Value)) {
		delete(c.rendered, [2]string{saltenv, name})
		return "", false
	}
	return name, true
}

func (c *checker) inPillar(local string) bool {
	for _, folders := range absolute(c.pillarRoots).All() {
		for _, folder := range value.Texts(value.Listify(folders)) {
			if strings.HasPrefix(local, folder+string(filepath.Separator)) {
				return true
			}
		}
	}
	return false
}

// declarations lists the keys, such as "pkg.installed", under each ID of an SLS.
func declarations(data value.Value) (keys []string) {
	top, _ := data.(*value.Dict)
	for _, body := range top.All() {
		entries, isDict := body.(*value.Dict)
		if keys = append(keys, value.Texts(entries.Keys())...); !isDict {
			keys = append(keys, value.Str(body))
		}
	}
	return keys
}

// isReaction recognises a reactor's SLS: by the variables that only the reactor gives, or by what it calls.
func isReaction(r *rendering) bool {
	if r.err != nil {
		return strings.Contains(r.err.Error(), "'data' is undefined") || strings.Contains(r.err.Error(), "'tag' is undefined")
	}
	return slices.ContainsFunc(declarations(r.file.Value), func(key string) bool {
		return strings.Count(key, ".") == 2 && slices.Contains([]string{"local", "cmd", "runner", "wheel", "caller"}, key[:strings.Index(key, ".")])
	})
}

// isTop recognises a top file other than the one in use.
func isTop(stem string, data value.Value) bool {
	top, _ := data.(*value.Dict)
	return path.Base(stem) == "top" || strings.Contains(stem, "top") && top.Has("base")
}

// isData recognises a file that templates import: it has keys, and none looks like a state.
func isData(data value.Value) bool {
	top, _ := data.(*value.Dict)
	if top.Len() == 0 || top.Has("include") || top.Has("extend") {
		return false
	}
	for _, body := range top.All() {
		entries, _ := body.(*value.Dict)
		for key, arguments := range entries.All() {
			module, _, dotted := strings.Cut(value.Str(key), ".")
			if _, isList := value.Items(arguments); isList && (dotted || saltFunctions(module) != nil) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(declarations(data), func(key string) bool {
		module, _, dotted := strings.Cut(key, ".")
		return dotted && saltFunctions(module) != nil
	})
}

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
	case errors.Is(r.err, function.ErrInert):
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
	}
	c.found(s, saltenv, f.Position, "%s", message)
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

// checkTop checks that every target's files exist, and that those for this minion fit together.
func (c *checker) checkTop() {
	c.env.Withheld = nil
	targets, faults := c.tree.Top("")
	for _, target := range targets {
		for _, selection := range target.Selections {
			// A saltenv that is not being checked has no names.
			names, _ := c.Names(selection.Saltenv)
			for _, pattern := range selection.Names {
				written := strings.TrimSuffix(strings.ReplaceAll(pattern, "/", "."), ".init")
				if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return regex.Glob(written, name) }) {
					c.found(fault, target.Saltenv, target.Position, "No matching sls found for '%s' in env '%s'.%s", pattern, selection.Saltenv, source.Suggestion(pattern, names))
				}
			}
		}
	}
	selections, more := c.tree.Matching(targets)
	c.judge(&unit{saltenv: "base", plan: &sls.Plan{}, faults: append(faults, more...)}, nil)
	// Only a minion that was named can be known to get no more than these files.
	if len(selections) > 0 {
		u := c.compile(selections...)
		u.partial = u.partial || c.ID == ""
		c.judge(u, nil)
	}
}
