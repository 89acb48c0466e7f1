package file

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/serial"
	"salt/state/source"
	"salt/state/value"
)

type serializeArgs struct {
	nameArg
	Dataset     value.Value `arg:"dataset" doc:"The data."`
	FromPillar  string      `arg:"dataset_pillar" doc:"The pillar key that holds the data."`
	Serializer  string      `arg:"serializer,alias=formatter" default:"yaml" doc:"yaml, json, toml or configparser."`
	Options     value.Value `arg:"serializer_opts" doc:"Its options, as a list of dicts, such as indent."`
	ReadOptions value.Value `arg:"deserializer_opts,unsupported"`
	Merge       bool        `arg:"merge_if_exists" doc:"Merge the data into what the file holds."`
	localfs.Owner
	Mode     localfs.Mode `arg:"mode" doc:"The mode, in octal."`
	MakeDirs bool         `arg:"makedirs" doc:"Make missing parents."`
	DirMode  localfs.Mode `arg:"dir_mode" doc:"Their mode."`
	Create   bool         `arg:"create" default:"true" doc:"Create the file if it is missing."`
	encodingArgs
	writeArgs
}

func planSerialize(ctx context.Context, env *function.Env, a serializeArgs) (function.Plan, error) {
	name, err := a.absolute()
	if err != nil {
		return function.Plan{}, err
	}
	if !a.Create && !localfs.IsFile(name) {
		return function.Unchanged("File %s is not present and is not set for creation", name), nil
	}
	format, err := serial.Named(a.Serializer)
	if err != nil {
		return function.Plan{}, err
	}
	data, err := a.data(ctx, env)
	if err != nil {
		return function.Plan{}, err
	}
	p := placement{writeArgs: a.writeArgs, name: name, makeDirs: a.MakeDirs, dirMode: a.DirMode}
	if p.perms, err = a.Owner.Resolve(env, a.Mode); err != nil {
		return function.Plan{}, err
	}
	existing, err := a.existing(name, format)
	if err != nil {
		return function.Plan{}, fmt.Errorf("Failed to deserialize existing data: %w", err)
	}
	old, oldIsDict := existing.(*value.Dict)
	if incoming, ok := data.(*value.Dict); ok && oldIsDict {
		data = value.Merge(old.Clone(), incoming, false)
	}
	if existing == nil || !value.Equal(existing, data) {
		if p.content, err = a.dump(format, data); err != nil {
			return function.Plan{}, err
		}
	}
	at, err := find(name, a.FollowSymlinks)
	if err != nil {
		return function.Plan{}, err
	}
	plan, err := p.plan(ctx, env, at)
	if plan.Apply != nil {
		plan.Comment = "Dataset will be serialized and stored into " + name
	} else if existing != nil && plan.Verdict == function.Success {
		plan.Comment = "The file " + name + " is in the correct state"
	}
	if merged, ok := data.(*value.Dict); ok && oldIsDict && a.ShowChanges && plan.Changes.Has("diff") {
		plan.Changes.Set("diff", serial.Plain(dataDiff(old, merged))) // Apply reports the same changes
	}
	return plan, err
}

func (a *serializeArgs) data(ctx context.Context, env *function.Env) (value.Value, error) {
	switch {
	case a.FromPillar != "" && value.Truthy(a.Dataset):
		return nil, errors.New("Only one of 'dataset' and 'dataset_pillar' is permitted")
	case a.FromPillar == "" && a.Dataset == nil:
		return nil, errors.New("Neither 'dataset' nor 'dataset_pillar' was defined")
	case a.FromPillar == "":
		return a.Dataset, nil
	}
	return fromPillar(ctx, env, a.FromPillar)
}

func fromPillar(ctx context.Context, env *function.Env, key string) (value.Value, error) {
	pillar, err := env.Pillar(ctx)
	data, found := value.Traverse(pillar, key, "")
	if err == nil && (!found || data == nil) {
		err = fmt.Errorf("Pillar %s does not exist", key)
	}
	return data, err
}

func (a *serializeArgs) existing(name string, format serial.Format) (value.Value, error) {
	if !a.Merge || !localfs.IsFile(name) {
		return nil, nil
	}
	text, err := localfs.ReadText(name)
	if text = source.Decode([]byte(text)); err != nil || strings.TrimSpace(text) == "" {
		return nil, err
	}
	return format.Load(text)
}

func (a *serializeArgs) dump(format serial.Format, data value.Value) (*content, error) {
	options := value.NewDict()
	switch format.Name {
	case "yaml":
		options = value.NewDict("default_flow_style", false, "allow_unicode", a.Encoding != "")
	case "json":
		options = value.NewDict("indent", 2, "separators", value.NewList(",", ": "), "sort_keys", true)
	}
	for _, given := range value.Listify(a.Options) {
		d, ok := given.(*value.Dict)
		if options.Update(d); !ok {
			return nil, errors.New("'serializer_opts' must be a list of dicts")
		}
	}
	text, err := format.Dump(data, options)
	if err != nil {
		return nil, err
	}
	return a.encode(text + "\n")
}

func dataDiff(old, merged *value.Dict) *value.Dict {
	diff := value.NewDict()
	for key, after := range merged.All() {
		before, had := old.Lookup(key)
		switch {
		case !had:
			diff.Set(key, value.NewDict("new", after, "old", "<_null_>"))
		case value.Equal(before, after):
		case old.Dict(key) != nil && merged.Dict(key) != nil:
			diff.Set(key, dataDiff(old.Dict(key), merged.Dict(key)))
		default:
			diff.Set(key, value.NewDict("new", after, "old", before))
		}
	}
	return diff
}

func planDecode(ctx context.Context, env *function.Env, a struct {
	nameArg
	Data       string `arg:"encoded_data" doc:"The data."`
	FromPillar string `arg:"contents_pillar" doc:"The pillar key that holds it."`
	Encoding   string `arg:"encoding_type" default:"base64" doc:"Only base64."`
	Checksum   string `arg:"checksum" default:"md5" doc:"The hash to report changes by."`
},
) (function.Plan, error) {
	name, err := a.absolute()
	switch {
	case err != nil:
		return function.Plan{}, err
	case a.Encoding != "base64":
		return function.Refused("encoding_type '%s' is not supported; use base64", a.Encoding), nil
	case (a.Data == "") == (a.FromPillar == ""):
		return function.Refused("Specify one of the 'encoded_data' and 'contents_pillar' arguments."), nil
	case a.FromPillar != "":
		data, err := fromPillar(ctx, env, a.FromPillar)
		if a.Data = value.Str(data); err != nil {
			return function.Plan{}, err
		}
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(a.Data), ""), "="))
	sum, hashErr := files.Hash(strings.NewReader(string(decoded)), a.Checksum)
	if err = cmp.Or(err, hashErr); err != nil {
		return function.Plan{}, err
	}
	var predicted *value.Dict
	changes := value.NewDict("old", nil, "new", sum)
	if localfs.IsFile(name) {
		old, err := files.HashFile(name, a.Checksum)
		if err != nil || old == sum {
			return function.Unchanged("File is in the correct state."), err
		}
		changes.Set("old", old)
		predicted = changes
	}
	return function.Pending("File is set to be updated.", predicted, func(ctx context.Context) (function.Outcome, error) {
		if err := localfs.Rewrite(ctx, env, name, string(decoded)); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("File was updated.", changes), nil
	}), nil
}
