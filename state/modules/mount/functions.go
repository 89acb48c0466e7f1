package mount

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/proc"
)

// trueOrReason is the return of Salt's mount and umount: True, or what the tool said.
func trueOrReason(err error) (function.Result, error) {
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		return function.Result{Value: strings.TrimSpace(exit.Stderr), Retcode: 1}, nil
	}
	return function.Result{Value: true}, err
}

type pointName struct {
	Name string `arg:"name,required" doc:"The mount point."`
}

type mountArgs struct {
	pointName
	Device  bind.TextOrFalse `arg:"device" doc:"What to mount; by default, what fstab says."`
	MakeDir bool             `arg:"mkmnt" doc:"Make the mount point."`
	Type    string           `arg:"fstype" doc:"The file system's type."`
	Options optionList       `arg:"opts" doc:"The options, as a list or parted by commas."`
	User    string           `arg:"user" doc:"The user to mount as."`
	Util    string           `arg:"util,unsupported" default:"mount"`
}

func mountOne(ctx context.Context, env *function.Env, a mountArgs) (function.Result, error) {
	if a.MakeDir && !localfs.Exists(a.Name) {
		perms, err := localfs.Owner{User: a.User}.Resolve(env, localfs.Mode{})
		if err == nil {
			err = localfs.MakeDirs(env, a.Name, perms)
		}
		if err != nil {
			return function.Result{}, err
		}
	}
	wanted := entry{device: string(a.Device), point: a.Name, fstype: a.Type, options: strings.Join(a.Options, ",")}
	return trueOrReason(mount(ctx, env, a.User, wanted))
}

func remountOne(ctx context.Context, env *function.Env, a mountArgs) (function.Result, error) {
	current, err := mountedAt(a.Name)
	if err != nil {
		return function.Result{}, err
	}
	if current != nil {
		a.Options = append(a.Options, "remount")
	}
	return mountOne(ctx, env, a)
}

func unmountOne(ctx context.Context, env *function.Env, a struct {
	pointName
	Device string `arg:"device" doc:"Unmount this device in place of the point."`
	User   string `arg:"user" doc:"The user to unmount as."`
	Util   string `arg:"util,unsupported" default:"mount"`
	Lazy   bool   `arg:"lazy" doc:"Detach it now, even if it is in use."`
}) (function.Result, error) {
	current, err := mountedAt(a.Name)
	if current == nil {
		return function.Result{Value: a.Name + " does not have anything mounted"}, err
	}
	argv := []string{"umount"}
	if a.Lazy {
		argv = append(argv, "-l")
	}
	_, err = env.Proc.Check(ctx, proc.Command{Argv: append(argv, "--", cmp.Or(a.Device, a.Name)), User: a.User})
	return trueOrReason(err)
}

type entryName struct {
	pointName
	Device string `arg:"device,required" doc:"The device."`
}

func setFstab(_ context.Context, env *function.Env, a struct {
	entryName
	Type    string     `arg:"fstype,required" doc:"The file system's type."`
	Options optionList `arg:"opts" doc:"Its options."`
	Dump    string     `arg:"dump" default:"0" doc:"The dump field."`
	Pass    string     `arg:"pass_num" default:"0" doc:"The order of checking."`
	table
	Test bool `arg:"test" doc:"Only say what would happen."`
	matchFields
	Keep bool `arg:"not_change" doc:"Leave an existing entry as it is."`
}) (string, error) {
	wanted := entry{unescape(a.Device), cleanPoint(a.Name), a.Type, a.Options.String(), a.Dump, a.Pass}
	r, err := matching{a.table, a.matchFields}.find(wanted)
	if err != nil || r.present() || r.old != nil && a.Keep {
		return "present", err
	}
	if !a.Test && !env.Test {
		err = r.write()
	}
	if r.old == nil {
		return "new", err
	}
	return "change", err
}

func removeFstab(_ context.Context, _ *function.Env, a struct {
	entryName
	table
}) (bool, error) {
	return true, a.remove(func(e entry) bool { return e.point == cleanPoint(a.Name) && e.device == unescape(a.Device) })
}

type pathArgs struct {
	Path string `arg:"path,required" doc:"Any path."`
}

func (a pathArgs) holder() (*active, error) {
	for path := localfs.RealPath(a.Path); ; path = filepath.Dir(path) {
		current, err := mountedAt(path)
		switch {
		case current != nil || err != nil:
			return current, err
		case path == filepath.Dir(path):
			return nil, fmt.Errorf("no mount is listed that holds %s", a.Path)
		}
	}
}

func pointOfPath(_ context.Context, _ *function.Env, a pathArgs) (string, error) {
	current, err := a.holder()
	if err != nil {
		return "", err
	}
	return current.Point, nil
}

func deviceOfPath(_ context.Context, _ *function.Env, a pathArgs) (string, error) {
	current, err := a.holder()
	if err != nil {
		return "", err
	}
	return current.Device, nil
}
