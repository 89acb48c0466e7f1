package grains

import (
	"path/filepath"
	"strings"

	"salt/state/proc"
	"salt/state/value"
)

// python stands in for the interpreter that Salt would run on, since formulas choose packages by its version.
// It is this machine's python3, read from its file's name, or else the one that Salt's own packages bundle.
func python() *value.Dict {
	minor, program := value.Value(10), ""
	if found := (proc.Context{}).Which("python3"); found != "" {
		target, _ := filepath.EvalSymlinks(found)
		if text, ok := strings.CutPrefix(filepath.Base(target), "python3."); ok {
			minor = dotted(text)[0]
		}
		program = found
	}
	return value.NewDict("pythonversion", value.NewList(3, minor, 0, "final", 0), "pythonexecutable", program)
}
