// Package disk reports df's figures, as text, by mount point, and formats and tunes block devices.
// No state overwrites a file system or a partition table unless "force" says so.
package disk

import (
	"context"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/proc"
	"salt/state/value"
)

// Module returns the disk functions.
func Module() function.Module {
	table := func(option string, columns ...string) func(context.Context, *function.Env, flagged) (*value.Dict, error) {
		return func(ctx context.Context, env *function.Env, a flagged) (*value.Dict, error) {
			if strings.Trim(a.Flags, "ahHiklP") != "" {
				return nil, fmt.Errorf("Invalid flag passed in '%s'; the flags are a, h, H, i, k, l and P", a.Flags)
			}
			return df(ctx, env, option+a.Flags, columns)
		}
	}
	return function.Module{Name: "disk", Functions: []function.Function{
		function.Query("usage", "Return each file system's use of space.", table("-Pk", "1K-blocks", "used", "available", "capacity")),
		function.Query("inodeusage", "Return each file system's use of inodes.", table("-Pi", "inodes", "used", "free", "use")),
		function.Query("percent", "Return how full each file system is, or one.", percent),
		function.Query("blkid", "Return the type, label and UUID of block devices.", blkid),
		function.Query("fstype", "Return the type of the file system that a device holds.", fileSystemType),
		function.Query("dump", "Return what blockdev says of a device.", dump),
		function.Define("tune", "Set a device's read-ahead, or make it read-only.", tune),
		function.Define("format", "Make a file system, whatever the device holds.", format),
		function.Define("wipe", "Erase the signatures of a device's file systems and partition table.", wipe),
	}}
}

type flagged struct {
	Flags string `arg:"args" doc:"Letters for df, such as a or l."`
}

func df(ctx context.Context, env *function.Env, options string, columns []string) (*value.Dict, error) {
	// Its status is not 0 if any one file system is out of reach, but the others still count.
	result, err := env.Proc.Run(ctx, proc.Command{Argv: []string{"df", options}, Env: []string{"LC_ALL=C"}})
	mounts := parseDf(result.Stdout, columns)
	if err == nil && result.Exit != 0 && mounts.Len() == 0 {
		err = &proc.ExitError{Argv: []string{"df"}, Result: result}
	}
	return mounts, err
}

// parseDf allows spaces in a device's name and in a mount point, by finding the column that ends in a percent sign.
func parseDf(out string, columns []string) *value.Dict {
	mounts := value.NewDict()
	for _, line := range linefile.Split(out) {
		f := strings.Fields(line)
		for i := 4; i+1 < len(f); i++ {
			if (f[i] == "-" || strings.HasSuffix(f[i], "%")) && f[i+1][0] == '/' {
				row := value.NewDict("filesystem", strings.Join(f[:i-3], " "))
				for j, column := range columns {
					row.Set(column, f[i-3+j])
				}
				mounts.Set(strings.Join(f[i+1:], " "), row)
				break
			}
		}
	}
	return mounts
}

func percent(ctx context.Context, env *function.Env, a struct {
	Mount string `arg:"args" doc:"Only this mount point."`
}) (value.Value, error) {
	mounts, err := df(ctx, env, "-Pk", []string{"size", "used", "available", "capacity"})
	for _, mount := range mounts.Keys() {
		mounts.Set(mount, mounts.Dict(mount).Get("capacity"))
	}
	if a.Mount == "" || err != nil {
		return mounts, err
	}
	if !mounts.Has(a.Mount) {
		env.Log.Error("nothing is mounted there", "path", a.Mount)
		return value.NewDict(), nil
	}
	return mounts.Get(a.Mount), nil
}
