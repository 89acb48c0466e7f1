package file

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"salt/state/fetch"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/value"
)

type cachedName struct {
	Name    string `arg:"name,required" doc:"The source's URL."`
	Saltenv string `arg:"saltenv" default:"base" doc:"Its saltenv."`
}

func planCached(ctx context.Context, env *function.Env, a struct {
	cachedName
	fetch.Verification
},
) (function.Plan, error) {
	from, err := a.Resolve(ctx, env, files.Choices{Sources: []files.Choice{{URL: a.Name}}}, a.Saltenv, "")
	if err != nil {
		return function.Plan{}, err
	}
	if from.Scheme == files.Local {
		return planLocalCached(from)
	}
	if from.Scheme == files.Served {
		entry, err := env.Files.Stat(ctx, from.Saltenv, from.Path)
		if from.Digest = (files.Digest{Type: files.SHA256, Sum: entry.Hash}); err != nil {
			return function.Plan{}, from.Explain(err)
		}
	}
	path, err := env.Files.CachedPath(from.Location)
	if err != nil {
		return function.Plan{}, err
	}
	hashType := cmp.Or(from.Digest.Type, files.SHA256)
	comment := func(sum string) string {
		if from.Scheme == files.Web && from.Digest.Sum != "" {
			return "File is already cached to " + path + " with hash " + sum
		}
		return "File is cached to " + path
	}
	var before value.Value
	if sum, err := files.HashFile(path, hashType); err == nil {
		if before = sum; sum == from.Digest.Sum {
			return unchanged(env, "File already cached: "+from.String(), comment(sum)), nil
		}
	}
	return function.Pending("File will be cached: "+from.String(), nil, func(ctx context.Context) (function.Outcome, error) {
		from.Reuse = false
		if _, err := env.Files.FetchPath(ctx, from.Location, from.Download); err != nil {
			return function.Outcome{}, from.Explain(err)
		}
		after, err := files.HashFile(path, hashType)
		if before == after {
			return function.Done(comment(after), nil), err
		}
		return function.Done(comment(after), value.NewDict("hash", value.NewDict("old", before, "new", after))), err
	}), nil
}

func planLocalCached(from fetch.Source) (function.Plan, error) {
	path := localfs.RealPath(from.Path)
	if !localfs.Exists(path) {
		return function.Plan{}, need.Missing(need.Path, path, "File %s is not present on the minion", path)
	}
	if from.Digest.Sum != "" {
		return function.Unchanged("File %s is present on the minion and has hash %s", path, from.Digest.Sum), from.VerifyLocal()
	}
	return function.Unchanged("File %s is present on the minion", path), nil
}

func planNotCached(_ context.Context, env *function.Env, a cachedName) (function.Plan, error) {
	l, err := files.Locate(a.Name, a.Saltenv)
	if err != nil || l.Scheme == files.Local {
		return function.Unchanged("File %s is a local path, no action taken", localfs.RealPath(l.Path)), err
	}
	path, err := env.Files.CachedPath(l)
	if err != nil || !localfs.IsFile(path) {
		return function.Unchanged("%s is not cached", l), err
	}
	changes := value.NewDict("deleted", true)
	return function.Pending(path+" would be deleted", changes, func(context.Context) (function.Outcome, error) {
		if err := os.Remove(path); err != nil {
			return function.Outcome{}, fmt.Errorf("Failed to delete %s: %w", path, err)
		}
		return function.Done(path+" was deleted", changes), nil
	}), nil
}
