package file

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"salt/state/bind"
	"salt/state/fetch"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/store"
	"salt/state/value"
)

// stageFunctions are the stages of file.managed, which a tree's own states call one by one.
func stageFunctions() []function.Function {
	return []function.Function{
		function.Query("source_list", "Return the first of the sources that exists, and its hash.", sourceList),
		function.Define("get_source_sum", "Return the hash that a source_hash stands for.", getSourceSum),
		function.Define("get_managed", "Fetch and render a source; return its path here, its hash, and any fault.",
			getManaged),
		function.Define("check_managed_changes", "Return the changes that file.managed would make.", checkManagedChanges),
		function.Define("check_managed", "Say whether file.managed would change anything, and what.", checkManaged),
		function.Define("manage_file", "Put a source in place, and return as the state file.managed does.", manageFile),
		function.Define("check_perms", "Give a path its owner and mode, and note the changes in a state's return.",
			checkPerms),
		function.Define("apply_template_on_contents", "Render a text as a template.", applyTemplate),
		function.Define("get_diff", "Return the difference between two files or sources.", getDiff),
	}
}

func sourceList(ctx context.Context, env *function.Env, a struct {
	Source  value.Value `arg:"source,required" doc:"A source, or a list of them, each perhaps with its hash."`
	Hash    value.Value `arg:"source_hash,required" doc:"The hash of those that have none."`
	Saltenv string      `arg:"saltenv,required" doc:"The saltenv."`
},
) (value.Tuple, error) {
	if _, isList := value.Items(a.Source); !isList {
		return value.Tuple{a.Source, a.Hash}, nil
	}
	var choices files.Choices
	if err := choices.Bind(a.Source); err != nil {
		return nil, err
	}
	choice, err := env.Files.Choose(ctx, choices, env.SaltenvOr(a.Saltenv), files.Download{Opts: env.Opts})
	if choice.Hash != "" {
		a.Hash = choice.Hash
	}
	return value.Tuple{choice.URL, a.Hash}, err
}

func sumOf(digest files.Digest) *value.Dict {
	return value.NewDict("hash_type", digest.Type, "hsum", digest.Sum)
}

// asManaged binds a function's arguments as those of the state, which has the same names.
func asManaged(own any, more *value.Dict) (managedArgs, error) {
	arguments := more.Copy()
	for key, v := range value.DictFrom(own).All() {
		if v != nil {
			arguments.Set(key, v)
		}
	}
	var a managedArgs
	for _, key := range []string{"seuser", "serole", "setype", "serange"} {
		if value.Truthy(arguments.Get(key)) {
			return a, fmt.Errorf("'%s' is not supported; remove it", key)
		}
	}
	if err := bind.Settings(&a, arguments); err != nil {
		return a, err
	}
	return a, a.validate()
}

func getSourceSum(ctx context.Context, env *function.Env, a struct {
	Name     value.Value `arg:"file_name" salt:"name" default:"/" doc:"The file that the source is for."`
	Source   value.Value `arg:"source" salt:"source" doc:"The source."`
	Hash     value.Value `arg:"source_hash,required" salt:"source_hash" doc:"A hash, or the URL of a file of hashes."`
	HashName value.Value `arg:"source_hash_name" salt:"source_hash_name" doc:"The name to look for in that file."`
	Saltenv  value.Value `arg:"saltenv" salt:"saltenv" doc:"The saltenv."`
	More     *value.Dict `arg:"**" doc:"verify_ssl and the arguments for signatures, as for file.managed."`
},
) (*value.Dict, error) {
	m, err := asManaged(a, a.More)
	if err != nil {
		return nil, err
	}
	hash := files.SourceHash{
		Text: string(m.SourceHash), Saltenv: env.SaltenvOr(m.Saltenv), Name: string(m.SourceHashName), Target: string(m.Name),
	}
	if len(m.Source.Sources) > 0 {
		hash.Source = m.Source.Sources[0].URL
	}
	digest, err := m.ResolveHash(ctx, env, hash)
	return sumOf(digest), err
}

// stageSource and stageOwner are runs of positional arguments that these functions share.
type stageSource struct {
	Source   value.Value `arg:"source,required" salt:"source" doc:"The source."`
	Hash     value.Value `arg:"source_hash,required" salt:"source_hash" doc:"Its hash."`
	HashName value.Value `arg:"source_hash_name,required" salt:"source_hash_name" doc:"Its name in a file of hashes."`
}

