package runners

import (
	"context"

	"salt/state/files"
	"salt/state/function"
	"salt/state/value"
)

type backendArgs struct {
	Backend value.Value `arg:"backend,unsupported"`
}

type listingArgs struct {
	Saltenv string `arg:"saltenv" default:"base" doc:"The saltenv."`
	backendArgs
}

func (m master) fileserverModule() function.Module {
	return function.Module{Name: "fileserver", Functions: []function.Function{
		function.Query("envs", "List the saltenvs.", func(ctx context.Context, env *function.Env, _ backendArgs) ([]string, error) {
			return env.Files.Envs(ctx)
		}),
		function.Query("file_list", "List the files of a saltenv.", listing(files.File)),
		function.Query("dir_list", "List the folders of a saltenv.", listing(files.Dir)),
		function.Define("update", "Fetch from the backends that have remotes. Roots need no update.", updateFiles),
		function.Query("clear_file_list_cache", "Return an empty dict: no listing is cached, so there is none to clear.",
			func(context.Context, *function.Env, listingArgs) (*value.Dict, error) { return nil, nil }),
	}}
}

func gitPillarModule() function.Module {
	return function.Module{Name: "git_pillar", Functions: []function.Function{
		function.Define("update", "Fetch every git remote, as fileserver.update does.", func(ctx context.Context, env *function.Env, _ function.NoArgs) (bool, error) {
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
