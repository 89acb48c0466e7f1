package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/store"
	"salt/state/value"
)

func inspectFunctions() []function.Function {
	test := func(name, doc string, holds func(string) bool) function.Function {
		return function.Query(name, doc, func(_ context.Context, _ *function.Env, a onePath) (bool, error) { return holds(string(a.Path)), nil })
	}
	field := func(name, key, doc string) function.Function {
		return function.Query(name, doc, func(ctx context.Context, env *function.Env, a followedPath) (value.Value, error) {
			all, err := stats(ctx, env, statsArgs{onePath: a.onePath, Follow: a.Follow})
			return all.Get(key), err
		})
	}
	return []function.Function{
		test("file_exists", "Report whether a path leads to a file.", localfs.IsFile),
		test("directory_exists", "Report whether a path leads to a folder.", localfs.IsDir),
		test("is_link", "Report whether a path is a symlink.", func(path string) bool {
			info, _ := look(path, false)
			return isSymlink(info)
		}),
		test("is_hardlink", "Report whether a file has several names.", func(path string) bool {
			details, _ := localfs.Describe(path, true)
			return details.Links > 1 && !localfs.IsDir(path)
		}),
		test("path_exists_glob", "Report whether a glob matches anything.", func(path string) bool { return len(glob(path)) > 0 }),
		field("get_user", "user", "Return the user that owns a path."),
		field("get_uid", "uid", "Return the id of the user that owns a path."),
		field("get_group", "group", "Return the group that owns a path."),
		field("get_gid", "gid", "Return the id of the group that owns a path."),
		field("get_mode", "mode", "Return the mode of a path."),
		function.Query("stats", "Return the status of a path.", stats),
		function.Query("access", "Report whether this process may read, write or run a path.", access),
		function.Query("read", "Return a file's content.", read),
		function.Query("readdir", "List a folder.", readDir),
		function.Query("readlink", "Return what a symlink points to.", readLink),
		function.Query("get_hash", "Return a file's hash.", getHash),
		function.Query("get_sum", "Return a file's hash, or 'File not found'.", getSum),
		function.Query("check_hash", "Report whether a file has a hash.", checkHash),
		function.Query("list_backups", "List the backups of a file, newest first.", listBackups),
		function.Query("user_to_uid", "Return a user's id, or ''.", accountID(localfs.UserID)),
		function.Query("group_to_gid", "Return a group's id, or ''.", accountID(localfs.GroupID)),
		function.Query("uid_to_user", "Return the name of a user id.", accountName(localfs.UserName)),
		function.Query("gid_to_group", "Return the name of a group id.", accountName(localfs.GroupName)),
		function.Define("find", "List, or delete, the paths below a folder that meet some tests.", findPaths),
	}
}

// glob passes over hidden names unless the pattern spells the dot, as Python's does.
func glob(pattern string) []string {
	matches, _ := filepath.Glob(strings.ReplaceAll(pattern, "[!", "[^")) // a malformed pattern matches nothing
	var visible []string
	for _, match := range matches {
		if strings.Count("/"+match, "/.") <= strings.Count("/"+pattern, "/.") {
			visible = append(visible, match)
		}
	}
	return visible
}

type accountArgs struct {
	Account string `arg:"user,required,alias=group,alias=uid,alias=gid" doc:"The name or id."`
}

func accountID(find func(*function.Env, string) (int, bool)) func(context.Context, *function.Env, accountArgs) (value.Value, error) {
	return func(_ context.Context, env *function.Env, a accountArgs) (value.Value, error) {
		if id, ok := find(env, a.Account); ok {
			return id, nil
		}
		return "", nil
	}
}

type idArgs struct {
	ID int `arg:"uid,required,alias=gid" doc:"The id."`
}

func accountName(find func(int) value.Value) func(context.Context, *function.Env, idArgs) (value.Value, error) {
	return func(_ context.Context, _ *function.Env, a idArgs) (value.Value, error) { return find(a.ID), nil }
}

type followedPath struct {
	onePath
	Follow bool `arg:"follow_symlinks" default:"true" doc:"Describe what a symlink leads to."`
}

type statsArgs struct {
	onePath
	HashType string `arg:"hash_type" doc:"Add this hash of the content, as 'sum'."`
	Follow   bool   `arg:"follow_symlinks" default:"true" doc:"Describe what a symlink leads to."`
}

