package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"salt/state/bind"
	"salt/state/fetch"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/cmd"
	"salt/state/need"
	"salt/state/proc"
)

type patchArgs struct {
	nameArg
	Source files.Choices `arg:"source,required" doc:"The patch."`
	fetch.Verification
	Template bind.TextOrFalse `arg:"template" doc:"The engine to render it with."`
	fetch.Variables
	Options    string `arg:"options" doc:"More options for patch."`
	RejectFile string `arg:"reject_file" doc:"Where a real run saves the hunks that do not fit."`
	Strip      *int   `arg:"strip" doc:"For a folder: how many leading parts of the patch's paths to drop."`
	Saltenv    string `arg:"saltenv" doc:"The saltenv of the patch."`
}

func hasOption(options []string, prefixes ...string) bool {
	return slices.ContainsFunc(options, func(option string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(option, prefix) })
	})
}

// runPatch applies a patch file forward only, leaving no reject file unless asked for one.
func runPatch(ctx context.Context, env *function.Env, target, patchFile string, options ...string) (cmd.Report, error) {
	if env.Proc.Which("patch") == "" {
		return cmd.Report{}, need.Missing(need.Program, "patch", "patch executable not found on minion")
	}
	argv := slices.Concat([]string{"patch", "--forward"}, options, []string{"-i", patchFile})
	if !hasOption(options, "-r", "--reject-file") {
		argv = append(argv, "--reject-file=-")
	}
	if !localfs.IsDir(target) {
		return cmd.Tool(ctx, env, append(argv, "--", target)...)
	}
	if !hasOption(options, "-p", "--strip") {
		argv = append(argv, "--strip=0")
	}
	return cmd.Tool(ctx, env, append(argv, "-d", target)...)
}

// withPatchFile runs act on a temporary file that holds text.
func withPatchFile[R any](text string, act func(path string) (R, error)) (result R, err error) {
	file, err := os.CreateTemp("", "__salt.tmp.*.patch")
	if err != nil {
		return result, err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	if err = cmp.Or(err, file.Close()); err != nil {
		return result, err
	}
	return act(file.Name())
}

func (a *patchArgs) options(name string) ([]string, error) {
	options, err := proc.Split(a.Options)
	switch {
	case err != nil:
		return nil, err
	case !localfs.Exists(name):
		return nil, need.Missing(need.Path, name, "%s does not exist", name)
	case hasOption(options, "-N", "--forward", "-r", "--reject-file", "-o", "--output"):
		return nil, errors.New("The following CLI options are not allowed: -N, --forward, -r, --reject-file, -o, --output")
	case a.RejectFile != "" && (!filepath.IsAbs(a.RejectFile) || !localfs.IsDir(filepath.Dir(a.RejectFile))):
		return nil, fmt.Errorf("reject_file '%s' must be an absolute path in an existing directory", a.RejectFile)
	case a.Strip != nil && !hasOption(options, "-p", "--strip"):
		options = append(options, "-p"+strconv.Itoa(*a.Strip))
	}
	return options, nil
}

func planPatch(ctx context.Context, env *function.Env, a patchArgs) (function.Plan, error) {
	name, err := a.absolute()
	if err != nil {
		return function.Plan{}, err
	}
	options, err := a.options(name)
	if err != nil {
		return function.Plan{}, err
	}
	from, err := a.Resolve(ctx, env, a.Source, env.SaltenvOr(a.Saltenv), name)
	if err != nil {
		return function.Plan{}, err
	}
	text, err := readSource(ctx, env, from, a.Template, a.Variables)
	if err != nil {
		return function.Plan{}, err
	}
	run := func(ctx context.Context, more ...string) (cmd.Report, error) {
		return withPatchFile(text, func(path string) (cmd.Report, error) {
			return runPatch(ctx, env, name, path, slices.Concat(options, more)...)
		})
	}
	trial, err := run(ctx, "--dry-run")
	if err != nil {
		return function.Plan{}, err
	}
	if trial.Retcode == 0 {
		return function.Pending("The patch would be applied", trial.Dict(), func(ctx context.Context) (function.Outcome, error) {
			report, err := run(ctx)
			if report.Retcode != 0 {
				return function.Outcome{Verdict: function.Failure, Comment: "Failed to apply patch", Changes: report.Dict()}, err
			}
			return function.Done("Patch successfully applied", report.Dict()), err
		}), nil
	}
	if reverse, err := run(ctx, "--dry-run", "-R", "-f"); err != nil || reverse.Retcode == 0 {
		return function.Unchanged("Patch was already applied"), err
	}
	plan := function.Refused("Patch would not apply cleanly, no changes made. Results of dry-run are below.\n\n%s", strings.TrimSpace(trial.Stdout+"\n"+trial.Stderr))
	if misfit := plan.Outcome; a.RejectFile != "" {
		plan.Apply = func(ctx context.Context) (function.Outcome, error) {
			_, err := run(ctx, "-r", a.RejectFile, "-o", os.DevNull)
			return misfit, err
		}
	}
	return plan, nil
}

func patch(ctx context.Context, env *function.Env, a struct {
	Original string `arg:"originalfile,required" doc:"The file or folder to patch."`
	Patch    string `arg:"patchfile,required" doc:"The path of the patch."`
	Options  string `arg:"options" doc:"More options for patch."`
	DryRun   bool   `arg:"dry_run" doc:"Change nothing."`
},
) (function.Result, error) {
	options, err := proc.Split(a.Options)
	if err != nil {
		return function.Result{}, err
	}
	if a.DryRun {
		options = append(options, "--dry-run")
	}
	report, err := runPatch(ctx, env, a.Original, a.Patch, options...)
	return function.Result{Value: report.Dict(), Retcode: report.Retcode}, err
}
