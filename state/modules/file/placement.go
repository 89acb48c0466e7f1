package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/cmd"
	"salt/state/proc"
	"salt/state/store"
	"salt/state/value"
)

// writeArgs is the arguments that say how new content is put in place and reported.
type writeArgs struct {
	Backup         bind.TextOrFalse `arg:"backup" doc:"With 'minion', keep the old content in the cache, for file.restore_backup."`
	ShowChanges    bool             `arg:"show_changes,alias=show_diff" default:"true" doc:"Report a diff."`
	NewFileDiff    bool             `arg:"new_file_diff" doc:"Report a diff for a new file too."`
	FollowSymlinks bool             `arg:"follow_symlinks" default:"true" doc:"Manage the file that a symlink leads to, instead of replacing the link."`
	CheckCmd       []string         `arg:"check_cmd" doc:"A command that must accept the new content, whose temporary path is its last argument."`
	TmpDir         string           `arg:"tmp_dir" doc:"The folder for check_cmd's temporary file."`
	TmpExt         string           `arg:"tmp_ext" doc:"The ending of that file's name."`
	IgnoreOrder    bool             `arg:"ignore_ordering" doc:"Do not set off watchers for lines that only moved."`
	IgnoreSpace    bool             `arg:"ignore_whitespace" doc:"Do not set off watchers for white space at the ends of lines; implies ignore_ordering."`
	IgnoreComments []string         `arg:"ignore_comment_characters" doc:"Do not set off watchers for comments that start so; implies ignore_ordering."`
}

// placement is one file as it should be: the last stage of managed, serialize and recurse.
type placement struct {
	writeArgs
	name     string
	content  *content // nil leaves that of an existing file alone
	perms    localfs.Perms
	attrs    *string
	makeDirs bool
	dirMode  localfs.Mode
}

// found is what stands at a placement's name.
type found struct {
	path string      // after any symlink that is followed
	info fs.FileInfo // nil if nothing
}

func find(name string, follow bool) (found, error) {
	info, err := look(name, false)
	if isSymlink(info) && (follow || localfs.IsDir(name)) {
		name = localfs.RealPath(name)
		info, err = look(name, true)
	}
	return found{name, info}, err
}

// drift is how a file differs from its placement.
type drift struct {
	changes  *value.Dict
	rewrite  bool
	cosmetic bool // the new content differs only in ways that watchers were told to ignore
}

func (p *placement) plan(ctx context.Context, env *function.Env, at found) (function.Plan, error) {
	if at.info != nil && at.info.IsDir() {
		return function.Refused("Specified target %s is a directory", p.name), nil
	}
	d, err := p.compare(ctx, env, at)
	if err != nil {
		return function.Plan{}, err
	}
	if at.info != nil && d.changes.Len() == 0 {
		if env.Test {
			return function.Unchanged("The file %s is in the correct state", p.name), nil
		}
		return function.Plan{Outcome: function.Done("File "+p.name+" is in the correct state", nil)}, nil
	}
	predicted := d.changes
	if at.info == nil && (!p.NewFileDiff || predicted.Len() == 0) {
		predicted = value.NewDict("newfile", p.name)
	}
	comment := "The file " + p.name + " is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states."
	plan := function.Pending(comment, predicted, func(ctx context.Context) (function.Outcome, error) { return p.apply(ctx, env, at, d) })
	plan.Extra = d.extra()
	return plan, nil
}

func (d drift) extra() *value.Dict {
	if d.cosmetic {
		return value.NewDict("skip_req", true)
	}
	return nil
}

