package function

import (
	"context"
	"sync"

	"salt/state/value"
)

// GrainSource holds a machine's grains. What it returns is shared and must not be changed.
type GrainSource interface {
	// Grain returns one top-level grain, gathering as little as it can.
	Grain(name string) (value.Value, bool)
	All() *value.Dict
	// Refresh reads the machine and the grains file again, and tells the master if there is one.
	Refresh(ctx context.Context) error
}

// PillarRequest chooses how a pillar is compiled. The zero value asks for the config's.
type PillarRequest struct {
	Saltenv   string
	Pillarenv string
	Override  *value.Dict // the pillar= argument, merged over the result and visible while it renders
	// Inert is set under "salt check": a masterless pillar then runs no command.
	Inert bool
}

// PillarSource holds a minion's pillar. A pillar that did not render is no
// error here: as in Salt, it lists the faults under the key "_errors".
type PillarSource interface {
	// Current returns the minion's copy, which is shared and must not be changed.
	Current(ctx context.Context) (*value.Dict, error)
	// Compile renders a new pillar for the caller to keep, and leaves the minion's copy alone.
	Compile(ctx context.Context, request PillarRequest) (*value.Dict, error)
	// Refresh replaces the minion's copy.
	Refresh(ctx context.Context) error
}

// FixedGrains is a GrainSource for a machine known only by its grains, as the master knows a minion.
type FixedGrains struct{ Grains *value.Dict }

// Grain implements GrainSource.
func (f FixedGrains) Grain(name string) (value.Value, bool) { return f.Grains.Lookup(name) }

// All implements GrainSource.
func (f FixedGrains) All() *value.Dict { return f.Grains }

// Refresh implements GrainSource; there is nothing to read again.
func (f FixedGrains) Refresh(context.Context) error { return nil }

type grainView struct {
	source GrainSource

	mu     sync.Mutex
	copied *value.Dict
}

type pillarView struct {
	mu     sync.Mutex
	copied *value.Dict
}

// Grains returns the job's own copy of all grains.
func (e *Env) Grains() *value.Dict {
	e.grains.mu.Lock()
	defer e.grains.mu.Unlock()
	if e.grains.copied == nil {
		e.grains.copied = e.grains.source.All().Clone()
	}
	return e.grains.copied
}

// Grain returns one top-level grain without gathering the rest.
func (e *Env) Grain(name string) (value.Value, bool) {
	e.grains.mu.Lock()
	defer e.grains.mu.Unlock()
	if e.grains.copied != nil {
		return e.grains.copied.Lookup(name)
	}
	v, ok := e.grains.source.Grain(name)
	return value.Clone(v), ok
}

// GrainText returns a top-level grain as text, or "".
func (e *Env) GrainText(name string) string {
	if v, _ := e.Grain(name); v != nil {
		return value.Str(v)
	}
	return ""
}

// RefreshGrains refreshes the machine's grains and this job's copy.
func (e *Env) RefreshGrains(ctx context.Context) error {
	err := e.grains.source.Refresh(ctx)
	e.grains.mu.Lock()
	defer e.grains.mu.Unlock()
	e.grains.copied = nil
	return err
}

// Pillar returns the job's own copy of the pillar.
func (e *Env) Pillar(ctx context.Context) (*value.Dict, error) {
	e.pillar.mu.Lock()
	defer e.pillar.mu.Unlock()
	if e.pillar.copied == nil {
		current, err := e.PillarSource.Current(ctx)
		if err != nil {
			return nil, err
		}
		e.pillar.copied = current.Clone()
	}
	return e.pillar.copied, nil
}

// SetPillar replaces the pillar for e and every Env that shares it. Nil means the minion's copy.
func (e *Env) SetPillar(pillar *value.Dict) {
	e.pillar.mu.Lock()
	defer e.pillar.mu.Unlock()
	e.pillar.copied = pillar
}

// WithPillar derives an Env that has pillar, which it keeps, in place of the job's.
func (e *Env) WithPillar(pillar *value.Dict) *Env {
	derived := e.Derive()
	derived.pillar = &pillarView{copied: pillar}
	return derived
}

// Fork derives an Env for another goroutine. It has its own grains and pillar, since templates change them in place.
func (e *Env) Fork() *Env {
	forked := e.WithPillar(nil)
	forked.grains = &grainView{source: e.grains.source}
	e.grains.mu.Lock()
	if e.grains.copied != nil {
		forked.grains.copied = e.grains.copied.Clone()
	}
	e.grains.mu.Unlock()
	e.pillar.mu.Lock()
	defer e.pillar.mu.Unlock()
	if e.pillar.copied != nil {
		forked.pillar.copied = e.pillar.copied.Clone()
	}
	return forked
}
