package mount

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/value"
)

// entry is a line of fstab, with its escapes undone.
type entry struct{ device, point, fstype, options, dump, pass string }

func parseEntry(line string) (entry, bool) {
	f := strings.Fields(line)
	if len(f) < 3 || strings.HasPrefix(f[0], "#") {
		return entry{}, false
	}
	f = append(f, []string{"defaults", "0", "0"}[min(len(f)-3, 3):]...)
	return entry{unescape(f[0]), cleanPoint(unescape(f[1])), f[2], unescape(f[3]), f[4], f[5]}, true
}

func cleanPoint(point string) string {
	if filepath.IsAbs(point) {
		return filepath.Clean(point)
	}
	return point
}

func (e entry) line() string {
	return fmt.Sprintf("%s\t\t%s\t%s\t%s\t%s %s", escape(e.device), escape(e.point), escape(e.fstype), escape(e.options), escape(e.dump), escape(e.pass))
}

// agrees compares the named fields; the order of options does not count.
func (e entry) agrees(other entry, fields ...string) bool {
	values := func(e entry) map[string]string {
		options := strings.Join(slices.Sorted(strings.SplitSeq(e.options, ",")), ",")
		return map[string]string{"device": e.device, "name": e.point, "fstype": e.fstype, "opts": options, "dump": e.dump, "pass_num": e.pass}
	}
	ours, theirs := values(e), values(other)
	return !slices.ContainsFunc(fields, func(field string) bool { return ours[field] != theirs[field] })
}

func allFields() []string { return []string{"device", "name", "fstype", "opts", "dump", "pass_num"} }

type table struct {
	Config string `arg:"config" default:"/etc/fstab" doc:"The file to use as fstab."`
}

func (t table) entries() (all []entry, err error) {
	lines, err := linefile.Read(t.Config)
	for _, line := range lines {
		if e, ok := parseEntry(line); ok {
			all = append(all, e)
		}
	}
	return all, err
}

func (t table) remove(doomed func(entry) bool) error {
	return linefile.Edit(t.Config, 0o644, func(lines []string) ([]string, error) {
		return slices.DeleteFunc(lines, func(line string) bool {
			e, ok := parseEntry(line)
			return ok && doomed(e)
		}), nil
	})
}

func listFstab(_ context.Context, _ *function.Env, t table) (*value.Dict, error) {
	all, err := t.entries()
	listed := value.NewDict()
	for _, e := range all {
		name := escape(e.point)
		for listed.Has(name) {
			name += "_"
		}
		listed.Set(name, value.NewDict("device", escape(e.device), "fstype", e.fstype, "opts", value.Strings(strings.Split(e.options, ",")), "dump", e.dump, "pass", e.pass))
	}
	return listed, err
}

type matching struct {
	table
	matchFields
}

type matchFields struct {
	MatchOn []string `arg:"match_on" default:"auto" doc:"The fields by which an entry is ours: device, name, fstype, opts, dump or pass_num."`
}

// record is an entry that fstab should have.
type record struct {
	matching
	wanted entry
	old    *entry // the entry that is ours, if there is one
}

func (m matching) find(wanted entry) (record, error) {
	if slices.Equal(m.MatchOn, []string{"auto"}) {
		// These have no device of their own, or may be mounted in several places.
		m.MatchOn = []string{"device"}
		if slices.Contains(strings.Fields("none tmpfs ramfs sysfs proc fusectl debugfs securityfs devtmpfs cgroup cgroup2 overlay nfs nfs4 glusterfs btrfs"), wanted.fstype) {
			m.MatchOn = []string{"name"}
		}
	}
	r := record{matching: m, wanted: wanted}
	if slices.ContainsFunc(m.MatchOn, func(field string) bool { return !slices.Contains(allFields(), field) }) || len(m.MatchOn) == 0 {
		return r, fmt.Errorf("match_on is auto, or some of: %s", strings.Join(allFields(), ", "))
	}
	if slices.Contains([]string{wanted.device, wanted.point, wanted.fstype, wanted.options}, "") {
		return r, errors.New("The device, mount point, type and options must not be empty")
	}
	all, err := m.entries()
	for _, e := range all {
		if wanted.agrees(e, m.MatchOn...) && (r.old == nil || wanted.agrees(e, allFields()...)) {
			r.old = &e
		}
	}
	return r, err
}

func (r record) present() bool { return r.old != nil && r.wanted.agrees(*r.old, allFields()...) }

