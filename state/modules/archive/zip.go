package archive

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/store"
)

// zipMembers lists a zip file in its own order.
func zipMembers(ctx context.Context, path string) (members []member, err error) {
	file, err := files.OpenFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	err = reader{file: file, format: "zip"}.each(ctx, func(e entry) error {
		members = append(members, e.member)
		return nil
	})
	return members, err
}

func namesOf(members []member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.Name
	}
	return names
}

func makeZip(ctx context.Context, env *function.Env, a struct {
	packArgs
	Zip64 bool `arg:"zip64" doc:"Has no effect: a large archive always gets the format that it needs."`
}) ([]string, error) {
	if err := a.render(ctx, env, a.Sources, &a.File, &a.Cwd); err != nil {
		return nil, err
	}
	if a.Cwd != "" && !filepath.IsAbs(a.Cwd) {
		return nil, errors.New("cwd must be absolute")
	}
	if a.Cwd == "" && slices.ContainsFunc(a.Sources, func(path string) bool { return !filepath.IsAbs(path) }) {
		return nil, errors.New("Relative paths require the 'cwd' parameter")
	}
	var err error
	if a.File, err = filepath.Abs(a.File); err != nil {
		return nil, err
	}
	if cmp.Or(a.Runas, env.Proc.User) == "" {
		err = writeZip(ctx, env, a.File, a.Cwd, a.expand(a.Sources))
	} else {
		// Only a child can have another user's rights. -FS drops what an older archive held.
		a.Template = ""
		var returned function.Result
		if returned, err = a.runWith(ctx, env, "zip", "-q", "-r", "-FS"); err == nil && returned.Retcode != 0 {
			err = fmt.Errorf("zip exited with status %d: %s", returned.Retcode, returned.Value)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("Exception encountered creating zipfile: %w", err)
	}
	members, err := zipMembers(ctx, a.File)
	return namesOf(members), err
}

func writeZip(ctx context.Context, env *function.Env, target, cwd string, sources []string) error {
	draft, err := store.NewDraft(localfs.RealPath(target), 0o666&^localfs.Umask(env))
	if err != nil {
		return err
	}
	defer draft.Discard()
	out := zip.NewWriter(draft)
	for _, source := range sources {
		if !filepath.IsAbs(source) {
			source = filepath.Join(cwd, source)
		}
		if localfs.IsDir(source) {
			source = filepath.Clean(source) + "/" // which enters it even through a symlink
		}
		err := filepath.WalkDir(source, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || path == target || filepath.Base(path) == filepath.Base(draft.Name()) {
				return err
			}
			name, _ := filepath.Rel(cmp.Or(cwd, "/"), path)
			if !filepath.IsLocal(name) {
				name = strings.TrimPrefix(filepath.ToSlash(filepath.Clean(path)[len(filepath.VolumeName(path)):]), "/")
			}
			return addToZip(ctx, out, path, filepath.ToSlash(name))
		})
		if err != nil {
			return err
		}
	}
	if err := out.Close(); err != nil {
		return err
	}
	return draft.Commit()
}

// addToZip stores what a symlink leads to, as Salt does.
func addToZip(ctx context.Context, out *zip.Writer, path, name string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a special file", path)
	}
	header, err := zip.FileInfoHeader(info)
	if err != nil {
		return err
	}
	header.Name, header.Method = name, zip.Deflate
	if info.IsDir() {
		header.Name += "/"
	}
	stored, err := out.CreateHeader(header)
	if err != nil || info.IsDir() {
		return err
	}
	content, err := files.OpenFile(path)
	if err != nil {
		return err
	}
	defer content.Close()
	return files.Copy(stored, localfs.Cancellable(ctx, content))
}

func unzip(ctx context.Context, env *function.Env, a struct {
	unzipArgs
	KeepModes bool `arg:"extract_perms" default:"true" doc:"Keep the modes that the archive records."`
}) ([]string, error) {
	if err := a.render(ctx, env, nil, &a.File, &a.Dest); err != nil {
		return nil, err
	}
	members, err := zipMembers(ctx, a.File)
	members = slices.DeleteFunc(members, func(m member) bool { return slices.Contains(a.Excludes, m.Name) })
	err = cmp.Or(err, refuseEscapes(members, 0))
	if err == nil && cmp.Or(a.Runas, env.Proc.User, a.Options) != "" {
		a.Template, a.Options = "", "-o "+a.Options
		_, err = runUnzip(ctx, env, a.unzipArgs)
	} else if err == nil {
		err = a.extract(ctx, env, a.KeepModes)
	}
	if err != nil {
		return nil, fmt.Errorf("Exception encountered unpacking zipfile: %w", err)
	}
	return a.trimmed(namesOf(members)), nil
}

func (a unzipArgs) extract(ctx context.Context, env *function.Env, keepModes bool) error {
	file, err := files.OpenFile(a.File)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := localfs.MakeDirs(env, a.Dest, localfs.Perms{}); err != nil {
		return err
	}
	root, err := os.OpenRoot(a.Dest)
	if err != nil {
		return err
	}
	defer root.Close()
	u := unpacker{env: env, root: root, keepModes: keepModes, excluded: a.Excludes}
	return u.unpack(ctx, reader{file: file, format: "zip", password: a.Password})
}
