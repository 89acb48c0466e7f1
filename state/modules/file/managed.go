package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"unicode/utf8"

	"salt/state/bind"
	"salt/state/charset"
	"salt/state/fetch"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/source"
	"salt/state/value"
)

// modeOrKeep is a mode, or "keep" for that of the source.
type modeOrKeep struct {
	localfs.Mode
	keep bool
}

func (m *modeOrKeep) Bind(v value.Value) error {
	if text, ok := v.(string); ok && strings.EqualFold(text, "keep") {
		m.keep = true
		return nil
	}
	return m.Mode.Bind(v)
}

// templateArgs is the arguments that make a source a template.
type templateArgs struct {
	Template bind.TextOrFalse `arg:"template" doc:"The engine to render with, such as jinja."`
	fetch.Variables
	Saltenv string      `arg:"saltenv" doc:"The saltenv of the source; by default the state's."`
	Extra   *value.Dict `arg:"**" doc:"More variables for the template."`
}

// encodingArgs is the arguments that choose the encoding of inline content.
type encodingArgs struct {
	Encoding       string `arg:"encoding" doc:"The encoding to write, if not UTF-8."`
	EncodingErrors string `arg:"encoding_errors" default:"strict" doc:"What becomes of a character that it lacks: strict, ignore, replace, xmlcharrefreplace or backslashreplace."`
}

func (e encodingArgs) encode(text string) (*content, error) {
	if text = withSystemLineEnds(text); e.Encoding == "" {
		return inline(text), nil
	}
	text, err := charset.Encode(text, e.Encoding, e.EncodingErrors)
	return inline(text), err
}

type inlineArgs struct {
	Contents   value.Value `arg:"contents" doc:"The content, as text or a list of lines."`
	FromPillar value.Value `arg:"contents_pillar" doc:"The pillar key, or keys, that hold the content."`
	FromGrains value.Value `arg:"contents_grains" doc:"The grain, or grains, that hold the content."`
	Newline    bool        `arg:"contents_newline" default:"true" doc:"End the content with a newline."`
	Delimiter  string      `arg:"contents_delimiter" default:":" doc:"What parts the levels of such a key."`
	AllowEmpty bool        `arg:"allow_empty" default:"true" doc:"Accept empty content."`
	encodingArgs
}

type managedArgs struct {
	nameArg
	Source files.Choices `arg:"source" doc:"A salt://, file:// or http(s):// URL or a path; of a list, the first that exists."`
	fetch.Verification
	KeepSource bool `arg:"keep_source" default:"true" doc:"Leave the source in the cache."`
	inlineArgs
	templateArgs
	localfs.Owner
	Mode     modeOrKeep   `arg:"mode" doc:"The mode, in octal, or 'keep' for the source's."`
	Attrs    *string      `arg:"attrs" doc:"The letters that lsattr should show."`
	MakeDirs bool         `arg:"makedirs" doc:"Make missing parents."`
	DirMode  localfs.Mode `arg:"dir_mode" doc:"Their mode; by default the file's, with search bits."`
	Replace  bool         `arg:"replace" default:"true" doc:"Change the content of an existing file."`
	Create   bool         `arg:"create" default:"true" doc:"Create the file if it is missing."`
	writeArgs
	SELinux value.Value `arg:"selinux,unsupported"`
	windowsOnly

	exact *content // in place of any other, for the functions that are given content
}

func planManaged(ctx context.Context, env *function.Env, a managedArgs) (function.Plan, error) {
	name, err := a.absolute()
	if err == nil {
		err = a.validate()
	}
	if err != nil {
		return function.Plan{}, err
	}
	warnOfStrays[managedArgs](env, &a.templateArgs)
	p := placement{writeArgs: a.writeArgs, name: name, attrs: a.Attrs, makeDirs: a.MakeDirs, dirMode: a.DirMode}
	if p.content, err = a.inlineContent(ctx, env); err != nil {
		return function.Plan{}, err
	}
	if p.content != nil {
		if err := a.VerifyText(ctx, env, env.SaltenvOr(a.Saltenv), p.content.text); err != nil {
			return function.Plan{}, err
		}
	}
	at, err := find(name, a.FollowSymlinks)
	if err != nil {
		return function.Plan{}, err
	}
	if !a.Create && (at.info == nil || at.info.IsDir()) {
		return function.Unchanged("File %s is not present and is not set for creation", name), nil
	}
	if p.perms, err = a.Owner.Resolve(env, a.Mode.Mode); err != nil {
		return function.Plan{}, err
	}
	if at.info != nil && (!a.Replace || p.content == nil && len(a.Source.Sources) == 0) {
		return p.planPermsOnly(ctx, env, at)
	}
	if len(a.Source.Sources) == 0 {
		return p.plan(ctx, env, at)
	}
	return a.planFromSource(ctx, env, &p, at)
}