func (p *placement) compare(ctx context.Context, env *function.Env, at found) (d drift, err error) {
	if at.info == nil {
		d = drift{changes: value.NewDict(), rewrite: true}
		if p.content != nil && p.NewFileDiff {
			err = p.describe(ctx, env, at, &d)
		}
		return d, err
	}
	if p.content != nil {
		same := false
		if at.info.Mode().IsRegular() {
			same, err = p.content.heldBy(ctx, env, at.path, at.info)
		} else if !isSymlink(at.info) {
			err = fmt.Errorf("Specified target %s is not a regular file", at.path)
		}
		if err == nil && !same {
			d = drift{changes: value.NewDict(), rewrite: true}
			err = p.describe(ctx, env, at, &d)
		}
		if err != nil {
			return d, err
		}
	}
	if differences := p.perms.Differences(at.info); differences != nil {
		d.changes, d.cosmetic = value.Merge(d.changes.Copy(), differences, false), false
	}
	if p.attrs != nil && !isSymlink(at.info) {
		current, err := attributes(ctx, env, at.path)
		if err != nil {
			return d, err
		}
		if added, removed := attributeChanges(current, *p.attrs); added+removed != "" {
			d.changes = value.Merge(d.changes.Copy(), value.NewDict("attrs", value.NewDict("old", current, "new", *p.attrs)), false)
		}
	}
	return d, nil
}

// describe adds the change of content to d.
func (p *placement) describe(ctx context.Context, env *function.Env, at found, d *drift) (err error) {
	info, diff := at.info, ""
	if isSymlink(info) {
		if info, _ = look(at.path, true); info != nil && !info.Mode().IsRegular() {
			info = nil
		}
	}
	lenient := at.info != nil && (p.IgnoreOrder || p.IgnoreSpace || len(p.IgnoreComments) > 0)
	hidden := ""
	if value.Truthy(env.Opts.Get("obfuscate_templates")) {
		hidden = "<Obfuscated Template>"
	} else if !p.ShowChanges {
		hidden = "<show_changes=False>"
	}
	if hidden == "" || lenient {
		diff, err = p.content.diff(ctx, env, at.path, info)
	}
	if isSymlink(at.info) && (diff == "" || p.content.copied) {
		diff = "Replace symbolic link with regular file"
	}
	d.cosmetic = lenient && p.onlyCosmetic(diff)
	d.changes.Set("diff", cmp.Or(hidden, diff, "New file"))
	return err
}

// onlyCosmetic reports whether a diff adds just the lines that it removes, apart from what is ignored.
func (w *writeArgs) onlyCosmetic(diff string) bool {
	body, isDiff := strings.CutPrefix(diff, "--- \n+++ \n")
	sides := map[byte][]string{}
	for line := range strings.Lines(body) {
		text := strings.TrimSuffix(line[1:], "\n")
		for _, mark := range w.IgnoreComments {
			text, _, _ = strings.Cut(text, mark)
		}
		if w.IgnoreSpace {
			text = strings.TrimSpace(text)
		}
		if text != "" {
			sides[line[0]] = append(sides[line[0]], text)
		}
	}
	slices.Sort(sides['+'])
	slices.Sort(sides['-'])
	return isDiff && slices.Equal(sides['+'], sides['-'])
}

func (p *placement) apply(ctx context.Context, env *function.Env, at found, d drift) (function.Outcome, error) {
	outcome := function.Outcome{Comment: "File " + p.name + " updated", Changes: d.changes, Extra: d.extra()}
	if d.rewrite {
		if err := p.check(ctx, env, at); err != nil {
			return function.Outcome{Extra: value.NewDict("skip_watch", true)}, err
		}
	}
	if p.attrs != nil && at.info != nil && !isSymlink(at.info) {
		// An immutable or append-only file allows no other change.
		if err := setAttributes(ctx, env, at.path, func(current string) string { return without(current, "ia") }); err != nil {
			return function.Outcome{}, err
		}
	}
	var err error
	if d.rewrite {
		err = p.write(ctx, env, at)
	} else {
		err = p.perms.Apply(at.path, false)
	}
	if p.attrs != nil && localfs.IsFile(at.path) {
		err = cmp.Or(err, setAttributes(ctx, env, at.path, func(string) string { return *p.attrs }))
	}
	if err != nil {
		return function.Outcome{}, err
	}
	if at.info == nil {
		p.reportNew(env, &outcome)
	}
	return outcome, nil
}

