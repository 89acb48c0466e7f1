package file

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/cmd"
	"salt/state/proc"
	"salt/state/regex"
	"salt/state/store"
	"salt/state/value"
)

type findArgs struct {
	onePath
	Words    []string `arg:"*" doc:"'delete' or 'print', for delete=f or print=path."`
	Name     string   `arg:"name" doc:"A glob for the name."`
	IName    string   `arg:"iname" doc:"The same, without regard to case."`
	Regex    string   `arg:"regex" doc:"A regex for the start of the name."`
	IRegex   string   `arg:"iregex" doc:"The same, without regard to case."`
	Type     string   `arg:"type" doc:"Letters for the types: b c d p f l s."`
	Owner    string   `arg:"owner,alias=user" doc:"Users, of whom one must own it."`
	Group    string   `arg:"group" doc:"Groups, of which one must own it."`
	Size     string   `arg:"size" doc:"A size such as 2k, with + for at least or - for at most."`
	Age      string   `arg:"mtime" doc:"An age such as 1w3d, with - for newer."`
	Grep     string   `arg:"grep" doc:"A regex for the content."`
	MinDepth int      `arg:"mindepth" doc:"The first level to list; the path itself is 0."`
	MaxDepth *int     `arg:"maxdepth" doc:"The last level to list."`
	Print    string   `arg:"print" doc:"What to return: any of path name size type mode mtime user group md5."`
	Delete   string   `arg:"delete" doc:"Delete the matches of these types; a for all."`
	Exec     string   `arg:"exec" doc:"A command to run for each match, which {} stands for."`
	Test     bool     `arg:"test" doc:"Do not delete or run anything."`
}

type candidate struct {
	path string
	info fs.FileInfo // of what a symlink leads to
	link bool
}

func (c candidate) hasType(letters string) bool {
	_, letter := kindOf(c.info.Mode())
	return strings.Contains(letters, letter) || c.link && strings.Contains(letters, "l")
}

type criterion func(candidate) (bool, error)

