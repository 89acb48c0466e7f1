package gitfs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/files"
	"salt/state/merge"
	"salt/state/pillar"
	"salt/state/value"
)

// anyBranch stands for the branch that is named like the environment asked for.
const anyBranch = "__env__"

// pillarRemote is one item of the git ext_pillar.
type pillarRemote struct {
	options
	repository *repository
}

func (s *Server) pillarRemotes(config value.Value) (remotes []pillarRemote, _ error) {
	for _, item := range value.Listify(config) {
		url, o, err := s.parseRemote(item, "git_pillar_")
		if err != nil {
			return nil, fmt.Errorf("ext_pillar: git: %w", err)
		}
		if branch, rest, named := strings.Cut(url, " "); named {
			o.Branch, url = branch, strings.TrimSpace(rest)
		}
		remotes = append(remotes, pillarRemote{o, s.repository(url, o)})
	}
	return remotes, nil
}

// checkout is a remote's tree for one compilation.
type checkout struct {
	env string
	mount
}

func (r pillarRemote) checkout(ctx context.Context, k *pillar.Compilation) (c checkout, err error) {
	ref := r.Branch
	if c.env = ref; ref == anyBranch {
		if c.env = cmp.Or(k.Pillarenv, k.Env.Opts.Text("saltenv"), "base"); c.env != "base" {
			ref = cmp.Or(r.AllEnvs, c.env)
		} else {
			ref = cmp.Or(r.AllEnvs, r.Base)
		}
	} else if ref == r.Base {
		c.env = "base"
	}
	if r.Env != "" && r.Env != anyBranch {
		c.env = r.Env
	}
	if k.Pillarenv != "" && c.env != k.Pillarenv {
		return c, nil
	}
	known, err := r.repository.refs(ctx)
	if known == nil {
		// A state run on half its pillar could undo what the other half set up.
		return c, cmp.Or(err, fmt.Errorf("%s has not been fetched yet", r.repository))
	}
	commit := r.repository.resolve(ctx, known, ref, r.RefTypes)
	if commit == "" && r.Fallback != "" {
		commit = r.repository.resolve(ctx, known, r.Fallback, r.RefTypes)
	}
	if commit == "" && r.Branch != anyBranch {
		return c, fmt.Errorf("%s has no branch or tag '%s'", r.repository, ref)
	} else if commit != "" {
		c.root, c.mountpoint = string(r.Root), string(r.Mountpoint)
		c.tree, err = r.repository.tree(ctx, commit)
	}
	return c, err
}

// NewCompiler returns the host's pillar compiler, with the git ext_pillar.
func (s *Server) NewCompiler() (*pillar.Compiler, error) {
	compiler, err := pillar.NewCompiler(s.host)
	if err == nil {
		compiler.Register("git", s.compilePillar)
	}
	return compiler, err
}

func (s *Server) compilePillar(ctx context.Context, k *pillar.Compilation, config value.Value, _ *value.Dict) (*value.Dict, error) {
	remotes, err := s.pillarRemotes(config)
	if err != nil {
		return nil, err
	}
	checkouts := make([]checkout, len(remotes))
	for i, r := range remotes {
		if checkouts[i], err = r.checkout(ctx, k); err != nil {
			return nil, err
		}
	}
	checkouts = slices.DeleteFunc(checkouts, func(c checkout) bool { return c.tree == nil })
	strategy, err := merge.Named(k.Strategy, k.Renderer)
	data, merger := value.NewDict(), merge.Merger{Strategy: strategy, Lists: k.MergeLists, Aggregates: merge.Aggregates{}}
	for i, own := range checkouts {
		// A remote without a top file of its own is there for the others to draw on.
		if _, hasTop := own.follow(own.root + k.TopFile); !hasTop || own.mountpoint != "" {
			continue
		}
		layers := files.Layers{own.mount}
		for j, other := range checkouts {
			if j != i && other.env == own.env && s.host.Opts.Get("git_pillar_includes") != false {
				layers = append(layers, other.mount)
			}
		}
		data = merger.Merge(data, k.Tree(&layers, []string{own.env}))
	}
	return data, err
}