func (p *placement) write(ctx context.Context, env *function.Env, at found) error {
	dirPerms := p.perms.WithMode(cmp.Or(p.dirMode, p.perms.Mode.Searchable()))
	if err := ensureParent(env, at.path, p.makeDirs, dirPerms, "Parent directory not present"); err != nil {
		return err
	}
	reader, err := cmp.Or(p.content, inline("")).open(ctx, env)
	if err != nil {
		return err
	}
	defer reader.Close()
	mode := cmp.Or(string(p.Backup), env.Opts.Text("backup_mode"))
	if at.info != nil && at.info.Mode().IsRegular() && (mode == "minion" || mode == "both") {
		if err := backUp(ctx, env, at.path); err != nil {
			return fmt.Errorf("Failed to back up %s: %w", at.path, err)
		}
	}
	perms := p.perms
	if target, _ := look(at.path, true); isSymlink(at.info) && target != nil && target.Mode().IsRegular() && !perms.Mode.Given() {
		perms.Mode = localfs.ModeOf(target.Mode().Perm()) // what was private behind the link stays so
	}
	if err := localfs.Replace(ctx, env, at.path, reader, perms); err != nil {
		return fmt.Errorf("Failed to commit change: %w", err)
	}
	return nil
}

// reportNew lists a new file's changes as Salt does, whose files start out with mode 0600.
func (p *placement) reportNew(env *function.Env, outcome *function.Outcome) {
	perms := p.perms
	if p.content == nil {
		outcome.Comment = "Empty file"
		outcome.Changes.Set("new", "file "+p.name+" created")
	} else if !outcome.Changes.Has("diff") {
		outcome.Changes.Set("diff", "New file")
	}
	if p.content != nil && p.content.copied && !perms.Mode.Given() {
		perms.Mode = localfs.ModeOf(0o666 &^ localfs.Umask(env))
	}
	outcome.Changes.Update(perms.DifferencesFromNew(0o600))
}

// check shows check_cmd the new content, in a file with the owner and mode that it will have.
func (p *placement) check(ctx context.Context, env *function.Env, at found) error {
	if len(p.CheckCmd) == 0 || p.CheckCmd[0] == "" {
		return nil
	}
	reader, err := cmp.Or(p.content, inline("")).open(ctx, env)
	if err != nil {
		return err
	}
	defer reader.Close()
	trial, err := os.CreateTemp(p.TmpDir, "__salt.tmp.*"+p.TmpExt)
	if err != nil {
		return fmt.Errorf("Unable to check_cmd file: %w", err)
	}
	defer os.Remove(trial.Name())
	if err = files.Copy(trial, reader); err == nil && at.info != nil && !isSymlink(at.info) {
		err = localfs.PermsOf(at.info).WithMode(cmp.Or(p.perms.Mode, localfs.ModeOf(at.info.Mode().Perm()))).ApplyTo(trial)
	}
	if err = cmp.Or(err, p.perms.ApplyTo(trial), store.CloseWritten(trial)); err != nil {
		return fmt.Errorf("Unable to check_cmd file: %w", err)
	}
	for _, line := range p.CheckCmd {
		argv, err := proc.Split(line)
		if err != nil {
			return fmt.Errorf("check_cmd: %w", err)
		}
		report, err := cmd.Tool(ctx, env, append(argv, trial.Name())...)
		if err != nil {
			report.Stderr = err.Error()
		}
		if err != nil || report.Retcode != 0 {
			said := slices.DeleteFunc([]string{"check_cmd execution failed", report.Stdout, report.Stderr}, func(s string) bool { return s == "" })
			return errors.New(strings.Join(said, "\n"))
		}
	}
	return nil
}
