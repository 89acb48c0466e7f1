// Package pip manages Python packages through pip. What it reports as changed
// is the difference between pip's lists before and after.
package pip

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/value"
)

// Module returns the pip functions and states.
func Module() function.Module {
	return function.Module{
		Name: "pip",
		Functions: []function.Function{
			function.Query("list", "Return the installed packages with their versions.", list),
			function.Query("freeze", "List them as the lines of a requirements file.", freeze),
			function.Query("is_installed", "Say whether a package is installed.", isInstalled),
			function.Query("version", "Return the version of pip.", pipVersion),
			function.Define("install", "Run pip install.", install),
			function.Define("uninstall", "Run pip uninstall.", uninstall),
		},
		States: []function.State{
			function.DefineState("installed", "Install packages, or a requirements file.", planInstalled),
			function.DefineState("removed", "Uninstall a package.", planRemoved),
		},
	}
}

// Pip is the arguments that say which pip runs, and how.
type Pip struct {
	BinEnv  bind.TextOrFalse `arg:"bin_env,alias=pip_bin" doc:"A virtualenv, a Python or a pip; by default python3."`
	User    string           `arg:"user" doc:"The user to run pip as."`
	Cwd     string           `arg:"cwd" doc:"The folder to run it in."`
	EnvVars *value.Dict      `arg:"env_vars" doc:"Variables to set for it."`
	UseVT   bool             `arg:"use_vt" doc:"Has no effect: pip's output is not streamed."`
}

func (p Pip) run(ctx context.Context, env *function.Env, args ...string) (string, error) {
	program := []string{string(p.BinEnv)}
	switch binEnv := string(p.BinEnv); {
	case binEnv == "":
		program = []string{"python3", "-m", "pip"}
	case localfs.IsDir(binEnv):
		program = []string{filepath.Join(binEnv, "bin", "python"), "-m", "pip"}
	case strings.Contains(filepath.Base(binEnv), "python"):
		program = []string{binEnv, "-m", "pip"}
	}
	command := proc.Command{Argv: append(program, args...), User: p.User, Dir: p.Cwd, Env: []string{"PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_NO_INPUT=1"}}
	if command.Dir == "" {
		command.Dir = "/" // python -m imports from the folder that it runs in
	}
	for name := range p.EnvVars.All() {
		command.Env = append(command.Env, value.Str(name)+"="+p.EnvVars.Text(name))
	}
	result, err := env.Proc.Check(ctx, command)
	return result.Stdout, err
}

// Package is an installed package.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

func (p Package) String() string { return p.Name + "==" + p.Version }

// List returns what is installed: in the folder target if that is not "".
func (p Pip) List(ctx context.Context, env *function.Env, target string) (installed []Package, err error) {
	args := []string{"list", "--format=json"}
	if target != "" {
		args = append(args, "--path="+target)
	}
	out, err := p.run(ctx, env, args...)
	if err == nil {
		err = json.NewDecoder(strings.NewReader(out)).Decode(&installed)
	}
	return installed, err
}

func lookup(installed []Package, name string) (Package, bool) {
	if i := slices.IndexFunc(installed, func(p Package) bool { return normalName(p.Name) == normalName(name) }); i >= 0 {
		return installed[i], true
	}
	return Package{}, false
}

// Subtract returns the packages of a that b lacks, or has in another version.
func Subtract(a, b []Package) (names []string) {
	for _, p := range a {
		if !slices.Contains(b, p) {
			names = append(names, p.String())
		}
	}
	return names
}

func list(ctx context.Context, env *function.Env, a struct {
	Prefix string `arg:"prefix" doc:"List only the names that start so."`
	Pip
},
) (*value.Dict, error) {
	installed, err := a.List(ctx, env, "")
	versions := value.NewDict()
	for _, p := range installed {
		if strings.HasPrefix(strings.ToLower(p.Name), strings.ToLower(a.Prefix)) {
			versions.Set(p.Name, p.Version)
		}
	}
	return versions, err
}

// Index is the arguments that say where packages come from.
type Index struct {
	URL       string      `arg:"index_url" doc:"The package index."`
	ExtraURLs []string    `arg:"extra_index_url" doc:"More indexes."`
	FindLinks []string    `arg:"find_links" doc:"Folders or pages of packages."`
	NoIndex   bool        `arg:"no_index" doc:"Use find_links alone."`
	Trusted   []string    `arg:"trusted_host" doc:"Hosts to use without valid HTTPS."`
	Proxy     string      `arg:"proxy" doc:"A proxy's URL."`
	Cert      string      `arg:"cert" doc:"A file of the authorities to trust."`
	Timeout   string      `arg:"timeout" doc:"The socket timeout, in seconds."`
	Pre       bool        `arg:"pre_releases" doc:"Accept pre-releases."`
	NoDeps    bool        `arg:"no_deps" doc:"Leave dependencies out."`
	NoBinary  []string    `arg:"no_binary" doc:"Packages to build from source, or :all:."`
	ExtraArgs value.Value `arg:"extra_args" doc:"More arguments for pip install: a list of words, or of dicts from option to value."`
}

