// Package slsutil is the execution module of helpers for templates: merging, serializing,
// rendering other files and looking at the state tree. None of them changes the machine.
package slsutil

import (
	"cmp"
	"context"
	"errors"

	"salt/state/files"
	"salt/state/function"
	"salt/state/merge"
	"salt/state/render"
	"salt/state/serial"
	"salt/state/value"
)

// Module returns the slsutil module.
func Module() function.Module {
	return function.Module{Name: "slsutil", Functions: []function.Function{
		function.Query("renderer", "Render a file or a string through its renderers.", renderer),
		function.Query("serialize", "Write data in a format such as yaml or json.", serialize),
		function.Query("deserialize", "Read data from such a format.", deserialize),
		function.Query("merge", "Return one dict laid over another.", mergeTwo),
		function.Query("merge_all", "Return each of a list of dicts laid over those before it.", mergeAll),
		function.Query("update", "Lay one dict over another, changing it.", update),
		function.Query("boolstr", "Return one of two words, by a value's truth.", boolString),
		function.Query("banner", "Return a comment box that says that Salt manages a file.", banner),
		function.Query("findup", "Find a file in a folder of the state tree, or in the nearest one above it.", findUp),
		exists("file_exists", "Say whether the state tree has a file.", files.File),
		exists("dir_exists", "Say whether the state tree has a folder.", files.Dir),
		exists("path_exists", "Say whether the state tree has a file or a folder.", files.File, files.Dir),
	}}
}

func renderer(ctx context.Context, env *function.Env, a struct {
	Path      string      `arg:"path" doc:"A salt:// or web URL, or a path on this machine."`
	Text      string      `arg:"string" doc:"The text itself, in place of a path."`
	Pipeline  string      `arg:"default_renderer" default:"jinja|yaml" doc:"The renderers, if the text has no shebang."`
	Saltenv   string      `arg:"saltenv,keyword" doc:"Where the file and its imports are."`
	SLS       string      `arg:"sls,keyword" doc:"The value of the variable sls."`
	Context   *value.Dict `arg:"context,keyword" doc:"Variables for the template."`
	Variables *value.Dict `arg:"**" doc:"More variables."`
}) (value.Value, error) {
	if (a.Path == "") == (a.Text == "") {
		return nil, errors.New("Must pass either path or string.")
	}
	a.Variables.Update(a.Context)
	request := render.Request{
		Name: "<string>", Text: []byte(a.Text), Saltenv: env.SaltenvOr(a.Saltenv), SLS: a.SLS, Context: a.Variables, Pipeline: a.Pipeline,
	}
	if a.Path != "" {
		location, err := files.Locate(a.Path, request.Saltenv)
		if err != nil {
			return nil, err
		}
		if request.Text, err = env.Files.FetchAll(ctx, location, files.Download{Opts: env.Opts}); err != nil {
			return nil, err
		}
		if request.Name = location.String(); location.Scheme == files.Served {
			request.Name, request.Path, request.Saltenv = location.Path, location.Path, location.Saltenv
		}
	}
	doc, err := render.Data(ctx, env, request)
	if err != nil {
		return nil, err
	}
	return doc.Value, nil
}

type formatArgs struct {
	Format string `arg:"serializer,required" doc:"yaml, json, toml or configparser."`
}

func serialize(_ context.Context, _ *function.Env, a struct {
	formatArgs
	Data    value.Value `arg:"obj,required" doc:"The data."`
	Options *value.Dict `arg:"**" doc:"The format's options, such as indent."`
}) (string, error) {
	format, err := serial.Named(a.Format)
	if err != nil {
		return "", err
	}
	return format.Dump(a.Data, a.Options)
}

func deserialize(_ context.Context, _ *function.Env, a struct {
	formatArgs
	Text string `arg:"stream_or_string,required" doc:"The text."`
}) (value.Value, error) {
	format, err := serial.Named(a.Format)
	if err != nil {
		return nil, err
	}
	return format.Load(a.Text)
}

type strategyArgs struct {
	Strategy string `arg:"strategy" default:"smart" doc:"smart, recurse, overwrite, aggregate, list or none."`
	Renderer string `arg:"renderer" default:"yaml" doc:"With smart, yamlex chooses aggregate."`
	Lists    bool   `arg:"merge_lists" doc:"Join lists instead of replacing them."`
}

func (a strategyArgs) layer(dicts ...*value.Dict) (*value.Dict, error) {
	strategy, err := merge.Named(a.Strategy, a.Renderer)
	merger := merge.Merger{Strategy: strategy, Lists: a.Lists, Aggregates: merge.Aggregates{}}
	merged := dicts[0]
	for _, over := range dicts[1:] {
		merged = merger.Merge(merged.Clone(), over)
	}
	return merged, err
}

func mergeTwo(_ context.Context, _ *function.Env, a struct {
	Under *value.Dict `arg:"obj_a,required" doc:"The lower layer."`
	Over  *value.Dict `arg:"obj_b,required" doc:"The upper layer."`
	strategyArgs
}) (*value.Dict, error) {
	return a.layer(a.Under, a.Over)
}

func mergeAll(_ context.Context, _ *function.Env, a struct {
	Layers []*value.Dict `arg:"lst,required" doc:"The layers, lowest first."`
	strategyArgs
}) (*value.Dict, error) {
	return a.layer(append([]*value.Dict{nil}, a.Layers...)...)
}

func update(_ context.Context, _ *function.Env, a struct {
	Dest      *value.Dict `arg:"dest,required" doc:"The dict to change."`
	Over      *value.Dict `arg:"upd,required" doc:"The upper layer."`
	Recursive bool        `arg:"recursive_update" default:"true" doc:"Merge at every depth."`
	Lists     bool        `arg:"merge_lists" doc:"Join lists instead of replacing them."`
}) (*value.Dict, error) {
	strategy := merge.Overwrite
	if a.Recursive {
		strategy = merge.Recurse
	}
	return merge.Merger{Strategy: strategy, Lists: a.Lists}.Merge(cmp.Or(a.Dest, value.NewDict()), a.Over), nil
}

func boolString(_ context.Context, _ *function.Env, a struct {
	Value value.Value `arg:"value,required" doc:"The value to test."`
	True  value.Value `arg:"true" default:"\"true\"" doc:"The word for true."`
	False value.Value `arg:"false" default:"\"false\"" doc:"The word for false."`
}) (value.Value, error) {
	if undefined, ok := a.Value.(error); ok {
		return nil, undefined
	} else if value.Truthy(a.Value) {
		return a.True, nil
	}
	return a.False, nil
}
