// Package mount mounts file systems and keeps fstab, whose other lines it leaves as they are.
package mount

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/machine"
	"salt/state/value"
)

// Module returns the mount functions and states.
func Module() function.Module {
	return function.Module{
		Name: "mount",
		Functions: []function.Function{
			function.Query("active", "List what is mounted, by mount point.", listActive),
			function.Query("is_mounted", "Report whether something is mounted at a path.", isMounted),
			function.Query("fstab", "List the entries of fstab, by mount point.", listFstab),
			function.Query("swaps", "List the swap space in use.", listSwaps),
			function.Query("get_mount_from_path", "Return the mount point that a path lies under.", pointOfPath),
			function.Query("get_device_from_path", "Return the device that a path lies on.", deviceOfPath),
			function.Define("mount", "Mount a file system, and return True or the reason why not.", mountOne),
			function.Define("remount", "Mount a file system again with other options, or mount it.", remountOne),
			function.Define("umount", "Unmount a file system, and return True or the reason why not.", unmountOne),
			function.Define("set_fstab", "Add or change an entry of fstab; return new, change or present.", setFstab),
			function.Define("rm_fstab", "Remove an entry of fstab.", removeFstab),
			function.Define("swapon", "Begin to swap to a device or file.", swapOn),
			function.Define("swapoff", "Stop swapping to it; return None if it was not in use.", swapOff),
		},
		States: []function.State{
			function.DefineWatcher("mounted", "Mount a file system and record it in fstab; when watching, remount it.", planMounted, planRemount),
			function.DefineState("unmounted", "Unmount a file system.", planUnmounted),
			function.DefineState("swap", "Swap to a device or file, and record it in fstab.", planSwap),
			function.DefineState("fstab_present", "Record a file system in fstab.", planFstabPresent),
			function.DefineState("fstab_absent", "Remove a file system from fstab.", planFstabAbsent),
		},
	}
}

// active is a file system that is mounted.
type active struct{ machine.Mount }

func unescape(field string) string { return machine.Unescape(field) }

// escape also takes a field that is escaped already.
func escape(field string) string {
	return strings.NewReplacer(`\`, `\134`, " ", `\040`, "\t", `\011`, "\n", `\012`).Replace(unescape(field))
}

// mountedAt returns what is on top at a path, or nil. An automounter's placeholder does not count.
func mountedAt(path string) (*active, error) {
	all, err := machine.Mounts()
	path = localfs.RealPath(path)
	for _, m := range slices.Backward(all) {
		if m.Point == path && m.Type != "autofs" {
			return &active{m}, nil
		}
	}
	return nil, err
}

func (m *active) allOptions() (all []string) {
	for _, option := range slices.Concat(m.Options, m.SuperOptions) {
		if !slices.Contains(all, option) && (option != "rw" && option != "ro" || len(all) == 0) {
			all = append(all, option)
		}
	}
	return all
}

func listActive(_ context.Context, _ *function.Env, a struct {
	Extended bool `arg:"extended" doc:"Add the ids and numbers of mountinfo."`
},
) (*value.Dict, error) {
	all, err := machine.Mounts()
	listed := value.NewDict()
	for _, m := range all {
		options := value.Strings((&active{m}).allOptions())
		one := value.NewDict("device", m.Device, "alt_device", m.Device, "fstype", m.Type, "opts", options)
		if major, minor, _ := strings.Cut(m.Number, ":"); a.Extended {
			one.Update(value.NewDict(
				"mountid", m.ID, "parentid", m.ParentID, "major", major, "minor", minor, "root", m.Root,
				"opts", value.Strings(m.Options), "superopts", value.Strings(m.SuperOptions),
			))
		}
		listed.Set(escape(m.Point), one)
	}
	return listed, err
}

func isMounted(_ context.Context, _ *function.Env, a struct {
	Name string `arg:"name,required" doc:"The mount point."`
},
) (bool, error) {
	m, err := mountedAt(a.Name)
	return m != nil, err
}

// resolveDevice turns UUID= and the like, and symlinks, into a device's own path.
func resolveDevice(ctx context.Context, env *function.Env, device string) (string, error) {
	tag, _, tagged := strings.Cut(device, "=")
	if tagged && slices.Contains([]string{"UUID", "LABEL", "PARTUUID", "PARTLABEL"}, strings.ToUpper(tag)) {
		out, err := env.Proc.Output(ctx, "findfs", strings.ToUpper(tag)+device[len(tag):])
		return localfs.RealPath(strings.TrimSpace(out)), err
	}
	if _, helped, isFuse := strings.Cut(device, "#"); isFuse {
		return helped, nil
	}
	if filepath.IsAbs(device) && !strings.HasPrefix(device, "//") {
		return localfs.RealPath(device), nil
	}
	return device, nil
}

// isOf reports whether m is a mount of the resolved device.
func (m *active) isOf(device string, bind bool) bool {
	if bind {
		source, sourceErr := os.Stat(device)
		target, targetErr := os.Stat(m.Point)
		return cmp.Or(sourceErr, targetErr) == nil && os.SameFile(source, target)
	}
	backing, _ := os.ReadFile("/sys/dev/block/" + m.Number + "/loop/backing_file") // only a loop device has one
	kernelName, _ := os.Readlink("/sys/dev/block/" + m.Number)
	names := []string{
		strings.TrimRight(m.Device, "/"), strings.TrimSpace(string(backing)), "/dev/" + filepath.Base(kernelName),
	}
	if filepath.IsAbs(m.Device) {
		names = append(names, localfs.RealPath(m.Device))
	}
	return slices.Contains(names, strings.TrimRight(device, "/"))
}
