package master

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"salt/modes/internal/overssh"
	"salt/state/files"
)

// binariesSaltenv is where manage.convert has a Python minion fetch ours. It is served, unlisted, with python_minions.
const binariesSaltenv = "__binaries__"

// binaries is a files.Source of this program and its other builds, each named as "uname -sm" names its system.
type binaries struct{ folder string }

func (s *Server) binaries() binaries {
	return binaries{cmp.Or(s.Config.Opts.Text("ssh_binaries"), "/usr/local/lib/salt/binaries")}
}

func (binaries) Envs(context.Context) ([]string, error)                            { return nil, nil }
func (binaries) List(context.Context, string, string, bool) ([]files.Entry, error) { return nil, nil }

func (b binaries) Stat(_ context.Context, _, system string) (files.Entry, error) {
	path := overssh.BinaryFor(b.folder, system)
	hash, err := files.HashFile(path, files.SHA256)
	if err != nil {
		return files.Entry{}, fmt.Errorf("the host is %.40s; put this release's binary for that at %s", system, path)
	}
	return files.Entry{Path: system, Mode: 0o755, Hash: hash}, nil
}

func (b binaries) Open(_ context.Context, _, system string) (io.ReadCloser, error) {
	return os.Open(overssh.BinaryFor(b.folder, system))
}
