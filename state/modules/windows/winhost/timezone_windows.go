package winhost

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sys/windows/registry"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

// TimezoneModule returns the timezone functions and state.
func TimezoneModule() function.Module {
	return function.Module{Name: "timezone", Functions: []function.Function{
		function.Query("get_zone", "Return the time zone's name.",
			func(context.Context, *function.Env, function.NoArgs) (string, error) {
				current, err := currentZone()
				_, name := zoneOf(current)
				return name, err
			}),
		function.Query("zone_compare", "Say whether the machine is in a time zone.",
			func(_ context.Context, _ *function.Env, a zoneArgs) (bool, error) { return inZone(a.Zone) }),
		function.Define("set_zone", "Set the time zone.",
			func(ctx context.Context, env *function.Env, a zoneArgs) (bool, error) {
				return true, setZone(ctx, env, a.Zone)
			}),
	}, States: []function.State{function.DefineState("system", "Set the time zone.", planZone)}}
}

type zoneArgs struct {
	Zone string `arg:"timezone,required" doc:"Windows's name for it, or a common one such as Europe/Berlin."`
}

func currentZone() (string, error) {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `SYSTEM\CurrentControlSet\Control\TimeZoneInformation`,
		registry.QUERY_VALUE)
	if err != nil {
		return "", err
	}
	defer key.Close()
	name, _, err := key.GetStringValue("TimeZoneKeyName")
	return name, err
}

func inZone(zone string) (bool, error) {
	wanted, _ := zoneOf(zone)
	if !hasKey(`SOFTWARE\Microsoft\Windows NT\CurrentVersion\Time Zones\`+wanted) || wanted == "" {
		return false, fmt.Errorf("the time zone '%s' is not known; give a name from 'tzutil /l'", zone)
	}
	current, err := currentZone()
	return strings.EqualFold(current, wanted), err
}

func setZone(ctx context.Context, env *function.Env, zone string) error {
	if holds, err := inZone(zone); holds || err != nil {
		return err
	}
	name, _ := zoneOf(zone)
	if _, err := env.Proc.Output(ctx, "tzutil", "/s", name); err != nil {
		return err
	}
	if holds, err := inZone(zone); holds || err != nil {
		return err
	}
	return fmt.Errorf("tzutil did not set %s", name)
}

func planZone(_ context.Context, env *function.Env, a struct {
	Name string `arg:"name,required" doc:"Windows's name for it, or a common one such as Europe/Berlin."`
	UTC  bool   `arg:"utc" doc:"Has no effect: Windows keeps the hardware clock in local time."`
}) (function.Plan, error) {
	if holds, err := inZone(a.Name); holds || err != nil {
		return function.Unchanged("Timezone %s already set", a.Name), err
	}
	return ensure.Change{
		Would: "Timezone " + a.Name + " needs to be set", Done: "Set timezone " + a.Name, Failed: "Failed to set timezone",
		Changes: value.NewDict("timezone", a.Name),
	}.By(func(ctx context.Context) error { return setZone(ctx, env, a.Name) }), nil
}
