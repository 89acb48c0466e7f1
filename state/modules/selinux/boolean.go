package selinux

import (
	"context"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/need"
	"salt/state/value"
)

// parseBooleans reads lines such as "httpd_enable_cgi   (on   ,  off)  Allow httpd to enable cgi".
func parseBooleans(listing string) *value.Dict {
	booleans := value.NewDict()
	for line := range strings.Lines(listing) {
		name, rest, _ := strings.Cut(line, "(")
		settings, description, _ := strings.Cut(rest, ")")
		if now, atBoot, found := strings.Cut(settings, ","); found {
			booleans.Set(strings.TrimSpace(name), value.NewDict(
				"State", strings.TrimSpace(now), "Default", strings.TrimSpace(atBoot),
				"Description", strings.TrimSpace(description),
			))
		}
	}
	return booleans
}

func listBooleans(ctx context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	listing, err := env.Proc.Output(ctx, "semanage", "boolean", "--list")
	return parseBooleans(listing), err
}

type booleanName struct {
	Name string `arg:"boolean,required" doc:"The boolean."`
}

func getBoolean(ctx context.Context, env *function.Env, a booleanName) (*value.Dict, error) {
	booleans, err := listBooleans(ctx, env, function.NoArgs{})
	return booleans.Dict(a.Name).Copy(), err
}

// onOff is a boolean's value, as "on" or "off".
type onOff string

func (o *onOff) Bind(v value.Value) error {
	switch strings.ToLower(value.Str(v)) {
	case "1", "on", "yes", "true":
		*o = "on"
	case "0", "off", "no", "false":
		*o = "off"
	default:
		return fmt.Errorf("must be on or off, not %s", value.Repr(v))
	}
	return nil
}

type persisting struct {
	Persist bool `arg:"persist" doc:"Keep the value after a reboot."`
}

func (p persisting) command(assignments ...string) []string {
	if p.Persist {
		return append([]string{"setsebool", "-P", "--"}, assignments...)
	}
	return append([]string{"setsebool", "--"}, assignments...)
}

type booleanValue struct {
	Value onOff `arg:"value,required" doc:"on or off."`
	persisting
}

func setBoolean(ctx context.Context, env *function.Env, a struct {
	booleanName
	booleanValue
}) (function.Result, error) {
	_, err := run(ctx, env, a.command(a.Name+"="+string(a.Value))...)
	return env.Succeeded(err)
}

func setBooleans(ctx context.Context, env *function.Env, a struct {
	Pairs *value.Dict `arg:"pairs,required" doc:"Each boolean, and on or off."`
	persisting
}) (function.Result, error) {
	var assignments []string
	for name, v := range a.Pairs.All() {
		var wanted onOff
		if err := wanted.Bind(v); err != nil {
			return function.Result{}, fmt.Errorf("%s %w", value.Str(name), err)
		}
		assignments = append(assignments, value.Str(name)+"="+string(wanted))
	}
	_, err := run(ctx, env, a.command(assignments...)...)
	return env.Succeeded(err)
}

func planBoolean(ctx context.Context, env *function.Env, a struct {
	Name string `arg:"name,required" doc:"The boolean."`
	booleanValue
}) (function.Plan, error) {
	current, err := getBoolean(ctx, env, booleanName{a.Name})
	if err != nil {
		return function.Plan{}, err
	}
	if current.Len() == 0 {
		return function.Plan{}, need.Missing("selinux", a.Name, "Boolean %s is not available", a.Name)
	}
	wanted, changes := string(a.Value), value.NewDict()
	for _, key := range []string{"State", "Default"} {
		if current.Text(key) != wanted && (key == "State" || a.Persist) {
			changes.Set(key, change(current.Get(key), wanted))
		}
	}
	if changes.Len() == 0 {
		return function.Unchanged("Boolean is in the correct state"), nil
	}
	subject := "Boolean " + a.Name
	would, did := subject+" is set to be changed to "+wanted, subject+" has been set to "+wanted
	return pending(env, would, did, changes, a.command(a.Name+"="+wanted)...), nil
}
