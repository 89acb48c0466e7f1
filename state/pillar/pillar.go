// Package pillar compiles one minion's private data from pillar_roots and ext_pillar.
//
// A compilation sees only the id and grains that it is given, and shares nothing
// with another but compiled templates, so any number may run at once. It never
// fails outright: what went wrong is listed under "_errors", which stops a state
// run, in words that are safe to send to the minion.
package pillar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/merge"
	"salt/state/render"
	"salt/state/value"
	"salt/state/vault"
)

type settings struct {
	Roots            *value.Dict   `arg:"pillar_roots"`
	TopFile          string        `arg:"state_top" default:"top.sls"`
	Renderer         string        `arg:"renderer"`
	Nodegroups       *value.Dict   `arg:"nodegroups"`
	Saltenv          string        `arg:"saltenv"`
	Pillarenv        string        `arg:"pillarenv"`
	FromSaltenv      bool          `arg:"pillarenv_from_saltenv"`
	Strategy         string        `arg:"pillar_source_merging_strategy"`
	MergeLists       bool          `arg:"pillar_merge_lists"`
	IncludesOverride bool          `arg:"pillar_includes_override_sls"`
	SafeErrors       bool          `arg:"pillar_safe_render_error" default:"true"`
	WithConfig       bool          `arg:"pillar_opts"`
	External         []*value.Dict `arg:"ext_pillar"`
	ExternalFirst    bool          `arg:"ext_pillar_first"`
	Excluded         []string      `arg:"exclude_ext_pillar"`
	Decrypt          []value.Value `arg:"decrypt_pillar"`
	DecryptDelimiter string        `arg:"decrypt_pillar_delimiter" default:":"`
	DecryptWith      string        `arg:"decrypt_pillar_default" default:"gpg"`
}

// Compiler compiles pillars. It is safe for concurrent use once every kind is registered.
type Compiler struct {
	settings
	host     *function.Host
	roots    *files.Roots
	strategy merge.Strategy
	kinds    map[string]Kind
}

// NewCompiler reads the pillar settings of a master or a masterless minion.
// Pillar templates call host's Functions, which should be the execution modules.
func NewCompiler(host *function.Host) (*Compiler, error) {
	s, err := function.Settings[settings](host)
	if err != nil {
		return nil, err
	}
	c := &Compiler{settings: s, host: host, kinds: builtinKinds()}
	if c.strategy, err = merge.Named(s.Strategy, s.Renderer); err != nil {
		return nil, fmt.Errorf("in the config: pillar_source_merging_strategy: %w", err)
	}
	if c.roots, err = files.NewRoots(s.Roots, host.Opts); err != nil {
		return nil, fmt.Errorf("in the config: pillar_roots: %w", err)
	}
	return c, nil
}

// Result is a compiled pillar.
type Result struct {
	Data *value.Dict
	// Faults are the details of what went wrong. They may quote secrets, so they belong in this machine's log alone.
	Faults []error
	// Decrypted lists the texts that gpg decrypted.
	Decrypted []string
	// Concealed lists the texts that functions declared secret.
	Concealed []string
}

// Compilation is the work for one minion.
type Compilation struct {
	// Env is the minion as the pillar's templates see it.
	Env *function.Env
	// Pillarenv is the one environment that was asked for, or "" for all.
	Pillarenv string

	*Compiler
	ctx       context.Context
	request   function.PillarRequest
	merger    merge.Merger
	errors    []string
	faults    []error
	decrypted []string
	concealed []string
}

func (c *Compiler) begin(ctx context.Context, id string, grains *value.Dict, request function.PillarRequest) *Compilation {
	request.Saltenv = cmp.Or(request.Saltenv, c.Saltenv)
	if request.Pillarenv == "" && c.FromSaltenv {
		request.Pillarenv = request.Saltenv
	}
	request.Pillarenv = cmp.Or(request.Pillarenv, c.settings.Pillarenv)
	orNone := func(text string) value.Value {
		if text == "" {
			return nil
		}
		return text
	}
	opts := c.host.Opts.Copy()
	opts.Update(value.NewDict("id", id, "minion_id", id, "grains", grains, "file_client", "local",
		"saltenv", orNone(request.Saltenv), "pillarenv", orNone(request.Pillarenv)))
	visible := &soFar{}
	host := &function.Host{
		ID: id, CacheDir: c.host.CacheDir, ConfDir: c.host.ConfDir, Opts: opts, Functions: c.host.Functions,
		GrainSource: function.FixedGrains{Grains: grains}, PillarSource: visible, FileSource: c.host.FileSource,
		Events: c.host.Events, Environ: c.host.Environ, Log: c.host.Log,
	}
	render.ShareCache(c.host, host)
	vault.StandIn(host, c.host, c.VaultMinion(id, grains))
	env := host.NewEnv(function.Job{})
	env.Begin(ctx)
	env.Inert, visible.env = request.Inert, env
	env.SetPillar(request.Override.Clone())
	k := &Compilation{
		Env: env, Pillarenv: request.Pillarenv, Compiler: c, ctx: ctx, request: request,
		merger: merge.Merger{Strategy: c.strategy, Lists: c.MergeLists, Aggregates: merge.Aggregates{}},
	}
	host.OnSecret = func(texts ...string) {
		k.concealed = append(k.concealed, texts...)
		c.host.Conceal(value.Strings(texts)) // at once, for the log
	}
	return k
}

