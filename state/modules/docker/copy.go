package docker

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"path/filepath"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

type copying struct {
	named
	Source    string `arg:"source,required" doc:"The file."`
	Dest      string `arg:"dest,required" doc:"Its new path, or a folder for it."`
	Overwrite bool   `arg:"overwrite,keyword" doc:"Replace a file that is there."`
	MakeDirs  bool   `arg:"makedirs,keyword" doc:"Make missing folders."`
}

func (c copying) occupied(dest string) error {
	return fmt.Errorf("Destination path %s already exists. Use overwrite=True to overwrite it", dest)
}

func (c copying) homeless(folder string) error {
	return fmt.Errorf("Directory %s does not exist. Use makedirs=True to create it.", folder)
}

// reading lends use the first entry of a container's path. Nothing of that entry's own name is ever trusted.
func (e engine) reading(ctx context.Context, container, inside string, use func(*tar.Header, io.Reader) error) error {
	stream, err := e.open(ctx, get(containers+"/"+container+"/archive", "path", inside))
	if err != nil {
		return err
	}
	defer stream.Close()
	archive := tar.NewReader(stream)
	header, err := archive.Next()
	if err != nil {
		return err
	}
	return use(header, archive)
}

func copyFrom(ctx context.Context, env *function.Env, a copying) (bool, error) {
	if localfs.IsDir(a.Dest) {
		a.Dest = filepath.Join(a.Dest, path.Base(a.Source))
	}
	folder := filepath.Dir(a.Dest)
	switch {
	case localfs.Exists(a.Dest) && !a.Overwrite:
		return false, a.occupied(a.Dest)
	case !localfs.IsDir(folder) && !a.MakeDirs:
		return false, a.homeless(folder)
	}
	return true, engineOf(env).reading(ctx, a.Name, a.Source, func(header *tar.Header, content io.Reader) error {
		if header.Typeflag != tar.TypeReg {
			return fmt.Errorf("Source file %s is not a regular file", a.Source)
		}
		if err := localfs.MakeDirs(env, folder, localfs.Perms{}); err != nil {
			return err
		}
		mode := localfs.ModeOf(header.FileInfo().Mode().Perm()) // and no set-id bit
		return localfs.Replace(ctx, env, a.Dest, content, localfs.Perms{}.WithMode(mode))
	})
}

// destination returns the path in the container that the file is to have.
func (c copying) destination(ctx context.Context, e engine) (string, error) {
	kindOf := func(inside string) (kind byte, err error) {
		err = e.reading(ctx, c.Name, inside, func(header *tar.Header, _ io.Reader) error {
			kind = header.Typeflag
			return nil
		})
		if notFound(err) {
			return 0, nil
		}
		return kind, err
	}
	dest := path.Join("/", c.Dest)
	kind, err := kindOf(dest)
	if kind == tar.TypeDir {
		dest = path.Join(dest, path.Base(c.Source))
		kind, err = kindOf(dest)
	}
	switch {
	case err != nil:
		return "", err
	case kind == tar.TypeDir || kind != 0 && !c.Overwrite:
		return "", c.occupied(dest)
	case c.MakeDirs:
		return dest, nil
	}
	if kind, err = kindOf(path.Dir(dest)); kind == 0 && err == nil {
		err = c.homeless(path.Dir(dest))
	}
	return dest, err
}

func copyTo(ctx context.Context, env *function.Env, a copying) (bool, error) {
	e := engineOf(env)
	if _, err := e.container(ctx, a.Name); err != nil {
		return false, err
	}
	dest, err := a.destination(ctx, e)
	if err != nil {
		return false, err
	}
	file, err := e.fetch(ctx, a.Source)
	if err != nil {
		return false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false, err
	}
	header := &tar.Header{Name: dest[1:], Size: info.Size(), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	if strings.Contains(a.Source, "://") { // the cache's mode means nothing
		header.Mode = 0o644
	}
	reader, writer := io.Pipe()
	defer reader.Close() // which ends the writing
	go func() {
		archive := tar.NewWriter(writer)
		err := archive.WriteHeader(header)
		if err == nil {
			_, err = io.Copy(archive, file)
		}
		writer.CloseWithError(cmp.Or(err, archive.Close()))
	}()
	r := request{method: http.MethodPut, path: containers + "/" + a.Name + "/archive", upload: reader}
	r.query = value.NewDict("path", "/")
	return true, e.unhurried().do(ctx, r)
}

func commit(ctx context.Context, env *function.Env, a struct {
	named
	imageName
	Message string `arg:"message" doc:"A comment."`
	Author  string `arg:"author" doc:"Who made it."`
}) (*value.Dict, error) {
	began := time.Now()
	image, err := engineOf(env).unhurried().dict(ctx, post("commit",
		"container", a.Name, "repo", a.Repository, "tag", a.Tag, "comment", a.Message, "author", a.Author))
	return value.NewDict("Time_Elapsed", time.Since(began).Seconds(), "Id", image.Get("Id")), err
}
