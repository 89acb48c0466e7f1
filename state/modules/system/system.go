// Package system reboots or stops the machine through its own tools, and tells its time.
package system

import (
	"context"
	"fmt"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/modules/timezone"
	"salt/state/proc"
)

// Module returns the system functions.
func Module() function.Module {
	return function.Module{Name: "system", Functions: []function.Function{
		scheduled("reboot", "-r", "Reboot the machine."),
		scheduled("shutdown", "-h", "Shut the machine down."),
		immediate("halt", "Halt the machine."),
		immediate("poweroff", "Switch the machine off."),
		clock("get_system_time", "03:04:05 PM", "Return the time of day."),
		clock("get_system_date", "Mon 01/02/2006", "Return the date."),
		clock("get_system_date_time", time.DateTime, "Return the date and time."),
	}, States: []function.State{
		function.DefineState("reboot", "Reboot the machine, and go on with the run afterwards as the same job. "+
			"It acts each time, so give it onchanges or onlyif.", planReboot),
	}}
}

func run(ctx context.Context, env *function.Env, argv ...string) (string, error) {
	result, err := env.Proc.Check(ctx, proc.Command{Argv: argv, MergeStderr: true})
	return strings.TrimSpace(result.Stdout), err
}

func scheduled(name, option, doc string) function.Function {
	return function.Define(name, doc, func(ctx context.Context, env *function.Env, a struct {
		At string `arg:"at_time" default:"now" doc:"In how many minutes, or at what time as hh:mm."`
	}) (string, error) {
		if a.At == "0" || a.At == "" {
			a.At = "now"
		}
		if a.At != "now" && strings.Trim(a.At, "+0123456789:") != "" {
			return "", fmt.Errorf("at_time must be a number of minutes or hh:mm, not '%s'", a.At)
		}
		return run(ctx, env, "shutdown", option, a.At)
	})
}

func immediate(name, doc string) function.Function {
	return function.Define(name, doc, func(ctx context.Context, env *function.Env, _ function.NoArgs) (string, error) {
		return run(ctx, env, name)
	})
}

func clock(name, layout, doc string) function.Function {
	return function.Query(name, doc, func(_ context.Context, _ *function.Env, a struct {
		Offset string `arg:"utc_offset" doc:"An offset such as '+0600', in place of the machine's zone."`
	}) (string, error) {
		now := timezone.Now()
		if a.Offset != "" {
			sign, digits := "+", strings.TrimLeft(a.Offset, "+-")
			if a.Offset[0] == '-' {
				sign = "-"
			}
			zone, err := time.Parse("-0700", fmt.Sprintf("%s%04s", sign, digits))
			if err != nil {
				return "", fmt.Errorf("utc_offset must be such as '+0600', not '%s'", a.Offset)
			}
			_, seconds := zone.Zone()
			now = now.In(time.FixedZone("", seconds))
		}
		return now.Format(layout), nil
	})
}
