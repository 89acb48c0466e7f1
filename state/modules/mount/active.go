// Package mount mounts file systems and keeps fstab, whose other lines it leaves as they are.
package mount

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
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
		},
		States: []function.State{
			function.DefineWatcher("mounted", "Mount a file system and record it in fstab; when watching, remount it.", planMounted, planRemount),
			function.DefineState("unmounted", "Unmount a file system.", planUnmounted),
			function.DefineState("fstab_present", "Record a file system in fstab.", planFstabPresent),
			function.DefineState("fstab_absent", "Remove a file system from fstab.", planFstabAbsent),
		},
	}
}

// active is one line of mountinfo.
type active struct {
	id, parent, number, root string
	point, fstype, device    string
	options, superOptions    []string
}

var (
	escapes   = [...]string{`\`, `\134`, " ", `\040`, "\t", `\011`, "\n", `\012`}
	unescapes = [...]string{`\134`, `\`, `\040`, " ", `\011`, "\t", `\012`, "\n", `\ `, " "}
)

func unescape(field string) string { return strings.NewReplacer(unescapes[:]...).Replace(field) }

// escape also takes a field that is escaped already.
func escape(field string) string { return strings.NewReplacer(escapes[:]...).Replace(unescape(field)) }

func readActive() (all []active, err error) {
	text, err := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(text)) {
		own, shared, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " - ")
		if a, b := strings.Fields(own), strings.Split(shared, " "); len(a) >= 6 && len(b) >= 3 {
			all = append(all, active{a[0], a[1], a[2], a[3], unescape(a[4]), b[0], unescape(b[1]), strings.Split(a[5], ","), strings.Split(b[2], ",")})
		}
	}
	return all, err
}

// mountedAt returns what is on top at a path, or nil. An automounter's placeholder does not count.
func mountedAt(path string) (*active, error) {
	all, err := readActive()
	path = localfs.RealPath(path)
	for _, m := range slices.Backward(all) {
		if m.point == path && m.fstype != "autofs" {
			return &m, nil
		}
	}
	return nil, err
}

func (m *active) allOptions() (all []string) {
	for _, option := range slices.Concat(m.options, m.superOptions) {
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
	all, err := readActive()
	listed := value.NewDict()
	for _, m := range all {
		one := value.NewDict("device", m.device, "alt_device", m.device, "fstype", m.fstype, "opts", value.Strings(m.allOptions()))
		if major, minor, _ := strings.Cut(m.number, ":"); a.Extended {
			one.Update(value.NewDict("mountid", m.id, "parentid", m.parent, "major", major, "minor", minor, "root", m.root,
				"opts", value.Strings(m.options), "superopts", value.Strings(m.superOptions)))
		}
		listed.Set(escape(m.point), one)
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
		target, targetErr := os.Stat(m.point)
		return cmp.Or(sourceErr, targetErr) == nil && os.SameFile(source, target)
	}
	backing, _ := os.ReadFile("/sys/dev/block/" + m.number + "/loop/backing_file") // only a loop device has one
	kernelName, _ := os.Readlink("/sys/dev/block/" + m.number)
	names := []string{strings.TrimRight(m.device, "/"), strings.TrimSpace(string(backing)), "/dev/" + filepath.Base(kernelName)}
	if filepath.IsAbs(m.device) {
		names = append(names, localfs.RealPath(m.device))
	}
	return slices.Contains(names, strings.TrimRight(device, "/"))
}

// unseen are the options, and the keys of options, that the kernel never shows.
const unseen = "defaults auto noauto user nouser users owner group nofail _netdev nobootwait loop bind rbind remount comment bg fg intr nointr retry " +
	"actimeo port password pass credentials secret secretfile guest reconnect delay_connect nonempty transform_symlinks direct-io-mode backup-volfile-servers nfsvers"

// shows reports whether an option is in force, or cannot be told.
func (m *active) shows(env *function.Env, option string) bool {
	key, text, _ := strings.Cut(option, "=")
	current := m.allOptions()
	opposite := map[string]string{"exec": "noexec", "suid": "nosuid", "dev": "nodev", "async": "sync", "atime": "noatime", "diratime": "nodiratime", "strictatime": "relatime"}
	switch {
	case slices.Contains(current, option), slices.Contains(strings.Fields(unseen), key), strings.HasPrefix(strings.ToLower(key), "x-"):
		return true
	case opposite[option] != "":
		return !slices.Contains(current, opposite[option])
	case option == "tcp" || option == "udp":
		return slices.Contains(current, "proto="+option)
	}
	i := slices.IndexFunc(current, func(other string) bool { return strings.HasPrefix(other, key+"=") })
	if i < 0 {
		// The kernel leaves out a value that is the default, as for size, mode and uid.
		return text != "" && (m.fstype != "tmpfs" || slices.Contains([]string{"mode=1777", "uid=0", "gid=0"}, key+"="+canonical(env, key, text)) || key == "size" && strings.HasSuffix(text, "%"))
	}
	return strings.HasSuffix(text, "%") || canonical(env, key, text) == canonical(env, key, current[i][len(key)+1:])
}

func canonical(env *function.Env, key, text string) string {
	id, known := 0, false
	switch key {
	case "uid":
		id, known = localfs.UserID(env, text)
	case "gid":
		id, known = localfs.GroupID(env, text)
	case "size", "nr_inodes":
		digits := strings.TrimRight(strings.ToLower(text), "kmgt")
		number, err := strconv.Atoi(digits)
		if id, known = number, err == nil; len(digits) < len(text) {
			id <<= 10 * (1 + strings.IndexByte("kmgt", strings.ToLower(text)[len(digits)]))
		}
		if page := os.Getpagesize(); key == "size" {
			id = (id + page - 1) / page
		}
	case "mode", "umask", "fmask", "dmask", "file_mode", "dir_mode":
		return strings.TrimLeft(text, "0")
	}
	if known {
		return strconv.Itoa(id)
	}
	return text
}
