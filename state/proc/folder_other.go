//go:build !linux

package proc

import "os"

// startInside has no way here to enter a folder that the child's user cannot reach.
func startInside(program string, argv []string, attributes os.ProcAttr) (*os.Process, error) {
	return os.StartProcess(program, argv, &attributes)
}
