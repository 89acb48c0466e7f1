package cp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/regex"
)

type receiveArgs struct {
	Dest   string  `arg:"dest,required,alias=path" doc:"The path to write; its folders are made."`
	Chunk  *string `arg:"chunk,required" doc:"The bytes, or None to make dest a folder."`
	Append bool    `arg:"append" doc:"Add to the file, instead of replacing it."`
	Mode   *int    `arg:"mode,keyword" doc:"The mode's bits, as a number."`
	Name   string  `arg:"name,keyword" doc:"The name that the file gets if dest is a folder."`
}

// receive returns True under the path that it wrote.
func receive(ctx context.Context, env *function.Env, a receiveArgs) (map[string]bool, error) {
	if a.Name != "" && (localfs.IsDir(a.Dest) || strings.HasSuffix(a.Dest, "/")) {
		a.Dest = filepath.Join(a.Dest, filepath.Base(a.Name))
	}
	return map[string]bool{a.Dest: true}, a.write(ctx, env)
}

func (a receiveArgs) write(ctx context.Context, env *function.Env) error {
	if a.Chunk == nil {
		return localfs.MakeDirs(env, a.Dest, localfs.Perms{})
	}
	if a.Append {
		file, err := os.OpenFile(a.Dest, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		_, err = file.WriteString(*a.Chunk)
		return cmp.Or(err, file.Close())
	}
	var perms localfs.Perms
	if a.Mode != nil {
		perms.Mode = localfs.ModeOf(fs.FileMode(*a.Mode).Perm())
	}
	if err := localfs.MakeDirs(env, filepath.Dir(a.Dest), localfs.Perms{}); err != nil {
		return err
	}
	return localfs.Replace(ctx, env, localfs.RealPath(a.Dest), strings.NewReader(*a.Chunk), perms)
}

// uploader is a file source that also takes files, as a master does.
type uploader interface {
	Upload(ctx context.Context, path string, content io.Reader) error
}

type pushArgs struct {
	Path         string `arg:"path,required" doc:"The absolute path of the file."`
	KeepSymlinks bool   `arg:"keep_symlinks" doc:"Store it under the name given, not that of what a symlink leads to."`
	UploadPath   string `arg:"upload_path" doc:"The path to store it under."`
	RemoveSource bool   `arg:"remove_source" doc:"Remove the file once the master has it."`
}

func push(ctx context.Context, env *function.Env, a pushArgs) (function.Result, error) {
	if err := a.send(ctx, env); err != nil {
		env.Log.Error("cp.push failed: " + err.Error())
		return function.Result{Value: false, Retcode: 1}, nil //nolint:nilerr // Salt answers False
	}
	return function.Result{Value: true}, nil
}

func (a pushArgs) send(ctx context.Context, env *function.Env) error {
	master, ok := env.FileSource.(uploader)
	if !ok {
		return errors.New("there is no master to send to")
	}
	if !filepath.IsAbs(a.Path) || strings.Contains(a.Path, "../") || strings.Contains(a.UploadPath, "../") || !localfs.IsFile(a.Path) {
		return fmt.Errorf("%s must be the absolute path of a file, and no path may hold '../'", a.Path)
	}
	if !a.KeepSymlinks {
		a.Path = localfs.RealPath(a.Path)
	}
	file, err := os.Open(a.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	stored := filepath.ToSlash(filepath.Join("/", files.WithoutColon(cmp.Or(a.UploadPath, a.Path))))
	if err = master.Upload(ctx, stored[1:], file); err == nil && a.RemoveSource {
		err = os.Remove(a.Path)
	}
	return err
}

func pushDir(ctx context.Context, env *function.Env, a struct {
	Path       string `arg:"path,required" doc:"The absolute path of the folder."`
	Glob       string `arg:"glob" default:"*" doc:"Send only the files whose names match."`
	UploadPath string `arg:"upload_path" doc:"The path to store it under."`
},
) (function.Result, error) {
	result, top := function.Result{Value: false, Retcode: 1}, localfs.RealPath(a.Path)
	if !filepath.IsAbs(a.Path) {
		return result, nil
	}
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !localfs.IsFile(path) || !regex.Glob(a.Glob, entry.Name()) {
			return err
		}
		one := pushArgs{Path: path, KeepSymlinks: true, UploadPath: filepath.Join(cmp.Or(a.UploadPath, top), strings.TrimPrefix(path, top))}
		if result, _ = push(ctx, env, one); result.Retcode != 0 {
			return fs.SkipAll
		}
		return nil
	})
	return result, err
}