func (r record) write() error {
	return linefile.Edit(r.Config, 0o644, func(lines []string) ([]string, error) {
		for i, line := range lines {
			if e, ok := parseEntry(line); ok && r.old != nil && e == *r.old {
				lines[i] = r.wanted.line()
				return lines, nil
			}
		}
		return append(lines, r.wanted.line()), nil
	})
}

// optionList is a list of options, or one text of them parted by commas.
type optionList []string

func (l *optionList) Bind(v value.Value) error {
	joined := strings.Join(value.Texts(value.Listify(v)), ",")
	*l = strings.FieldsFunc(joined, func(r rune) bool { return r == ',' })
	return nil
}

func (l optionList) String() string { return cmp.Or(strings.Join(l, ","), "defaults") }

type fstabArgs struct {
	Name    string `arg:"name,required" doc:"The device."`
	Point   string `arg:"fs_file,required" doc:"The mount point."`
	MountBy string `arg:"mount_by" doc:"Record the device by its uuid, label, partuuid or partlabel."`
}

func (a fstabArgs) device(ctx context.Context, env *function.Env) (string, error) {
	tag := strings.ToUpper(a.MountBy)
	if tag == "" || strings.HasPrefix(a.Name, tag+"=") {
		return unescape(a.Name), nil
	}
	device, err := resolveDevice(ctx, env, a.Name)
	if err != nil || tag == "DEVICE" {
		return device, err
	}
	out, err := env.Proc.Output(ctx, "blkid", "--output=value", "--match-tag="+tag, "--", device)
	if out = strings.TrimSpace(out); err != nil || out == "" {
		return "", fmt.Errorf("Device %s cannot be converted to %s", a.Name, a.MountBy)
	}
	return tag + "=" + out, nil
}

func planFstabPresent(ctx context.Context, env *function.Env, a struct {
	fstabArgs
	Type    string     `arg:"fs_vfstype,required" doc:"The file system's type."`
	Options optionList `arg:"fs_mntops" doc:"Its options."`
	Dump    string     `arg:"fs_freq" default:"0" doc:"The dump field."`
	Pass    string     `arg:"fs_passno" default:"0" doc:"The order of checking."`
	matching
	Mount bool `arg:"mount,alias=fs_mount" default:"true" doc:"Mount it when the entry is new."`
	Keep  bool `arg:"not_change" doc:"Leave an existing entry as it is."`
},
) (function.Plan, error) {
	device, err := a.device(ctx, env)
	if err != nil {
		return function.Plan{}, err
	}
	point := cleanPoint(a.Point)
	r, err := a.find(entry{device, point, a.Type, a.Options.String(), a.Dump, a.Pass})
	if err != nil || r.present() || r.old != nil && a.Keep {
		return function.Unchanged("%s entry was already in %s.", point, a.Config), err
	}
	pending, done, change := "will be written", "added", "new"
	if r.old != nil {
		pending, done, change = "will be updated", "updated", "change"
	}
	comment := fmt.Sprintf("%s entry %s in %s.", point, pending, a.Config)
	current, _ := mountedAt(point)
	mounts := r.old == nil && a.Mount && current == nil && filepath.IsAbs(point)
	if mounts {
		comment += "\nWill mount " + a.Name + " on " + point
	}
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		if err := r.write(); err != nil {
			return function.Outcome{}, err
		}
		outcome := function.Done(fmt.Sprintf("%s entry %s in %s.", point, done, a.Config), value.NewDict("persist", change))
		if !mounts {
			return outcome, nil
		}
		outcome.Comment += "\nMounted " + a.Name + " on " + point
		if !localfs.Exists(point) {
			return outcome, fmt.Errorf("The entry was added, but its mount point %s does not exist", point)
		}
		return outcome, mount(ctx, env, "", r.wanted)
	}), nil
}

func planFstabAbsent(ctx context.Context, env *function.Env, a struct {
	fstabArgs
	table
},
) (function.Plan, error) {
	device, unknown := a.device(ctx, env)
	point := cleanPoint(a.Point)
	ours := func(e entry) bool { return e.point == point && e.device == device }
	all, err := a.entries()
	if err = cmp.Or(unknown, err); err != nil || !slices.ContainsFunc(all, ours) {
		return function.Unchanged("%s entry is already missing in %s.", point, a.Config), err
	}
	return function.Pending(point+" entry will be removed from "+a.Config+".", nil, func(context.Context) (function.Outcome, error) {
		if err := a.remove(ours); err != nil {
			return function.Outcome{}, err
		}
		return function.Done(point+" entry removed from "+a.Config+".", value.NewDict("persist", "removed")), nil
	}), nil
}
