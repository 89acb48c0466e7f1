// Package upstream knows the names of Python Salt's functions and states, from
// 3006 to 3008, so that a slip can be told from something that we lack.
package upstream

import (
	_ "embed" // for the lists
	"slices"
	"strings"
)

// Names has a line for each module: its name, then its functions.
type Names string

var (
	//go:embed functions.txt
	functions string
	//go:embed states.txt
	states string
)

// Functions are the execution functions.
func Functions() Names { return Names(functions) }

// States are the state functions.
func States() Names { return Names(states) }

// Module lists a module's functions, and reports whether Salt has that module.
func (n Names) Module(module string) ([]string, bool) {
	for line := range strings.Lines(string(n)) {
		rest, found := strings.CutPrefix(line, module)
		if found && (rest == "\n" || strings.HasPrefix(rest, " ")) {
			return strings.Fields(rest), true
		}
	}
	return nil, false
}

// Has reports whether Salt has the function of this full name.
func (n Names) Has(name string) bool {
	module, function, _ := strings.Cut(name, ".")
	functions, _ := n.Module(module)
	return slices.Contains(functions, function)
}

// All lists the full names.
func (n Names) All() (names []string) {
	for line := range strings.Lines(string(n)) {
		words := strings.Fields(line)
		for _, function := range words[1:] {
			names = append(names, words[0]+"."+function)
		}
	}
	return names
}

// Borrowable reports whether a module of Salt's can work outside a Python daemon.
// The rest steer that daemon's own processes, caches and sockets.
func Borrowable(module string) bool {
	return !slices.Contains([]string{
		"beacons", "event", "mine", "minion", "publish", "saltutil", "schedule", "state", "sys",
	}, module)
}
