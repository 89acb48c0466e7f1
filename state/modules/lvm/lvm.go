// Package lvm manages physical volumes, volume groups and logical volumes through LVM's tools.
// No state shrinks a volume, or overwrites what a device holds, unless "force" says so.
// A tool that cannot list the volumes is an error, and never means that there are none.
package lvm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/value"
)

// Module returns the lvm functions and states.
func Module() function.Module {
	return function.Module{
		Name: "lvm",
		Functions: []function.Function{
			function.Query("version", "Return the version of LVM.", version),
			function.Query("pvdisplay", "Describe physical volumes.", displayPhysical),
			function.Query("vgdisplay", "Describe volume groups.", displayGroups),
			function.Query("lvdisplay", "Describe logical volumes.", displayLogical),
			function.Define("pvcreate", "Make devices physical volumes.", createPhysical),
			function.Define("pvresize", "Fit physical volumes to their devices.", physicalCommand("pvresize")),
			function.Define("pvremove", "Make devices no longer physical volumes.", physicalCommand("pvremove")),
			function.Define("vgcreate", "Make a volume group.", createGroup),
			function.Define("vgextend", "Add physical volumes to a group.", extendGroup),
			function.Define("vgremove", "Remove a group, with its logical volumes.", removeGroup),
			function.Define("lvcreate", "Make a logical volume.", createLogical),
			function.Define("lvresize", "Change the size of a logical volume.", resizer("lvresize")),
			function.Define("lvextend", "Grow a logical volume.", resizer("lvextend")),
			function.Define("lvremove", "Remove a logical volume.", removeLogical),
		},
		States: []function.State{
			function.DefineState("pv_present", "Make a device a physical volume.", planPhysical),
			function.DefineState("pv_absent", "Make a device not be a physical volume.", planNoPhysical),
			function.DefineState("vg_present", "Make a volume group, of at least these devices.", planGroup),
			function.DefineState("vg_absent", "Remove a group, with its logical volumes.", planNoGroup),
			function.DefineState("lv_present", "Make a logical volume, or change its size.", planLogical),
			function.DefineState("lv_absent", "Remove a logical volume.", planNoLogical),
		},
	}
}

// change runs a tool. Unless it is forced, the tool reads no answer to its questions, and takes that for no.
func change(ctx context.Context, env *function.Env, tool string, force bool, arguments ...[]string) (string, error) {
	argv := []string{tool}
	if force {
		argv = append(argv, "--yes")
	}
	argv = append(argv, slices.Concat(arguments...)...)
	command := proc.Command{Argv: argv, Env: []string{"LC_ALL=C"}, Durable: true}
	result, err := env.Proc.Check(ctx, command)
	return strings.TrimSpace(result.Stdout), err
}

func operands(texts ...string) []string {
	return slices.DeleteFunc(append([]string{"--"}, texts...), func(text string) bool { return text == "" })
}

// report returns the rows of pvs, vgs or lvs, with sizes in bytes.
func report(ctx context.Context, env *function.Env, tool string, columns ...string) (rows [][]string, _ error) {
	out, err := env.Proc.Output(ctx, tool, "--noheadings", "--units", "b", "--nosuffix", "--separator", "|",
		"--options", strings.Join(columns, ","))
	for line := range strings.Lines(out) {
		if row := strings.Split(strings.TrimSpace(line), "|"); len(row) == len(columns) {
			rows = append(rows, row)
		}
	}
	return rows, err
}

// groupOf says whether a device is a physical volume, and of which group.
func groupOf(ctx context.Context, env *function.Env, device string) (group string, isVolume bool, _ error) {
	rows, err := report(ctx, env, "pvs", "pv_name", "vg_name")
	for _, row := range rows {
		if localfs.RealPath(row[0]) == localfs.RealPath(device) {
			return row[1], true, err
		}
	}
	return "", false, err
}

func groupExists(ctx context.Context, env *function.Env, name string) (bool, error) {
	rows, err := report(ctx, env, "vgs", "vg_name")
	return slices.ContainsFunc(rows, func(row []string) bool { return row[0] == name }), err
}

// devices is a list, or one text of them parted by commas.
type devices []string

func (d *devices) Bind(v value.Value) error {
	*d = strings.Fields(strings.ReplaceAll(strings.Join(value.Texts(value.Listify(v)), ","), ",", " "))
	return nil
}

// extras is the tool's own options, given by their long names.
type extras struct {
	Options *value.Dict `arg:"**" doc:"Options of the tool that makes it, by their long names, such as stripes."`
}

const (
	physicalOptions = "metadatasize dataalignment dataalignmentoffset pvmetadatacopies metadatacopies metadataignore " +
		"restorefile norestorefile labelsector setphysicalvolumesize"
	groupOptions = "addtag alloc autobackup clustered maxlogicalvolumes maxphysicalvolumes metadatatype " +
		"vgmetadatacopies metadatacopies physicalextentsize zero"
	logicalOptions = "activate chunksize contiguous discards stripes stripesize minor persistent mirrors nosync " +
		"noudevsync monitor ignoremonitoring permission poolmetadatasize readahead regionsize type virtualsize zero"
	switches = "norestorefile nosync noudevsync ignoremonitoring"
)

func (e extras) words(known string) (words []string, _ error) {
	for key, v := range e.Options.All() {
		name := value.Str(key)
		yes, isBool := v.(bool)
		switch {
		case !slices.Contains(strings.Fields(known), name):
			return nil, fmt.Errorf("'%s' is not supported; the options are: %s", name, known)
		case slices.Contains(strings.Fields(switches), name):
			if v == nil || value.Truthy(v) {
				words = append(words, "--"+name)
			}
		case isBool:
			words = append(words, "--"+name+"="+map[bool]string{true: "y", false: "n"}[yes])
		case v != nil:
			words = append(words, "--"+name+"="+value.Str(v))
		}
	}
	return words, nil
}
