package docker

import (
	"context"
	"fmt"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

type volume struct {
	named
	Driver  string      `arg:"driver" doc:"Its driver."`
	Options value.Value `arg:"driver_opts" doc:"The driver's options, for a volume that is created."`
}

func listVolumes(ctx context.Context, env *function.Env, a struct {
	Filters *value.Dict `arg:"filters" doc:"Such as {dangling: True}."`
}) (*value.Dict, error) {
	return engineOf(env).dict(ctx, get(volumes, "filters", asFilters(a.Filters)))
}

func createVolume(ctx context.Context, env *function.Env, a volume) (*value.Dict, error) {
	options, _ := toMap(a.Options) // which takes anything
	body := value.NewDict("Name", a.Name, "Driver", a.Driver, "DriverOpts", options)
	return engineOf(env).dict(ctx, post(volumes+"/create").with(body))
}

// findVolume takes only the whole name, where Podman would take its start.
func findVolume(ctx context.Context, env *function.Env, name string) (*value.Dict, error) {
	found, err := engineOf(env).find(ctx, volumes, name)
	if found.Get("Name") != name {
		return nil, err
	}
	return found, nil
}

func planVolume(ctx context.Context, env *function.Env, a struct {
	volume
	Force bool `arg:"force" doc:"Replace a volume of another driver, and lose its data."`
}) (function.Plan, error) {
	present, err := findVolume(ctx, env, a.Name)
	would := "The volume '" + a.Name + "' will be created"
	switch {
	case present == nil:
	case a.Driver == "" || a.Driver == present.Get("Driver"):
		return function.Unchanged("Volume '%s' already exists.", a.Name), nil
	case !a.Force:
		const words = "Driver for existing volume '%s' ('%s') does not match specified driver ('%s') and force is False"
		return function.Refused(words, a.Name, present.Text("Driver"), a.Driver), nil
	default:
		would = "The volume '" + a.Name + "' will be replaced with a new one using the driver '" + a.Driver + "'"
	}
	return function.Pending(would, nil, func(ctx context.Context) (function.Outcome, error) {
		outcome := function.Done("", value.NewDict())
		if present != nil {
			if err := engineOf(env).do(ctx, remove(volumes+"/"+a.Name)); err != nil {
				return outcome, fmt.Errorf("Failed to remove volume '%s': %w", a.Name, err)
			}
			outcome.Changes.Set("removed", true)
		}
		made, err := createVolume(ctx, env, a.volume)
		if err != nil {
			return outcome, fmt.Errorf("Failed to create volume '%s': %w", a.Name, err)
		}
		outcome.Changes.Set("created", made)
		return outcome, nil
	}), err
}

func planVolumeAbsent(ctx context.Context, env *function.Env, a struct {
	named
	Driver string `arg:"driver" doc:"Has no effect: a volume is known by its name."`
}) (function.Plan, error) {
	if present, err := findVolume(ctx, env, a.Name); present == nil {
		return function.Unchanged("Volume '%s' already absent", a.Name), err
	}
	return ensure.Change{
		Would:   "The volume '" + a.Name + "' will be removed",
		Failed:  "Failed to remove volume '" + a.Name + "'",
		Changes: value.NewDict("removed", true),
	}.By(func(ctx context.Context) error { return engineOf(env).do(ctx, remove(volumes+"/"+a.Name)) }), nil
}
