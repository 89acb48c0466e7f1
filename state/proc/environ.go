package proc

import (
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Environ is a layer of changes over this process's environment, which is itself never changed.
// It is safe for concurrent use. A nil *Environ reads as the process's own.
type Environ struct {
	parent *Environ

	mu      sync.RWMutex
	changes map[string]*string // nil unsets
}

// Child returns a new layer over e.
func (e *Environ) Child() *Environ { return &Environ{parent: e} }

// Set gives name a value in this layer.
func (e *Environ) Set(name, text string) { e.change(name, &text) }

// Unset hides name in this layer.
func (e *Environ) Unset(name string) { e.change(name, nil) }

func (e *Environ) change(name string, text *string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.changes == nil {
		e.changes = map[string]*string{}
	}
	e.changes[variableName(name)] = text
}

// Lookup returns name's value, and whether it is set.
func (e *Environ) Lookup(name string) (string, bool) {
	text, ok := e.All()[variableName(name)]
	return text, ok
}

// All returns the whole environment in a new map.
func (e *Environ) All() map[string]string {
	if e == nil {
		return overlay(map[string]string{}, os.Environ())
	}
	all := e.parent.All()
	e.mu.RLock()
	defer e.mu.RUnlock()
	for name, text := range e.changes {
		if text == nil {
			delete(all, name)
		} else {
			all[name] = *text
		}
	}
	return all
}

func overlay(all map[string]string, pairs []string) map[string]string {
	for _, pair := range pairs {
		name, text, _ := strings.Cut(pair, "=")
		if name != "" || runtime.GOOS != "windows" { // which keeps each drive's folder in a variable without a name
			all[variableName(name)] = text
		}
	}
	return all
}

func flatten(all map[string]string) []string {
	pairs := make([]string, 0, len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		pairs = append(pairs, name+"="+all[name])
	}
	return pairs
}

// Which returns the path of the named program, or "".
func (c Context) Which(name string) string {
	path, _ := c.Environ.Lookup("PATH")
	return which(name, path)
}