func (a *managedArgs) validate() error {
	origins := 0
	for _, origin := range []value.Value{a.Contents, a.FromPillar, a.FromGrains} {
		if origin != nil {
			origins++
		}
	}
	switch {
	case len(a.Source.Sources) > 0 && origins > 0:
		return errors.New("'source' cannot be used in combination with 'contents', 'contents_pillar', or 'contents_grains'")
	case a.Mode.keep && origins > 0:
		return errors.New("Mode preservation cannot be used in combination with 'contents', 'contents_pillar', or 'contents_grains'")
	case origins > 1:
		return errors.New("Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted")
	}
	return a.Variables.Check()
}

// warnOfStrays speaks of undeclared arguments where there is no template whose variables they could be.
func warnOfStrays[A any](env *function.Env, t *templateArgs) {
	if t.Template != "" || env.Step == nil {
		return
	}
	for key := range t.Extra.All() {
		hint := source.Suggestion(value.Str(key), bind.Of(reflect.TypeFor[A]()).Names())
		env.Log.Warn(fmt.Sprintf("%s: '%s' is not an argument of this state, and is ignored.%s", env.Step.Position, value.Str(key), hint))
	}
}

func (a *managedArgs) planFromSource(ctx context.Context, env *function.Env, p *placement, at found) (function.Plan, error) {
	from, err := a.Verification.Resolve(ctx, env, a.Source, env.SaltenvOr(a.Saltenv), p.name)
	if err != nil {
		return function.Plan{}, fmt.Errorf("Unable to manage file: %w", err)
	}
	if from.Scheme == files.Web && a.Template == "" && from.Digest.Sum != "" && at.info != nil && at.info.Mode().IsRegular() {
		if sum, err := files.HashFile(at.path, from.Digest.Type); err == nil && sum == from.Digest.Sum {
			return p.planPermsOnly(ctx, env, at) // without asking the server
		}
	}
	if err := p.takeFrom(ctx, env, from, &a.templateArgs, a.Mode.keep); err != nil {
		return function.Plan{}, err
	}
	plan, err := p.plan(ctx, env, at)
	if !a.KeepSource {
		plan = thenDrop(env, plan, from.Location)
	} else if apply := plan.Apply; apply != nil && from.Scheme == files.Served && env.MasterOpts == nil {
		plan.Apply = func(ctx context.Context) (function.Outcome, error) {
			// A local tree is read where it lies, but cp.is_cached is to find the source all the same.
			_, _ = env.Files.Cache(ctx, from.Saltenv, from.Path)
			return apply(ctx)
		}
	}
	return plan, err
}

// thenDrop takes a source out of the cache once the plan has no more use for it.
func thenDrop(env *function.Env, plan function.Plan, l files.Location) function.Plan {
	apply := plan.Apply
	if apply == nil || env.Test {
		dropFromCache(env, l)
		return plan
	}
	plan.Apply = func(ctx context.Context) (function.Outcome, error) {
		defer dropFromCache(env, l)
		return apply(ctx)
	}
	return plan
}

// takeFrom sets the placement's content from a source, rendered if it is a template.
func (p *placement) takeFrom(ctx context.Context, env *function.Env, from fetch.Source, t *templateArgs, keepMode bool) (err error) {
	if p.content, err = streamed(ctx, env, from); err != nil {
		return err
	}
	if keepMode && from.Scheme != files.Web {
		p.perms.Mode = localfs.ModeOf(p.content.mode)
	}
	if t.Template == "" {
		return nil
	}
	if from.Scheme == files.Local && isSameFile(from.Path, p.name) {
		return errors.New("Source file cannot be the same as destination: the template would be lost")
	}
	from.Reuse, from.UseETag = true, false // streamed has just fetched it
	variables := value.NewDict("name", p.name, "source", from.String(), "user", p.perms.User, "group", p.perms.Group,
		"mode", p.perms.Mode.Value(), "attrs", value.From(p.attrs))
	variables.Update(t.Extra)
	if collected := accumulatedFor(env, p.name); collected != nil {
		variables.Set("accumulator", collected)
	}
	text, err := fetch.Rendered(ctx, env, from.Location, from.Download, string(t.Template), t.Over(variables))
	text = withSystemLineEnds(text)
	p.content = &content{text: text, size: int64(len(text)), copied: true}
	return err
}

