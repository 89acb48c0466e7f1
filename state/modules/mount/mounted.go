package mount

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/regex"
	"salt/state/value"
)

func mount(ctx context.Context, env *function.Env, user string, e entry) error {
	argv := []string{"mount"}
	for _, words := range [][2]string{{"-t", e.fstype}, {"-o", e.options}} {
		if words[1] != "" {
			argv = append(argv, words[:]...)
		}
	}
	argv = append(argv, "--")
	if e.device != "" {
		argv = append(argv, e.device)
	}
	_, err := env.Proc.Check(ctx, proc.Command{Argv: append(argv, e.point), User: user})
	return err
}

func unmount(ctx context.Context, env *function.Env, user, point string) error {
	_, err := env.Proc.Check(ctx, proc.Command{Argv: []string{"umount", "--", point}, User: user})
	return err
}

type mountedArgs struct {
	Name    string     `arg:"name,required" doc:"The mount point."`
	Device  string     `arg:"device,required" doc:"What to mount: a path, UUID=, LABEL=, or a share."`
	Type    string     `arg:"fstype,required" doc:"The file system's type."`
	MakeDir bool       `arg:"mkmnt" doc:"Make the mount point."`
	Options optionList `arg:"opts" doc:"The options, as a list or parted by commas."`
	Dump    string     `arg:"dump" default:"0" doc:"The dump field of fstab."`
	Pass    string     `arg:"pass_num" default:"0" doc:"The order of checking."`
	matching
	Persist     bool        `arg:"persist" default:"true" doc:"Record it in fstab."`
	Mount       bool        `arg:"mount" default:"true" doc:"Mount it now."`
	User        string      `arg:"user" doc:"The user to mount as."`
	Aliases     []string    `arg:"device_name_regex" doc:"Regexes for other names by which the mounted device may show."`
	Hidden      optionList  `arg:"hidden_opts,alias=extra_mount_invisible_options" doc:"Options that the kernel does not show."`
	HiddenKeys  optionList  `arg:"extra_mount_invisible_keys" doc:"Keys of such options."`
	HiddenByFS  *value.Dict `arg:"extra_mount_ignore_fs_keys" doc:"Such keys for each type of file system."`
	Shown       *value.Dict `arg:"extra_mount_translate_options" doc:"How the kernel shows some options."`
	CopyOptions bool        `arg:"bind_mount_copy_active_opts" default:"true" doc:"Has no effect: a bind mount is judged by the options that are given."`
}

func (a *mountedArgs) entry() entry {
	return entry{unescape(a.Device), cleanPoint(a.Name), a.Type, a.Options.String(), a.Dump, a.Pass}
}

// step is one thing that mount.mounted has to do, or with no work, to say.
type step struct {
	pending, done string
	change        *value.Dict
	work          func(context.Context) error
}

func planMounted(ctx context.Context, env *function.Env, a mountedArgs) (function.Plan, error) {
	if !filepath.IsAbs(a.Name) {
		return function.Refused("The mount point %s is not an absolute path", a.Name), nil
	}
	r, err := a.find(a.entry())
	if err != nil {
		return function.Plan{}, err
	}
	first, err := a.mountStep(ctx, env, r)
	if err != nil {
		return function.Plan{}, err
	}
	second := a.fstabStep(r)
	if first.work == nil && second.work == nil {
		return function.Unchanged("%s", first.done+second.done), nil
	}
	comment := first.pending
	if first.work == nil {
		comment = first.done + second.pending
	}
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		outcome := function.Done(first.done+second.done, value.NewDict())
		for _, s := range []step{first, second} { // what does not mount is not recorded, lest it stop the next boot
			if s.work != nil {
				if err := s.work(ctx); err != nil {
					return outcome, err
				}
				outcome.Changes.Update(s.change)
			}
		}
		if first.work != nil {
			noteAccepted(env, r.wanted)
		}
		return outcome, nil
	}), nil
}

