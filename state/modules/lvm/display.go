package lvm

import (
	"context"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

func version(ctx context.Context, env *function.Env, _ function.NoArgs) (string, error) {
	out, err := env.Proc.Output(ctx, "lvm", "version")
	first, _, _ := strings.Cut(out, "\n")
	_, number, _ := strings.Cut(first, ": ")
	return strings.TrimSpace(number), err
}

type quietly struct {
	Quiet bool `arg:"quiet" doc:"Has no effect: what does not exist is left out without a word."`
}

// display names the columns of a tool's --colon form, and keeps the rows whose first column passes.
func display(
	ctx context.Context, env *function.Env, tool, columns string, keep func(string) bool,
) (*value.Dict, error) {
	out, err := env.Proc.Output(ctx, tool, "--colon")
	names, byName := strings.Split(columns, ", "), value.NewDict()
	for line := range strings.Lines(out) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) < len(names) || !keep(fields[0]) {
			continue
		}
		row := value.NewDict()
		for i, name := range names {
			row.Set(name, fields[i])
		}
		byName.Set(fields[0], row)
	}
	return byName, err
}

func samePath(wanted string) func(string) bool {
	return func(path string) bool { return wanted == "" || localfs.RealPath(path) == localfs.RealPath(wanted) }
}

type physicalArgs struct {
	Name string `arg:"pvname" doc:"Only this device."`
	Real bool   `arg:"real" doc:"Give each by the path that its name leads to."`
	quietly
}

func displayPhysical(ctx context.Context, env *function.Env, a physicalArgs) (*value.Dict, error) {
	const columns = "Physical Volume Device, Volume Group Name, Physical Volume Size (kB), " +
		"Internal Physical Volume Number, Physical Volume Status, Physical Volume (not) Allocatable, " +
		"Current Logical Volumes Here, Physical Extent Size (kB), Total Physical Extents, Free Physical Extents, " +
		"Allocated Physical Extents"
	byName, err := display(ctx, env, "pvdisplay", columns, samePath(a.Name))
	if !a.Real {
		return byName, err
	}
	byPath := value.NewDict()
	for _, name := range value.Texts(byName.Keys()) {
		byName.Dict(name).Set("Real Physical Volume Device", localfs.RealPath(name))
		byPath.Set(localfs.RealPath(name), byName.Get(name))
	}
	return byPath, err
}

type groupArgs struct {
	Name string `arg:"vgname" doc:"Only this group."`
	quietly
}

func displayGroups(ctx context.Context, env *function.Env, a groupArgs) (*value.Dict, error) {
	const columns = "Volume Group Name, Volume Group Access, Volume Group Status, Internal Volume Group Number, " +
		"Maximum Logical Volumes, Current Logical Volumes, Open Logical Volumes, Maximum Logical Volume Size, " +
		"Maximum Physical Volumes, Current Physical Volumes, Actual Physical Volumes, Volume Group Size (kB), " +
		"Physical Extent Size (kB), Total Physical Extents, Allocated Physical Extents, Free Physical Extents, UUID"
	return display(ctx, env, "vgdisplay", columns, func(name string) bool { return a.Name == "" || name == a.Name })
}

type logicalArgs struct {
	Name string `arg:"lvname" doc:"Only this volume, by its path, or the volumes of this group."`
	quietly
}

func displayLogical(ctx context.Context, env *function.Env, a logicalArgs) (*value.Dict, error) {
	const columns = "Logical Volume Name, Volume Group Name, Logical Volume Access, Logical Volume Status, " +
		"Internal Logical Volume Number, Open Logical Volumes, Logical Volume Size, " +
		"Current Logical Extents Associated, Allocated Logical Extents, Allocation Policy, Read Ahead Sectors, " +
		"Major Device Number, Minor Device Number"
	return display(ctx, env, "lvdisplay", columns, func(path string) bool {
		return samePath(a.Name)(path) || strings.HasPrefix(path+"/", "/dev/"+a.Name+"/")
	})
}
