package tree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"salt/state/extension"
	"salt/state/function"
	"salt/state/proc"
	"salt/state/sls"
	"salt/state/value"
	"salt/state/yaml"
)

// Topper is a file source at whose far end a master runs its master_tops.
type Topper interface {
	// Tops returns lists of SLS names by saltenv.
	Tops(ctx context.Context, grains *value.Dict) (*value.Dict, error)
}

// Tops runs the config's master_tops for one minion, and returns lists of SLS names by saltenv.
// One that fails is an error, since a run without its states would look complete.
func Tops(ctx context.Context, env *function.Env, id string, grains *value.Dict) (*value.Dict, error) {
	all := value.NewDict()
	for key, config := range env.Opts.Dict("master_tops").All() {
		name := value.Str(key)
		top, err := runTop(ctx, env, name, config, id, grains)
		if err != nil {
			return nil, fmt.Errorf("the master_tops '%s' failed: %w", name, err)
		}
		for saltenv, names := range top.All() {
			all.Set(value.Str(saltenv), value.NewList(slices.Concat(value.Listify(all.Get(value.Str(saltenv))), value.Listify(names))...))
		}
	}
	return all, nil
}

func runTop(ctx context.Context, env *function.Env, name string, config value.Value, id string, grains *value.Dict) (*value.Dict, error) {
	plugin := extension.Find(env.Host, extension.Tops, name, name == "ext_nodes")
	switch {
	case env.Inert:
		return nil, nil
	case plugin == nil && name == "ext_nodes":
		return externalNodes(ctx, env, value.Str(config), id)
	case plugin == nil:
		return nil, errors.New("only ext_nodes is built in; " + extension.BorrowHint)
	}
	opts := env.Opts.Copy()
	opts.Update(value.NewDict("id", id, "grains", grains))
	returned, err := plugin.Call(ctx, env, "top", nil, value.NewDict("opts", opts, "grains", grains))
	top, isDict := returned.(*value.Dict)
	if err == nil && !isDict && value.Truthy(returned) {
		err = fmt.Errorf("it must return a dict of lists by saltenv, not a %s", value.TypeName(returned))
	}
	return top, err
}

// externalNodes asks a classifier in Puppet's style, which gets the minion's id as its last argument.
func externalNodes(ctx context.Context, env *function.Env, line, id string) (*value.Dict, error) {
	argv, err := proc.Split(line)
	if err != nil || len(argv) == 0 || strings.HasPrefix(id, "-") {
		return nil, errors.Join(err, errors.New("it needs a command, and a minion id that is not like a flag"))
	}
	result, err := env.Proc.Check(ctx, proc.Command{Argv: append(argv, id), Timeout: 5 * time.Minute})
	if err != nil {
		return nil, err
	}
	parsed, err := yaml.Load(result.Stdout)
	node, _ := parsed.(*value.Dict)
	classes := node.Get("classes")
	if byName, ok := classes.(*value.Dict); ok {
		classes = value.NewList(byName.Keys()...)
	}
	if !value.Truthy(classes) {
		return nil, err
	}
	saltenv := "base"
	if node.Has("environment") {
		saltenv = node.Text("environment")
	}
	return value.NewDict(saltenv, classes), nil
}

// WithTops adds what master_tops gives this minion to what its top files do. A saltenv that is not "" limits it to that one.
func (t *Tree) WithTops(selections []sls.Selection, only string) ([]sls.Selection, error) {
	master, remote := t.env.FileSource.(Topper)
	if remote && t.Settings.Tops != true || !value.Truthy(t.Settings.Tops) {
		return selections, nil
	}
	var tops *value.Dict
	var err error
	if remote {
		tops, err = master.Tops(t.ctx, t.env.Grains())
	} else {
		tops, err = Tops(t.ctx, t.env, t.env.ID, t.env.Grains())
	}
	for key, listed := range tops.All() {
		saltenv, names := value.Str(key), value.Texts(value.Listify(listed))
		i := slices.IndexFunc(selections, func(s sls.Selection) bool { return s.Saltenv == saltenv })
		switch {
		case only != "" && saltenv != only:
		case i < 0:
			selections = append(selections, sls.Selection{Saltenv: saltenv, Names: names})
		case value.Truthy(t.env.Opts.Get("master_tops_first")):
			selections[i].Names = slices.Concat(names, selections[i].Names)
		default:
			selections[i].Names = slices.Concat(selections[i].Names, names)
		}
	}
	return selections, err
}
