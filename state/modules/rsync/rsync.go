// Package rsync copies trees with rsync. Its state plans with rsync's own dry run, so it reports only real differences.
package rsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/cmd"
	"salt/state/need"
	"salt/state/value"
)

// Module returns the rsync functions and state.
func Module() function.Module {
	return function.Module{
		Name: "rsync",
		Functions: []function.Function{
			function.Define("rsync", "Copy a tree, and return as cmd.run_all does.", rsync),
			function.Query("version", "Return the version of rsync.", version),
			function.Query("config", "Return the config of the rsync daemon.", config),
		},
		States: []function.State{function.DefineState("synchronized", "Have a folder match a source.", planSynchronized)},
	}
}

type options struct {
	Delete       bool     `arg:"delete" doc:"Delete what the source lacks."`
	Force        bool     `arg:"force" doc:"Replace a folder that is in a file's way."`
	Update       bool     `arg:"update" doc:"Leave files that are newer than the source's."`
	PasswordFile string   `arg:"passwordfile" doc:"A file with the password of an rsync daemon."`
	Exclude      []string `arg:"exclude" doc:"Patterns to leave out."`
	ExcludeFrom  string   `arg:"excludefrom" doc:"A file of such patterns."`
	DryRun       bool     `arg:"dryrun" doc:"Change nothing."`
	Shell        string   `arg:"rsh" doc:"The remote shell."`
	More         []string `arg:"additional_opts" doc:"More options for rsync."`
}

func (o options) program(source, destination string, more ...string) (cmd.Program, error) {
	if source == "" || destination == "" {
		return cmd.Program{}, errors.New("src and dst cannot be empty")
	}
	if strings.HasPrefix(source, "salt://") {
		return cmd.Program{}, errors.New("a salt:// source is not supported; use the state file.recurse")
	}
	argv := []string{"rsync", "-avz"}
	add := func(wanted bool, word string) {
		if wanted {
			argv = append(argv, word)
		}
	}
	add(o.Delete, "--delete")
	add(o.Force, "--force")
	add(o.Update, "--update")
	add(o.DryRun, "--dry-run")
	add(o.Shell != "", "--rsh="+o.Shell)
	add(o.PasswordFile != "", "--password-file="+o.PasswordFile)
	add(o.ExcludeFrom != "", "--exclude-from="+o.ExcludeFrom)
	for _, pattern := range o.Exclude {
		add(pattern != "", "--exclude="+pattern)
	}
	return cmd.Program{Argv: slices.Concat(argv, o.More, more, []string{"--", source, destination})}, nil
}

func rsync(ctx context.Context, env *function.Env, a struct {
	Source      string `arg:"src,required" doc:"What to copy."`
	Destination string `arg:"dst,required" doc:"Where to."`
	options
	Saltenv string `arg:"saltenv" doc:"Has no effect: a salt:// source is not supported."`
}) (function.Result, error) {
	p, err := a.program(a.Source, a.Destination)
	if err != nil {
		return function.Result{}, err
	}
	report, err := p.Run(ctx, env)
	return function.Result{Value: report.Dict(), Retcode: report.Retcode}, err
}

func version(ctx context.Context, env *function.Env, _ function.NoArgs) (string, error) {
	output, err := cmd.Program{Argv: []string{"rsync", "--version"}}.Output(ctx, env)
	if words := strings.Fields(output); len(words) > 2 {
		return words[2], err
	}
	return "", err
}

func config(_ context.Context, _ *function.Env, a struct {
	Path string `arg:"conf_path" default:"/etc/rsyncd.conf" doc:"The file."`
}) (string, error) {
	return localfs.ReadText(a.Path)
}

type synchronizedArgs struct {
	Name    string `arg:"name,required" doc:"The folder to fill."`
	Source  string `arg:"source,required" doc:"What to copy, as rsync takes it: with a last slash, the folder's content."`
	Prepare bool   `arg:"prepare" doc:"Make the folder if it is missing."`
	options
}

// mark starts the lines that name a path, among whatever else rsync prints.
const mark = "salt:"

func (a synchronizedArgs) run(ctx context.Context, env *function.Env) (function.Outcome, error) {
	p, err := a.program(a.Source, a.Name, "--out-format="+mark+"%o %i %n")
	if err != nil {
		return function.Outcome{}, err
	}
	output, err := p.Output(ctx, env)
	return parseReport(output), err
}

func parseReport(output string) function.Outcome {
	var copied, deleted, summary []string
	for line := range value.Lines(output, false) {
		item, isItem := strings.CutPrefix(line, mark)
		operation, rest, _ := strings.Cut(item, " ")
		const codes = len(">f.st...... ")
		switch {
		case isItem && operation == "del.":
			deleted = append(deleted, rest[min(codes, len(rest)):])
		case isItem:
			copied = append(copied, rest[min(codes, len(rest)):])
		case strings.HasPrefix(line, "sent ") || strings.HasPrefix(line, "total size"):
			summary = append(summary, strings.Split(line, "  ")...)
		}
	}
	outcome := function.Done("- "+strings.Join(summary, "\n- "), nil)
	if len(copied)+len(deleted) > 0 {
		outcome.Changes = value.NewDict("copied", listed(copied), "deleted", listed(deleted))
	}
	return outcome
}

func listed(paths []string) string {
	slices.Sort(paths)
	return cmp.Or(strings.Join(paths, "\n"), "N/A")
}

func planSynchronized(ctx context.Context, env *function.Env, a synchronizedArgs) (function.Plan, error) {
	if strings.HasPrefix(a.Source, "/") {
		if _, err := os.Lstat(a.Source); err != nil {
			return function.Plan{}, err
		}
	}
	missing := !localfs.Exists(a.Name)
	if missing && !a.Force && !a.Prepare {
		return function.Plan{}, need.Missing(need.Path, a.Name, "Destination directory %s was not found.", a.Name)
	}
	predicted := function.Done(fmt.Sprintf("Directory %s would be created and filled", a.Name), nil)
	if !missing {
		trial := a
		trial.DryRun = true
		var err error
		if predicted, err = trial.run(ctx, env); err != nil || predicted.Changes.Len() == 0 {
			return function.Plan{Outcome: function.Done(predicted.Comment, nil)}, err
		}
	}
	plan := function.Pending(predicted.Comment, predicted.Changes, func(ctx context.Context) (function.Outcome, error) {
		if a.Prepare {
			if err := localfs.MakeDirs(env, a.Name, localfs.Perms{}); err != nil {
				return function.Outcome{}, err
			}
		}
		return a.run(ctx, env)
	})
	if a.DryRun {
		plan.Apply, plan.Changes = nil, nil // so that nothing which watches it acts
	}
	return plan, nil
}
