// Package check finds the faults of a state tree without running it.
//
// It needs no master, runs no command of the tree's or the config's, and writes
// only in a temporary folder that it removes. What it cannot be sure of is a
// note, never a fault.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"salt/modes/config"
	"salt/modes/minion"
	"salt/state/function"
	"salt/state/gitfs"
	"salt/state/source"
	"salt/state/tree"
	"salt/state/value"
)

// Request says what to check, and for which minion.
type Request struct {
	// Tree is the base saltenv's folder. Without it the config's roots are checked, or else the current folder.
	Tree       string
	ConfigDir  string
	PillarRoot string
	ID         string
	Grains     *value.Dict
}

type checker struct {
	Request
	ctx    context.Context
	env    *function.Env
	tree   *tree.Tree
	pillar *fixedPillar
	report Report

	configuredID string // of the minion whose config is checked
	// partialPillar is set if a real run would have pillar data that the check lacks.
	partialPillar bool
	hasKeys       bool // for the gpg renderer

	// roots and pillarRoots map each saltenv to its folders, as the user wrote them.
	roots, pillarRoots *value.Dict
	custom             map[string]bool // the tree's own Python states
	rendered           map[[2]string]*rendering
	templates          map[[2]string]bool // those already checked, by saltenv and path
	lacked             map[lack]bool
}

// Run checks a tree. Its error is a failure to check, never a fault in the tree.
func Run(ctx context.Context, request Request) (Report, error) {
	scratch, err := os.MkdirTemp("", "salt-check-")
	if err != nil {
		return Report{}, err
	}
	defer os.RemoveAll(scratch)
	c := &checker{Request: request, ctx: ctx, rendered: map[[2]string]*rendering{}, custom: map[string]bool{}, lacked: map[lack]bool{}, templates: map[[2]string]bool{}}
	configs, err := c.readConfigs(scratch)
	if err != nil {
		return Report{}, err
	}
	if err := c.standIn(scratch, configs); err != nil {
		return Report{}, err
	}
	defer c.env.Memo.Release()
	for _, settings := range configs {
		c.checkConfig(settings)
	}
	if err := c.checkTree(); err != nil {
		return Report{}, err
	}
	c.report.Faults, c.report.Notes = settle(c.report.Faults), settle(c.report.Notes)
	return c.report, ctx.Err()
}

// shapingKeys are the settings that change how a tree compiles. No other reaches the stand-in, so none can run a command.
const shapingKeys = "renderer jinja_env jinja_sls_env jinja_trim_blocks jinja_lstrip_blocks nodegroups state_top state_top_saltenv " +
	"top_file_merging_strategy default_top env_order state_auto_order disabled_requisites file_ignore_glob file_ignore_regex " +
	"pillarenv pillar_source_merging_strategy pillar_merge_lists pillar_includes_override_sls grains " +
	"python_salt python_salt_prefer " +
	"allow_undefined gpg_decrypt_must_succeed stateconf_end_marker stateconf_start_state stateconf_goal_state stateconf_state_func"

// standIn makes the masterless minion on which templates are rendered.
func (c *checker) standIn(scratch string, configs []*config.Common) error {
	settings := value.NewDict("root_dir", scratch, "file_client", "local", "id", cmp.Or(c.ID, c.configuredID, "minion"), "log_level", "quiet", "log_level_logfile", "quiet")
	for _, own := range configs {
		for key := range strings.FieldsSeq(shapingKeys) {
			if v := own.Opts.Get(key); v != nil && settings.Get(key) == nil {
				settings.Set(key, v)
			}
		}
		c.partialPillar = c.partialPillar || value.Truthy(own.Opts.Get("ext_pillar"))
		keys := cmp.Or(own.Opts.Text("gpg_keydir"), filepath.Join(own.Dir, "gpgkeys"))
		if _, err := os.ReadDir(keys); err == nil && !c.hasKeys {
			c.hasKeys = true
			settings.Set("gpg_keydir", keys)
		}
		c.roots, c.pillarRoots = cmp.Or(c.roots, own.Opts.Dict("file_roots")), cmp.Or(c.pillarRoots, own.Opts.Dict("pillar_roots"))
	}
	for _, given := range []struct {
		dir   string
		roots **value.Dict
	}{{c.Tree, &c.roots}, {c.PillarRoot, &c.pillarRoots}} {
		if info, err := os.Stat(given.dir); given.dir != "" && (err != nil || !info.IsDir()) {
			return fmt.Errorf("%s is not a folder", given.dir)
		} else if given.dir != "" {
			*given.roots = value.NewDict("base", value.NewList(given.dir))
		}
	}
	c.roots = cmp.Or(c.roots, value.NewDict("base", value.NewList(".")))
	grains := settings.Dict("grains").Copy()
	grains.Update(c.Grains)
	settings.Update(value.NewDict("file_roots", absolute(c.roots), "pillar_roots", absolute(c.pillarRoots), "grains", grains))
	own, err := config.Source{Dir: scratch, Overrides: settings}.Minion()
	if err != nil {
		return err
	}
	caller, err := minion.NewCaller(c.ctx, own, io.Discard)
	if err != nil {
		return err
	}
	host := caller.Host()
	registry := host.Functions().With(c.customModules(host)...)
	host.Functions = func() *function.Registry { return registry }
	if err := c.compilePillar(host); err != nil {
		return err
	}
	c.env = host.NewEnv(function.Job{Function: "state.apply"})
	c.env.Inert = true
	c.env.Begin(c.ctx)
	c.tree, err = tree.Open(c.ctx, c.env)
	return err
}

