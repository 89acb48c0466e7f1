package lvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

type sizing struct {
	Size    string `arg:"size" doc:"Its size, such as 10G; megabytes without a unit."`
	Extents string `arg:"extents" doc:"Its size in extents, or a share such as 100%FREE."`
}

func (s sizing) words(sizeOption string) ([]string, error) {
	switch {
	case s.Size != "" && s.Extents != "":
		return nil, errors.New("Only one of extents or size can be specified.")
	case s.Size != "":
		return []string{sizeOption + "=" + s.Size}, nil
	case s.Extents != "":
		return []string{"--extents=" + s.Extents}, nil
	}
	return nil, errors.New("Either size or extents must be specified")
}

// logical is a volume's size. It grows by an extent on each of its stripes.
type logical struct{ extents, extentSize, stripes int64 }

// wantedExtents reports false for a share, which says nothing of a volume that exists.
func (s sizing) wantedExtents(l logical) (extents int64, fixed bool, _ error) {
	if s.Size == "" {
		extents, err := strconv.ParseInt(s.Extents, 10, 64)
		return extents, err == nil, nil
	}
	text := strings.ToLower(s.Size)
	digits := strings.TrimRight(text, "bskmgtpei")
	unit := cmp.Or(text[len(digits):], "m")[0]
	amount, err := strconv.ParseFloat(digits, 64)
	if err != nil || strings.Trim(digits, "0123456789.") != "" || unit == 'i' {
		return 0, false, fmt.Errorf("Size %s is invalid.", s.Size)
	}
	factor := math.Pow(1024, float64(strings.IndexByte("bkmgtpe", unit)))
	if unit == 's' {
		factor = 512
	}
	if amount*factor >= math.MaxInt64 {
		return 0, false, fmt.Errorf("Size %s is too large.", s.Size)
	}
	return int64(math.Ceil(amount * factor / float64(l.extentSize))), true, nil
}

// compare is 0 if the volume has the size that LVM would round the wanted one up to.
func (l logical) compare(wanted int64) int {
	if l.extents >= wanted && l.extents < wanted+l.stripes {
		return 0
	}
	return cmp.Compare(l.extents, wanted)
}

func findLogical(ctx context.Context, env *function.Env, group, name string) (l logical, exists bool, _ error) {
	rows, err := report(ctx, env, "lvs", "vg_name", "lv_name", "lv_size", "vg_extent_size", "stripes")
	for _, row := range rows { // one for each segment
		if row[0] != group || row[1] != name {
			continue
		}
		size, sizeErr := strconv.ParseInt(row[2], 10, 64)
		extentSize, extentErr := strconv.ParseInt(row[3], 10, 64)
		stripes, _ := strconv.ParseInt(row[4], 10, 64) // a thin volume has none
		if cmp.Or(sizeErr, extentErr) != nil || extentSize == 0 {
			return l, false, fmt.Errorf("lvs gave no size for %s/%s", group, name)
		}
		l, exists = logical{size / extentSize, extentSize, max(l.stripes, stripes, 1)}, true
	}
	return l, exists, err
}

type layout struct {
	groupName
	sizing
	Snapshot   string `arg:"snapshot" doc:"For lv_present, a snapshot to make of the named volume; for lvcreate, the volume to take one of."`
	Physical   string `arg:"pv" doc:"The physical volume to put it on."`
	ThinVolume bool   `arg:"thinvolume" doc:"Make it in the thin pool that vgname gives as GROUP/POOL."`
	ThinPool   bool   `arg:"thinpool" doc:"Make a thin pool."`
	forcing
}

func (l layout) group() string {
	group, _, _ := strings.Cut(l.Group, "/")
	return group
}

type logicalName struct {
	Name string `arg:"lvname,required" doc:"The logical volume."`
}

type newLogical struct {
	logicalName
	layout
	extras
}

func (a newLogical) arguments() ([]string, error) {
	naming, sizeOption, origin := []string{"--name=" + a.Name}, "--size", a.Group
	switch {
	case a.ThinVolume && a.ThinPool:
		return nil, errors.New("Please set only one of thinvolume or thinpool to True")
	case a.ThinVolume:
		naming, sizeOption = append(naming, "--thin"), "--virtualsize"
	case a.ThinPool:
		naming = []string{"--thinpool=" + a.Name}
	case a.Snapshot != "":
		naming, origin = append(naming, "--snapshot"), a.Group+"/"+a.Snapshot
	}
	size, sizeErr := a.sizing.words(sizeOption)
	options, err := a.extras.words(logicalOptions)
	return slices.Concat(naming, size, options, operands(origin, a.Physical)), cmp.Or(sizeErr, err)
}