func (a *mountedArgs) fstabStep(r record) step {
	s := step{work: func(context.Context) error { return r.write() }}
	state := " is mounted, but"
	if !a.Mount {
		state = ""
	}
	switch point := r.wanted.point; {
	case !a.Persist:
		return step{}
	case r.present():
		return step{done: ". Entry already exists in the fstab."}
	case r.old == nil:
		s.pending = ". " + point + state + " needs to be written to the fstab in order to be made persistent."
		s.done, s.change = ". Added new entry to the fstab.", value.NewDict("persist", "new")
	default:
		if s.pending = ". The " + point + " fstab entry must be updated."; a.Mount {
			s.pending = ". " + point + state + " its fstab entry must be updated."
		}
		s.done, s.change = ". Updated the entry in the fstab.", value.NewDict("persist", "update")
	}
	return s
}

func (a *mountedArgs) mountStep(ctx context.Context, env *function.Env, r record) (step, error) {
	point := r.wanted.point
	current, err := mountedAt(point)
	if err != nil || current != nil && !a.Mount {
		return step{}, err
	} else if current != nil {
		return a.correctionStep(ctx, env, r, current)
	}
	exists := localfs.Exists(point)
	makeDir := func(context.Context) error {
		perms, err := localfs.Owner{User: a.User}.Resolve(env, localfs.Mode{})
		if exists || err != nil {
			return err
		} else if !a.MakeDir {
			return errors.New("Mount directory is not present")
		}
		return localfs.MakeDirs(env, point, perms)
	}
	switch {
	case !a.Mount && exists:
		return step{done: point + " not mounted"}, nil
	case !a.Mount && !a.MakeDir:
		return step{done: point + " not present and not mounted"}, nil
	case !a.Mount:
		return step{point + " would be created, but not mounted", point + " was created, not mounted", nil, makeDir}, nil
	}
	pending := point + " would be mounted"
	if !exists && a.MakeDir {
		pending = point + " would be created and mounted"
	} else if !exists {
		pending = point + " does not exist and would not be created"
	}
	return step{pending, "Target was successfully mounted", value.NewDict("mount", true), func(ctx context.Context) error {
		if err := makeDir(ctx); err != nil {
			return err
		}
		return mount(ctx, env, a.User, r.wanted)
	}}, nil
}

func (a *mountedArgs) correctionStep(ctx context.Context, env *function.Env, r record, current *active) (step, error) {
	device, err := resolveDevice(ctx, env, r.wanted.device)
	if err != nil {
		return step{}, fmt.Errorf("Unable to find device %s: %w", a.Device, err)
	}
	same := current.isOf(device, slices.Contains(a.Options, "bind") || slices.Contains(a.Options, "rbind"))
	for _, alias := range a.Aliases {
		pattern, err := regex.Compile(alias, 0)
		if err != nil {
			return step{}, err
		}
		match, _ := pattern.Match(current.Device) // a name is too short to time out
		same = same || match != nil
	}
	if !same {
		reason := "Forced unmount because devices don't match. Wanted: " + a.Device + ", current: " + current.Device
		changes := value.NewDict("umount", reason, "mount", true)
		return step{"An umount would have been forced because devices do not match.  Watched: " + a.Device, "Target was successfully mounted", changes,
			func(ctx context.Context) error { return a.mountAnew(ctx, env) }}, nil
	}
	differing := a.differingOptions(env, r, current)
	if len(differing) == 0 {
		return step{done: "Target was already mounted"}, nil
	}
	reason, how := "because options ("+strings.Join(differing, ",")+") changed", "remount "
	if a.needsUnmounting() {
		how = "unmount and mount "
	}
	return step{"Remount would be forced " + reason, "Target was already mounted", value.NewDict("umount", "Forced "+how+reason),
		func(ctx context.Context) error { return a.remount(ctx, env) }}, nil
}

