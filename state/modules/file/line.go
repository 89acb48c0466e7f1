package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/regex"
	"salt/state/value"
)

type lineEdit struct {
	Content     *string `arg:"content" doc:"The line."`
	Match       string  `arg:"match" doc:"A text or regex that finds the line to replace or delete; by default the content."`
	Mode        string  `arg:"mode" doc:"ensure, insert, replace or delete."`
	Location    string  `arg:"location" doc:"For insert: start or end."`
	Before      string  `arg:"before" doc:"A text or regex that finds the line to go before."`
	After       string  `arg:"after" doc:"A text or regex that finds the line to go after."`
	ShowChanges bool    `arg:"show_changes" default:"true" doc:"Report a diff."`
	Backup      bool    `arg:"backup" doc:"Keep a copy of the old file, named with the time."`
	Quiet       bool    `arg:"quiet" doc:"For the function: return False if there is no such file."`
	Indent      bool    `arg:"indent" default:"true" doc:"Indent the line like its neighbour."`
}

func (e *lineEdit) reporting() reportArgs {
	r := reportArgs{ShowChanges: e.ShowChanges}
	if e.Backup {
		r.Backup = bind.TextOrFalse(time.Now().Format(".2006-01-02-15-04-05"))
	}
	return r
}

// lineFile is a file's lines, each with its end, and the content that is to go among them.
type lineFile struct {
	ctx     context.Context
	lines   []string
	end     string
	content string
	indent  bool
}

