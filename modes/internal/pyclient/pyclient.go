// Package pyclient is the Python package for scripts that import Salt's clients, and the
// bridge that it starts for each request. The bridge is this binary, so a script gets the
// same config, access rules and reconnection as the command line, and needs no library.
package pyclient

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"salt/state/extension"
	"salt/state/store"
	"salt/state/value"
)

//go:embed python/salt/*.py python/salt/utils/*.py
var sources embed.FS

// marker is the file that says which binary to start, and that the package is ours to replace.
const marker = "salt/_program.py"

// Write puts the package into dir, for the binary at program. It replaces its own earlier copy, and nothing else.
func Write(dir, program string, out io.Writer) error {
	_, noPackage := os.Stat(filepath.Join(dir, "salt"))
	if _, err := os.Stat(filepath.Join(dir, marker)); noPackage == nil && err != nil {
		return fmt.Errorf("%s holds another package called salt; name a folder without one", dir)
	}
	write := func(name string, text []byte) error {
		path := filepath.Join(dir, name)
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), store.WriteFile(path, text, 0o644))
	}
	err := errors.Join(
		write(marker, []byte("PROGRAM = "+value.Repr(program)+"\n")),
		write("salt/_wire.py", extension.ShimSource("salt_wire.py")),
		write("salt/exceptions.py", extension.ShimSource("salt/exceptions.py")),
		fs.WalkDir(sources, "python", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := sources.ReadFile(name)
			return errors.Join(err, write(strings.TrimPrefix(name, "python/"), text))
		}),
	)
	if err == nil {
		fmt.Fprintf(out, "created %s\nTo use it, put %s on PYTHONPATH.\n", filepath.Join(dir, "salt"), dir)
	}
	return err
}