func findPaths(ctx context.Context, env *function.Env, a findArgs) (*value.List, error) {
	for _, word := range a.Words {
		// Passed over, a pattern that lacks its name= would leave delete to take every file.
		if word != "delete" && word != "print" {
			return nil, fmt.Errorf("'%s' is neither delete nor print; write a test with its keyword, as in name=%[1]s", word)
		}
	}
	if slices.Contains(a.Words, "delete") {
		a.Delete = "f"
	} else if len(a.Words) > 0 {
		a.Print = cmp.Or(a.Print, "path")
	}
	a.Delete = strings.Replace(a.Delete, "a", "bcdpfls", 1)
	criteria, err := a.criteria(env)
	if err != nil {
		return nil, err
	}
	var matches []candidate
	consider := func(path string, depth int) error {
		if a.MaxDepth != nil && depth > *a.MaxDepth {
			return fs.SkipDir
		}
		own, _ := look(path, false)
		target, _ := look(path, true)
		c := candidate{path, cmp.Or(target, own), isSymlink(own)}
		if own == nil || depth < a.MinDepth {
			return nil
		}
		for _, meets := range criteria {
			if ok, err := meets(c); !ok || err != nil {
				return err
			}
		}
		matches = append(matches, c)
		return nil
	}
	for _, top := range glob(string(a.Path)) {
		if err = consider(top, 0); err == nil && localfs.IsDir(top) {
			err = walk(ctx, top, func(relative string, _ fs.DirEntry) error {
				return consider(filepath.Join(top, relative), strings.Count(filepath.ToSlash(relative), "/")+1)
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return a.act(ctx, env, matches)
}

func (a *findArgs) criteria(env *function.Env) (criteria []criterion, err error) {
	add := func(given string, build func(string) (criterion, error)) {
		if given != "" && err == nil {
			var c criterion
			c, err = build(given)
			criteria = append(criteria, c)
		}
	}
	add(a.Name, nameCriterion(func(s string) string { return s }))
	add(a.IName, nameCriterion(strings.ToLower))
	add(a.Regex, regexCriterion(0))
	add(a.IRegex, regexCriterion(regex.IgnoreCase))
	add(a.Type, typeCriterion)
	add(a.Delete, typeCriterion)
	add(a.Owner, ownerCriterion(env, false))
	add(a.Group, ownerCriterion(env, true))
	add(a.Size, sizeCriterion)
	add(a.Age, ageCriterion)
	add(a.Grep, contentCriterion)
	return criteria, err
}

func nameCriterion(fold func(string) string) func(string) (criterion, error) {
	return func(pattern string) (criterion, error) {
		return func(c candidate) (bool, error) { return regex.Glob(fold(pattern), fold(filepath.Base(c.path))), nil }, nil
	}
}

func regexCriterion(flags regex.Flags) func(string) (criterion, error) {
	return func(text string) (criterion, error) {
		pattern, err := regex.Compile(text, flags)
		return func(c candidate) (bool, error) { return matchesAny([]*regex.Pattern{pattern}, filepath.Base(c.path)) }, err
	}
}

func typeCriterion(letters string) (criterion, error) {
	if unknown := without(letters, "bcdpfls, "); unknown != "" {
		return nil, fmt.Errorf(`invalid file type "%s"`, unknown)
	}
	return func(c candidate) (bool, error) { return c.hasType(letters), nil }, nil
}

func words(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

func ownerCriterion(env *function.Env, group bool) func(string) (criterion, error) {
	return func(names string) (criterion, error) {
		lookUp, ids := localfs.UserID, map[int]bool{}
		if group {
			lookUp = localfs.GroupID
		}
		for _, name := range words(names) {
			id, known := lookUp(env, name)
			if ids[id] = true; !known {
				return nil, fmt.Errorf(`no such user or group "%s"`, name)
			}
		}
		return func(c candidate) (bool, error) {
			uid, gid := store.Owner(c.info)
			return group && ids[gid] || !group && ids[uid], nil
		}, nil
	}
}

func sizeCriterion(text string) (criterion, error) {
	digits, unit := strings.ToLower(strings.TrimLeft(text, "+-")), 1.0
	if power := strings.IndexByte("bkmgt", (" " + digits)[len(digits)]); power >= 0 {
		digits, unit = digits[:len(digits)-1], math.Pow(1024, float64(power))
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if err != nil {
		return nil, fmt.Errorf(`invalid size: "%s"`, text)
	}
	least, most := number*unit, number*unit+unit-1
	switch text[0] {
	case '-':
		least, most = 0, least
	case '+':
		most = math.Inf(1)
	}
	return func(c candidate) (bool, error) {
		return float64(c.info.Size()) >= least && float64(c.info.Size()) <= most, nil
	}, nil
}

func ageCriterion(text string) (criterion, error) {
	units := map[string]float64{"w": 7 * 86400, "d": 86400, "": 86400, "h": 3600, "m": 60, "s": 1}
	seconds := 0.0
	for rest := strings.ToLower(strings.ReplaceAll(strings.TrimLeft(text, "+-"), " ", "")); rest != ""; {
		after := strings.TrimLeft(rest, "0123456789.")
		number, err := strconv.ParseFloat(rest[:len(rest)-len(after)], 64)
		unit := after[:min(1, len(after))]
		if err != nil || units[unit] == 0 {
			return nil, fmt.Errorf("invalid time interval: '%s'", text)
		}
		seconds, rest = seconds+number*units[unit], after[len(unit):]
	}
	limit := time.Now().Add(-time.Duration(seconds * float64(time.Second)))
	return func(c candidate) (bool, error) { return c.info.ModTime().After(limit) == (text[0] == '-'), nil }, nil
}

func contentCriterion(text string) (criterion, error) {
	pattern, err := regex.Compile(text, 0)
	return func(c candidate) (bool, error) {
		if !c.info.Mode().IsRegular() {
			return false, nil
		}
		content, err := localfs.ReadText(c.path)
		if err != nil {
			return false, err
		}
		match, err := pattern.Search(content)
		return match != nil, err
	}, err
}

func (a *findArgs) act(ctx context.Context, env *function.Env, matches []candidate) (*value.List, error) {
	results := value.NewList()
	for _, c := range matches {
		if a.Print != "" || a.Delete+a.Exec == "" {
			fields, err := c.fields(words(cmp.Or(a.Print, "path")))
			if results.Append(fields); err != nil {
				return nil, err
			}
		}
		if a.Exec != "" {
			said, err := a.execute(ctx, env, c.path)
			if results.Append(said); err != nil {
				return nil, err
			}
		}
		if a.Delete != "" {
			if results.Append(c.path); !a.Test {
				if err := removeTree(c.path); err != nil && !localfs.Absent(err) {
					return nil, err
				}
			}
		}
	}
	slices.SortStableFunc(results.Items, func(x, y value.Value) int {
		order, _ := value.Compare(x, y) // unlike things keep their order
		return order
	})
	return results, nil
}

func (a *findArgs) execute(ctx context.Context, env *function.Env, path string) (string, error) {
	argv, err := proc.Split(a.Exec)
	for i := range argv {
		argv[i] = strings.ReplaceAll(argv[i], "{}", path) // after splitting, so that a name stays one word
	}
	var report cmd.Report
	if err == nil && !a.Test {
		report, err = cmd.Tool(ctx, env, argv...)
	}
	return strings.Join(argv, " ") + ":\n" + localfs.Terminated(report.Stdout) + "\n", err
}

func (c candidate) fields(names []string) (value.Value, error) {
	uid, gid := store.Owner(c.info)
	var fields []value.Value
	for _, name := range names {
		var field value.Value
		var err error
		switch name {
		case "path":
			field = c.path
		case "name":
			field = filepath.Base(c.path)
		case "size":
			field = int(c.info.Size())
		case "type":
			_, field = kindOf(c.info.Mode())
		case "mode":
			field = int(c.info.Mode() & os.ModePerm)
		case "mtime":
			field = int(c.info.ModTime().Unix())
		case "user":
			field = localfs.UserName(uid)
		case "group":
			field = localfs.GroupName(gid)
		case "md5":
			if field = ""; c.info.Mode().IsRegular() {
				field, err = files.HashFile(c.path, "md5")
			}
		default:
			err = fmt.Errorf("'print' has no field '%s'", name)
		}
		if fields = append(fields, field); err != nil {
			return nil, err
		}
	}
	if len(fields) == 1 {
		return fields[0], nil
	}
	return value.NewList(fields...), nil
}
