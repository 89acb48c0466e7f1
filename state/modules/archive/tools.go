package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/fetch"
	"salt/state/function"
	"salt/state/proc"
	"salt/state/regex"
	"salt/state/value"
)

// names is a list, or one text with commas in it.
type names []string

// Bind implements bind.Binder.
func (n *names) Bind(v value.Value) error {
	*n = value.Texts(value.Listify(v))
	if text, isText := v.(string); isText {
		*n = strings.Split(text, ",")
		for i, name := range *n {
			(*n)[i] = strings.TrimSpace(name)
		}
	}
	return nil
}

type templated struct {
	Template string `arg:"template" doc:"The engine to render the paths with."`
}

func (t templated) render(ctx context.Context, env *function.Env, sources names, paths ...*string) (err error) {
	for i := range sources {
		paths = append(paths, &sources[i])
	}
	for i := 0; t.Template != "" && err == nil && i < len(paths); i++ {
		*paths[i], err = fetch.RenderText(ctx, env, *paths[i], env.SaltenvOr(""), t.Template, nil)
	}
	return err
}

type asUser struct {
	Runas string `arg:"runas" doc:"The user to run as."`
}

type inFolder struct {
	Cwd string `arg:"cwd" doc:"The folder that relative paths are in."`
}

// expand replaces each glob with the paths that it matches.
func (f inFolder) expand(sources names) (paths []string) {
	for _, source := range sources {
		if !regex.IsGlob(source) {
			paths = append(paths, source)
			continue
		}
		base := ""
		if !filepath.IsAbs(source) && f.Cwd != "" {
			base = filepath.Clean(f.Cwd) + "/"
		}
		matches, _ := filepath.Glob(base + source) // a malformed pattern matches nothing
		for _, match := range matches {
			if !strings.HasPrefix(filepath.Base(match), ".") || strings.HasPrefix(filepath.Base(source), ".") {
				// A file's own name must not be taken for an option.
				paths = append(paths, operand(strings.TrimPrefix(match, base)))
			}
		}
	}
	return paths
}

func operand(path string) string {
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}

// runTool returns a tool's lines, with its exit status as the retcode.
func (u asUser) runTool(ctx context.Context, env *function.Env, cwd string, argv ...string) (function.Result, error) {
	options := value.NewDict("python_shell", false, "runas", u.Runas, "cwd", cwd, "output_loglevel", "quiet")
	returned, err := env.Call(ctx, "cmd.run", []value.Value{value.Strings(argv)}, options)
	text, _ := returned.Value.(string)
	returned.Value = slices.Collect(value.Lines(text, false))
	return returned, err
}

func runTar(ctx context.Context, env *function.Env, a struct {
	Options string `arg:"options,required" doc:"What stands before the archive, such as czf."`
	File    string `arg:"tarfile,required" doc:"The archive."`
	Sources names  `arg:"sources" doc:"The paths or globs to pack, or the members to extract."`
	Dest    string `arg:"dest" doc:"The folder to extract into."`
	inFolder
	templated
	asUser
}) (function.Result, error) {
	if strings.TrimSpace(a.Options) == "" {
		return function.Result{}, errors.New("Tar options can not be empty")
	}
	if err := a.render(ctx, env, a.Sources, &a.File, &a.Dest, &a.Cwd); err != nil {
		return function.Result{}, err
	}
	argv := slices.Concat([]string{"tar"}, strings.Fields(a.Options), []string{a.File})
	if a.Dest != "" {
		argv = append(argv, "-C", a.Dest) // it applies only to the names after it
	}
	return a.runTool(ctx, env, a.Cwd, append(argv, a.expand(a.Sources)...)...)
}

type compressor string

func (tool compressor) run(ctx context.Context, env *function.Env, a struct {
	File string `arg:"sourcefile,required,alias=gzipfile" doc:"The file."`
	templated
	asUser
	Options string `arg:"options" doc:"Options for the tool."`
}) (function.Result, error) {
	options, err := proc.Split(a.Options)
	if err = cmp.Or(err, a.render(ctx, env, nil, &a.File)); err != nil {
		return function.Result{}, err
	}
	return a.runTool(ctx, env, "", slices.Concat([]string{string(tool)}, options, []string{"--", a.File})...)
}

type packArgs struct {
	File    string `arg:"zip_file,required,alias=rarfile" doc:"The archive to make."`
	Sources names  `arg:"sources,required" doc:"The paths or globs to pack."`
	templated
	inFolder
	asUser
}

func (a packArgs) runWith(ctx context.Context, env *function.Env, argv ...string) (function.Result, error) {
	if err := a.render(ctx, env, a.Sources, &a.File, &a.Cwd); err != nil {
		return function.Result{}, err
	}
	return a.runTool(ctx, env, a.Cwd, slices.Concat(argv, []string{operand(a.File)}, a.expand(a.Sources))...)
}

func runZip(ctx context.Context, env *function.Env, a packArgs) (function.Result, error) {
	return a.runWith(ctx, env, "zip", "-r")
}

func runRar(ctx context.Context, env *function.Env, a packArgs) (function.Result, error) {
	return a.runWith(ctx, env, "rar", "a", "-idp")
}

type unpackPaths struct {
	File     string `arg:"zip_file,required,alias=rarfile" doc:"The archive."`
	Dest     string `arg:"dest,required" doc:"The folder to extract into."`
	Excludes names  `arg:"excludes" doc:"The members to leave out."`
}

type trimming struct {
	Trim value.Value `arg:"trim_output" doc:"Return only so many lines; True means 100."`
}

func (t trimming) trimmed(lines []string) []string {
	kept := trim(lines, t.Trim)
	if len(kept) < len(lines) {
		return append(slices.Clip(kept), fmt.Sprintf("List trimmed after %d files.", len(kept)))
	}
	return lines
}

type unzipArgs struct {
	unpackPaths
	Options string `arg:"options" doc:"Options for the program unzip, which then does the extracting."`
	templated
	asUser
	trimming
	Password string `arg:"password" doc:"The password. Given to the program unzip, it shows in the process list."`
}

func runUnzip(ctx context.Context, env *function.Env, a unzipArgs) ([]string, error) {
	options, err := proc.Split(a.Options)
	if err = cmp.Or(err, a.render(ctx, env, nil, &a.File, &a.Dest)); err != nil {
		return nil, err
	}
	argv := []string{"unzip"}
	if a.Password != "" {
		argv = append(argv, "-P", a.Password)
	}
	argv = slices.Concat(argv, options, []string{operand(a.File), "-d", a.Dest})
	if len(a.Excludes) > 0 {
		argv = slices.Concat(argv, []string{"-x"}, a.Excludes)
	}
	returned, err := a.runTool(ctx, env, "", argv...)
	lines, _ := returned.Value.([]string)
	if err == nil && returned.Retcode != 0 {
		err = errors.New(strings.Join(lines, "\n"))
	}
	return a.trimmed(lines), err
}

func runUnrar(ctx context.Context, env *function.Env, a struct {
	unpackPaths
	templated
	asUser
	trimming
}) (function.Result, error) {
	if err := a.render(ctx, env, nil, &a.File, &a.Dest); err != nil {
		return function.Result{}, err
	}
	argv := []string{cmp.Or(env.Proc.Which("unrar"), "rar"), "x", "-idp"}
	for _, name := range a.Excludes {
		argv = append(argv, "-x"+name)
	}
	returned, err := a.runTool(ctx, env, "", append(argv, operand(a.File), strings.TrimSuffix(a.Dest, "/")+"/")...)
	lines, _ := returned.Value.([]string)
	returned.Value = a.trimmed(lines)
	return returned, err
}
