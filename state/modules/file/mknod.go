package file

import (
	"context"
	"io/fs"
	"os"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/platform"
	"salt/state/value"
)

type nodeArgs struct {
	Name  localfs.Path `arg:"name,required" doc:"The special file."`
	Kind  string       `arg:"ntype,required" doc:"c for a character device, b for a block device, or p for a named pipe."`
	Major int          `arg:"major" doc:"The device's major number."`
	Minor int          `arg:"minor" doc:"Its minor number."`
	localfs.Owner
	Mode localfs.Mode `arg:"mode" default:"\"0600\"" doc:"Its permissions."`
}

// nodeKind is one sort of special file.
type nodeKind struct {
	platform.NodeKind
	title string
	mode  fs.FileMode
}

func planNode(_ context.Context, env *function.Env, a nodeArgs) (function.Plan, error) {
	kind, known := map[string]nodeKind{
		"c": {platform.CharacterDevice, "Character device", fs.ModeDevice | fs.ModeCharDevice},
		"b": {platform.BlockDevice, "Block device", fs.ModeDevice},
		"p": {platform.NamedPipe, "Fifo pipe", fs.ModeNamedPipe},
	}[a.Kind]
	if !known {
		return function.Refused("Node type unavailable: '%s'. "+
			"Available node types are character ('c'), block ('b'), and pipe ('p')", a.Kind), nil
	}
	const mostMajor, mostMinor = 1<<12 - 1, 1<<20 - 1
	if a.Major < 0 || a.Minor < 0 || a.Major > mostMajor || a.Minor > mostMinor {
		return function.Refused("%d/%d are not the numbers of a device", a.Major, a.Minor), nil
	}
	perms, err := a.Resolve(env, a.Mode)
	if err != nil {
		return function.Plan{}, err
	}
	info, err := os.Lstat(string(a.Name))
	switch {
	case localfs.Absent(err):
		return a.planCreation(kind, perms), nil
	case err != nil:
		return function.Plan{}, err
	}
	return a.planCorrection(kind, perms, info), nil
}

func (a nodeArgs) planCreation(kind nodeKind, perms localfs.Perms) function.Plan {
	path := string(a.Name)
	changes := value.NewDict("new", kind.title+" "+path+" created.")
	apply := func(context.Context) (function.Outcome, error) {
		if err := platform.MakeNode(path, kind.NodeKind, uint32(a.Major), uint32(a.Minor)); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("", changes), perms.Apply(path, false)
	}
	return function.Pending(kind.title+" "+path+" is set to be created", nil, apply)
}

func (a nodeArgs) planCorrection(kind nodeKind, perms localfs.Perms, info fs.FileInfo) function.Plan {
	path := string(a.Name)
	major, minor := platform.DeviceNumbers(info)
	changes := perms.Differences(info)
	switch {
	case info.Mode().Type() != kind.mode:
		return function.Refused("File %s exists and is not a %s. Refusing to continue",
			path, strings.ToLower(kind.title))
	case kind.NodeKind != platform.NamedPipe && (int(major) != a.Major || int(minor) != a.Minor):
		return function.Refused("%s %s exists and has a different major/minor %d/%d. Refusing to continue",
			kind.title, path, major, minor)
	case changes.Len() == 0:
		return function.Unchanged("%s %s is in the correct state", kind.title, path)
	}
	return function.Pending("", changes, func(context.Context) (function.Outcome, error) {
		return function.Done("", changes), perms.Apply(path, false)
	})
}

func makeNode(ctx context.Context, env *function.Env, a nodeArgs) (*value.Dict, error) {
	plan, err := planNode(ctx, env, a)
	if err == nil && plan.Apply != nil {
		plan.Outcome, err = plan.Apply(ctx)
	}
	return value.NewDict(
		"name", string(a.Name), "changes", plan.Changes.Copy(), "comment", plan.Comment, "result", plan.Verdict.Value(),
	), err
}
