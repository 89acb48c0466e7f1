package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/regex"
	"salt/state/value"
)

type tidiedArgs struct {
	nameArg
	Age       int      `arg:"age" doc:"Remove what is at least this many days old."`
	Size      byteSize `arg:"size" doc:"Remove what is at least this large: bytes, or as in 10MiB."`
	Operator  string   `arg:"age_size_logical_operator" default:"OR" doc:"With both age and size, whether either is enough (OR) or both are needed (AND)."`
	Only      string   `arg:"age_size_only" doc:"Look at just 'age' or just 'size'."`
	Time      string   `arg:"time_comparison" default:"atime" doc:"What age is measured by: atime, mtime or ctime."`
	Matches   []string `arg:"matches" doc:"Regexes, of which a name must match one."`
	Exclude   []string `arg:"exclude" doc:"Regexes for names to spare."`
	FullPath  bool     `arg:"full_path_match" doc:"Match whole paths, not names."`
	Dirs      bool     `arg:"rmdirs" doc:"Remove folders too, unless they hold something excluded, or too new or small."`
	Links     bool     `arg:"rmlinks" default:"true" doc:"Remove symlinks too."`
	FollowDir bool     `arg:"followlinks" doc:"Enter symlinks to folders."`
}

// byteSize reads 10K and 10KiB as binary units and 10KB as decimal.
type byteSize int64

func (s *byteSize) Bind(v value.Value) error {
	if !value.Truthy(v) {
		return nil
	}
	text := strings.ToLower(strings.TrimSpace(value.Str(v)))
	digits := strings.TrimRight(text, "bkmgtpi ")
	number, err := strconv.ParseFloat(digits, 64)
	unit := strings.TrimSpace(text[len(digits):]) + "b"
	if power := strings.IndexByte("bkmgtp", unit[0]); err == nil && power >= 0 && number >= 0 {
		base := 1024.0
		if unit[1:] == "bb" {
			base = 1000
		}
		*s = byteSize(min(number*math.Pow(base, float64(power)), 1<<62))
		return nil
	}
	return fmt.Errorf("must be a size such as 4096 or 10MiB, not %s", value.Repr(v))
}

type tidying struct {
	tidiedArgs
	matches, exclude []*regex.Pattern
	doomed           []string
}

func planTidied(ctx context.Context, _ *function.Env, a tidiedArgs) (function.Plan, error) {
	name, err := a.absolute()
	if err != nil {
		return function.Plan{}, err
	}
	top, _ := look(name, true)
	if top == nil || !top.IsDir() {
		return function.Plan{}, need.Missing(need.Path, name, "%s does not exist or is not a directory.", name)
	}
	t := tidying{tidiedArgs: a}
	if err := t.prepare(); err != nil {
		return function.Plan{}, err
	}
	if _, err := t.search(ctx, name, []fs.FileInfo{top}); err != nil {
		return function.Plan{}, err
	}
	if len(t.doomed) == 0 {
		return function.Unchanged("Nothing to remove from directory %s", name), nil
	}
	changes := value.NewDict("removed", value.Strings(t.doomed))
	return function.Pending(name+" is set for tidy", changes, func(ctx context.Context) (function.Outcome, error) {
		done := function.Done(fmt.Sprintf("Removed %d files or directories from directory %s", len(t.doomed), name), changes)
		if !a.FollowDir {
			return done, removeBelow(ctx, name, t.doomed)
		}
		for _, path := range t.doomed {
			if err := removeTree(path); err != nil {
				return done, err
			}
		}
		return done, nil
	}), nil
}

func (t *tidying) prepare() (err error) {
	t.Operator, t.Only, t.Time = strings.ToUpper(t.Operator), strings.ToLower(t.Only), strings.ToLower(t.Time)
	// A slip here would otherwise remove the wrong files.
	if !slices.Contains([]string{"AND", "OR"}, t.Operator) || !slices.Contains([]string{"", "age", "size"}, t.Only) ||
		!slices.Contains([]string{"atime", "mtime", "ctime"}, t.Time) {
		return errors.New("age_size_logical_operator is AND or OR, age_size_only is age or size, and time_comparison is atime, mtime or ctime")
	}
	if t.Matches == nil {
		t.Matches = []string{""}
	}
	if t.matches, err = compileAll(t.Matches); err == nil {
		t.exclude, err = compileAll(t.Exclude)
	}
	return err
}

func compileAll(texts []string) (patterns []*regex.Pattern, err error) {
	patterns = make([]*regex.Pattern, len(texts))
	for i, text := range texts {
		if patterns[i], err = regex.Compile(text, 0); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

func matchesAny(patterns []*regex.Pattern, text string) (bool, error) {
	for _, pattern := range patterns {
		if match, err := pattern.Match(text); match != nil || err != nil {
			return true, err
		}
	}
	return false, nil
}

// search lists the doomed below dir, content first, and reports whether something there must survive.
func (t *tidying) search(ctx context.Context, dir string, above []fs.FileInfo) (precious bool, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		if localfs.Absent(err) || errors.Is(err, fs.ErrPermission) {
			return true, nil
		}
		return true, err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, _ := look(path, false)
		if info == nil {
			continue
		}
		spared, inner := !t.due(path, info), info
		if isSymlink(info) && t.FollowDir {
			inner, _ = look(path, true)
		}
		if inner != nil && inner.IsDir() && !slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(other, inner) }) {
			holds, err := t.search(ctx, path, append(above, inner))
			if spared = spared || holds; err != nil {
				return true, err
			}
		}
		subject := entry.Name()
		if t.FullPath {
			subject = path
		}
		excluded, excludeErr := matchesAny(t.exclude, subject)
		matched, matchErr := matchesAny(t.matches, subject)
		if err := errors.Join(excludeErr, matchErr, context.Cause(ctx)); err != nil {
			return true, err
		}
		if spared || excluded {
			precious = true
		} else if matched && (t.Dirs || !info.IsDir()) && (t.Links || !isSymlink(info)) {
			t.doomed = append(t.doomed, path)
		}
	}
	return precious, nil
}

// due applies age and size. One that was not given plays no part.
func (t *tidying) due(path string, info fs.FileInfo) bool {
	when := info.ModTime()
	// Listing a folder, as a dry run does, renews its atime.
	if details, err := localfs.Describe(path, false); err == nil && t.Time == "ctime" {
		when = details.Changed
	} else if err == nil && t.Time == "atime" && !info.IsDir() {
		when = details.Accessed
	}
	day := func(at time.Time) int64 {
		_, offset := at.Zone()
		return (at.Unix() + int64(offset)) / 86400
	}
	old := max(day(time.Now())-day(when), 0) >= int64(t.Age)
	large := t.Size == 0 || info.Mode().IsRegular() && info.Size() >= int64(t.Size)
	switch {
	case t.Only == "age":
		return old
	case t.Only == "size":
		return large
	case t.Operator == "AND" || t.Age == 0 || t.Size == 0:
		return old && large
	}
	return old || large
}
