package pip

import (
	"context"
	"slices"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/linefile"
	"salt/state/value"
)

// packageList is a list of packages, or one text of them parted by commas.
type packageList []string

func (l *packageList) Bind(v value.Value) error {
	text, isText := v.(string)
	if !isText {
		*l = value.Texts(value.Listify(v))
		return nil
	}
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		if last := len(*l) - 1; last >= 0 && strings.IndexAny(part, "<>=!~") == 0 { // as in "django>=4,<5"
			(*l)[last] += "," + part
		} else if part != "" {
			*l = append(*l, part)
		}
	}
	return nil
}

type chosen struct {
	Packages     packageList `arg:"pkgs" doc:"The packages, as a list or parted by commas."`
	Requirements []string    `arg:"requirements" doc:"A requirements file's path; for pip.install, or its salt:// URL."`
}

// ran describes pip's end, as cmd.run_all does.
func ran(out string, err error) function.Result {
	report := value.NewDict("retcode", 0, "stdout", strings.TrimSpace(out), "stderr", "")
	if err == nil {
		return function.Result{Value: report}
	}
	report.Update(value.NewDict("retcode", 1, "stderr", files.RedactURL(err.Error())))
	return function.Result{Value: report, Retcode: 1}
}

func install(ctx context.Context, env *function.Env, a struct {
	chosen
	Pip
	Editable []string `arg:"editable" doc:"A project to install in editable mode."`
	Index
	manner
	Saltenv string `arg:"saltenv" doc:"The saltenv of a salt:// URL."`
}) (function.Result, error) {
	i := a.installation(a.Index)
	i.Packages, i.Requirements, i.Editable = a.Packages, a.Requirements, a.Editable
	env = env.Derive()
	env.Saltenv = env.SaltenvOr(a.Saltenv)
	return ran(a.install(ctx, env, i)), context.Cause(ctx)
}

func uninstall(ctx context.Context, env *function.Env, a struct {
	chosen
	Pip
}) (function.Result, error) {
	args := []string{"uninstall", "--yes"}
	for _, path := range a.Requirements {
		args = append(args, "--requirement="+path)
	}
	return ran(a.run(ctx, env, slices.Concat(args, []string{"--"}, a.Packages)...)), context.Cause(ctx)
}

func freeze(ctx context.Context, env *function.Env, a Pip) ([]string, error) {
	out, err := a.run(ctx, env, "freeze", "--all")
	return linefile.Split(out), err
}

func pipVersion(ctx context.Context, env *function.Env, a Pip) (string, error) {
	out, err := a.run(ctx, env, "--version")
	return append(strings.Fields(out), "", "")[1], err
}

func isInstalled(ctx context.Context, env *function.Env, a struct {
	Name string `arg:"pkgname,required" doc:"The package."`
	Pip
}) (bool, error) {
	installed, err := a.List(ctx, env, "")
	_, found := lookup(installed, a.Name)
	return found, err
}
