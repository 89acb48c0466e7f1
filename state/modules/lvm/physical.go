package lvm

import (
	"cmp"
	"context"
	"fmt"

	"salt/state/function"
	"salt/state/value"
)

type onDevices struct {
	Devices  devices `arg:"devices,required" doc:"The devices, as a list or parted by commas."`
	Override bool    `arg:"override" default:"true" doc:"Pass over a device for which there is nothing to do."`
	Force    bool    `arg:"force" default:"true" doc:"Answer the tool's questions with yes."`
}

// those returns the devices that are physical volumes, or those that are not.
func (a onDevices) those(ctx context.Context, env *function.Env, volumes bool) (found []string, _ error) {
	for _, device := range a.Devices {
		_, isVolume, err := groupOf(ctx, env, device)
		switch {
		case err != nil:
			return nil, err
		case isVolume == volumes:
			found = append(found, device)
		case !a.Override && isVolume:
			return nil, fmt.Errorf(`Device "%s" is already an LVM physical volume.`, device)
		case !a.Override:
			return nil, fmt.Errorf("%s is not a physical volume", device)
		}
	}
	return found, nil
}

type newPhysical struct {
	onDevices
	extras
}

func createPhysical(ctx context.Context, env *function.Env, a newPhysical) (bool, error) {
	options, invalid := a.words(physicalOptions)
	fresh, err := a.those(ctx, env, false)
	if err = cmp.Or(invalid, err); err == nil && len(fresh) > 0 {
		_, err = change(ctx, env, "pvcreate", a.Force, options, operands(fresh...))
	}
	return err == nil, err
}

func physicalCommand(tool string) func(context.Context, *function.Env, onDevices) (bool, error) {
	return func(ctx context.Context, env *function.Env, a onDevices) (bool, error) {
		volumes, err := a.those(ctx, env, true)
		if err == nil && len(volumes) > 0 {
			_, err = change(ctx, env, tool, a.Force, operands(volumes...))
		}
		return err == nil, err
	}
}

// volume words the plans for one thing, such as "Volume Group data".
type volume string

func (v volume) creation(create func(context.Context) (value.Value, error)) function.Plan {
	comment := string(v) + " is set to be created"
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		created, err := create(ctx)
		if err != nil {
			return function.Failed("Failed to create %s: %v", v, err), nil
		}
		return function.Done("Created "+string(v), value.NewDict("created", created)), nil
	})
}

func (v volume) removal(env *function.Env, tool, name string) function.Plan {
	comment := string(v) + " is set to be removed"
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		said, err := change(ctx, env, tool, true, operands(name))
		if err != nil {
			return function.Failed("Failed to remove %s: %v", v, err), nil
		}
		return function.Done("Removed "+string(v), value.NewDict("removed", said)), nil
	})
}

type deviceName struct {
	Name string `arg:"name,required" doc:"The device."`
}

type forcing struct {
	Force bool `arg:"force" doc:"Overwrite what is in the way, or shrink a volume."`
}

func planPhysical(ctx context.Context, env *function.Env, a struct {
	deviceName
	forcing
	extras
}) (function.Plan, error) {
	v := volume("Physical Volume " + a.Name)
	options, invalid := a.words(physicalOptions)
	_, exists, err := groupOf(ctx, env, a.Name)
	if err = cmp.Or(invalid, err); err != nil || exists {
		return function.Unchanged("%s already present", v), err
	}
	return v.creation(func(ctx context.Context) (value.Value, error) {
		_, err := change(ctx, env, "pvcreate", a.Force, options, operands(a.Name))
		return true, err
	}), nil
}

func planNoPhysical(ctx context.Context, env *function.Env, a deviceName) (function.Plan, error) {
	v := volume("Physical Volume " + a.Name)
	if _, exists, err := groupOf(ctx, env, a.Name); err != nil || !exists {
		return function.Unchanged("%s does not exist", v), err
	}
	return v.removal(env, "pvremove", a.Name), nil
}
