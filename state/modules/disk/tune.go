package disk

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
)

type tuning struct {
	ReadAhead           *int  `arg:"read-ahead,keyword" doc:"Sectors of 512 bytes to read ahead."`
	FileSystemReadAhead *int  `arg:"filesystem-read-ahead,keyword" doc:"The same for the file system."`
	ReadOnly            *bool `arg:"read-only,keyword" doc:"Make it read-only."`
	ReadWrite           *bool `arg:"read-write,keyword" doc:"Make it writable."`
}

// setting is one thing that blockdev sets.
type setting struct {
	argument, query, wanted string
	options                 []string
}

func (t tuning) settings() (settings []setting) {
	sectors := func(argument, name string, given *int) {
		if given != nil {
			perPage := os.Getpagesize() / 512 // the kernel keeps whole pages
			text := strconv.Itoa(*given / perPage * perPage)
			settings = append(settings, setting{argument, "get" + name, text, []string{"--set" + name, text}})
		}
	}
	sectors("read-ahead", "ra", t.ReadAhead)
	sectors("filesystem-read-ahead", "fra", t.FileSystemReadAhead)
	switch {
	case t.ReadOnly != nil && *t.ReadOnly, t.ReadWrite != nil && !*t.ReadWrite:
		settings = append(settings, setting{"read-only", "getro", "1", []string{"--setro"}})
	case t.ReadOnly != nil, t.ReadWrite != nil:
		settings = append(settings, setting{"read-only", "getro", "0", []string{"--setrw"}})
	}
	return settings
}

func blockdev(ctx context.Context, env *function.Env, device string, options ...string) (string, error) {
	if err := proc.Operand("The device", device); err != nil {
		return "", err
	}
	return env.Proc.Output(ctx, slices.Concat([]string{"blockdev"}, options, []string{device})...)
}

type dumpArgs struct {
	deviceArgs
	Queries []string `arg:"args" doc:"Only these, such as getra."`
}

func dump(ctx context.Context, env *function.Env, a dumpArgs) (*value.Dict, error) {
	known := strings.Fields("getro getsz getss getpbsz getiomin getioopt getalignoff " +
		"getmaxsect getsize getsize64 getra getfra")
	if len(a.Queries) == 0 {
		a.Queries = known
	}
	var options []string
	for _, query := range a.Queries {
		if !slices.Contains(known, query) {
			return nil, fmt.Errorf("'%s' is none of %s", query, strings.Join(known, ", "))
		}
		options = append(options, "--"+query)
	}
	out, err := blockdev(ctx, env, a.Device, options...)
	answers := value.NewDict()
	for i, answer := range strings.Fields(out) {
		answers.Set(a.Queries[min(i, len(a.Queries)-1)], answer)
	}
	return answers, err
}

func tune(ctx context.Context, env *function.Env, a struct {
	deviceArgs
	tuning
}) (*value.Dict, error) {
	asked := dumpArgs{deviceArgs: a.deviceArgs}
	for _, s := range a.settings() {
		if _, err := blockdev(ctx, env, a.Device, s.options...); err != nil {
			return nil, err
		}
		asked.Queries = append(asked.Queries, s.query)
	}
	return dump(ctx, env, asked)
}

func planTuned(ctx context.Context, env *function.Env, a struct {
	deviceName
	tuning
}) (function.Plan, error) {
	info, err := os.Stat(a.Name)
	if err != nil {
		return function.Plan{}, err
	}
	if info.Mode().Type() != fs.ModeDevice {
		return function.Refused("Changes to %s cannot be applied. Not a block device. ", a.Name), nil
	}
	var options []string
	changes := value.NewDict()
	for _, s := range a.settings() {
		out, err := blockdev(ctx, env, a.Name, "--"+s.query)
		if err != nil {
			return function.Plan{}, err
		}
		if old := strings.TrimSpace(out); old != s.wanted {
			options = append(options, s.options...)
			changes.Set(s.argument, "Changed from "+old+" to "+s.wanted)
		}
	}
	if changes.Len() == 0 {
		return function.Unchanged("Block device %s already in correct state", a.Name), nil
	}
	apply := func(ctx context.Context) (function.Outcome, error) {
		if _, err := blockdev(ctx, env, a.Name, options...); err != nil {
			return function.Failed("Failed to modify block device %s: %v", a.Name, err), nil
		}
		return function.Done("Block device "+a.Name+" successfully modified ", changes), nil
	}
	return function.Pending("Changes to "+a.Name+" will be applied ", changes, apply), nil
}
