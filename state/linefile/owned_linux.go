package linefile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"salt/state/account"
	"salt/state/store"
)

func onBehalf(user account.User, path string, work func(path string, asRoot bool) error) error {
	if pinned, release := pinRootsFolder(path); pinned != "" {
		defer release()
		return work(pinned, true)
	}
	groups, done := account.GroupIDs(user), make(chan error, 1)
	go func() {
		// Linux keeps credentials by thread. One that cannot get its own back stays locked, and so ends with this goroutine.
		runtime.LockOSThread()
		own, err := unix.Getgroups()
		if err == nil {
			err = assume(user.UID, user.GID, groups)
		}
		if err == nil {
			err = guarded(func() error { return work(path, false) })
		}
		if assume(0, os.Getegid(), own) == nil {
			runtime.UnlockOSThread()
		}
		done <- err
	}()
	err := <-done
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w (as the user %s, who must be able to use their own files)", err, user.Name)
	}
	return err
}

// guarded keeps a panic on this goroutine from ending the daemon, where only the job should fail.
func guarded(work func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("internal error: %v", fault)
		}
	}()
	return work()
}

// assume sets the identity by which this thread reaches files.
func assume(uid, gid int, groups []int) error {
	if err := unix.Setgroups(groups); err != nil {
		return err
	}
	// These calls report no failure, but a second one returns what the first left.
	_, _ = unix.SetfsgidRetGid(gid)
	_, _ = unix.SetfsuidRetUid(uid)
	gotGID, _ := unix.SetfsgidRetGid(gid)
	gotUID, _ := unix.SetfsuidRetUid(uid)
	if gotUID != uid || gotGID != gid {
		return fmt.Errorf("cannot act as uid %d and gid %d", uid, gid)
	}
	return nil
}

// pinRootsFolder returns a name for path that nobody else can redirect, or "". There is one if
// the nearest folder above it that exists is reached by no symlink, and only root can change it.
func pinRootsFolder(path string) (pinned string, release func()) {
	dir := filepath.Dir(path)
	folder, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		folder, err = os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	}
	if err != nil {
		return "", nil
	}
	handle := fmt.Sprintf("/proc/self/fd/%d", folder.Fd())
	pinned = filepath.Join(handle, strings.TrimPrefix(path, dir))
	reached, _ := os.Readlink(handle)
	_, notLink := os.Readlink(pinned)
	if info, err := folder.Stat(); err == nil && reached == dir && notLink != nil && info.Mode()&0o022 == 0 {
		if uid, _ := store.Owner(info); uid == 0 {
			return pinned, func() { folder.Close() }
		}
	}
	folder.Close()
	return "", nil
}
