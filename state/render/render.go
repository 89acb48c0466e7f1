// Package render turns a template or an SLS file into text or data, through
// Salt's renderers. Each fault is an *Error that names the file and the line
// that someone wrote, even where it shows only in rendered text. Grains and
// pillar are fetched only if a template uses them.
package render

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"salt/state/extension"
	"salt/state/files"
	"salt/state/function"
	"salt/state/jinja"
	"salt/state/merge"
	"salt/state/source"
	"salt/state/value"
	"salt/state/yaml"
)

// Request is one file to render.
type Request struct {
	Name    string // shown in errors
	Path    string // on the file server, for tpldir and relative imports; may be empty
	Text    []byte
	Saltenv string
	SLS     string
	Context *value.Dict // further variables; may be nil
	// Pipeline is used by Data if the text has no shebang; "" means the config's renderer.
	Pipeline string
	// Files, if set, serves imports in place of the job's file server.
	Files *files.Client
	// AllowUndefined is the config's allow_undefined, for this file alone.
	AllowUndefined bool
	// Repeated says that many renders may come to the same YAML, and that no Position will be asked for.
	Repeated bool
	// ReadOnly promises that the data will never be changed, so that later renders of this name may share it.
	ReadOnly bool
}

// Document is rendered data that knows which lines wrote it.
type Document struct {
	Value value.Value
	// Decrypted lists the texts that gpg decrypted.
	Decrypted []string
	// Aggregates holds what yamlex tagged.
	Aggregates merge.Aggregates

	name   string
	text   *jinja.Output // the latest text in the pipeline
	loaded *yaml.Document
}

// Position returns the template line that wrote the index-th key or item of a dict or list in Value.
func (d *Document) Position(container value.Value, index int) source.Position {
	if d.loaded == nil {
		return source.Position{File: d.name}
	}
	line := d.loaded.Line(container, index)
	if place, known := d.text.Place(line); known {
		return place.Position()
	}
	return source.Position{File: d.name, Line: line}
}

type settings struct {
	Renderer string   `arg:"renderer" default:"jinja|yaml"`
	Allowed  []string `arg:"renderer_whitelist"`
	Denied   []string `arg:"renderer_blacklist"`
	Lenient  bool     `arg:"allow_undefined"`
}

// rendering is one Request on its way through a pipeline.
type rendering struct {
	Request
	settings
	ctx    context.Context
	env    *function.Env
	isData bool
	doc    Document
}

func start(ctx context.Context, env *function.Env, request Request) (*rendering, error) {
	s, err := function.Settings[settings](env.Host)
	request.Saltenv, request.Files = env.SaltenvOr(request.Saltenv), cmp.Or(request.Files, env.Files)
	text := source.Decode(request.Text)
	return &rendering{
		Request: request, settings: s, ctx: ctx, env: env,
		doc: Document{Value: text, name: request.Name, text: &jinja.Output{Text: text}},
	}, err
}

// Text renders r with one template engine, such as "jinja".
func Text(ctx context.Context, env *function.Env, engine string, request Request) (string, error) {
	r, err := start(ctx, env, request)
	if err != nil {
		return "", err
	}
	stage := r.stage(engine)
	if engine != "jinja" && engine != "py" {
		stage = r.plugin(engine, "", false)
	}
	if stage == nil {
		return "", r.faultf("the template engine '%s' is not supported; use jinja or py (%s)", engine, extension.BorrowHint)
	}
	if err := stage(); err != nil {
		return "", err
	}
	if data, ok := r.doc.Value.(value.Bytes); ok {
		return string(data), nil
	} else if _, ok := r.doc.Value.(string); !ok {
		return "", r.faultf("run() must return text, not a %s", value.TypeName(r.doc.Value))
	}
	return value.Str(r.doc.Value), nil
}

