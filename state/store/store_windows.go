package store

import (
	"errors"
	"io/fs"
	"os"
)

var errWindows = errors.New("locks and privilege checks are not supported on Windows")

// Owner returns -1 for both ids, which Windows does not have.
func Owner(fs.FileInfo) (uid, gid int) { return -1, -1 }

// SyncDir does nothing, as Windows cannot sync a folder.
func SyncDir(string) error { return nil }

func inherit(*os.File, string, fs.FileInfo) error { return nil }

func checkPrivileges(string, fs.FileInfo, fs.FileMode, string, string) error { return errWindows }

func flock(*os.File) error { return errWindows }

func funlock(*os.File) {}