func isSameFile(path, other string) bool {
	a, _ := look(path, true)
	b, _ := look(other, true)
	return a != nil && b != nil && os.SameFile(a, b)
}

// planPermsOnly is for an existing file whose content is to stay.
func (p *placement) planPermsOnly(ctx context.Context, env *function.Env, at found) (function.Plan, error) {
	p.content = nil
	plan, err := p.plan(ctx, env, at)
	if err != nil || plan.Verdict == function.Failure {
		return plan, err
	}
	apply := plan.Apply
	if apply == nil {
		return unchanged(env, "File "+p.name+" not updated", "File "+p.name+" exists with proper permissions. No changes made."), nil
	}
	if plan.Comment = "File " + p.name + " not updated"; plan.Changes.Has("mode") {
		plan.Comment = fmt.Sprintf("File %s will be updated with permissions %s from its current state of %s", p.name, p.perms.Mode, localfs.ModeOf(at.info.Mode()))
	}
	plan.Apply = func(ctx context.Context) (function.Outcome, error) {
		outcome, err := apply(ctx)
		outcome.Comment = ""
		return outcome, err
	}
	return plan, nil
}

// inlineContent returns what contents, contents_pillar or contents_grains give, or nil.
func (a *managedArgs) inlineContent(ctx context.Context, env *function.Env) (*content, error) {
	if a.exact != nil {
		return a.exact, nil
	}
	given, origin, err := a.lookUp(ctx, env)
	if err != nil || given == nil {
		return nil, err
	}
	if !a.AllowEmpty && !value.Truthy(given) {
		return nil, fmt.Errorf("%s value would result in empty contents. Set allow_empty to True to allow the managed file to be empty.", origin)
	}
	if binary, ok := given.(value.Bytes); ok {
		if given = string(binary); !utf8.ValidString(string(binary)) || !localfs.IsText(string(binary)) {
			if a.Template != "" {
				return nil, errors.New("Contents specified by contents/contents_pillar/contents_grains appears to be binary data, which cannot be a template.")
			}
			return inline(string(binary)), nil
		}
	}
	parts := value.Texts(value.Listify(given))
	if len(parts) == 0 {
		return nil, errors.New("Contents specified by contents/contents_pillar/contents_grains is not a string or list of strings, and is not binary data. SLS is likely malformed.")
	}
	var joined strings.Builder
	for _, part := range parts {
		joined.WriteString(localfs.Terminated(strings.ReplaceAll(part, "\r\n", "\n")))
	}
	text := joined.String()
	if !a.Newline {
		text = strings.TrimRight(text, "\n")
	}
	if a.Template != "" {
		if text, err = fetch.RenderText(ctx, env, text, env.SaltenvOr(a.Saltenv), string(a.Template), a.Over(nil)); err != nil {
			return nil, err
		}
	}
	return a.encode(text)
}

func (a *inlineArgs) lookUp(ctx context.Context, env *function.Env) (given value.Value, origin string, err error) {
	var data *value.Dict
	keys, noun := a.FromPillar, "Pillar"
	switch {
	case a.FromPillar != nil:
		if data, err = env.Pillar(ctx); err != nil {
			return nil, "", err
		}
		origin = "contents_pillar " + value.Str(keys)
	case a.FromGrains != nil:
		data, keys, noun, origin = env.Grains(), a.FromGrains, "Grain", "contents_grains "+value.Str(a.FromGrains)
	default:
		return a.Contents, "'contents'", nil
	}
	var found []value.Value
	for _, key := range value.Texts(value.Listify(keys)) {
		v, ok := value.Traverse(data, key, a.Delimiter)
		if !ok {
			return nil, origin, fmt.Errorf("%s %s does not exist", noun, key)
		}
		found = append(found, v)
	}
	if _, several := value.Items(keys); several {
		return strings.Join(value.Texts(found), "\n"), origin, nil
	}
	if found[0] == nil && !a.AllowEmpty {
		return "", origin, nil
	}
	return found[0], origin, nil
}
