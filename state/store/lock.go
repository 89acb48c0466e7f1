package store

import (
	"errors"
	"os"
)

// ErrLocked reports a lock that someone else holds.
var ErrLocked = errors.New("is locked")

// Lock is an exclusive flock, which the system releases when its holder dies.
// The file may carry a note for those who find it locked.
type Lock struct{ *os.File }

// TryLock takes the lock at path or fails with ErrLocked. Two holders in one process also exclude each other.
func TryLock(path string) (*Lock, error) {
	file, err := openLock(path)
	if err != nil {
		return nil, err
	}
	if err := flock(file); err != nil {
		file.Close()
		return nil, err
	}
	return &Lock{file}, nil
}

// Unlock releases the lock.
func (l *Lock) Unlock() {
	// Closing is not enough: a child that is being started briefly shares the descriptor.
	funlock(l.File)
	l.Close()
}
