package cp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/fetch"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

func getFileText(ctx context.Context, env *function.Env, a sourceArgs) (value.Value, error) {
	l, err := a.locate(env)
	if err != nil {
		return nil, err
	}
	data, err := env.Files.FetchAll(ctx, l, files.Download{Opts: env.Opts})
	return orIfMissing(strings.ReplaceAll(string(data), "\r\n", "\n"), err, false)
}

type cacheArgs struct {
	sourceArgs
	SourceHash bind.TextOrFalse `arg:"source_hash" doc:"The hash that a web source must have."`
	VerifySSL  bool             `arg:"verify_ssl" default:"true" doc:"Verify the certificate of an https server."`
	UseETag    bool             `arg:"use_etag" doc:"Fetch a web source again only if its ETag changed."`
}

func (a cacheArgs) resolve(ctx context.Context, env *function.Env) (from fetch.Source, err error) {
	from.Download = files.Download{Opts: env.Opts, Insecure: !a.VerifySSL, UseETag: a.UseETag}
	if from.Location, err = a.locate(env); err == nil && a.SourceHash != "" && from.Scheme == files.Web {
		from.Digest, err = env.Files.ResolveHash(ctx, files.SourceHash{Text: string(a.SourceHash), Saltenv: from.Saltenv, Source: a.Path}, from.Download)
	}
	return from, err
}

func cacheFile(ctx context.Context, env *function.Env, a cacheArgs) (value.Value, error) {
	from, err := a.resolve(ctx, env)
	if err != nil {
		return nil, err
	}
	cached, err := env.Files.FetchPath(ctx, from.Location, from.Download)
	if from.Scheme == files.Web {
		return cached, err
	}
	return orIfMissing(cached, err, false)
}

func cacheFiles(ctx context.Context, env *function.Env, a struct {
	Paths []string `arg:"paths,required" doc:"The sources, as a list or parted by commas."`
	inSaltenv
},
) (cached []value.Value, _ error) {
	if len(a.Paths) == 1 {
		a.Paths = strings.Split(a.Paths[0], ",")
	}
	for _, source := range a.Paths {
		one, err := cacheFile(ctx, env, cacheArgs{sourceArgs: sourceArgs{source, a.inSaltenv}, VerifySSL: true})
		if cached = append(cached, one); err != nil {
			return nil, err
		}
	}
	return cached, nil
}

// below lists a served folder, with hashes, so that no more is asked about its files.
func (a sourceArgs) below(ctx context.Context, env *function.Env) (files.Location, []files.Entry, error) {
	l, err := a.locate(env)
	if err != nil || l.Scheme != files.Served {
		return l, nil, fmt.Errorf("Unsupported path: %s", a.Path)
	}
	l.Path = path.Clean(l.Path)
	entries, err := env.Files.List(ctx, l.Saltenv, strings.TrimPrefix(l.Path+"/", "./"), true)
	return l, entries, err
}

// isEmptyDir reports whether the i-th entry of a sorted listing is a folder with nothing in it.
func isEmptyDir(entries []files.Entry, i int) bool {
	prefix := entries[i].Path + "/"
	at, _ := slices.BinarySearchFunc(entries, prefix, func(e files.Entry, p string) int { return strings.Compare(e.Path, p) })
	return entries[i].Kind == files.Dir && (at == len(entries) || !strings.HasPrefix(entries[at].Path, prefix))
}

type cacheDirArgs struct {
	sourceArgs
	IncludeEmpty bool `arg:"include_empty" doc:"Make its empty folders too."`
	localfs.Filter
}

func cacheDir(ctx context.Context, env *function.Env, a cacheDirArgs) (cached []string, _ error) {
	l, entries, err := a.below(ctx, env)
	for i, entry := range entries {
		var one string
		if entry.Hash != "" && a.Admits(entry.Path) {
			one, err = env.Files.Cache(ctx, l.Saltenv, entry.Path)
		} else if !a.IncludeEmpty || !isEmptyDir(entries, i) {
			continue
		} else if one, err = env.Files.CachedPath(files.ServedAt(l.Saltenv, entry.Path)); err == nil {
			err = localfs.MakeDirs(env, one, localfs.Perms{Mode: localfs.ModeOf(0o700)})
		}
		if cached = append(cached, one); err != nil {
			break
		}
	}
	return cached, err
}

func cacheMaster(ctx context.Context, env *function.Env, a inSaltenv) ([]string, error) {
	return cacheDir(ctx, env, cacheDirArgs{sourceArgs: sourceArgs{"salt://", a}})
}

type transferArgs struct {
	Path string `arg:"path,required" doc:"The source's URL."`
	Dest string `arg:"dest,required" doc:"Where it goes."`
	inSaltenv
}

// naming is the arguments that render a source's and a destination's names.
type naming struct {
	Template bind.TextOrFalse `arg:"template" doc:"The engine to render path and dest with."`
	Gzip     value.Value      `arg:"gzip" doc:"Has no effect: files travel as they are."`
}

func (a *transferArgs) render(ctx context.Context, env *function.Env, engine bind.TextOrFalse) (err error) {
	for _, text := range []*string{&a.Path, &a.Dest} {
		if engine != "" && err == nil {
			*text, err = fetch.RenderText(ctx, env, *text, env.SaltenvOr(a.Saltenv), string(engine), nil)
		}
	}
	return err
}

var errNoFolder = errors.New("its folder does not exist; pass makedirs=True")