// find returns the lines that hold probe or match it as a regex.
func (f *lineFile) find(probe string) (found []int, err error) {
	if probe == "" {
		return nil, nil
	}
	pattern, badRegex := regex.Compile(probe, regex.DotAll)
	pattern = pattern.Within(f.ctx)
	for i, line := range f.lines {
		var match *regex.Match
		if badRegex == nil {
			if match, err = pattern.Search(chomp(line) + "\n"); err != nil {
				return nil, err
			}
		}
		if match != nil || strings.Contains(line, probe) {
			found = append(found, i)
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	return nil, badRegex
}

// anchor returns the one line that probe finds, or -1.
func (f *lineFile) anchor(probe, name string) (int, error) {
	found, err := f.find(probe)
	if len(found) > 1 {
		return -1, fmt.Errorf(`Found more than expected occurrences in "%s" expression`, name)
	}
	return append(found, -1)[0], err
}

// holds reports whether the content, however indented, starts at a line.
func (f *lineFile) holds(at int) bool {
	for i, line := range linesOf(f.content + "\n") {
		if at < 0 || at+i >= len(f.lines) || strings.TrimSpace(f.lines[at+i]) != strings.TrimSpace(line) {
			return false
		}
	}
	return true
}

func (f *lineFile) height() int { return strings.Count(f.content, "\n") + 1 }

// put replaces the lines from start up to stop with the content, indented like the line model.
func (f *lineFile) put(start, stop, model int) {
	line := f.content
	if f.indent {
		indentation := ""
		if model >= 0 && model < len(f.lines) {
			indentation = strings.TrimSuffix(f.lines[model], strings.TrimLeft(f.lines[model], " \t"))
		}
		line = indentation + strings.TrimLeft(line, " \t\r\n")
	}
	f.lines = slices.Replace(f.lines, start, stop, strings.TrimRight(line, " \t")+f.end)
}

func (e *lineEdit) apply(ctx context.Context, text string) (string, error) {
	mode := strings.ToLower(e.Mode)
	switch {
	case mode == "":
		return "", errors.New("Mode was not defined. How to process the file?")
	case !slices.Contains([]string{"insert", "ensure", "delete", "replace"}, mode):
		return "", fmt.Errorf(`Unknown mode: "%s"`, e.Mode)
	case mode != "delete" && e.Content == nil:
		return "", errors.New("Content can only be empty if mode is ['delete']")
	}
	whole := localfs.Terminated(text)
	f := lineFile{
		ctx: ctx, lines: localfs.Lines(whole), end: localfs.LineEnd(text),
		content: chomp(*cmp.Or(e.Content, new(""))), indent: e.Indent,
	}
	var err error
	switch {
	case mode == "delete" || mode == "replace":
		err = e.change(&f, mode == "delete")
	case mode == "insert" && e.Location != "":
		err = e.insertAtEdge(&f)
	default:
		err = e.place(&f, mode == "ensure")
	}
	if edited := strings.Join(f.lines, ""); edited != whole {
		return edited, err
	}
	return text, err
}

func (e *lineEdit) change(f *lineFile, remove bool) error {
	found, err := f.find(cmp.Or(e.Match, f.content))
	if len(found) == 0 {
		if e.Match == "" {
			return nil // the content need not be a valid regex
		}
		return err
	}
	if first := f.lines[found[0]]; remove {
		f.lines = slices.DeleteFunc(f.lines, func(line string) bool { return line == first })
	} else if f.height() == 1 || !f.holds(found[0]) {
		f.put(found[0], found[0]+1, found[0])
	}
	return nil
}

func (e *lineEdit) insertAtEdge(f *lineFile) error {
	switch e.Location {
	case "start":
		if f.indent = false; !f.holds(0) {
			f.put(0, 0, -1)
		}
	case "end":
		// Another state may since have added its own last line.
		for i := range f.lines {
			if f.holds(i) {
				return nil
			}
		}
		f.put(len(f.lines), len(f.lines), -1)
	default:
		return fmt.Errorf(`Unknown location: "%s"; use start or end`, e.Location)
	}
	return nil
}

// place puts the content beside its anchors. Between two, ensure overwrites a single line.
func (e *lineEdit) place(f *lineFile, ensure bool) error {
	before, beforeErr := f.anchor(e.Before, "before")
	after, afterErr := f.anchor(e.After, "after")
	switch err := cmp.Or(afterErr, beforeErr); {
	case err != nil:
		return err
	case before >= 0 && after >= 0:
		return f.placeBetween(after, before, ensure)
	case after >= 0:
		if !f.holds(after + 1) {
			f.put(after+1, after+1, after)
		}
	case before >= 0:
		model := before
		if ensure && before > 0 {
			model--
		}
		if !f.holds(before - f.height()) {
			f.put(before, before, model)
		}
	case ensure:
		return errors.New("Wrong conditions? Unable to ensure line without knowing where to put it before and/or after.")
	case e.Before == "" && e.After == "":
		return errors.New(`On insert either "location" or "before/after" conditions are required.`)
	default:
		return errors.New("Neither before or after was found in file")
	}
	return nil
}

func (f *lineFile) placeBetween(after, before int, ensure bool) error {
	for i := min(after+1, before-f.height()); i < before; i++ {
		if f.holds(i) {
			return nil
		}
	}
	switch {
	case !ensure:
		f.put(before, before, before)
	case before == after+1 || before == after+2:
		f.put(after+1, before, after)
	default:
		return errors.New(`Found more than one line between boundaries "before" and "after".`)
	}
	return nil
}

func planLine(ctx context.Context, env *function.Env, a struct {
	nameArg
	lineEdit
	Create bool `arg:"create" doc:"Create the file if it is missing."`
	localfs.Owner
	FileMode localfs.Mode `arg:"file_mode" doc:"The file's mode."`
},
) (function.Plan, error) {
	d, err := a.document()
	missing := notFound(err) && a.Create
	if err != nil && !missing {
		return function.Plan{}, err
	}
	perms, err := a.Owner.Resolve(env, a.FileMode)
	if err != nil {
		return function.Plan{}, err
	}
	text, err := a.apply(ctx, d.text)
	if err != nil {
		return function.Plan{}, err
	}
	r, changes := a.reporting(), value.NewDict()
	if text != d.text {
		changes.Set("diff", r.shown(d, text))
	} else if missing {
		changes.Set("new", string(a.Name))
	}
	if info, _ := look(d.path, true); info != nil {
		changes.Update(perms.Differences(info))
	}
	if changes.Len() == 0 {
		return function.Unchanged("No changes needed to be made"), nil
	}
	return function.Pending("Changes would be made", changes, func(ctx context.Context) (outcome function.Outcome, err error) {
		if missing {
			err = localfs.Replace(ctx, env, d.path, strings.NewReader(text), perms)
		} else if err = perms.Apply(d.path, false); err == nil && text != d.text {
			err = d.save(ctx, env, text, r.Backup)
		}
		if err != nil {
			return outcome, err
		}
		return function.Done("Changes were made", changes), nil
	}), nil
}

func line(ctx context.Context, env *function.Env, a struct {
	onePath
	lineEdit
},
) (value.Value, error) {
	d, err := openDocument(string(a.Path))
	if notFound(err) && a.Quiet {
		return false, nil
	} else if err != nil {
		return nil, err
	}
	text, err := a.apply(ctx, d.text)
	if err != nil || text == d.text {
		return false, err
	}
	return a.reporting().perform(ctx, env, d, text, env.Test)
}
