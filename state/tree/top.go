package tree

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/match"
	"salt/state/regex"
	"salt/state/render"
	"salt/state/sls"
	"salt/state/source"
	"salt/state/value"
)

// Target is one entry of a top file.
type Target struct {
	Saltenv    string
	Expression string
	Matcher    string // "" if none was written
	// Selections are the SLS names that it gives; one may come from another saltenv.
	Selections []sls.Selection
	Position   source.Position

	subfilters []Target
}

// topReader collects the targets of every top file.
type topReader struct {
	*Tree
	faults sls.Faults
}

func (r *topReader) fault(at source.Position, format string, args ...any) {
	summary := fmt.Sprintf(format, args...)
	r.faults = append(r.faults, sls.Fault{Position: at, Summary: summary, Report: summary + " (" + at.String() + ")"})
}

// Top renders and merges the top files, and returns their targets. A saltenv that is not "" limits it to that one.
func (t *Tree) Top(saltenv string) ([]Target, sls.Faults) {
	r := topReader{Tree: t}
	owners := []string{cmp.Or(saltenv, t.Settings.TopSaltenv)}
	if owners[0] == "" {
		var err error
		if owners, err = t.Saltenvs(); err != nil {
			return nil, sls.Faults{sls.RenderFault("Cannot list the saltenvs", err)}
		}
	}
	tops := map[string][]Target{}
	for _, owner := range owners {
		tops[owner] = r.read(owner)
	}
	targets := r.merge(owners, tops)
	if saltenv != "" {
		targets = slices.DeleteFunc(targets, func(target Target) bool { return target.Saltenv != saltenv })
	}
	return targets, r.faults
}

// TopPath is the top file's path on the file server.
func (t *Tree) TopPath() string {
	return strings.TrimLeft(strings.TrimPrefix(t.Settings.Top, "salt://"), "/")
}

// read returns the targets of one saltenv's top file and of the files that it includes.
func (r *topReader) read(owner string) []Target {
	path := r.TopPath()
	text, err := r.env.Files.Read(r.ctx, owner, path)
	file, err := r.renderRead(render.Request{Name: path, Path: path, Text: text, Saltenv: owner}, err)
	if errors.Is(err, sls.ErrMissing) {
		return nil
	}
	targets := r.parse(file, err)
	top, _ := file.Value.(*value.Dict)
	if !top.Has("include") {
		return targets
	}
	names, err := r.Names(owner)
	if err != nil {
		return r.parse(file, err)
	}
	for _, pattern := range value.Texts(value.Listify(top.Get("include"))) {
		for _, name := range names {
			if regex.Glob(pattern, name) {
				targets = append(targets, r.parse(r.Render(owner, name))...)
			}
		}
	}
	return targets
}

func (r *topReader) parse(file sls.File, err error) []Target {
	if err != nil {
		r.faults = append(r.faults, sls.RenderFault("Unable to render top file", err))
		return nil
	}
	top, ok := file.Value.(*value.Dict)
	if !ok && value.Truthy(file.Value) {
		r.fault(source.Position{File: file.Path}, "Top data was not formed as a dict")
	}
	var targets []Target
	for i := range top.Len() {
		saltenv, body := top.At(i)
		if entries, ok := body.(*value.Dict); ok && saltenv != "include" {
			targets = append(targets, r.parseTargets(file, value.Str(saltenv), entries)...)
		} else if body != nil && saltenv != "include" {
			r.fault(file.Locate(top, i), "The top file matches for saltenv %s are not formatted as a dict", value.Str(saltenv))
		}
	}
	return targets
}

func (r *topReader) parseTargets(file sls.File, saltenv string, entries *value.Dict) []Target {
	var targets []Target
	for i := range entries.Len() {
		expression, body := entries.At(i)
		target := Target{Saltenv: saltenv, Expression: value.Str(expression), Position: file.Locate(entries, i)}
		items, ok := value.Items(body)
		if !ok {
			r.fault(target.Position, "Malformed topfile (state declarations not formed as a list)")
		}
		for _, item := range items {
			switch pair, _ := item.(*value.Dict); {
			case pair.Has("match"):
				target.Matcher = pair.Text("match")
			case pair.Dict("subfilter") != nil:
				target.subfilters = append(target.subfilters, r.parseTargets(file, saltenv, pair.Dict("subfilter"))...)
			case pair.Len() > 0:
				other, name := pair.At(0)
				if saltenvs, _ := r.Saltenvs(); slices.Contains(saltenvs, value.Str(other)) {
					target.Selections = append(target.Selections, sls.Selection{Saltenv: value.Str(other), Names: []string{value.Str(name)}})
				}
			case item == "":
				r.fault(target.Position, "Environment %s contains an empty sls index", saltenv)
			case item != nil:
				target.Selections = append(target.Selections, sls.Selection{Saltenv: saltenv, Names: []string{value.Str(item)}})
			}
		}
		targets = append(targets, target)
	}
	return targets
}

