package slsutil

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"salt/state/files"
	"salt/state/function"
)

type saltenvArgs struct {
	Saltenv string `arg:"saltenv" default:"base" doc:"The environment to look in."`
}

func (a saltenvArgs) has(ctx context.Context, env *function.Env, name string, kinds ...files.Kind) (bool, error) {
	entries, err := env.Files.List(ctx, a.Saltenv, name, false)
	return slices.ContainsFunc(entries, func(e files.Entry) bool { return e.Path == name && slices.Contains(kinds, e.Kind) }), err
}

func exists(name, doc string, kinds ...files.Kind) function.Function {
	return function.Query(name, doc, func(ctx context.Context, env *function.Env, a struct {
		Path string `arg:"path,required" doc:"A path in the state tree."`
		saltenvArgs
	}) (bool, error) {
		return a.has(ctx, env, a.Path, kinds...)
	})
}

func findUp(ctx context.Context, env *function.Env, a struct {
	Start string   `arg:"startpath,required" doc:"The folder to start from."`
	Names []string `arg:"filenames,required" doc:"The name, or names, to look for."`
	saltenvArgs
}) (string, error) {
	folder := path.Clean(a.Start)
	if found, err := a.has(ctx, env, folder, files.File, files.Dir); err != nil {
		return "", err
	} else if !found && folder != "." {
		return "", fmt.Errorf("Starting path not found in the state tree: %s", folder)
	}
	for ; ; folder = path.Dir(folder) {
		for _, name := range a.Names {
			if found, err := a.has(ctx, env, path.Join(folder, name), files.File, files.Dir); found || err != nil {
				return path.Join(folder, name), err
			}
		}
		if folder == path.Dir(folder) {
			return "", errors.New("File pattern(s) not found in path ancestry")
		}
	}
}
