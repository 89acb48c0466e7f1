// Package tree reads a state tree for one job: it finds and renders SLS files,
// and says which of them the top files give to this minion.
package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"salt/state/bind"
	"salt/state/files"
	"salt/state/function"
	"salt/state/render"
	"salt/state/sls"
	"salt/state/value"
)

// Settings are the config keys that shape a state run. With a master, the master's hold.
type Settings struct {
	Top        string      `arg:"state_top" default:"top.sls"`
	TopSaltenv string      `arg:"state_top_saltenv"`
	Merging    string      `arg:"top_file_merging_strategy" default:"merge"`
	DefaultTop string      `arg:"default_top" default:"base"`
	EnvOrder   []string    `arg:"env_order"`
	Nodegroups value.Value `arg:"nodegroups"`
	Renderer   string      `arg:"renderer"`
	AutoOrder  bool        `arg:"state_auto_order" default:"true"`
	Failhard   bool        `arg:"failhard"`
	Events     bool        `arg:"state_events"`
	// Tops is truthy if there are master_tops. A master keeps their settings to itself.
	Tops value.Value `arg:"master_tops"`
}

// Tree is the file server as a job sees it. It implements sls.Tree, and is for one goroutine.
type Tree struct {
	Settings Settings

	ctx   context.Context
	env   *function.Env
	names map[string][]string
}

// Open reads the settings, from the master if there is one.
func Open(ctx context.Context, env *function.Env) (*Tree, error) {
	own, err := function.Settings[Settings](env.Host)
	t := &Tree{Settings: own, ctx: ctx, env: env, names: map[string][]string{}}
	if err != nil || env.MasterOpts == nil {
		return t, err
	}
	masters, err := env.MasterOpts(ctx)
	if err != nil {
		return nil, fmt.Errorf("asking the master for its state settings: %w", err)
	}
	merged := value.NewDict()
	for _, name := range bind.Of(reflect.TypeFor[Settings]()).Names() {
		if v, ok := masters.Lookup(name); ok {
			merged.Set(name, v)
		} else if v, ok := env.Opts.Lookup(name); ok {
			merged.Set(name, v)
		}
	}
	t.Settings = Settings{}
	if err := bind.Settings(&t.Settings, merged); err != nil {
		return nil, fmt.Errorf("in the master's config: %w", err)
	}
	t.Settings.Events = t.Settings.Events || own.Events
	t.Settings.Failhard = t.Settings.Failhard || own.Failhard
	return t, nil
}

// Gatherer returns a new gatherer of this tree's files.
func (t *Tree) Gatherer() *sls.Gatherer {
	return &sls.Gatherer{Tree: t, AutoOrder: t.Settings.AutoOrder}
}

// Render implements sls.Tree.
func (t *Tree) Render(saltenv, name string) (sls.File, error) {
	path, text, err := t.env.Files.ReadSLS(t.ctx, saltenv, name)
	return t.renderRead(render.Request{Name: path, Path: path, Text: text, Saltenv: saltenv, SLS: name}, err)
}

// renderRead renders a file of the tree, unless reading it failed with err.
func (t *Tree) renderRead(request render.Request, err error) (sls.File, error) {
	if errors.Is(err, files.ErrNotFound) {
		return sls.File{}, sls.ErrMissing
	} else if err != nil {
		return sls.File{}, err
	}
	return t.RenderText(request)
}

// RenderText renders an SLS that the caller has read. As with Render, other jobs may share its data: do not change it.
func (t *Tree) RenderText(request render.Request) (sls.File, error) {
	env := t.env.Derive()
	env.Saltenv, request.Pipeline = request.Saltenv, cmp.Or(request.Pipeline, t.Settings.Renderer)
	request.ReadOnly = true
	document, err := render.Data(t.ctx, env, request)
	if err != nil {
		return sls.File{}, err
	}
	return sls.File{SLS: request.SLS, Saltenv: request.Saltenv, Path: request.Name, Value: document.Value, Locate: document.Position}, nil
}

// Names implements sls.Tree.
func (t *Tree) Names(saltenv string) ([]string, error) {
	if names, listed := t.names[saltenv]; listed {
		return names, nil
	}
	names, err := t.env.Files.SLSNames(t.ctx, saltenv)
	if err == nil {
		t.names[saltenv] = names
	}
	return names, err
}

// Saltenvs implements sls.Tree. They come in env_order if that is set, else with base first.
func (t *Tree) Saltenvs() ([]string, error) {
	served, err := t.env.Files.Envs(t.ctx)
	if err != nil {
		return nil, err
	}
	candidates := t.Settings.EnvOrder
	if len(candidates) == 0 {
		served = append([]string{"base"}, served...)
		candidates = served
	}
	var saltenvs []string
	for _, saltenv := range candidates {
		if slices.Contains(served, saltenv) && !slices.Contains(saltenvs, saltenv) {
			saltenvs = append(saltenvs, saltenv)
		}
	}
	return saltenvs, nil
}