type stageOwner struct {
	User  value.Value `arg:"user,required" salt:"user" doc:"The owning user."`
	Group value.Value `arg:"group,required" salt:"group" doc:"The owning group."`
	Mode  value.Value `arg:"mode,required" salt:"mode" doc:"The mode."`
	Attrs value.Value `arg:"attrs,required" salt:"attrs" doc:"The letters that lsattr should show."`
}

type stageVariables struct {
	Context  value.Value `arg:"context,required" salt:"context" doc:"Variables that override the defaults."`
	Defaults value.Value `arg:"defaults,required" salt:"defaults" doc:"Variables for the template."`
}

func getManaged(ctx context.Context, env *function.Env, a struct {
	Name     value.Value `arg:"name,required" salt:"name" doc:"The file that the source is for."`
	Template value.Value `arg:"template,required" salt:"template" doc:"The engine to render with."`
	stageSource
	stageOwner
	Saltenv value.Value `arg:"saltenv,required" salt:"saltenv" doc:"The saltenv."`
	stageVariables
	SkipVerify value.Value `arg:"skip_verify" salt:"skip_verify" doc:"Accept a web source without a hash."`
	More       *value.Dict `arg:"**" doc:"Other arguments of file.managed, and variables for the template."`
},
) (value.Tuple, error) {
	m, err := asManaged(a, a.More)
	if err != nil || len(m.Source.Sources) == 0 {
		return value.Tuple{"", value.NewDict(), ""}, err
	}
	path, digest, err := m.stage(ctx, env)
	if err != nil {
		return value.Tuple{"", value.NewDict(), err.Error()}, context.Cause(ctx)
	}
	return value.Tuple{path, sumOf(digest), ""}, nil
}

// stage returns a file of this machine that has the content. A rendered one is the caller's to remove.
func (a *managedArgs) stage(ctx context.Context, env *function.Env) (path string, digest files.Digest, err error) {
	from, err := a.Verification.Resolve(ctx, env, a.Source, env.SaltenvOr(a.Saltenv), string(a.Name))
	if err != nil {
		return "", digest, err
	}
	p := placement{name: string(a.Name), attrs: a.Attrs, perms: localfs.Perms{Owner: a.Owner, Mode: a.Mode.Mode}}
	if err := p.takeFrom(ctx, env, from, &a.templateArgs, false); err != nil {
		return "", digest, err
	}
	if a.Template == "" {
		from.Reuse, from.UseETag = true, false // it has just been fetched
		digest = from.Digest
		path, err = env.Files.FetchPath(ctx, from.Location, from.Download)
	} else {
		path = filepath.Join(os.TempDir(), "__salt.tmp"+filepath.Base(draftBeside("")))
		err = store.WriteFile(path, []byte(p.content.text), 0o600)
	}
	if err == nil && digest.Sum == "" {
		digest.Type = files.SHA256
		digest.Sum, err = files.HashFile(path, files.SHA256)
	}
	return path, digest, err
}

type checkManagedArgs struct {
	Name value.Value `arg:"name,required" salt:"name" doc:"The file."`
	stageSource
	stageOwner
	Template value.Value `arg:"template,required" salt:"template" doc:"The engine to render with."`
	stageVariables
	Saltenv    value.Value `arg:"saltenv,required" salt:"saltenv" doc:"The saltenv."`
	Contents   value.Value `arg:"contents" salt:"contents" doc:"The content, in place of a source."`
	SkipVerify value.Value `arg:"skip_verify" salt:"skip_verify" doc:"Accept a web source without a hash."`
	KeepMode   bool        `arg:"keep_mode" doc:"Compare with the source's mode."`
	More       *value.Dict `arg:"**" doc:"Other arguments of file.managed, and variables for the template."`
}

// planExactly plans file.managed with content that is taken as it is.
func planExactly(ctx context.Context, env *function.Env, a managedArgs, contents value.Value) (function.Plan, error) {
	env = env.Derive()
	env.Step = nil
	if contents != nil {
		text, isBinary := contents.(value.Bytes)
		if !isBinary {
			text = value.Bytes(value.Str(contents))
		}
		a.exact, a.Source = inline(string(text)), files.Choices{}
	}
	return planManaged(ctx, env, a)
}

