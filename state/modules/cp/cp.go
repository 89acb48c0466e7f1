// Package cp lists the file server and copies from it, from the web, and to the master.
// As in Salt, a source that does not exist gives an empty or false result and no error.
package cp

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

// Module returns the cp functions.
func Module() function.Module {
	return function.Module{Name: "cp", Functions: []function.Function{
		function.Query("envs", "List the saltenvs.", func(ctx context.Context, env *function.Env, _ function.NoArgs) ([]string, error) {
			return env.Files.Envs(ctx)
		}),
		function.Query("list_master", "List the files of the file server.", list(files.File)),
		function.Query("list_master_dirs", "List the folders of the file server.", list(files.Dir)),
		function.Query("list_master_symlinks", "List the symlinks of the file server, with their targets.", listLinks),
		function.Query("list_states", "List the SLS files of the file server, by their dotted names.", listStates),
		function.Query("hash_file", "Return the hash of a served or local file.", hashFile),
		function.Query("stat_file", "Return the mode of a served or local file.", statFile),
		function.Query("is_cached", "Return where the cache holds a source, or ''.", isCached),
		function.Query("get_file_str", "Return the content of a source, or False.", getFileText),
		function.Query("cache_file", "Fetch a source into the cache and return its path there, or False.", cacheFile),
		function.Query("cache_files", "Fetch several sources into the cache.", cacheFiles),
		function.Query("cache_dir", "Fetch a served folder into the cache.", cacheDir),
		function.Query("cache_master", "Fetch a whole saltenv into the cache.", cacheMaster),
		function.Define("get_file", "Copy a served file to a path.", getFile),
		function.Define("get_dir", "Copy a served folder into a folder.", getDir),
		function.Define("get_template", "Render a source to a path.", getTemplate),
		function.Define("get_url", "Copy any source to a path; with dest None, return its content.", getURL),
		function.Define("recv", "Write one part of a file that salt-cp sends.", receive),
		function.Define("push", "Send a file to the master, which needs file_recv.", push),
		function.Define("push_dir", "Send the files of a folder to the master.", pushDir),
	}}
}

type inSaltenv struct {
	Saltenv string `arg:"saltenv" doc:"The saltenv; by default the run's, the config's, or base."`
}

type listArgs struct {
	inSaltenv
	Prefix string `arg:"prefix" doc:"List only the paths that start so."`
}

func (a listArgs) entries(ctx context.Context, env *function.Env) ([]files.Entry, error) {
	return env.Files.List(ctx, env.SaltenvOr(a.Saltenv), strings.Trim(a.Prefix, "/"), false)
}

func list(kind files.Kind) func(context.Context, *function.Env, listArgs) ([]string, error) {
	return func(ctx context.Context, env *function.Env, a listArgs) (paths []string, _ error) {
		entries, err := a.entries(ctx, env)
		for _, entry := range entries {
			if entry.Kind == kind {
				paths = append(paths, entry.Path)
			}
		}
		return paths, err
	}
}

func listLinks(ctx context.Context, env *function.Env, a listArgs) (*value.Dict, error) {
	entries, err := a.entries(ctx, env)
	links := value.NewDict()
	for _, entry := range entries {
		if entry.Link != "" {
			links.Set(entry.Path, entry.Link)
		}
	}
	return links, err
}

func listStates(ctx context.Context, env *function.Env, a inSaltenv) ([]string, error) {
	return env.Files.SLSNames(ctx, env.SaltenvOr(a.Saltenv))
}

type sourceArgs struct {
	Path string `arg:"path,required" doc:"The source's URL or path."`
	inSaltenv
}

func (a sourceArgs) locate(env *function.Env) (files.Location, error) {
	return files.Locate(a.Path, env.SaltenvOr(a.Saltenv))
}

// orIfMissing turns a source that does not exist into Salt's answer for it.
func orIfMissing(result value.Value, err error, missing value.Value) (value.Value, error) {
	if files.Missing(err) {
		return missing, nil
	}
	return result, err
}

func hashFile(ctx context.Context, env *function.Env, a sourceArgs) (value.Value, error) {
	l, err := a.locate(env)
	var entry files.Entry
	if err == nil && l.Scheme == files.Served {
		entry, err = env.Files.Stat(ctx, l.Saltenv, l.Path)
		return orIfMissing(value.NewDict("hsum", entry.Hash, "hash_type", files.SHA256), err, "")
	}
	if err == nil && l.Scheme == files.Local {
		entry.Hash, err = files.HashFile(l.Path, files.SHA256)
		return orIfMissing(value.NewDict("hsum", entry.Hash, "hash_type", files.SHA256), err, value.NewDict())
	}
	return value.NewDict(), err
}

func statFile(ctx context.Context, env *function.Env, a struct {
	sourceArgs
	Octal bool `arg:"octal" default:"true" doc:"Return the permissions as text; False returns st_mode as a number."`
}) (value.Value, error) {
	shown := func(mode fs.FileMode) value.Value {
		const regularFile = 0o100000
		if a.Octal {
			return localfs.ModeOf(mode).String()
		}
		bits, _ := strconv.ParseInt(localfs.ModeOf(mode).String(), 8, 0)
		return regularFile | int(bits)
	}
	l, err := a.locate(env)
	if err != nil || l.Scheme == files.Web {
		return nil, err
	}
	if l.Scheme == files.Served {
		entry, err := env.Files.Stat(ctx, l.Saltenv, l.Path)
		return orIfMissing(shown(entry.Mode), err, nil)
	}
	info, err := os.Stat(l.Path)
	if err != nil {
		return orIfMissing(nil, err, nil)
	}
	return shown(info.Mode()), nil
}

func isCached(_ context.Context, env *function.Env, a sourceArgs) (string, error) {
	if !strings.Contains(a.Path, "://") && !filepath.IsAbs(a.Path) {
		a.Path = "salt://" + a.Path
	}
	l, err := a.locate(env)
	if err != nil {
		return "", err
	}
	if path, err := env.Files.CachedPath(l); err == nil && localfs.Exists(path) {
		return path, nil
	}
	return "", nil
}