// Data renders r through its pipeline. A file without content gives an empty dict.
func Data(ctx context.Context, env *function.Env, request Request) (*Document, error) {
	r, err := start(ctx, env, request)
	if err != nil {
		return nil, err
	}
	original := r.doc.text.Text
	if r.isData = true; strings.TrimSpace(original) == "" {
		return &Document{Value: value.NewDict(), name: r.Name}, nil
	}
	stages, err := r.pipeline(original)
	for i := 0; err == nil && i < len(stages); i++ {
		err = stages[i]()
	}
	if err != nil {
		return nil, err
	}
	if text, ok := r.doc.Value.(string); ok && strings.Contains(original, "\r\n") && !strings.Contains(text, "\r\n") {
		r.doc.Value = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return new(r.doc), nil
}

const rendererNames = "jinja, yaml, yamlex, json, gpg, py, stateconf"

// pipeline returns the stages that text's shebang names, or else the default ones.
func (r *rendering) pipeline(text string) ([]func() error, error) {
	names := cmp.Or(r.Pipeline, r.Renderer)
	if line := firstLine(text); strings.HasPrefix(line, "#!") && !strings.HasPrefix(line, "#!/") {
		names = line[2:]
	}
	if format, ok := strings.CutSuffix(strings.TrimSpace(names), "_jinja"); ok { // the old spelling
		names = "jinja|" + format
	}
	// Other renderers change what they are given.
	plain := strings.ReplaceAll(names, " ", "")
	r.ReadOnly = r.ReadOnly && (plain == "jinja|yaml" || plain == "yaml")
	return r.stages(strings.Split(names, "|"))
}

// stages takes the name of each renderer, with any words for it.
func (r *rendering) stages(parts []string) ([]func() error, error) {
	var stages []func() error
	for _, part := range parts {
		name, words, _ := strings.Cut(strings.TrimSpace(part), " ")
		stage := r.stage(name)
		if name == "stateconf" {
			stage = func() error { return r.stateconf(strings.Fields(words)) }
		}
		if plugin := r.plugin(name, words, stage != nil); plugin != nil {
			stage = plugin
		}
		switch {
		case stage == nil:
			hint := cmp.Or(source.Suggestion(name, strings.Split(rendererNames, ", ")), " Use "+rendererNames+"; "+extension.BorrowHint+".")
			return nil, r.faultf("the renderer '%s' is not supported.%s", name, hint)
		case slices.Contains(r.Denied, name) || len(r.Allowed) > 0 && !slices.Contains(r.Allowed, name):
			return nil, r.faultf("the renderer '%s' is disallowed by renderer_whitelist or renderer_blacklist", name)
		}
		stages = append(stages, stage)
	}
	return stages, nil
}

// firstLine ends at a lone CR too, as a line does in Jinja and YAML.
func firstLine(text string) string {
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		return text[:end]
	}
	return text
}

func (r *rendering) stage(name string) func() error {
	switch name {
	case "jinja":
		return r.jinja
	case "yaml":
		return func() error { return r.yaml(nil) }
	case "yamlex":
		return func() error { return r.yaml(merge.Aggregates{}) }
	case "json":
		return r.json
	case "gpg":
		return r.gpg
	case "py":
		return r.python
	}
	return nil
}

// input returns what the last stage made, for a stage that needs text.
func (r *rendering) input(stage string) (string, error) {
	text, ok := r.doc.Value.(string)
	if !ok {
		return "", r.faultf("the renderer '%s' needs text, but the one before it made a %s; mend their order", stage, value.TypeName(r.doc.Value))
	}
	if text != r.doc.text.Text {
		r.doc.text = &jinja.Output{Text: text}
	}
	return text, nil
}

func (r *rendering) yaml(aggregates merge.Aggregates) error {
	text, err := r.input("yaml")
	if err != nil {
		return err
	}
	shares := r.Repeated && aggregates == nil
	if shares {
		if known, ok := cacheOf(r.env.Host).documents.get(text); ok {
			r.doc.Value, r.doc.loaded, r.doc.Aggregates = value.Clone(known), nil, nil
			return nil
		}
	}
	if r.ReadOnly {
		r.doc.loaded, err = cacheOf(r.env.Host).loadShared(fileKey{r.Saltenv, r.Name}, text)
	} else {
		r.doc.loaded, err = yaml.LoadDocument(text, yaml.Options{KeepOrder: true, Aggregates: aggregates})
	}
	if err != nil {
		return r.dataFault(err)
	}
	if r.doc.Value, r.doc.Aggregates = r.doc.loaded.Value, aggregates; !value.Truthy(r.doc.Value) {
		r.doc.Value = value.NewDict()
	}
	if shares {
		cacheOf(r.env.Host).offer(text, r.doc.Value)
	}
	return nil
}

func (r *rendering) json() error {
	text, err := r.input("json")
	if err != nil {
		return err
	}
	if strings.HasPrefix(text, "#!") {
		text = text[len(firstLine(text)):]
	}
	if r.doc.Value, err = value.ParseJSON([]byte(cmp.Or(strings.TrimRight(text, " \t\r\n"), "{}"))); err != nil {
		return r.dataFault(err)
	}
	return nil
}

func (r *rendering) gpg() (err error) {
	var decrypted []string
	if r.doc.Value, decrypted, err = Decrypt(r.ctx, r.env, r.doc.Value); err != nil {
		return r.faultf("%w", err)
	}
	r.doc.Decrypted = append(r.doc.Decrypted, decrypted...)
	return nil
}