// soFar answers a pillar template that asks for the pillar, which would otherwise compile without end.
type soFar struct{ env *function.Env }

func (s *soFar) Current(context.Context) (*value.Dict, error) { return value.NewDict(), nil }
func (s *soFar) Refresh(context.Context) error                { return nil }
func (s *soFar) Compile(ctx context.Context, _ function.PillarRequest) (*value.Dict, error) {
	pillar, err := s.env.Pillar(ctx)
	return pillar.Clone(), err
}

// Compile makes the pillar of the minion with this id and these grains.
func (c *Compiler) Compile(ctx context.Context, id string, grains *value.Dict, request function.PillarRequest) Result {
	k := c.begin(ctx, id, grains, request)
	defer k.Env.Memo.Release()
	data := request.Override.Clone()
	if c.ExternalFirst {
		data = k.external(data)
		k.Env.SetPillar(data.Clone())
		data = k.merge(data, k.Tree(c.roots, k.environments()))
	} else {
		data = k.external(k.merge(k.merge(data, k.Tree(c.roots, k.environments())), request.Override))
	}
	if c.WithConfig {
		data.Set("master", c.host.Opts.Clone())
	}
	data = k.merge(data, request.Override)
	k.decrypt(data)
	if len(k.errors) > 0 {
		data.Set("_errors", value.Strings(k.errors))
	}
	return Result{Data: data, Faults: k.faults, Decrypted: k.decrypted, Concealed: k.concealed}
}

// Top returns the files of pillar_roots that the top file gives the minion, by environment.
func (c *Compiler) Top(ctx context.Context, id string, grains *value.Dict, request function.PillarRequest) (*value.Dict, error) {
	k := c.begin(ctx, id, grains, request)
	defer k.Env.Memo.Release()
	top := value.NewDict()
	for _, assigned := range k.newTree(c.roots, k.environments()).assignments() {
		top.Set(assigned.saltenv, value.Strings(assigned.names))
	}
	return top, errors.Join(k.faults...)
}

// environments lists those of pillar_roots, base first; "__env__" stands for the one asked for.
func (k *Compilation) environments() []string {
	var names []string
	for _, name := range value.Texts(k.Roots.Keys()) {
		if name == "__env__" {
			name = cmp.Or(k.Pillarenv, k.request.Saltenv, "base")
		}
		if slices.Contains(names, name) {
			continue
		} else if name == "base" {
			names = slices.Insert(names, 0, name)
		} else {
			names = append(names, name)
		}
	}
	return names
}

// merge lays over on under, which it may change. The result shares nothing with over that a later merge would change.
func (k *Compilation) merge(under, over *value.Dict) *value.Dict {
	if over.Len() == 0 {
		return under
	} else if k.strategy != merge.Aggregate {
		over = over.Clone()
	}
	return k.merger.Merge(under, over)
}

// report notes a fault whose wording reveals nothing.
func (k *Compilation) report(format string, args ...any) {
	fault := fmt.Errorf(format, args...)
	k.errors, k.faults = append(k.errors, fault.Error()), append(k.faults, fault)
}

// conceal notes a fault whose details may quote a secret.
func (k *Compilation) conceal(what string, details error) {
	if !k.SafeErrors {
		k.report("%s, render error:\n%w", what, details)
		return
	}
	k.errors = append(k.errors, what+". Please see master log for details.")
	k.faults = append(k.faults, fmt.Errorf("%s: %w", what, details))
}

// decrypt applies decrypt_pillar: a list of keys, each alone or with its renderer.
func (k *Compilation) decrypt(data *value.Dict) {
	for _, entry := range k.Decrypt {
		keys, ok := entry.(*value.Dict)
		if !ok {
			keys = value.NewDict(value.Str(entry), nil)
		}
		for key := range keys.All() {
			what := fmt.Sprintf("Failed to decrypt pillar key '%s'", value.Str(key))
			if renderer := cmp.Or(keys.Text(key), k.DecryptWith); renderer != "gpg" {
				k.report("%s: the renderer '%s' is not supported; use gpg", what, renderer)
			} else if err := k.decryptAt(data, value.Str(key)); err != nil {
				k.conceal(what, err)
			}
		}
	}
}

func (k *Compilation) decryptAt(data *value.Dict, path string) error {
	sealed, found := value.Traverse(data, path, k.DecryptDelimiter)
	if !found {
		return nil
	}
	plain, texts, err := render.Decrypt(k.ctx, k.Env, sealed)
	if k.decrypted = append(k.decrypted, texts...); err != nil {
		return err
	}
	var parent value.Value = data
	if i := strings.LastIndex(path, k.DecryptDelimiter); i >= 0 {
		parent, _ = value.Traverse(data, path[:i], k.DecryptDelimiter)
		path = path[i+len(k.DecryptDelimiter):]
	}
	if d, ok := parent.(*value.Dict); ok && d.Has(path) {
		d.Set(path, plain)
	}
	return nil
}
