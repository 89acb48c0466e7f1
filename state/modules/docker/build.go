package docker

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

type buildArgs struct {
	Path string `arg:"path,required" doc:"A folder, or the URL of a repository or an archive."`
	imageName
	Cache      bool        `arg:"cache" default:"true" doc:"Reuse the steps of earlier builds."`
	Remove     bool        `arg:"rm" default:"true" doc:"Remove each step's container."`
	Dockerfile string      `arg:"dockerfile,keyword" doc:"The Dockerfile's path in the folder."`
	Arguments  value.Value `arg:"buildargs,keyword" doc:"Values for the Dockerfile's ARG lines."`
}

// ignored reads the folder's .dockerignore. The engine needs that file and the Dockerfile whatever it says.
func (a buildArgs) ignored() (*patternmatcher.PatternMatcher, error) {
	if !localfs.IsDir(a.Path) {
		return nil, fmt.Errorf("%s is not a folder", a.Path)
	}
	data, err := os.ReadFile(filepath.Join(a.Path, ".dockerignore"))
	if err != nil && !localfs.Absent(err) {
		return nil, err
	}
	patterns, err := ignorefile.ReadAll(strings.NewReader(string(data)))
	if err != nil {
		return nil, err
	}
	return patternmatcher.New(append(patterns, "!.dockerignore", "!"+cmp.Or(a.Dockerfile, "Dockerfile")))
}

// writeContext writes a folder as a tar file in which root owns everything.
func writeContext(to io.Writer, folder fs.FS, ignored *patternmatcher.PatternMatcher) error {
	archive := tar.NewWriter(to)
	err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return err
		}
		if skip, err := ignored.MatchesOrParentMatches(path); skip || err != nil {
			return err
		}
		return addToContext(archive, folder, path, entry)
	})
	return cmp.Or(err, archive.Close())
}

func addToContext(archive *tar.Writer, folder fs.FS, path string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	target, _ := fs.ReadLink(folder, path) // of what is no link, none
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	header.Name, header.Uid, header.Gid, header.Uname, header.Gname = path, 0, 0, "", ""
	if err := archive.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
		return err
	}
	file, err := folder.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(archive, file)
	return err
}

func build(ctx context.Context, env *function.Env, a buildArgs) (*value.Dict, error) {
	e, began := engineOf(env), time.Now()
	credentials, err := e.credentials(ctx)
	if err != nil {
		return nil, err
	}
	arguments, _ := toMap(a.Arguments) // which takes anything
	if inside, err := filepath.Rel(a.Path, a.Dockerfile); err == nil && filepath.IsAbs(a.Dockerfile) {
		a.Dockerfile = inside
	}
	r := post("build", "t", a.String(), "nocache", !a.Cache, "rm", a.Remove, "forcerm", a.Remove,
		"dockerfile", a.Dockerfile, "buildargs", arguments)
	r.header = authorisation("X-Registry-Config", credentials)
	if strings.Contains(a.Path, "://") || strings.HasPrefix(a.Path, "git@") {
		r.query.Set("remote", a.Path)
	} else {
		ignored, err := a.ignored()
		if err != nil {
			return nil, err
		}
		reader, writer := io.Pipe()
		defer reader.Close() // which ends the writing
		go func() { writer.CloseWithError(writeContext(writer, os.DirFS(a.Path), ignored)) }()
		r.upload = reader
	}
	events, err := e.follow(ctx, r)
	report := value.NewDict("Time_Elapsed", time.Since(began).Seconds())
	var said strings.Builder
	for _, event := range events {
		said.WriteString(event.Stream)
		if id, found := strings.CutPrefix(event.Stream, "Successfully built "); found {
			report.Set("Id", strings.TrimSpace(id))
		}
	}
	if err != nil {
		lines := localfs.Lines(said.String())
		last := strings.Join(lines[max(len(lines)-20, 0):], "")
		return nil, fmt.Errorf("Build failed for %s: %w\n%s", a.Path, err, last)
	}
	if a.Repository != "" {
		report.Set("Image", value.NewList(a.String()))
	}
	return report, nil
}
