package file

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

// backupStamp is Salt's, once its dot is a second underscore.
const backupStamp = "Mon_Jan_02_15:04:05.000000_2006"

func backupDir(env *function.Env, path string) string {
	return filepath.Join(env.CacheDir, "file_backup", filepath.Dir(filepath.Join("/", files.WithoutColon(path))))
}

// backUp keeps a file's present content in the cache.
func backUp(ctx context.Context, env *function.Env, path string) error {
	// The folders are private, since the file's own may be what keeps it from others.
	if err := os.MkdirAll(backupDir(env, path), 0o700); err != nil {
		return err
	}
	stamp := strings.Replace(time.Now().Format(backupStamp), ".", "_", 1)
	return duplicate(ctx, env, path, filepath.Join(backupDir(env, path), filepath.Base(path)+"_"+stamp))
}

// duplicate copies a file with its owner and mode.
func duplicate(ctx context.Context, env *function.Env, from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	perms := localfs.PermsOf(info)
	if os.Geteuid() != 0 {
		perms.Owner = localfs.Owner{} // only root can give a file away
	}
	return copyFile(ctx, env, from, to, perms)
}

type backup struct {
	Time     string `salt:"Backup Time"`
	Size     int64  `salt:"Size"`
	Location string `salt:"Location"`

	made time.Time
}

// backupsOf lists a file's backups, newest first.
func backupsOf(env *function.Env, path string) []backup {
	var backups []backup
	entries, _ := os.ReadDir(backupDir(env, path)) // no folder, no backups
	for _, entry := range entries {
		stamp, ours := strings.CutPrefix(entry.Name(), filepath.Base(path)+"_")
		dot := strings.IndexByte(backupStamp, '.')
		if !ours || len(stamp) != len(backupStamp) {
			continue
		}
		made, err := time.Parse(backupStamp, stamp[:dot]+"."+stamp[dot+1:])
		if info, statErr := entry.Info(); err == nil && statErr == nil {
			backups = append(backups, backup{made.Format("Mon Jan 02 2006 15:04:05.000000"), info.Size(), filepath.Join(backupDir(env, path), entry.Name()), made})
		}
	}
	slices.SortFunc(backups, func(a, b backup) int { return b.made.Compare(a.made) })
	return backups
}

func listBackups(_ context.Context, env *function.Env, a struct {
	onePath
	Limit *int `arg:"limit" doc:"List only so many of the newest."`
},
) (*value.Dict, error) {
	listed := value.NewDict()
	for id, one := range backupsOf(env, string(a.Path)) {
		if a.Limit == nil || id < *a.Limit {
			listed.Set(id, value.From(one))
		}
	}
	return listed, nil
}

type backupArgs struct {
	onePath
	ID int `arg:"backup_id,required" doc:"Its number in file.list_backups."`
}

type verdict struct {
	Result  bool   `salt:"result"`
	Comment string `salt:"comment"`
}

func (a backupArgs) with(env *function.Env, act func(location string) (string, error)) (function.Result, error) {
	backups := backupsOf(env, string(a.Path))
	if a.ID < 0 || a.ID >= len(backups) {
		return function.Result{Value: verdict{Comment: fmt.Sprintf("backup_id '%d' does not exist for %s", a.ID, a.Path)}, Retcode: 1}, nil
	}
	comment, err := act(backups[a.ID].Location)
	return function.Result{Value: verdict{true, comment}}, err
}

func restoreBackup(ctx context.Context, env *function.Env, a backupArgs) (function.Result, error) {
	return a.with(env, func(location string) (string, error) {
		path, done := localfs.RealPath(string(a.Path)), fmt.Sprintf("Successfully restored %s to %s", location, a.Path)
		if !localfs.Exists(path) {
			return done, duplicate(ctx, env, location, path)
		}
		if err := backUp(ctx, env, path); err != nil {
			return "", err
		}
		return done, copyFile(ctx, env, location, path, localfs.Perms{})
	})
}

func deleteBackup(_ context.Context, env *function.Env, a backupArgs) (function.Result, error) {
	return a.with(env, func(location string) (string, error) { return "Successfully removed " + location, os.Remove(location) })
}
