package check

import (
	"errors"
	"slices"
	"strings"

	"salt/state/engine"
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
	// starved is set if the template read a pillar, and none or only a part was given.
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
	r.file.SLS, r.file.Saltenv, r.starved = name, saltenv, c.pillar.read && (c.pillar.data.Len() == 0 || c.partialPillar)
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
	options := engine.CompileOptions(c.env)
	options.Grouped = true
	u.plan, u.faults = sls.Compile(high, options)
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