// Installation is one run of pip install.
type Installation struct {
	Index
	Packages, Editable, Requirements []string
	Target, CacheDir, ExistsAction   string
	Upgrade, Force, Fresh, NoCache   bool
}

func (i Installation) arguments() []string {
	args := []string{"install"}
	for _, option := range []struct {
		name   string
		values []string
	}{
		{"index-url", []string{i.URL}}, {"extra-index-url", i.ExtraURLs}, {"find-links", i.FindLinks}, {"trusted-host", i.Trusted},
		{"proxy", []string{i.Proxy}}, {"cert", []string{i.Cert}}, {"timeout", []string{i.Timeout}}, {"no-binary", i.NoBinary},
		{"target", []string{i.Target}}, {"cache-dir", []string{i.CacheDir}}, {"exists-action", []string{i.ExistsAction}}, {"editable", i.Editable},
	} {
		for _, text := range option.values {
			if text != "" {
				args = append(args, "--"+option.name+"="+text)
			}
		}
	}
	for name, set := range map[string]bool{"no-index": i.NoIndex, "pre": i.Pre, "no-deps": i.NoDeps, "upgrade": i.Upgrade,
		"force-reinstall": i.Force, "ignore-installed": i.Fresh, "no-cache-dir": i.NoCache} {
		if set {
			args = append(args, "--"+name)
		}
	}
	for _, extra := range value.Listify(i.ExtraArgs) {
		pairs, isPairs := extra.(*value.Dict)
		for option, v := range pairs.All() {
			args = append(args, value.Str(option), value.Str(v))
		}
		if !isPairs {
			args = append(args, value.Str(extra))
		}
	}
	return args
}

// Install runs pip install.
func (p Pip) Install(ctx context.Context, env *function.Env, i Installation) error {
	_, err := p.install(ctx, env, i)
	return err
}

// Satisfied reports whether pip is sure that Install would do nothing.
func (p Pip) Satisfied(ctx context.Context, env *function.Env, i Installation) bool {
	out, err := p.install(ctx, env, i, "--dry-run", "--no-cache-dir") // a pip before 22.2 refuses
	return err == nil && !strings.Contains(out, "Would install")
}

func (p Pip) install(ctx context.Context, env *function.Env, i Installation, more ...string) (string, error) {
	args := append(i.arguments(), more...)
	for _, requirements := range i.Requirements {
		if strings.HasPrefix(requirements, "salt://") {
			dir, err := os.MkdirTemp("", "__salt.tmp.*")
			if err != nil {
				return "", err
			}
			defer os.RemoveAll(dir)
			if requirements, err = p.stage(ctx, env, requirements, dir); err != nil {
				return "", err
			}
		}
		args = append(args, "--requirement="+requirements)
	}
	out, err := p.run(ctx, env, slices.Concat(args, []string{"--"}, i.Packages)...)
	if err != nil {
		return out, fmt.Errorf("%s", files.RedactURL(err.Error()))
	}
	return out, nil
}

// stage copies a served requirements file, and those that it includes, into dir, where pip's user can read them.
func (p Pip) stage(ctx context.Context, env *function.Env, source, dir string) (string, error) {
	first, saltenv, _ := files.SplitURL(source, env.SaltenvOr(""))
	for queue := []string{first}; len(queue) > 0; queue = queue[1:] {
		data, err := env.Files.Read(ctx, saltenv, queue[0])
		if err != nil {
			return "", fmt.Errorf("pip requirements file: %w", err)
		}
		path := filepath.Join(dir, filepath.Join("/", queue[0]))
		if localfs.Exists(path) {
			continue
		}
		if err := localfs.MakeDirs(env, filepath.Dir(path), localfs.Perms{Mode: localfs.ModeOf(0o755)}); err != nil {
			return "", err
		}
		if err := localfs.Replace(ctx, env, path, strings.NewReader(string(data)), localfs.Perms{Mode: localfs.ModeOf(0o644)}); err != nil {
			return "", err
		}
		for line := range strings.Lines(string(data)) {
			if words := strings.Fields(line); len(words) > 1 && slices.Contains([]string{"-r", "-c", "--requirement", "--constraint"}, words[0]) &&
				!filepath.IsAbs(words[1]) && !strings.Contains(words[1], "://") {
				queue = append(queue, filepath.Join(filepath.Dir(queue[0]), words[1]))
			}
		}
	}
	// Last, so that the user cannot redirect what was written.
	perms, err := localfs.Owner{User: p.User}.Resolve(env, localfs.Mode{})
	if err == nil {
		err = perms.Apply(dir, false)
	}
	return filepath.Join(dir, filepath.Join("/", first)), err
}
