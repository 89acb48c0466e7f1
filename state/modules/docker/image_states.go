package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/value"
)

type imageState struct {
	Name       string      `arg:"name,required" doc:"The image."`
	Tag        string      `arg:"tag" doc:"Its tag, if name has none."`
	Build      string      `arg:"build" doc:"A folder or a URL to build it from."`
	Load       string      `arg:"load" doc:"A file to load it from."`
	Force      bool        `arg:"force" doc:"Do so even if it is present, and report a change if it is new."`
	Dockerfile string      `arg:"dockerfile" doc:"The Dockerfile's path in the folder."`
	BuildArgs  *value.Dict `arg:"kwargs" doc:"Further arguments of docker.build, such as buildargs."`
	Insecure   value.Value `arg:"insecure_registry" doc:"Has no effect: the engine's own config says so."`
	SLS        value.Value `arg:"sls,unsupported"`
	patience
}

func (a imageState) obtain(ctx context.Context, env *function.Env, image string) (*value.Dict, error) {
	repository, tag := splitReference(image)
	switch {
	case a.Load != "":
		return load(ctx, env, loadArgs{a.Load, imageName{repository, tag}})
	case a.Build == "":
		return a.engine(env).pull(ctx, image)
	}
	var building buildArgs
	if err := bind.Arguments(&building, []value.Value{a.Build, repository, tag}, a.BuildArgs); err != nil {
		return nil, fmt.Errorf("in kwargs: %w", err)
	}
	building.Dockerfile = cmp.Or(a.Dockerfile, building.Dockerfile)
	return build(ctx, env, building)
}

func planImage(ctx context.Context, env *function.Env, a imageState) (function.Plan, error) {
	image, doing, done := a.Name, "pulling", "pulled"
	if a.Tag != "" {
		image += ":" + a.Tag
	}
	switch {
	case a.Build != "" && a.Load != "":
		return function.Plan{}, errors.New("Only one of 'build', 'load', or 'sls' is permitted.")
	case a.Build != "":
		doing, done = "building "+a.Build+" as", "built"
	case a.Load != "":
		doing, done = "loading "+a.Load+" as", "loaded"
	}
	before, err := a.engine(env).find(ctx, images, image)
	if err != nil || before != nil && !a.Force {
		return function.Unchanged("Image %s already present", image), err
	}
	return function.Pending("Image "+image+" will be "+done, nil, func(ctx context.Context) (function.Outcome, error) {
		report, err := a.obtain(ctx, env, image)
		if err != nil {
			return function.Failed("Encountered error %s %s: %v", doing, image, err), nil
		}
		after, err := a.engine(env).inspect(ctx, images, image)
		if after.Get("Id") == before.Get("Id") {
			return function.Done("Image '"+image+"' was "+done+", but there were no changes", nil), err
		}
		return function.Done("Image '"+image+"' was "+done, report), err
	}), nil
}

func watchImage(ctx context.Context, env *function.Env, a imageState) (function.Plan, error) {
	a.Force = true
	return planImage(ctx, env, a)
}

func planImageAbsent(ctx context.Context, env *function.Env, a struct {
	Name   string   `arg:"name,required" doc:"The image."`
	Images []string `arg:"images" doc:"Several images, in place of name."`
	Force  bool     `arg:"force" doc:"Even if a stopped container uses it."`
}) (function.Plan, error) {
	if a.Images == nil {
		a.Images = []string{a.Name}
	}
	removing := rmiArgs{Force: a.Force, Prune: true}
	for _, name := range a.Images {
		image, err := engineOf(env).find(ctx, images, name)
		if err != nil {
			return function.Plan{}, err
		}
		if image != nil {
			removing.Names = append(removing.Names, name)
		}
	}
	names := strings.Join(removing.Names, ", ")
	would, done := "The following images will be removed: "+names, "The following images were removed: "+names
	switch {
	case names == "" && len(a.Images) == 1:
		return function.Unchanged("Image %s is not present", a.Images[0]), nil
	case names == "":
		return function.Unchanged("All specified images are not present"), nil
	case len(removing.Names) == 1:
		would, done = "Image "+names+" will be removed", "Image "+names+" was removed"
	}
	return function.Pending(would, nil, func(ctx context.Context) (function.Outcome, error) {
		report := removing.remove(ctx, engineOf(env))
		faults := value.Texts(value.Listify(report.Get("Errors")))
		if len(faults) == 0 {
			return function.Done(done, report), nil
		}
		outcome := function.Failed("The following errors were encountered: %s", strings.Join(faults, "; "))
		if len(faults) < len(removing.Names) {
			outcome.Changes = report
		}
		return outcome, nil
	}), nil
}
