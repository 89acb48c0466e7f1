package sls

import (
	"errors"
	"fmt"
	"slices"

	"salt/state/bind"
	"salt/state/source"
	"salt/state/value"
)

// A snapshot is stored, so the names here and the numbers of the kinds are part of a store's format.

type planSnapshot struct {
	Chunks  []chunkSnapshot    `arg:"chunks" salt:"chunks"`
	Steps   []stepSnapshot     `arg:"steps" salt:"steps"`
	Groups  []tieSnapshot      `arg:"groups" salt:"groups"`
	Listens []listenSnapshot   `arg:"listens" salt:"listens"`
	Unheard []danglingSnapshot `arg:"unheard" salt:"unheard"`
}

type chunkSnapshot struct {
	Module       string      `arg:"state" salt:"state"`
	Function     string      `arg:"fun" salt:"fun"`
	ID           string      `arg:"id" salt:"id"`
	Name         string      `arg:"name" salt:"name"`
	SLS          string      `arg:"sls" salt:"sls"`
	Saltenv      string      `arg:"env" salt:"env"`
	Arguments    *value.Dict `arg:"args" salt:"args"`
	IncludedFrom []string    `arg:"from" salt:"from,omitempty"`
	File         string      `arg:"file" salt:"file"`
	Line         int         `arg:"line" salt:"line"`
}

type stepSnapshot struct {
	Chunk      int           `arg:"chunk" salt:"chunk"`
	Probe      bool          `arg:"probe" salt:"probe,omitempty"`
	Requisites []tieSnapshot `arg:"requisites" salt:"requisites,omitempty"`
	Groups     []int         `arg:"groups" salt:"groups,omitempty"`
}

// tieSnapshot is a group, or a requisite with its one step.
type tieSnapshot struct {
	Kind    int   `arg:"kind" salt:"kind"`
	Steps   []int `arg:"steps" salt:"steps"`
	Implied bool  `arg:"implied" salt:"implied,omitempty"`
}

type listenSnapshot struct {
	Listener int `arg:"listener" salt:"listener"`
	Target   int `arg:"target" salt:"target"`
}

type danglingSnapshot struct {
	Module string `arg:"state" salt:"state"`
	Target string `arg:"target" salt:"target"`
	Source int    `arg:"source" salt:"source"`
}

// Snapshot returns the plan as plain data, for Restore. It shares the arguments' values.
func (p *Plan) Snapshot() *value.Dict {
	var s planSnapshot
	numbers := map[*Chunk]int{} // a probe shares its state's chunk
	for _, step := range p.Steps {
		if _, seen := numbers[step.Chunk]; !seen {
			numbers[step.Chunk] = len(s.Chunks)
			s.Chunks = append(s.Chunks, step.snapshot())
		}
		kept := stepSnapshot{Chunk: numbers[step.Chunk], Probe: step.Probe, Groups: step.Groups}
		for _, r := range step.Requisites {
			kept.Requisites = append(kept.Requisites, tieSnapshot{int(r.Kind), []int{r.Step}, r.Implied})
		}
		s.Steps = append(s.Steps, kept)
	}
	for _, g := range p.Groups {
		s.Groups = append(s.Groups, tieSnapshot{Kind: int(g.Kind), Steps: g.Members})
	}
	for _, listen := range p.Listens {
		s.Listens = append(s.Listens, listenSnapshot(listen))
	}
	for _, d := range p.Unheard {
		s.Unheard = append(s.Unheard, danglingSnapshot{d.Module, d.Target, d.Source})
	}
	return value.DictFrom(s)
}

func (c *Chunk) snapshot() chunkSnapshot {
	arguments, at := value.SizedDict(len(c.Arguments)), c.Position()
	for _, a := range c.Arguments {
		arguments.Set(a.Key, a.Value)
	}
	return chunkSnapshot{c.Module, c.Function, c.ID, c.Name, c.SLS, c.Saltenv, arguments, c.includedFrom, at.File, at.Line}
}

func (s chunkSnapshot) restore() *Chunk {
	c := &Chunk{
		Module: s.Module, Function: s.Function, ID: s.ID, Name: s.Name, SLS: s.SLS, Saltenv: s.Saltenv,
		includedFrom: s.IncludedFrom,
	}
	locate := func(value.Value, int) source.Position { return source.Position{File: s.File, Line: s.Line} }
	c.at = place{file: &File{Path: s.File, Locate: locate}, container: value.NewDict()}
	for key, v := range s.Arguments.All() {
		c.Arguments = append(c.Arguments, Argument{Key: value.Str(key), Value: v, at: c.at})
	}
	return c
}

// Restore returns the plan that a Snapshot was taken of. An argument's position is now that of its state.
func Restore(snapshot *value.Dict) (*Plan, error) {
	var s planSnapshot
	if err := bind.Settings(&s, snapshot); err != nil {
		return nil, fmt.Errorf("the stored plan is damaged: %w", err)
	}
	chunks := make([]*Chunk, len(s.Chunks))
	for i, kept := range s.Chunks {
		chunks[i] = kept.restore()
	}
	p := &Plan{}
	for _, kept := range s.Steps {
		unsound := func(tie tieSnapshot) bool { return len(tie.Steps) != 1 }
		if kept.Chunk < 0 || kept.Chunk >= len(chunks) || slices.ContainsFunc(kept.Requisites, unsound) {
			return nil, errors.New("the stored plan is damaged")
		}
		step := Step{Chunk: chunks[kept.Chunk], Probe: kept.Probe, Groups: kept.Groups}
		for _, tie := range kept.Requisites {
			step.Requisites = append(step.Requisites, Requisite{
				Kind: Kind(tie.Kind), Step: tie.Steps[0], Implied: tie.Implied,
			})
		}
		p.Steps = append(p.Steps, step)
	}
	for _, tie := range s.Groups {
		p.Groups = append(p.Groups, Group{Kind: Kind(tie.Kind), Members: tie.Steps})
	}
	for _, listen := range s.Listens {
		p.Listens = append(p.Listens, Listen(listen))
	}
	for _, d := range s.Unheard {
		p.Unheard = append(p.Unheard, Dangling{Module: d.Module, Target: d.Target, Source: d.Source})
	}
	return p, nil
}