func createLogical(ctx context.Context, env *function.Env, a newLogical) (*value.Dict, error) {
	arguments, err := a.arguments()
	if err != nil {
		return nil, err
	}
	said, err := change(ctx, env, "lvcreate", a.Force, arguments)
	if err != nil {
		return nil, err
	}
	described, err := displayLogical(ctx, env, logicalArgs{Name: a.group() + "/" + a.Name})
	described.Set("Output from lvcreate", said)
	return described, err
}

type fitting struct {
	ResizeFS bool `arg:"resizefs" doc:"Resize the file system with the volume."`
}

type resizeArgs struct {
	Size    string `arg:"size" doc:"The new size, such as 10G, or a change such as +1G."`
	Path    string `arg:"lvpath,required" doc:"The volume's path."`
	Extents string `arg:"extents" doc:"The new size in extents."`
	forcing
	fitting
}

func resizer(tool string) func(context.Context, *function.Env, resizeArgs) (*value.Dict, error) {
	return func(ctx context.Context, env *function.Env, a resizeArgs) (*value.Dict, error) {
		options, err := sizing{a.Size, a.Extents}.words("--size")
		if err != nil {
			return nil, err
		}
		if a.Force {
			options = append(options, "--force")
		}
		if a.ResizeFS {
			options = append(options, "--resizefs")
		}
		said, err := change(ctx, env, tool, false, options, operands(a.Path))
		return value.NewDict("Output from "+tool, said), err
	}
}

func removeLogical(ctx context.Context, env *function.Env, a struct {
	logicalName
	groupName
	confirming
}) (string, error) {
	if a.Name == "" { // the group alone would stand for all of its volumes
		return "", errors.New("lvname must not be empty")
	}
	return change(ctx, env, "lvremove", a.Force, operands(a.Group+"/"+a.Name))
}

type namedLogical struct {
	Name string `arg:"name,required" doc:"The logical volume."`
}

type logicalState struct {
	namedLogical
	layout
	fitting
	extras
}

func planLogical(ctx context.Context, env *function.Env, a logicalState) (function.Plan, error) {
	if a.Snapshot != "" {
		a.Name, a.Snapshot = a.Snapshot, a.Name
	}
	current, exists, err := findLogical(ctx, env, a.group(), a.Name)
	if err != nil {
		return function.Plan{}, err
	}
	if exists {
		return a.planResizing(env, current)
	}
	wanted := newLogical{logicalName{a.Name}, a.layout, a.extras}
	_, err = wanted.arguments()
	return volume("Logical Volume " + a.Name).creation(func(ctx context.Context) (value.Value, error) {
		return createLogical(ctx, env, wanted)
	}), err
}

func (a logicalState) planResizing(env *function.Env, current logical) (function.Plan, error) {
	subject := "Logical Volume " + a.Name
	wanted, fixed, err := a.wantedExtents(current)
	switch {
	case err != nil || !fixed || current.compare(wanted) == 0:
		return function.Unchanged("%s already present", subject), err
	case current.compare(wanted) > 0 && !a.Force:
		return function.Refused("To reduce a Logical Volume option 'force' must be True."), nil
	}
	resize := resizeArgs{a.Size, a.group() + "/" + a.Name, a.Extents, a.forcing, a.fitting}
	return function.Pending(subject+" is set to be resized", nil, func(ctx context.Context) (function.Outcome, error) {
		said, err := resizer("lvresize")(ctx, env, resize)
		if err != nil {
			return function.Failed("Failed to resize %s.\nError: %v", subject, err), nil
		}
		return function.Done("Resized "+subject, value.NewDict("resized", said)), nil
	}), nil
}

func planNoLogical(ctx context.Context, env *function.Env, a struct {
	namedLogical
	groupName
}) (function.Plan, error) {
	v := volume("Logical Volume " + a.Name)
	if _, exists, err := findLogical(ctx, env, a.Group, a.Name); err != nil || !exists {
		return function.Unchanged("%s already absent", v), err
	}
	return v.removal(env, "lvremove", a.Group+"/"+a.Name), nil
}
