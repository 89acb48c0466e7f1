// Package defaults is the execution module with which formulas read and layer their default settings.
package defaults

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/source"
	"salt/state/value"
	"salt/state/yaml"
)

// Module returns the defaults module.
func Module() function.Module {
	return function.Module{Name: "defaults", Functions: []function.Function{
		function.Query("get", "Read a value from a formula's defaults.yaml or defaults.json.", get),
		function.Query("merge", "Lay one dict over another, at every depth.", merge),
		function.Query("update", "Lay each value of a dict over a copy of the defaults.", update),
		function.Query("deepcopy", "Return a copy that shares nothing with the original.", deepCopy),
	}}
}

func get(ctx context.Context, env *function.Env, a struct {
	Key     string      `arg:"key,required" doc:"The formula, then the path inside its defaults, such as nginx:server:port."`
	Default value.Value `arg:"default" default:"" doc:"What to return if the path is missing."`
}) (value.Value, error) {
	formula, path, _ := strings.Cut(a.Key, ":")
	data, err := load(ctx, env, formula)
	if err != nil || path == "" {
		return data, err
	} else if found, ok := value.Traverse(data, path, ":"); ok {
		return found, nil
	}
	return a.Default, nil
}

func load(ctx context.Context, env *function.Env, formula string) (data value.Value, err error) {
	for _, name := range []string{formula + "/defaults.yaml", formula + "/defaults.json"} {
		text, err := env.Files.Read(ctx, env.SaltenvOr(""), name)
		if errors.Is(err, files.ErrNotFound) {
			continue
		} else if err == nil && strings.HasSuffix(name, ".json") {
			data, err = value.ParseJSON([]byte(source.Decode(text)))
		} else if err == nil {
			data, err = yaml.Load(source.Decode(text))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		} else if data == nil {
			data = value.NewDict()
		}
		return data, nil
	}
	return nil, nil
}

type placement struct {
	InPlace     bool `arg:"in_place" default:"true" doc:"Change dest itself, rather than a copy."`
	ConvertNone bool `arg:"convert_none" default:"true" doc:"Take None for an empty dict."`
}

func (p placement) target(dest, other *value.Dict) (*value.Dict, error) {
	switch {
	case dest == nil && p.InPlace:
		return nil, errors.New("Can't perform in-place merge into NoneType")
	case (dest == nil || other == nil) && !p.ConvertNone:
		return nil, errors.New("Cannot update using non-dict types")
	case p.InPlace:
		return dest, nil
	}
	return dest.Clone(), nil
}

func merge(_ context.Context, _ *function.Env, a struct {
	Dest  *value.Dict `arg:"dest,required" doc:"The lower layer."`
	Src   *value.Dict `arg:"src,required" doc:"The upper layer."`
	Lists bool        `arg:"merge_lists" doc:"Join lists instead of replacing them."`
	placement
}) (*value.Dict, error) {
	dest, err := a.target(a.Dest, a.Src)
	if err != nil {
		return nil, err
	}
	return value.Merge(dest, a.Src, a.Lists), nil
}

func update(_ context.Context, _ *function.Env, a struct {
	Dest     *value.Dict `arg:"dest,required" doc:"A dict of dicts."`
	Defaults *value.Dict `arg:"defaults,required" doc:"The lower layer of each."`
	Lists    bool        `arg:"merge_lists" default:"true" doc:"Join lists instead of replacing them."`
	placement
}) (*value.Dict, error) {
	nodes, err := a.target(a.Dest, a.Defaults)
	for name, node := range nodes.All() {
		if nodes.Dict(name) == nil && (node != nil || !a.ConvertNone) {
			return nil, fmt.Errorf("'%s' must be a dict, not %s", value.Str(name), value.TypeName(node))
		}
		nodes.Set(name, value.Merge(a.Defaults.Clone(), nodes.Dict(name), a.Lists))
	}
	return nodes, err
}

func deepCopy(_ context.Context, _ *function.Env, a struct {
	Source value.Value `arg:"source,required" doc:"The value to copy."`
}) (value.Value, error) {
	return value.Clone(a.Source), nil
}
