package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/files"
	"salt/state/function"
	"salt/state/value"
)

func functions() []function.Function {
	return []function.Function{
		function.Define("list", "List the members of a tar or zip file.", list),
		function.Define("is_encrypted", "Report whether a zip file needs a password.", isEncrypted),
		function.Define("zip", "Make a zip file, and list its members.", makeZip),
		function.Define("unzip", "Extract a zip file, and list its members.", unzip),
		function.Define("tar", "Run tar, and return the lines that it prints.", runTar),
		function.Define("gzip", "Run gzip on a file.", compressor("gzip").run),
		function.Define("gunzip", "Run gunzip on a file.", compressor("gunzip").run),
		function.Define("cmd_zip", "Run zip, and return the lines that it prints.", runZip),
		function.Define("cmd_unzip", "Run unzip, and return the lines that it prints.", runUnzip),
		function.Define("rar", "Run rar, and return the lines that it prints.", runRar),
		function.Define("unrar", "Run unrar, and return the lines that it prints.", runUnrar),
	}
}

type archiveName struct {
	Name string `arg:"name,required" doc:"The archive's path or URL."`
}

// fetching is the arguments with which a function gets an archive.
type fetching struct {
	Saltenv string           `arg:"saltenv" doc:"Its saltenv."`
	Hash    bind.TextOrFalse `arg:"source_hash" doc:"Its hash, with which a cached copy is used."`
	UseETag bool             `arg:"use_etag" doc:"Use a cached copy if the server says that it is current."`
}

// read fetches an archive for use, and afterwards takes it from the cache if clean is set.
func (f fetching) read(
	ctx context.Context, env *function.Env, name, format string, clean bool, use func(reader) error,
) error {
	l, err := files.Locate(name, env.SaltenvOr(f.Saltenv))
	if err != nil {
		return err
	}
	if format = cmp.Or(strings.ToLower(format), formatOf(l.Path)); format != "tar" && format != "zip" {
		return errors.New("Only tar and zip archives are supported; if the name does not tell which, pass 'archive_format'.")
	}
	download := files.Download{Opts: env.Opts, UseETag: f.UseETag}
	if f.Hash != "" {
		hash := files.SourceHash{Text: string(f.Hash), Saltenv: l.Saltenv, Source: name}
		if download.Digest, err = env.Files.ResolveHash(ctx, hash, download); err != nil {
			return err
		}
	}
	file, err := env.Files.Fetch(ctx, l, download)
	if err != nil {
		return fmt.Errorf("Failed to cache %s: %w", l, err)
	}
	defer file.Close()
	if cached, err := env.Files.CachedPath(l); err == nil && clean && l.Scheme != files.Local {
		defer os.Remove(cached)
	}
	if err := use(reader{file: file, format: format}); err != nil {
		return fmt.Errorf("Cannot read %s as a %s archive: %w", l, format, err)
	}
	return nil
}

func isEncrypted(ctx context.Context, env *function.Env, a struct {
	archiveName
	Clean bool `arg:"clean" doc:"Take it from the cache afterwards."`
	fetching
}) (encrypted bool, err error) {
	err = a.read(ctx, env, a.Name, "zip", a.Clean, func(r reader) error {
		return r.each(ctx, func(e entry) error {
			encrypted = encrypted || e.encrypted
			return nil
		})
	})
	return encrypted, err
}

type contents struct {
	Dirs     []string `salt:"dirs"`
	Files    []string `salt:"files"`
	Links    []string `salt:"links"`
	TopDirs  []string `salt:"top_level_dirs"`
	TopFiles []string `salt:"top_level_files"`
	TopLinks []string `salt:"top_level_links"`
}

func (c *contents) add(m member, strip int) {
	name := m.Name
	if m.Kind == kindDir {
		name = strings.TrimSuffix(name, "/") + "/"
	}
	parts := strings.SplitN(name, "/", strip+1)
	if len(parts) <= strip || parts[strip] == "" {
		return
	}
	name = parts[strip]
	all, tops := &c.Files, &c.TopFiles
	switch m.Kind {
	case kindDir:
		all = &c.Dirs
	case kindSymlink:
		all, tops = &c.Links, &c.TopLinks
	}
	*all = append(*all, name)
	if top, _, nested := strings.Cut(name, "/"); nested {
		c.TopDirs = append(c.TopDirs, top+"/")
	} else {
		*tops = append(*tops, name)
	}
}

func list(ctx context.Context, env *function.Env, a struct {
	archiveName
	Format  string           `arg:"archive_format" doc:"tar or zip, if the name does not tell."`
	Options bind.TextOrFalse `arg:"options" doc:"Has no effect: the compression is recognised from the content."`
	Strip   int              `arg:"strip_components" doc:"Drop this many leading parts of each name."`
	Clean   bool             `arg:"clean" doc:"Take it from the cache afterwards."`
	Verbose bool             `arg:"verbose" doc:"Return the folders, files and links apart, and those at the top."`
	fetching
}) (value.Value, error) {
	if a.Strip < 0 {
		return nil, errors.New("'strip_components' must be a positive integer")
	}
	var c contents
	err := a.read(ctx, env, a.Name, a.Format, a.Clean, func(r reader) error {
		return r.each(ctx, func(e entry) error {
			c.add(e.member, a.Strip)
			if folder := path.Dir(strings.TrimSuffix(e.Name, "/")); r.format == "zip" && folder != "." {
				c.add(member{folder, kindDir}, a.Strip) // a zip file need not have one for each folder
			}
			return nil
		})
	})
	for _, names := range []*[]string{&c.Dirs, &c.Files, &c.Links, &c.TopDirs, &c.TopFiles, &c.TopLinks} {
		slices.Sort(*names)
		*names = slices.Compact(*names)
	}
	if a.Verbose {
		return c, err
	}
	return slices.Sorted(slices.Values(slices.Concat(c.Dirs, c.Files, c.Links))), err
}
