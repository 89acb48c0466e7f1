package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/natefinch/atomic"
	"golang.org/x/sys/windows"

	"salt/state/winacl"
)

// Owner returns -1 for both ids, which Windows does not have.
func Owner(fs.FileInfo) (uid, gid int) { return -1, -1 }

// SyncDir does nothing: Windows cannot sync a folder, and a replacement is written through.
func SyncDir(string) error { return nil }

func inherit(draft *os.File, path string, _ fs.FileInfo) error {
	return winacl.Copy(path, draft.Name())
}

// createDraft leaves a new file to inherit its folder's permissions, unless its mode is a private one.
func createDraft(name, target string, mode fs.FileMode) (*os.File, error) {
	if old, err := os.Lstat(target); (err != nil || !old.Mode().IsRegular()) && mode&0o077 != 0 {
		return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	}
	return openPrivate(name, windows.CREATE_NEW)
}

// CreatePrivate makes a new file that only the system, administrators and this process can use.
func CreatePrivate(path string) (*os.File, error) { return openPrivate(path, windows.CREATE_NEW) }

// openLock lets the file be removed while it is held, as on Unix.
func openLock(path string) (*os.File, error) { return openPrivate(path, windows.OPEN_ALWAYS) }

func openPrivate(path string, disposition uint32) (*os.File, error) {
	name, err := windows.UTF16PtrFromString(path)
	attributes, failure := winacl.PrivateAttributes()
	var handle windows.Handle
	if err = errors.Join(err, failure); err == nil {
		const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
		handle, err = windows.CreateFile(name, windows.GENERIC_READ|windows.GENERIC_WRITE, share, attributes, disposition,
			windows.FILE_ATTRIBUTE_NORMAL, 0)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

// heldPatience is how long a replacement waits for a reader, such as a virus scanner, to let go.
const heldPatience = 10 * time.Second

func replaceFile(draft, target string) error {
	old, _ := os.Lstat(target)
	if old != nil && old.Mode().IsRegular() && old.Mode()&0o200 == 0 {
		_ = os.Chmod(target, 0o600) // a read-only file cannot be replaced; the draft carries the mark on
	}
	if old != nil && isOwnProgram(old) {
		return replaceRunning(draft, target)
	}
	for deadline := time.Now().Add(heldPatience); ; time.Sleep(20 * time.Millisecond) {
		err := atomic.ReplaceFile(draft, target)
		held := errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
		if held && old != nil && !old.IsDir() && time.Now().Before(deadline) {
			continue
		}
		if err != nil && old != nil && old.Mode().IsRegular() {
			_ = os.Chmod(target, old.Mode())
		}
		return err
	}
}

func isOwnProgram(info fs.FileInfo) bool {
	program, _ := os.Executable()
	own, err := os.Stat(program)
	return err == nil && os.SameFile(own, info)
}

// replaceRunning moves a program aside first: one that runs can be renamed, but not replaced.
func replaceRunning(draft, target string) error {
	RemoveReplaced(target)
	aside := target + ".replaced-" + rand.Text()[:8]
	if err := os.Rename(target, aside); err != nil {
		return err
	}
	if err := atomic.ReplaceFile(draft, target); err != nil {
		return errors.Join(err, os.Rename(aside, target))
	}
	return nil
}

// RemoveReplaced removes the earlier versions of a program that no longer run.
func RemoveReplaced(program string) {
	earlier, _ := filepath.Glob(program + ".replaced-*")
	for _, path := range earlier {
		_ = os.Remove(path)
	}
}

// makeDir makes a private folder whatever the mode, and such parents: under ProgramData any user could add to others.
func makeDir(path string, mode fs.FileMode) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != path {
		if err := makeDir(parent, mode); err != nil {
			return err
		}
	}
	name, err := windows.UTF16PtrFromString(path)
	attributes, failure := winacl.PrivateAttributes()
	if err = errors.Join(err, failure); err == nil {
		err = windows.CreateDirectory(name, attributes)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return &fs.PathError{Op: "mkdir", Path: path, Err: err}
	}
	return nil
}

func checkPrivileges(path string, _ fs.FileInfo, forbidden fs.FileMode, access, _ string) error {
	rights := uint32(winacl.Write)
	if forbidden&0o044 != 0 {
		rights |= winacl.Read
	}
	path, err := filepath.Abs(path)
	if err == nil {
		err = checkAccess(path, rights, true, access)
	}
	// Whoever may rename a folder above can put another in its place. A drive's root cannot be renamed.
	for path = filepath.Dir(path); err == nil && filepath.Dir(path) != path; path = filepath.Dir(path) {
		err = checkAccess(path, winacl.Displace, false, "replaceable")
		if errors.Is(err, fs.ErrPermission) && !winacl.Elevated() {
			return nil
		}
	}
	return err
}

func checkAccess(path string, rights uint32, below bool, access string) error {
	found, err := winacl.Of(path)
	if err != nil {
		return err
	}
	if stranger := found.Stranger(rights, below, winacl.IsTrusted); stranger != "" {
		return fmt.Errorf(`%s is %s by %s; check what it holds, then run: icacls "%[1]s" /setowner *%[4]s && `+
			`icacls "%[1]s" /reset && icacls "%[1]s" /inheritance:r /grant:r *%[4]s:%[6]sF *%[5]s:%[6]sF`,
			path, access, winacl.Name(stranger), winacl.Administrators, winacl.System, handedDown(path))
	}
	return nil
}

func handedDown(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return "(OI)(CI)"
	}
	return ""
}

// CheckTrusted refuses a file or folder that an ordinary user could have planted or could change. A missing one passes.
func CheckTrusted(path string) error {
	info, err := os.Stat(path)
	if err != nil || !winacl.Elevated() {
		return nil //nolint:nilerr // whoever reads it reports that
	}
	return checkPrivileges(path, info, 0o022, "writable", "")
}

// lockedByte lies far past the end, since a lock here would also keep others from reading the note.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: 1 << 30} }

func flock(file *os.File) error {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, lockedByte())
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return fmt.Errorf("%s %w", file.Name(), ErrLocked)
	}
	return err
}

func funlock(file *os.File) {
	_ = windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, lockedByte())
}