// kindOf returns a file's type as file.stats names it, and as find's letter.
func kindOf(mode fs.FileMode) (name, letter string) {
	switch {
	case mode.IsDir():
		return "dir", "d"
	case mode&fs.ModeSymlink != 0:
		return "link", "l"
	case mode&fs.ModeCharDevice != 0:
		return "char", "c"
	case mode&fs.ModeDevice != 0:
		return "block", "b"
	case mode&fs.ModeNamedPipe != 0:
		return "pipe", "p"
	case mode&fs.ModeSocket != 0:
		return "socket", "s"
	}
	return "file", "f"
}

func stats(_ context.Context, _ *function.Env, a statsArgs) (*value.Dict, error) {
	path := string(a.Path)
	follow := a.Follow && localfs.Exists(path)
	info, err := look(path, follow)
	if info == nil {
		return nil, cmp.Or(err, fmt.Errorf("Path not found: %s", path))
	}
	details, err := localfs.Describe(path, follow)
	if err != nil {
		return nil, err
	}
	seconds := func(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())*1e-9 }
	uid, gid := store.Owner(info)
	kind, _ := kindOf(info.Mode())
	all := value.NewDict("inode", details.Inode, "uid", uid, "gid", gid, "group", localfs.GroupName(gid), "user", localfs.UserName(uid),
		"atime", seconds(details.Accessed), "mtime", seconds(info.ModTime()), "ctime", seconds(details.Changed),
		"size", int(info.Size()), "mode", localfs.ModeOf(info.Mode()).String(), "type", kind, "target", localfs.RealPath(path))
	if a.HashType != "" {
		var sum string
		sum, err = files.HashFile(path, a.HashType)
		all.Set("sum", sum)
	}
	return all, err
}

func (p onePath) absolute() (string, error) {
	if !filepath.IsAbs(string(p.Path)) {
		return "", fmt.Errorf("File path must be absolute: %s", p.Path)
	}
	return string(p.Path), nil
}

func access(_ context.Context, _ *function.Env, a struct {
	onePath
	Mode string `arg:"mode,required" doc:"r, w or x; or f for whether it exists."`
},
) (bool, error) {
	bits, ok := map[string]uint32{"f": 0, "x": 1, "w": 2, "r": 4, "0": 0, "1": 1, "2": 2, "4": 4}[a.Mode]
	if !ok {
		return false, errors.New("Invalid mode specified.")
	}
	path, err := a.absolute()
	return localfs.Accessible(path, bits), err
}

func read(_ context.Context, _ *function.Env, a struct {
	onePath
	Binary bool `arg:"binary" doc:"Return bytes, with their line ends as they are."`
},
) (value.Value, error) {
	text, err := localfs.ReadText(string(a.Path))
	if a.Binary {
		return value.Bytes(text), err
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), err
}

func readDir(_ context.Context, _ *function.Env, a onePath) ([]string, error) {
	path, err := a.absolute()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(path)
	names := []string{".", ".."}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func readLink(_ context.Context, _ *function.Env, a struct {
	onePath
	Canonicalize bool `arg:"canonicalize" doc:"Follow every link, and return an absolute path."`
},
) (string, error) {
	path, err := a.absolute()
	if err != nil {
		return "", err
	}
	target, err := os.Readlink(path)
	if err != nil {
		return "", fmt.Errorf("A valid link was not specified: %s", path)
	}
	if a.Canonicalize {
		return localfs.RealPath(path), nil
	}
	return target, nil
}

type hashArgs struct {
	onePath
	Form      string `arg:"form" default:"sha256" doc:"md5, sha1, sha224, sha256, sha384 or sha512."`
	ChunkSize int    `arg:"chunk_size" doc:"Has no effect."`
}

func getHash(_ context.Context, _ *function.Env, a hashArgs) (string, error) {
	return files.HashFile(string(a.Path), a.Form)
}

func getSum(ctx context.Context, env *function.Env, a hashArgs) (string, error) {
	if !localfs.IsFile(string(a.Path)) {
		return "File not found", nil
	}
	return getHash(ctx, env, a)
}

func checkHash(_ context.Context, _ *function.Env, a struct {
	onePath
	Hash string `arg:"file_hash,required" doc:"HASH, TYPE=HASH or TYPE:HASH."`
},
) (bool, error) {
	hashType, want, typed := strings.Cut(strings.Replace(a.Hash, ":", "=", 1), "=")
	if !typed {
		if hashType, want = files.HashTypeOf(len(a.Hash)), a.Hash; hashType == "" {
			return false, fmt.Errorf("Hash %s (length: %d) could not be matched to a supported hash type.", a.Hash, len(a.Hash))
		}
	}
	got, err := files.HashFile(string(a.Path), hashType)
	return strings.EqualFold(got, want), err
}
