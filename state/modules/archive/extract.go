package archive

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/value"
)

// extract removes the doomed paths and unpacks the archive, noting both in changes.
func (x *extraction) extract(ctx context.Context, doomed []string, changes *value.Dict) error {
	archive, err := x.open(ctx) // before anything is removed
	if err != nil {
		return err
	}
	defer archive.file.Close()
	if x.CleanAll && localfs.Exists(x.Name) {
		if err := os.RemoveAll(filepath.Clean(x.Name)); err != nil {
			return err
		}
		changes.Set("removed", "Directory "+x.Name+" was removed prior to the extraction")
	}
	if !localfs.IsDir(x.Name) {
		owner := x.perms
		owner.Group = nil
		if err := localfs.MakeDirs(x.env, x.Name, owner); err != nil {
			return err
		}
		changes.Set("directories_created", value.NewList(x.Name))
	}
	root, err := os.OpenRoot(x.Name)
	if err != nil {
		return err
	}
	defer root.Close()
	removed := value.NewList()
	for _, name := range doomed {
		if _, err := root.Lstat(name); err == nil {
			removed.Append(x.Name + name)
			changes.Set("removed", removed)
			if err := root.RemoveAll(name); err != nil {
				return err
			}
		}
	}
	names, err := x.unpack(ctx, archive, root)
	if err == nil {
		changes.Set("extracted_files", value.Strings(trim(names, x.TrimOutput)))
	}
	return err
}

func (x *extraction) unpack(ctx context.Context, archive reader, root *os.Root) (names []string, err error) {
	names = namesOf(x.members)
	if x.tool == nil {
		return names, (&unpacker{env: x.env, root: root, keepModes: x.KeepModes}).unpack(ctx, archive)
	}
	if err := refuseRedirects(root, x.placed); err != nil {
		return nil, err
	}
	path, err := x.env.Files.FetchPath(ctx, x.from.Location, x.from.Download)
	if err != nil {
		return nil, err
	}
	argv := slices.Concat(x.tool, []string{"-f", path})
	if x.Format == "zip" {
		argv = slices.Concat(x.tool, []string{path})
	}
	children := x.env.Proc
	children.User = "" // the cache is ours alone
	result, err := children.Check(ctx, proc.Command{Argv: argv, Dir: x.Name, Env: []string{"LC_ALL=C.UTF-8"}})
	if x.Format == "tar" && result.Stdout != "" {
		names = strings.Split(strings.TrimSuffix(result.Stdout, "\n"), "\n")
	}
	return names, err
}

func unzipArguments(options, password string) ([]string, error) {
	words, err := proc.Split(options)
	argv := []string{"unzip", "-q"}
	if !slices.Contains(words, "-n") {
		argv = append(argv, "-o") // it could not ask
	}
	if password != "" {
		argv = append(argv, "-P", password)
	}
	return append(argv, words...), err
}

func trim(names []string, limit value.Value) []string {
	most, _ := limit.(int)
	if limit == true {
		most = 100
	}
	if most > 0 {
		return names[:min(most, len(names))]
	}
	return names
}

// own reports whether anything extracted has the wrong owner, and mends that if asked.
func (x *extraction) own(ctx context.Context, tops []string, mend bool) (wrong bool, err error) {
	if x.perms.User == nil && x.perms.Group == nil {
		return false, nil
	}
	if x.OwnedPath != "" {
		relative, _ := filepath.Rel(x.Name, x.OwnedPath) // validate saw that it lies within
		tops = []string{relative}
	}
	root, err := os.OpenRoot(x.Name)
	if err != nil {
		return false, err
	}
	defer root.Close()
	if len(tops) > 0 && !slices.ContainsFunc(tops, func(top string) bool { _, err := root.Lstat(top); return err == nil }) {
		return false, fmt.Errorf("nothing to give the owner to is in %s; name the path with enforce_ownership_on", x.Name)
	}
	visit := func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if localfs.Absent(err) && x.OwnedPath == "" {
			return nil // the tool's options may have left it out
		}
		if err != nil || x.perms.Differences(info) == nil {
			return err
		}
		if wrong = true; !mend {
			return fs.SkipAll
		}
		relative, _ := filepath.Rel(x.Name, path)
		return x.perms.ApplyWithin(root, relative)
	}
	for _, top := range tops {
		if err := filepath.WalkDir(x.Name+top, visit); err != nil {
			return wrong, err
		}
	}
	return wrong, context.Cause(ctx)
}
