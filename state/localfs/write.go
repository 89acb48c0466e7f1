// Package localfs changes this machine's files on behalf of a job.
//
// A file is replaced atomically and keeps its owner, mode and extended attributes
// unless told otherwise; a failed write leaves the old file whole and no litter.
// New files and folders honour the job's umask, and are never more open than they end up.
package localfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"salt/state/files"
	"salt/state/function"
	"salt/state/machine"
	"salt/state/store"
)

// PrivateUmask makes files that only their owner can use.
const PrivateUmask fs.FileMode = 0o077

// processUmask reads the umask without setting it, which other goroutines would feel.
var processUmask = sync.OnceValue(func() fs.FileMode {
	if mask, known := machine.Self.Umask(); known {
		return mask
	}
	return 0o022
})

// Umask returns the job's umask.
func Umask(env *function.Env) fs.FileMode {
	if env.Proc.Umask != nil {
		return *env.Proc.Umask
	}
	return processUmask()
}

// Absent reports whether err says that there is no such path.
func Absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

// IsDir reports whether path leads to a folder.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// IsFile reports whether path leads to a regular file.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Exists reports whether path leads to anything.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// RealPath follows every symlink in path, even to where nothing exists yet.
func RealPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil && !filepath.IsAbs(path) {
		path = absolute
	}
	const mostLinks = 40
	for range mostLinks {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved
		}
		path = filepath.Clean(path)
		if parent := filepath.Dir(path); parent != path {
			if resolved, err := filepath.EvalSymlinks(parent); err == nil {
				path = filepath.Join(resolved, filepath.Base(path))
			}
		}
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		path = target
	}
	return path
}

// Replace puts content at path, in the place of any file or symlink there.
func Replace(ctx context.Context, env *function.Env, path string, content io.Reader, perms Perms) error {
	return replace(ctx, env, path, content, perms, false)
}

// Rewrite gives new text to the file that path leads to, creating it if need be. Its hard links see the change.
func Rewrite(ctx context.Context, env *function.Env, path, text string) error {
	return replace(ctx, env, RealPath(path), strings.NewReader(text), Perms{}, true)
}

func replace(ctx context.Context, env *function.Env, path string, content io.Reader, perms Perms, keepLinks bool) error {
	old, err := os.Lstat(path)
	existed := err == nil && old.Mode().IsRegular()
	if err == nil && !existed && old.Mode()&fs.ModeSymlink == 0 {
		return fmt.Errorf("cannot write %s: it is not a regular file", path)
	}
	mode := 0o666 &^ Umask(env)
	if perms.Mode.Given() || perms.Group != nil {
		mode &= 0o600 // until it has its owner
	}
	draft, err := store.NewDraft(path, mode)
	if err != nil {
		return err
	}
	defer draft.Discard()
	if !existed && perms.Group != nil && !perms.Mode.Given() {
		perms.Mode = ModeOf(0o666 &^ Umask(env))
	}
	// Before the content, so that nobody else can have it open; and after, since a write may clear set-id bits.
	if err := perms.ApplyTo(draft.File); err != nil {
		return fmt.Errorf("cannot set the owner and mode of %s: %w", path, err)
	}
	if err := files.Copy(draft, Cancellable(ctx, content)); err != nil {
		return err
	}
	if perms.Mode.FileMode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
		if err := draft.Chmod(perms.Mode.FileMode()); err != nil {
			return err
		}
	}
	if !existed {
		// A crash can lose no old content, so a new file does not wait for the disk.
		if err = draft.CommitUnsynced(); err == nil {
			relabel(ctx, env, path)
		}
		return err
	}
	if details, err := Describe(path, false); keepLinks && err == nil && details.Links > 1 {
		return draft.CommitInPlace()
	}
	if err := draft.Sync(); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	return draft.CommitUnsynced()
}

var selinuxActive = sync.OnceValue(func() bool { return Exists("/sys/fs/selinux/enforce") })

// relabel gives a new file the SELinux label of its own name, not that of its draft's.
func relabel(ctx context.Context, env *function.Env, path string) {
	if selinuxActive() && env.Proc.Which("restorecon") != "" {
		children := env.Proc
		children.User = ""
		if _, err := children.Output(ctx, "restorecon", "--", path); err != nil {
			env.Log.Warn(err.Error())
		}
	}
}

// Cancellable returns a reader that fails once ctx is done.
func Cancellable(ctx context.Context, r io.Reader) io.Reader { return cancellable{ctx, r} }

type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	return c.Reader.Read(p)
}

// MakeDirs makes a folder and its missing parents, giving perms to each that it makes.
func MakeDirs(env *function.Env, path string, perms Perms) error {
	if IsDir(path) {
		return nil
	}
	path = filepath.Clean(path)
	if parent := filepath.Dir(path); parent != path {
		if err := MakeDirs(env, parent, perms); err != nil {
			return err
		}
	}
	mode := 0o777 &^ Umask(env)
	if perms.Mode.Given() {
		mode = 0o700
	}
	if err := os.Mkdir(path, mode); err != nil {
		if IsDir(path) { // a parallel state made it
			return nil
		}
		return err
	}
	if !perms.Mode.Given() && mode&processUmask() != 0 {
		info, err := os.Lstat(path)
		if err != nil {
			return err
		}
		perms.Mode = ModeOf(mode | info.Mode()&fs.ModeSetgid)
	}
	return perms.Apply(path, false)
}

// ReadText returns a whole file, which must be of a size to hold in memory.
func ReadText(path string) (string, error) {
	file, err := files.OpenFile(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > files.MaxRead {
		return "", fmt.Errorf("%s: %w", path, files.ErrTooLarge)
	}
	data, err := files.ReadAll(file)
	return string(data), err
}

// Holds reports whether the file at path, whose size is known to be right, has exactly this text.
func Holds(path, text string) (bool, error) {
	// An unchanged run does little else, and package os would take twice the system calls.
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer syscall.Close(fd) //nolint:errcheck // it was only read
	var small [1024]byte
	buffer := small[:]
	if len(text) > len(small) {
		buffer = make([]byte, min(len(text), 64<<10))
	}
	for text != "" {
		n, err := syscall.Read(fd, buffer[:min(len(buffer), len(text))])
		if errors.Is(err, syscall.EINTR) {
			continue
		} else if err != nil {
			return false, &fs.PathError{Op: "read", Path: path, Err: err}
		}
		if n == 0 || string(buffer[:n]) != text[:n] {
			return false, nil
		}
		text = text[n:]
	}
	return true, nil
}
