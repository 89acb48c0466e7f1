// Package extension runs code that is not ours: a tree's Python modules and "#!py" files, its
// executables in any language, and what is borrowed from the Python Salt that python_salt names.
//
// That code runs in child processes, which speak one line of JSON at a time on a
// private pipe. A job has its own, so jobs share no state, and a crash or a hang
// affects only the call that it happens in. A tree without such code starts none.
// What Load returns keeps the Python source that it read, so a later sync does not
// change the modules of a running job.
package extension

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"salt/state/function"
	"salt/state/store"
	"salt/state/value"
)

// Kind is a sort of custom code. A tree keeps it in the folder "_" + Kind.
type Kind string

// The kinds that are loaded.
const (
	Modules Kind = "modules"
	States  Kind = "states"
	Grains  Kind = "grains"
	Runners Kind = "runners"
	Pillars Kind = "pillar"
	Utils   Kind = "utils"

	Beacons    Kind = "beacons"
	Engines    Kind = "engines"
	Outputters Kind = "output"
	Renderers  Kind = "renderers"
	Returners  Kind = "returners"
	SDB        Kind = "sdb"
	Tops       Kind = "tops"

	templates Kind = "templates"
)

// executableSuffix marks a program as a module. Being executable is not enough: Salt ignores such files, so trees may hold any.
const executableSuffix = ".exec"

// file is one module.
type file struct {
	kind   Kind
	name   string // without its suffix
	shown  string // as its author knows it
	path   string
	source string // of Python; an executable has none
	// borrowed is set for a module of Python Salt's, which has no path or source.
	borrowed bool
}

func (f *file) isExecutable() bool {
	return f.kind != templates && strings.HasSuffix(f.path, executableSuffix)
}

var virtualName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^__virtualname__\s*=\s*["'](\w+)["']`)
})

// likelyName guesses the name that a module goes by, without running it.
func (f *file) likelyName() string {
	if found := virtualName().FindStringSubmatch(f.source); found != nil {
		return found[1]
	}
	return f.name
}

func syncedRoot(host *function.Host) string {
	if root := host.Opts.Text("extension_modules"); root != "" {
		return root
	}
	return filepath.Join(host.CacheDir, "extmods")
}

// inCache reports whether the synced files lie in our cache, rather than in a folder of the administrator's.
func inCache(host *function.Host) bool {
	relative, err := filepath.Rel(host.CacheDir, syncedRoot(host))
	return err == nil && filepath.IsLocal(relative)
}

// folders lists where a kind is looked for, the weakest first.
func folders(host *function.Host, kind Kind) []string {
	key := string(kind) + "_dirs"
	switch kind {
	case Modules, Runners, Returners:
		key = strings.TrimSuffix(string(kind), "s") + "_dirs"
	case Renderers:
		key = "render_dirs"
	case Outputters:
		key = "outputter_dirs"
	}
	return append([]string{filepath.Join(syncedRoot(host), string(kind))}, value.Texts(value.Listify(host.Opts.Get(key)))...)
}

// scan reads the modules of one kind that are on this machine.
func scan(host *function.Host, kind Kind) (found []*file, err error) {
	for i, folder := range folders(host, kind) {
		entries, fault := os.ReadDir(folder)
		if len(entries) > 0 && i == 0 && inCache(host) {
			fault = store.OwnDir(syncedRoot(host), 0o755)
		}
		if fault != nil {
			if !errors.Is(fault, fs.ErrNotExist) {
				err = errors.Join(err, fmt.Errorf("the custom %s were not loaded: %w", kind, fault))
			}
			continue
		}
		for _, entry := range entries {
			f, fault := read(kind, folder, entry.Name())
			if err = errors.Join(err, fault); f == nil {
				continue
			}
			if found = append(found, f); i > 0 || !inCache(host) {
				f.shown = f.path
			}
		}
	}
	return found, err
}

// read returns the module that a folder's entry is, or nil if it is none.
func read(kind Kind, folder, entry string) (*file, error) {
	suffix := filepath.Ext(entry)
	f := &file{kind: kind, name: strings.TrimSuffix(entry, suffix)}
	if suffix == "" {
		entry += "/__init__.py"
	}
	f.shown, f.path = "_"+string(kind)+"/"+entry, filepath.Join(folder, entry)
	switch {
	case f.name == "" || f.name[0] == '_' || f.name[0] == '.':
		return nil, nil
	case f.isExecutable():
		return f, nil
	case filepath.Ext(entry) != ".py":
		return nil, nil
	}
	text, err := os.ReadFile(f.path)
	if err == nil {
		f.source = string(text)
		return f, nil
	} else if suffix == "" {
		err = nil // it is no package
	}
	return nil, err
}
