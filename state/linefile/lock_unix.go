//go:build unix

package linefile

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// Lock waits for its turn to edit files in dir, and returns what ends the turn.
// Anyone who can read a folder can lock it, so the wait is bounded.
func Lock(dir string) (unlock func()) {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return func() {}
	}
	for deadline := time.Now().Add(15 * time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
	}
	return func() { f.Close() }
}