func (a checkManagedArgs) plan(ctx context.Context, env *function.Env) (function.Plan, error) {
	contents := a.Contents
	a.Contents = nil
	m, err := asManaged(a, a.More)
	if err != nil {
		return function.Plan{}, err
	}
	m.Mode.keep = m.Mode.keep || a.KeepMode
	env = env.Derive()
	env.Test = true
	return planExactly(ctx, env, m, contents)
}

func checkManagedChanges(ctx context.Context, env *function.Env, a checkManagedArgs) (value.Value, error) {
	plan, err := a.plan(ctx, env)
	if err != nil {
		return value.Tuple{false, err.Error()}, context.Cause(ctx)
	}
	if plan.Verdict == function.Failure {
		return value.Tuple{false, plan.Comment}, nil
	}
	return value.From(plan.Changes), nil
}

func checkManaged(ctx context.Context, env *function.Env, a checkManagedArgs) (value.Value, error) {
	checked, err := checkManagedChanges(ctx, env, a)
	changes, isChanges := checked.(*value.Dict)
	switch {
	case !isChanges:
		return checked, err
	case changes.Len() == 0:
		return value.Tuple{true, "The file " + value.Str(a.Name) + " is in the correct state"}, nil
	}
	comment := "The following values are set to be changed:\n"
	for key, v := range changes.All() {
		comment += value.Str(key) + ": " + value.Str(v) + "\n"
	}
	return value.Tuple{nil, comment}, nil
}

func manageFile(ctx context.Context, env *function.Env, a struct {
	Name   value.Value `arg:"name,required" salt:"name" doc:"The file."`
	Staged string      `arg:"sfn,required" doc:"What file.get_managed returned, which is used in place of the source."`
	Return value.Value `arg:"ret,required" doc:"A state's return, to fill in."`
	Source value.Value `arg:"source,required" salt:"source" doc:"The source."`
	Sum    value.Value `arg:"source_sum,required" doc:"Its hash, as file.get_managed returns it."`
	stageOwner
	Saltenv  value.Value `arg:"saltenv,required" salt:"saltenv" doc:"The saltenv."`
	Backup   value.Value `arg:"backup,required" salt:"backup" doc:"With 'minion', keep the old content."`
	MakeDirs value.Value `arg:"makedirs" salt:"makedirs" doc:"Make missing parents."`
	Template value.Value `arg:"template" doc:"Set if sfn was rendered, and so is to be removed."`
	Show     value.Value `arg:"show_changes" salt:"show_changes" doc:"Report a diff."`
	Contents value.Value `arg:"contents" doc:"The content, in place of a source."`
	DirMode  value.Value `arg:"dir_mode" salt:"dir_mode" doc:"The mode of parents that are made."`
	More     *value.Dict `arg:"**" doc:"Other arguments of file.managed."`
},
) (*value.Dict, error) {
	if a.Staged != "" {
		a.Source = a.Staged
	}
	if strings.HasPrefix(a.Staged, filepath.Join(os.TempDir(), "__salt.tmp.")) {
		defer os.Remove(a.Staged)
	}
	m, err := asManaged(a, a.More)
	if err != nil {
		return nil, err
	}
	m.Mode.keep = m.Mode.keep || value.Truthy(a.More.Get("keep_mode"))
	sum, _ := a.Sum.(*value.Dict)
	m.SourceHash = bind.TextOrFalse(sum.Text("hsum"))
	plan, err := planExactly(ctx, env, m, a.Contents)
	outcome := plan.Outcome
	if err == nil && plan.Apply != nil && !env.Test {
		outcome, err = plan.Apply(ctx)
	}
	if err != nil {
		outcome = function.Failed("%v", err)
	}
	given, _ := a.Return.(*value.Dict)
	returned := value.NewDict("name", a.Name)
	returned.Update(given)
	changes := given.Dict("changes").Copy()
	changes.Update(outcome.Changes)
	returned.Update(value.NewDict("changes", changes, "comment", outcome.Comment, "result", outcome.Verdict.Value()))
	return returned, nil
}

