package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/value"
)

// StateModule returns the blockdev states.
func StateModule() function.Module {
	return function.Module{Name: "blockdev", States: []function.State{
		function.DefineState("formatted", "Make a device hold a file system of a given type.", planFormatted),
		function.DefineState("tuned", "Set a device's read-ahead, or make it read-only.", planTuned),
	}}
}

type deviceArgs struct {
	Device string `arg:"device,required" doc:"The device, or a file that holds an image."`
}

func tags(ctx context.Context, env *function.Env, arguments ...string) (*value.Dict, error) {
	const nothingFound = 2
	out, err := env.Proc.Output(ctx, append([]string{"blkid", "-o", "export"}, arguments...)...)
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && exit.Exit == nothingFound && exit.Stderr == "" {
		err = nil
	}
	return parseTags(out), err
}

// parseTags reads blkid's "export" form: a paragraph of NAME=value for each device.
func parseTags(out string) *value.Dict {
	byDevice, current := value.NewDict(), value.NewDict()
	for _, line := range linefile.Split(out) {
		key, escaped, _ := strings.Cut(line, "=")
		words, _ := proc.Split(escaped) // blkid escapes as for a shell
		switch text := strings.Join(words, " "); key {
		case "":
		case "DEVNAME":
			current = value.NewDict()
			byDevice.Set(text, current)
		default:
			current.Set(key, text)
		}
	}
	return byDevice
}

func blkid(ctx context.Context, env *function.Env, a struct {
	Device string `arg:"device" doc:"Only this device."`
	Token  string `arg:"token" doc:"Only devices with this NAME=value."`
}) (*value.Dict, error) {
	switch {
	case a.Device != "":
		return tags(ctx, env, "--", a.Device)
	case a.Token != "":
		return tags(ctx, env, "-t", a.Token)
	}
	return tags(ctx, env)
}

// probe reads the device itself, and not blkid's cache.
func (a deviceArgs) probe(ctx context.Context, env *function.Env) (*value.Dict, error) {
	// blkid answers for a device that it cannot read as it does for an empty one.
	file, err := os.Open(a.Device)
	if err != nil {
		return nil, err
	}
	file.Close()
	found, err := tags(ctx, env, "-p", "--", a.Device)
	if found.Len() == 0 {
		return nil, err
	}
	_, first := found.At(0)
	described, _ := first.(*value.Dict)
	return described, err
}

func fileSystemType(ctx context.Context, env *function.Env, a deviceArgs) (string, error) {
	found, err := a.probe(ctx, env)
	return found.Text("TYPE"), err
}

func wipe(ctx context.Context, env *function.Env, a deviceArgs) (function.Result, error) {
	_, err := env.Proc.Output(ctx, "wipefs", "-a", "--", a.Device)
	return env.Succeeded(err)
}

type formatting struct {
	Type       string `arg:"fs_type" default:"ext4" doc:"The file system's type."`
	InodeSize  string `arg:"inode_size" doc:"For ext, the bytes of data for each inode; for xfs, an inode's size."`
	LazyTables *int   `arg:"lazy_itable_init" doc:"For ext, 1 to leave the inode tables for the kernel to clear."`
	FAT        int    `arg:"fat" doc:"For FAT, 12, 16 or 32."`
	Force      bool   `arg:"force" doc:"Overwrite what the device holds."`
}

func (f formatting) run(ctx context.Context, env *function.Env, device string) error {
	if err := proc.Operand("The device", device); err != nil || strings.Contains(f.Type, "/") {
		return cmp.Or(err, fmt.Errorf("Invalid fs_type: %s", f.Type))
	}
	argv, isExt := []string{"mkfs." + f.Type}, strings.HasPrefix(f.Type, "ext")
	add := func(wanted bool, words ...string) {
		if wanted {
			argv = append(argv, words...)
		}
	}
	add(isExt && f.InodeSize != "", "-i", f.InodeSize)
	add(f.Type == "xfs" && f.InodeSize != "", "-i", "size="+f.InodeSize)
	if isExt && f.LazyTables != nil {
		add(true, "-E", "lazy_itable_init="+strconv.Itoa(*f.LazyTables))
	}
	add(strings.HasSuffix(f.Type, "fat") && f.FAT != 0, "-F", strconv.Itoa(f.FAT))
	add(f.Force && isExt, "-F")
	add(f.Force && (f.Type == "xfs" || f.Type == "btrfs" || f.Type == "f2fs"), "-f")
	_, err := env.Proc.Check(ctx, proc.Command{Argv: append(argv, device), Durable: true})
	return err
}

func format(ctx context.Context, env *function.Env, a struct {
	deviceArgs
	formatting
}) (function.Result, error) {
	return env.Succeeded(a.run(ctx, env, a.Device))
}

type deviceName struct {
	Name string `arg:"name,required" doc:"The device, or a file that holds an image."`
}

func planFormatted(ctx context.Context, env *function.Env, a struct {
	deviceName
	formatting
}) (function.Plan, error) {
	if !localfs.Exists(a.Name) {
		return function.Plan{}, need.Missing(need.Path, a.Name, "%s does not exist", a.Name)
	}
	found, err := deviceArgs{a.Name}.probe(ctx, env)
	shownAs := cmp.Or(map[string]string{"fat": "vfat", "msdos": "vfat"}[a.Type], a.Type)
	old := found.Text("TYPE")
	switch {
	case err != nil || old == shownAs:
		return function.Unchanged("%s already formatted with %s", a.Name, a.Type), err
	case !a.Force && (old != "" || found.Has("PTTYPE")):
		content := cmp.Or(old, "a partition table")
		return function.Refused("%s holds %s; set 'force' to True to overwrite that", a.Name, content), nil
	case env.Proc.Which("mkfs."+a.Type) == "":
		return function.Plan{}, need.Missing(need.Program, "mkfs."+a.Type, "Invalid fs_type: %s", a.Type)
	}
	changes := value.NewDict("new", a.Type, "old", old)
	apply := func(ctx context.Context) (function.Outcome, error) {
		if err := a.run(ctx, env, a.Name); err != nil {
			return function.Failed("Failed to format %s: %v", a.Name, err), nil
		}
		return function.Done(a.Name+" has been formatted with "+a.Type, changes), nil
	}
	return function.Pending("Changes to "+a.Name+" will be applied ", changes, apply), nil
}
