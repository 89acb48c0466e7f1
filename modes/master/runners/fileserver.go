package runners

import (
	"context"
	"path"

	"salt/state/files"
	"salt/state/function"
	"salt/state/value"
)

type backendArgs struct {
	Backend value.Value `arg:"backend,unsupported"`
}

type envsArgs struct {
	backendArgs
	Sources bool `arg:"sources,unsupported"`
}

type lockArgs struct {
	updateArgs
	Remote string `arg:"remote" doc:"One of its remotes."`
}

// Salt's answer, and why it is always ours.
const (
	noLocks    = "No locks were removed"
	noLocksDoc = "Say that no locks were removed: a lock ends with its holder, so none goes stale."
)

type listingArgs struct {
	Saltenv string `arg:"saltenv" default:"base" doc:"The saltenv."`
	backendArgs
}

func (m master) fileserverModule() function.Module {
	return function.Module{Name: "fileserver", Functions: []function.Function{
		function.Query("envs", "List the saltenvs.",
			func(ctx context.Context, env *function.Env, _ envsArgs) ([]string, error) {
				return env.Files.Envs(ctx)
			}),
		function.Query("file_list", "List the files of a saltenv.", listing(files.File)),
		function.Query("dir_list", "List the folders of a saltenv.", listing(files.Dir)),
		function.Query("empty_dir_list", "List the folders of a saltenv that hold nothing.", emptyFolders),
		function.Query("symlink_list", "Return the symlinks of a saltenv, with their targets.", symlinks),
		function.Query("clear_lock", noLocksDoc, func(context.Context, *function.Env, lockArgs) (string, error) {
			return noLocks, nil
		}),
		function.Define("update", "Fetch from the backends that have remotes. Roots need no update.", updateFiles),
		function.Query("clear_file_list_cache", "Return an empty dict: no listing is cached, so there is none to clear.",
			func(context.Context, *function.Env, listingArgs) (*value.Dict, error) { return nil, nil }),
	}}
}

type gitPillarArgs struct {
	Branch string `arg:"branch" doc:"Not needed: every branch is fetched."`
	Repo   string `arg:"repo" doc:"Not needed: every remote is fetched."`
}

func gitPillarModule() function.Module {
	return function.Module{Name: "git_pillar", Functions: []function.Function{
		function.Define("update", "Fetch every git remote, as fileserver.update does.",
			func(ctx context.Context, env *function.Env, _ gitPillarArgs) (bool, error) {
				return updateFiles(ctx, env, updateArgs{})
			}),
	}}
}

func listing(kind files.Kind) func(context.Context, *function.Env, listingArgs) ([]string, error) {
	return func(ctx context.Context, env *function.Env, args listingArgs) (paths []string, _ error) {
		entries, err := env.Files.List(ctx, args.Saltenv, "", false)
		for _, entry := range entries {
			if entry.Kind == kind {
				paths = append(paths, entry.Path)
			}
		}
		return paths, err
	}
}

func emptyFolders(ctx context.Context, env *function.Env, args listingArgs) (empty []string, _ error) {
	entries, err := env.Files.List(ctx, args.Saltenv, "", false)
	filled := map[string]bool{}
	for _, entry := range entries {
		filled[path.Dir(entry.Path)] = true
	}
	for _, entry := range entries {
		if entry.Kind == files.Dir && !filled[entry.Path] {
			empty = append(empty, entry.Path)
		}
	}
	return empty, err
}

func symlinks(ctx context.Context, env *function.Env, args listingArgs) (*value.Dict, error) {
	entries, err := env.Files.List(ctx, args.Saltenv, "", false)
	links := value.NewDict()
	for _, entry := range entries {
		if entry.Link != "" {
			links.Set(entry.Path, entry.Link)
		}
	}
	return links, err
}

type updateArgs struct {
	Backend value.Value `arg:"backend" doc:"Not needed: every backend is updated."`
}

func updateFiles(ctx context.Context, env *function.Env, _ updateArgs) (bool, error) {
	if source, ok := env.FileSource.(interface{ Update(context.Context) error }); ok {
		defer env.Files.Forget() // so that the rest of an orchestration sees the update
		err := source.Update(ctx)
		return err == nil, err
	}
	return true, nil
}