// merge chooses among the targets of each saltenv's top file, by top_file_merging_strategy.
func (r *topReader) merge(owners []string, tops map[string][]Target) []Target {
	about := func(saltenv string, targets []Target) []Target {
		return slices.DeleteFunc(slices.Clone(targets), func(t Target) bool { return t.Saltenv != saltenv })
	}
	var chosen []Target
	strategy := r.Settings.Merging
	if strategy != "merge_all" && strategy != "same" {
		chosen = tops["base"]
	}
	for _, owner := range owners {
		switch {
		case strategy == "merge_all":
			chosen = append(chosen, tops[owner]...)
		case strategy == "same" && len(tops[owner]) == 0:
			chosen = append(chosen, about(owner, tops[r.Settings.DefaultTop])...)
		case len(about(owner, chosen)) == 0:
			chosen = append(chosen, about(owner, tops[owner])...)
		}
	}
	// Of two targets with one expression the later wins, or under merge_all adds to the earlier.
	var merged []Target
	places := map[[2]string]int{}
	for _, target := range chosen {
		key := [2]string{target.Saltenv, target.Expression}
		i, repeated := places[key]
		switch {
		case !repeated:
			places[key], merged = len(merged), append(merged, target)
		case strategy == "merge_all":
			merged[i].Matcher = cmp.Or(target.Matcher, merged[i].Matcher)
			for _, s := range target.Selections {
				same := func(t sls.Selection) bool { return s.Saltenv == t.Saltenv && slices.Equal(s.Names, t.Names) }
				if !slices.ContainsFunc(merged[i].Selections, same) {
					merged[i].Selections = append(merged[i].Selections, s)
				}
			}
		default:
			merged[i] = target
		}
	}
	return merged
}

// Matching returns what the targets give to this minion, grouped by saltenv.
func (t *Tree) Matching(targets []Target) ([]sls.Selection, sls.Faults) {
	pillar, err := t.env.Pillar(t.ctx)
	if err != nil {
		return nil, sls.Faults{sls.RenderFault("Cannot match the top file without a pillar", err)}
	}
	r := topReader{Tree: t}
	minion := match.Minion{ID: t.env.ID, Grains: t.env.Grains, Pillar: func() *value.Dict { return pillar }}
	selections := r.appendMatching(nil, targets, minion)
	return selections, r.faults
}

func (r *topReader) appendMatching(selections []sls.Selection, targets []Target, minion match.Minion) []sls.Selection {
	nodegroups, _ := r.Settings.Nodegroups.(*value.Dict)
	for _, target := range targets {
		options := match.Options{Nodegroups: nodegroups}
		if !r.env.Inert {
			options.UnknownGroup = func(err error) {
				r.env.Log.Warn(fmt.Sprintf("%s: in the target '%s': %v", target.Position, target.Expression, err))
			}
		}
		compiled, err := match.Compile(cmp.Or(target.Matcher, "compound"), target.Expression, options)
		if err != nil {
			// As in Salt, one faulty target does not stop the minions that others name.
			r.env.Log.Error(fmt.Sprintf("%s: the top file's target '%s' matches no minion: %v", target.Position, target.Expression, err))
			if r.env.Inert {
				r.fault(target.Position, "The target '%s' is faulty: %v", target.Expression, err)
			}
			continue
		}
		matches, err := compiled.Test(minion)
		if err != nil {
			r.fault(target.Position, "The target '%s' cannot be matched: %v", target.Expression, err)
		}
		if !matches {
			continue
		}
		for _, s := range append([]sls.Selection{{Saltenv: target.Saltenv}}, target.Selections...) {
			i := slices.IndexFunc(selections, func(present sls.Selection) bool { return present.Saltenv == s.Saltenv })
			if i < 0 {
				i, selections = len(selections), append(selections, sls.Selection{Saltenv: s.Saltenv})
			}
			selections[i].Names = append(selections[i].Names, s.Names...)
		}
		selections = r.appendMatching(selections, target.subfilters, minion)
	}
	return selections
}