func checkPerms(_ context.Context, env *function.Env, a struct {
	nameArg
	Return value.Value `arg:"ret,required" doc:"A state's return, to fill in."`
	localfs.Owner
	Mode   localfs.Mode `arg:"mode" doc:"The mode."`
	Attrs  value.Value  `arg:"attrs,unsupported"`
	Follow bool         `arg:"follow_symlinks" doc:"Change what a symlink leads to."`
},
) (value.Tuple, error) {
	name := string(a.Name)
	info, err := look(name, a.Follow)
	if info == nil {
		return nil, cmp.Or(err, fmt.Errorf("Path not found: %s", name))
	}
	perms, err := a.Resolve(env, a.Mode)
	if err == nil && !env.Test {
		err = perms.Apply(name, a.Follow)
	}
	given, _ := a.Return.(*value.Dict)
	returned := value.NewDict("name", name, "comment", "", "result", true)
	returned.Update(given)
	changes, differences := given.Dict("changes").Copy(), perms.Differences(info)
	changes.Update(differences)
	returned.Set("changes", changes)
	if env.Test && differences != nil {
		returned.Set("result", nil)
	}
	had := ownerOf(info)
	return value.Tuple{returned, value.NewDict("luser", had.User, "lgroup", had.Group, "lmode",
		localfs.ModeOf(info.Mode()).String())}, err
}

func applyTemplate(ctx context.Context, env *function.Env, a struct {
	Contents string `arg:"contents,required" doc:"The template."`
	Template string `arg:"template,required" doc:"The engine to render with."`
	stageVariables
	Saltenv string `arg:"saltenv,required" doc:"The saltenv of what it imports."`
},
) (string, error) {
	variables := fetch.Variables{Defaults: a.Defaults, Context: a.Context}
	if err := variables.Check(); err != nil {
		return "", err
	}
	return fetch.RenderText(ctx, env, a.Contents, env.SaltenvOr(a.Saltenv), a.Template, variables.Over(nil))
}

func getDiff(ctx context.Context, env *function.Env, a struct {
	First      string           `arg:"file1,required" doc:"A path or a source."`
	Second     string           `arg:"file2,required" doc:"Another."`
	Saltenv    string           `arg:"saltenv" doc:"Their saltenv."`
	ShowNames  bool             `arg:"show_filenames" default:"true" doc:"Put their names in the header."`
	Show       bool             `arg:"show_changes" default:"true" doc:"Show the difference, and not only that there is one."`
	Template   bool             `arg:"template" doc:"Hide the difference under obfuscate_templates."`
	FirstHash  bind.TextOrFalse `arg:"source_hash_file1" doc:"The hash of file1, if it is on the web."`
	SecondHash bind.TextOrFalse `arg:"source_hash_file2" doc:"The hash of file2."`
},
) (string, error) {
	read := func(url string, hash bind.TextOrFalse) (string, error) {
		env := env.Derive()
		env.Saltenv = env.SaltenvOr(a.Saltenv)
		texts, err := textSources{Source: bind.TextOrFalse(url), Hash: hash}.texts(ctx, env)
		return strings.Join(texts, ""), err
	}
	before, firstErr := read(a.First, a.FirstHash)
	after, secondErr := read(a.Second, a.SecondHash)
	switch err := cmp.Or(firstErr, secondErr); {
	case err != nil || before == after:
		return "", err
	case a.Template && value.Truthy(env.Opts.Get("obfuscate_templates")):
		return "<Obfuscated Template>", nil
	case !a.Show:
		return "<show_changes=False>", nil
	}
	diff := localfs.Diff(before, after)
	if body, isDiff := strings.CutPrefix(diff, "--- \n+++ \n"); isDiff && a.ShowNames {
		diff = "--- " + localName(env, a.First, a.Saltenv) + "\n+++ " + localName(env, a.Second, a.Saltenv) + "\n" + body
	}
	return diff, nil
}

// localName returns where a source is on this machine.
func localName(env *function.Env, url, saltenv string) string {
	l, err := files.Locate(url, env.SaltenvOr(saltenv))
	if err != nil || l.Scheme == files.Local {
		return l.Path
	}
	path, _ := env.Files.CachedPath(l) // it has just been fetched there
	return path
}
