// Package daemon is the life of a long-running process: detaching, the pid
// file, giving up root, signals, and executing itself afresh. Only one daemon
// at a time runs on a cache folder.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"salt/modes/config"
	"salt/state/account"
	"salt/state/proc"
	"salt/state/store"
)

// errStopped is the cause with which Context ends.
var errStopped = errors.New("stopped by a signal")

// Context ends at SIGTERM or SIGINT. A later signal ends the process at once.
func Context() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	go func() {
		select {
		case <-signals:
			cancel(errStopped)
			time.Sleep(time.Second) // timeout(1) and some shells send one signal twice
		case <-ctx.Done():
		}
		signal.Stop(signals)
	}()
	return ctx, func() { cancel(nil) }
}

// Program returns the path by which this process was started. Started again by it, the process keeps its
// name for pgrep, and gets whatever binary an upgrade has put there.
func Program() (string, error) {
	resolved, err := os.Executable()
	if err != nil {
		return "", err
	}
	named, _ := filepath.Abs(proc.Context{}.Which(os.Args[0]))
	running, _ := os.Stat(resolved)
	if found, err := os.Stat(named); err == nil && os.SameFile(found, running) {
		return named, nil
	}
	return resolved, nil
}

// Become makes the process the config's user. Started as root, it first gives that user our folders and log.
func Become(settings *config.Common) error {
	if os.Geteuid() != 0 || settings.User == "root" {
		return nil
	}
	user, err := account.LookupUser(settings.User)
	if err != nil {
		return fmt.Errorf("%w; create it, or change 'user' in the config", err)
	}
	for _, dir := range []string{settings.PKIDir, settings.CacheDir, settings.SockDir} {
		if err := giveFolder(dir, user); err != nil {
			return err
		}
	}
	if filepath.IsAbs(settings.LogFile) && os.MkdirAll(filepath.Dir(settings.LogFile), 0o755) == nil {
		giveLog(settings.LogFile, user)
	}
	return switchUser(user)
}

// giveFolder hands over a folder only while root owns it. Once the user does,
// root must not walk it: that user could have planted links to root's files.
func giveFolder(dir string, user account.User) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if uid, _ := store.Owner(info); uid != 0 || info.Mode()&0o022 != 0 {
		return nil // the daemon's own check names any fault
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var paths []string
	err = fs.WalkDir(root.FS(), ".", func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	})
	// Children first, so that the user can enter nothing that is still being changed.
	for i := len(paths) - 1; i >= 0 && err == nil; i-- {
		err = root.Lchown(paths[i], user.UID, user.GID)
	}
	return err
}

// ErrRunning reports folders that another process has claimed.
var ErrRunning = errors.New("is already running")

// Claim checks the daemon's folders and locks them against a second daemon, until release.
func Claim(settings *config.Common, name string) (release func(), err error) {
	if err := errors.Join(store.OwnDir(settings.CacheDir, 0o755), store.OwnDir(settings.SockDir, 0o755)); err != nil {
		return nil, err
	}
	path := lockPath(settings)
	lock, err := store.TryLock(path)
	if errors.Is(err, store.ErrLocked) {
		pid, _ := os.ReadFile(path)
		return nil, fmt.Errorf("a %s %w on %s (process %s); stop it, or give this one its own root_dir", name, ErrRunning, settings.CacheDir, pid)
	}
	if err != nil {
		return nil, err
	}
	if lock.Truncate(0) == nil {
		_, _ = lock.WriteString(strconv.Itoa(os.Getpid())) // only a courtesy
	}
	return lock.Unlock, nil
}

func lockPath(settings *config.Common) string { return filepath.Join(settings.CacheDir, "daemon.lock") }

// IsClaimed reports whether a daemon is running on the folders. It creates nothing.
func IsClaimed(settings *config.Common) bool {
	if _, err := os.Stat(lockPath(settings)); err != nil {
		return false
	}
	lock, err := store.TryLock(lockPath(settings))
	if err == nil {
		lock.Unlock()
	}
	return errors.Is(err, store.ErrLocked)
}

// PIDFile is a pid file that is opened early, while the process may still be root, and filled once the daemon runs.
type PIDFile struct{ file *os.File }

// OpenPIDFile opens the file at path, leaving its content alone in case another daemon owns it.
func OpenPIDFile(path string) (PIDFile, error) {
	if runtime.GOOS == "windows" { // where a new folder would otherwise be open to every user
		_ = store.OwnDir(filepath.Dir(path), 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return PIDFile{}, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	return PIDFile{file}, err
}

// Fill writes this process's id, and returns the function that takes it away again.
func (p PIDFile) Fill() (remove func()) {
	if p.file == nil {
		return func() {}
	}
	_ = p.file.Truncate(0)
	_, _ = fmt.Fprintln(p.file, os.Getpid())
	return func() {
		_ = p.file.Truncate(0) // in case we may no longer remove it
		p.file.Close()
		_ = os.Remove(p.file.Name())
	}
}