func absolute(roots *value.Dict) *value.Dict {
	resolved := value.NewDict()
	for saltenv, folders := range roots.All() {
		paths := value.NewList()
		for _, folder := range value.Texts(value.Listify(folders)) {
			if path, err := filepath.Abs(folder); err == nil {
				paths.Append(path)
			}
		}
		resolved.Set(saltenv, paths)
	}
	return resolved
}

// fixedPillar is a pillar compiled once, which notices being read.
type fixedPillar struct {
	data *value.Dict
	read bool
}

func (p *fixedPillar) Current(context.Context) (*value.Dict, error) {
	p.read = true
	return p.data, nil
}

func (p *fixedPillar) Compile(context.Context, function.PillarRequest) (*value.Dict, error) {
	p.read = true
	return p.data.Clone(), nil
}

func (p *fixedPillar) Refresh(context.Context) error { return nil }

func (c *checker) compilePillar(host *function.Host) error {
	server, err := gitfs.NewServer(host)
	if err != nil {
		return err
	}
	compiler, err := server.NewCompiler()
	if err != nil {
		return err
	}
	result := compiler.Compile(c.ctx, host.ID, host.GrainSource.All(), function.PillarRequest{Inert: true})
	c.partialPillar = c.partialPillar || len(result.Faults) > 0
	for _, err := range result.Faults {
		if errors.Is(err, function.ErrInert) {
			continue
		}
		at, summary := source.Position{}, source.Line(err.Error(), 1)
		if positioned, ok := errors.AsType[source.Positioned](err); ok {
			at, summary = positioned.Position(), positioned.Summary()
		}
		s := fault
		if c.lacksKeys(summary) {
			s = note
		}
		c.add(s, Finding{locate(c.pillarRoots, "base", at.File), at.Line, summary})
	}
	result.Data.Delete("_errors")
	c.pillar = &fixedPillar{data: result.Data}
	host.PillarSource = c.pillar
	return nil
}

// lacksKeys reports a fault that comes of checking an encrypted file where its keys are not, as in CI.
func (c *checker) lacksKeys(message string) bool {
	return !c.hasKeys && (strings.Contains(message, "decrypt a PGP message") || strings.Contains(message, "the program gpg"))
}

// locate turns a path on the file server into one that the user can open.
func locate(roots *value.Dict, saltenv, path string) string {
	for _, key := range append([]value.Value{saltenv}, roots.Keys()...) {
		for _, folder := range value.Texts(value.Listify(roots.Get(key))) {
			if _, err := os.Stat(filepath.Join(folder, path)); err == nil {
				return filepath.Join(folder, path)
			}
		}
	}
	return path
}

// severity says whether a finding is a fault.
type severity uint8

const (
	fault severity = iota
	note
	// unsupported is sound in Salt, but not here. It is a fault for a team that asks, with -c, whether it can move.
	unsupported
)

func (c *checker) add(s severity, finding Finding) {
	if s == fault || s == unsupported && c.ConfigDir != "" {
		c.report.Faults = append(c.report.Faults, finding)
	} else {
		c.report.Notes = append(c.report.Notes, finding)
	}
}

// found records a finding in a file of the tree.
func (c *checker) found(s severity, saltenv string, at source.Position, format string, args ...any) {
	c.add(s, Finding{locate(c.roots, saltenv, at.File), at.Line, fmt.Sprintf(format, args...)})
}
