package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

// pruning finds the folders that are empty, or will be once those within them are gone.
type pruning struct {
	Deleted []string    `salt:"deleted"`
	Errors  [][2]string `salt:"errors"`

	recurse bool
	days    int
}

// survey reports whether dir is to go. Folders come after their content.
func (p *pruning) survey(ctx context.Context, dir string) (bool, error) {
	info, err := os.Lstat(dir)
	if err != nil {
		return false, err
	}
	entries, err := os.ReadDir(dir)
	left := len(entries)
	for _, entry := range entries {
		if !p.recurse || !entry.IsDir() {
			continue
		}
		gone, err := p.survey(ctx, filepath.Join(dir, entry.Name()))
		if err != nil && !localfs.Absent(err) {
			return false, err
		}
		if gone {
			left--
		}
	}
	// As in Salt, a folder that loses one within it has just been changed.
	young := p.days > 0 && (left < len(entries) || time.Since(info.ModTime()).Hours() < 24*float64(p.days))
	switch {
	case young:
	case err != nil:
		p.fail(dir, err)
	case left > 0:
		p.fail(dir, syscall.ENOTEMPTY)
	default:
		p.Deleted = append(p.Deleted, dir)
		return true, context.Cause(ctx)
	}
	return false, context.Cause(ctx)
}

func (p *pruning) fail(dir string, err error) {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	p.Errors = append(p.Errors, [2]string{dir, fmt.Sprintf("%v: '%s'", err, dir)})
}

// remove takes only what is still an empty folder.
func (p *pruning) remove() {
	p.Deleted = slices.DeleteFunc(p.Deleted, func(dir string) bool {
		err := syscall.Rmdir(dir)
		if err != nil {
			p.fail(dir, err)
		}
		return err != nil
	})
}

func rmdir(ctx context.Context, _ *function.Env, a struct {
	onePath
	Recurse bool `arg:"recurse" doc:"Remove the empty folders within it first."`
	Verbose bool `arg:"verbose" doc:"Return what was deleted, and the errors."`
	Days    int  `arg:"older_than" doc:"Remove only folders that have not changed for this many days."`
},
) (value.Value, error) {
	path, err := a.absolute()
	if info, _ := look(filepath.Clean(path), false); err != nil || info == nil || !info.IsDir() {
		return false, cmp.Or(err, errors.New("A valid directory was not specified."))
	}
	p := pruning{recurse: a.Recurse, days: a.Days}
	if _, err := p.survey(ctx, filepath.Clean(path)); err != nil {
		return false, err
	}
	p.remove()
	succeeded := len(p.Errors) == 0 && (a.Recurse || len(p.Deleted) > 0)
	if a.Verbose {
		report := value.DictFrom(p)
		report.Set("result", succeeded)
		return report, nil
	}
	if len(p.Errors) > 0 && !a.Recurse {
		return false, errors.New(p.Errors[0][1])
	}
	return succeeded, nil
}

func planPruned(ctx context.Context, _ *function.Env, a struct {
	nameArg
	Recurse bool `arg:"recurse" doc:"Remove the empty folders within it first."`
	Lenient bool `arg:"ignore_errors" doc:"Leave the folders that are not empty; implies recurse."`
	Days    int  `arg:"older_than" doc:"Remove only folders that have not changed for this many days."`
},
) (function.Plan, error) {
	name, err := a.absolute()
	if err != nil {
		return function.Plan{}, err
	}
	if info, _ := look(filepath.Clean(name), false); info == nil || !info.IsDir() {
		return function.Unchanged("Directory %s is not present", name), nil
	}
	p := pruning{recurse: a.Recurse || a.Lenient, days: a.Days}
	if _, err := p.survey(ctx, filepath.Clean(name)); err != nil {
		return function.Plan{}, err
	}
	failed := func() bool { return len(p.Errors) > 0 && !a.Lenient }
	if len(p.Deleted) == 0 && failed() {
		return function.Refused("Failed to remove directory %s: %s", name, p.Errors[0][1]), nil
	}
	if len(p.Deleted) == 0 {
		return function.Unchanged("No empty directory to remove under %s", name), nil
	}
	predicted := value.NewDict("deleted", name)
	comment := "Directory " + name + " is set for removal"
	return function.Pending(comment, predicted, func(context.Context) (function.Outcome, error) {
		p.remove()
		switch {
		case failed():
			outcome := function.Failed("Failed to remove directory %s", name)
			outcome.Changes = value.DictFrom(p)
			return outcome, nil
		case !p.recurse:
			return function.Done("Removed directory "+name, predicted), nil
		}
		slices.Sort(p.Deleted)
		changes := value.NewDict("deleted", value.Strings(p.Deleted))
		return function.Done("Recursively removed empty directories under "+name, changes), nil
	}), nil
}