// deliver writes content to dest, or into it if it is a folder, and returns the file's path.
func deliver(ctx context.Context, env *function.Env, from files.Location, content io.Reader, dest string, makeDirs bool) (string, error) {
	if localfs.IsDir(dest) || strings.HasSuffix(dest, "/") {
		name := path.Base("/" + from.Path)
		if _, safe := files.CleanPath(name); !safe || strings.HasSuffix(from.Path, "/") {
			name = "index.html"
		}
		dest = filepath.Join(dest, name)
	}
	if parent := filepath.Dir(dest); makeDirs {
		if err := localfs.MakeDirs(env, parent, localfs.Perms{}); err != nil {
			return "", err
		}
	} else if !localfs.IsDir(parent) {
		return "", fmt.Errorf("cannot write %s: %w", dest, errNoFolder)
	}
	return dest, localfs.Replace(ctx, env, localfs.RealPath(dest), content, localfs.Perms{})
}

// copyTo copies a source to dest, or with no dest to the cache.
func copyTo(ctx context.Context, env *function.Env, from fetch.Source, dest string, makeDirs bool) (string, error) {
	if dest == "" {
		return env.Files.FetchPath(ctx, from.Location, from.Download)
	}
	content, err := env.Files.Fetch(ctx, from.Location, from.Download)
	if err != nil {
		return "", err
	}
	defer content.Close()
	return deliver(ctx, env, from.Location, content, dest, makeDirs)
}

func getFile(ctx context.Context, env *function.Env, a struct {
	transferArgs
	MakeDirs bool `arg:"makedirs" doc:"Make missing parents."`
	naming
},
) (value.Value, error) {
	if err := a.render(ctx, env, a.Template); err != nil {
		return nil, err
	}
	l, err := files.Locate(a.Path, env.SaltenvOr(a.Saltenv))
	if err != nil || l.Scheme == files.Web {
		return nil, cmp.Or(err, fmt.Errorf("%s is not on the file server; use cp.get_url", l))
	}
	dest, err := copyTo(ctx, env, fetch.Source{Location: l}, a.Dest, a.MakeDirs)
	if errors.Is(err, errNoFolder) {
		env.Log.Error(err.Error())
		return false, nil
	}
	return orIfMissing(dest, err, "")
}

func getDir(ctx context.Context, env *function.Env, a struct {
	transferArgs
	naming
},
) (copied []string, _ error) {
	if err := a.render(ctx, env, a.Template); err != nil {
		return nil, err
	}
	l, entries, err := sourceArgs{a.Path, a.inSaltenv}.below(ctx, env)
	for i, entry := range entries {
		dest := filepath.Join(a.Dest, strings.TrimPrefix(entry.Path, path.Dir(l.Path)+"/"))
		if entry.Hash != "" {
			_, err = copyTo(ctx, env, fetch.Source{Location: files.ServedAt(l.Saltenv, entry.Path)}, dest, true)
		} else if isEmptyDir(entries, i) {
			err = localfs.MakeDirs(env, dest, localfs.Perms{})
		} else {
			continue
		}
		if copied = append(copied, dest); err != nil {
			break
		}
	}
	return copied, err
}

func getTemplate(ctx context.Context, env *function.Env, a struct {
	Path     string `arg:"path,required" doc:"The template's URL."`
	Dest     string `arg:"dest,required" doc:"Where the result goes; '' for the cache."`
	Template string `arg:"template" default:"jinja" doc:"The engine."`
	inSaltenv
	MakeDirs bool `arg:"makedirs" doc:"Make missing parents."`
	fetch.Variables
	Extra *value.Dict `arg:"**" doc:"More variables for the template."`
},
) (value.Value, error) {
	l, err := files.Locate(a.Path, env.SaltenvOr(a.Saltenv))
	if err != nil {
		return nil, err
	}
	data, err := env.Files.FetchAll(ctx, l, files.Download{Opts: env.Opts})
	if err != nil {
		return orIfMissing(nil, err, "")
	}
	text, err := fetch.Render(ctx, env, l, data, a.Template, a.Over(a.Extra))
	if err != nil {
		return nil, err
	}
	if a.Dest == "" {
		env = env.Derive()
		env.Proc.Umask = new(localfs.PrivateUmask)
		a.Dest, a.MakeDirs = filepath.Join(env.CacheDir, "extrn_files", filepath.Join("/", l.Saltenv), filepath.Join("/", l.Path)), true
	}
	return deliver(ctx, env, l, strings.NewReader(text), a.Dest, a.MakeDirs)
}

func getURL(ctx context.Context, env *function.Env, a struct {
	Path string        `arg:"path,required" doc:"The source's URL."`
	Dest bind.Optional `arg:"dest" doc:"Where it goes; by default the cache."`
	inSaltenv
	MakeDirs   bool             `arg:"makedirs" doc:"Make missing parents."`
	SourceHash bind.TextOrFalse `arg:"source_hash" doc:"The hash that a web source must have."`
},
) (result value.Value, _ error) {
	from, err := cacheArgs{sourceArgs: sourceArgs{a.Path, a.inSaltenv}, SourceHash: a.SourceHash, VerifySSL: true}.resolve(ctx, env)
	if err != nil {
		return nil, err
	}
	if dest, isPath := a.Dest.Value.(string); isPath || !a.Dest.Given {
		result, err = copyTo(ctx, env, from, dest, a.MakeDirs)
	} else {
		var data []byte
		data, err = env.Files.FetchAll(ctx, from.Location, from.Download)
		result = string(data)
	}
	if from.Scheme == files.Web {
		return result, err
	}
	return orIfMissing(result, err, false)
}