// differingOptions lists the wanted options that are not in force, and those in force that fstab is about to lose.
func (a *mountedArgs) differingOptions(env *function.Env, r record, current *active) (differing []string) {
	hidden := slices.Concat(a.Hidden, a.HiddenKeys, value.Texts(value.Listify(a.HiddenByFS.Get(a.Type))))
	accepted := wasAccepted(env, r.wanted, current)
	for _, option := range a.Options {
		if a.Shown.Has(option) {
			option = a.Shown.Text(option)
		}
		key, _, _ := strings.Cut(option, "=")
		excused := slices.Contains(hidden, option) || slices.Contains(hidden, key) ||
			accepted && !among(certain, key)
		if !excused && !current.shows(env, option) {
			differing = append(differing, option)
		}
	}
	if r.old != nil && a.Persist {
		for option := range strings.SplitSeq(r.old.options, ",") {
			dropped := !slices.Contains(a.Options, option) && slices.Contains(current.Options, option)
			if dropped && option != "rw" && option != "relatime" {
				differing = append(differing, option)
			}
		}
	}
	slices.Sort(differing)
	return differing
}

func (a *mountedArgs) needsUnmounting() bool {
	return strings.HasPrefix(a.Type, "nfs") || strings.HasPrefix(a.Type, "fuse") || a.Type == "cvfs"
}

func (a *mountedArgs) mountAnew(ctx context.Context, env *function.Env) error {
	if err := unmount(ctx, env, a.User, a.entry().point); err != nil {
		return fmt.Errorf("Unable to unmount: %w", err)
	}
	return mount(ctx, env, a.User, a.entry())
}

func (a *mountedArgs) remount(ctx context.Context, env *function.Env) error {
	if a.needsUnmounting() {
		return a.mountAnew(ctx, env)
	}
	e := a.entry()
	e.options = "remount," + e.options
	return mount(ctx, env, a.User, e)
}

func planRemount(_ context.Context, env *function.Env, a mountedArgs) (function.Plan, error) {
	if !a.Mount {
		return function.Unchanged("%s not mounted", a.Name), nil
	}
	return function.Pending(a.Name+" would be remounted", nil, func(ctx context.Context) (function.Outcome, error) {
		return function.Done(a.Name+" remounted", nil), a.remount(ctx, env)
	}), nil
}

func planUnmounted(_ context.Context, env *function.Env, a struct {
	Name   string `arg:"name,required" doc:"The mount point."`
	Device string `arg:"device" doc:"With persist, remove only this device's entry."`
	table
	Persist bool   `arg:"persist" doc:"Remove it from fstab too."`
	User    string `arg:"user" doc:"The user to unmount as."`
},
) (function.Plan, error) {
	point := cleanPoint(a.Name)
	current, activeErr := mountedAt(point)
	all, err := a.entries()
	if err = errors.Join(activeErr, err); err != nil {
		return function.Plan{}, err
	}
	ours := func(e entry) bool { return e.point == point && (a.Device == "" || e.device == unescape(a.Device)) }
	recorded, note := a.Persist && slices.ContainsFunc(all, ours), ""
	if a.Persist && !recorded {
		note = ". fstab entry not found"
	}
	if current == nil && !recorded {
		return function.Unchanged("Target was already unmounted%s", note), nil
	}
	comment := "Mount point " + point + " is mounted but should not be"
	if current == nil {
		comment = "Mount point " + point + " is unmounted but needs to be purged from " + a.Config + " to be made persistent"
	}
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		outcome := function.Done("Target was already unmounted", value.NewDict())
		if current != nil {
			if err := unmount(ctx, env, a.User, point); err != nil {
				return outcome, err
			}
			outcome = function.Done("Target was successfully unmounted", value.NewDict("umount", true))
		}
		if outcome.Comment += note; !recorded {
			return outcome, nil
		}
		if err := a.remove(ours); err != nil {
			return outcome, err
		}
		outcome.Comment += ". Removed target from fstab"
		outcome.Changes.Set("persist", "purged")
		return outcome, nil
	}), nil
}
