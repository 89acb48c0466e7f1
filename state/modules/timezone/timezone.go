// Package timezone sets the machine's time zone, and whether its hardware clock keeps UTC.
// /etc/localtime is replaced in one step, and only by a zone that exists.
package timezone

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/modules/service"
	"salt/state/value"
)

const (
	zones     = "/usr/share/zoneinfo/"
	localtime = "/etc/localtime"
	adjtime   = "/etc/adjtime"
)

// Module returns the timezone functions and state.
func Module() function.Module {
	now := func(layout string) func(context.Context, *function.Env, function.NoArgs) (string, error) {
		return func(context.Context, *function.Env, function.NoArgs) (string, error) {
			return Now().Format(layout), nil
		}
	}
	return function.Module{
		Name: "timezone",
		Functions: []function.Function{
			function.Query("get_zone", "Return the time zone's name.", currentZone),
			function.Query("get_zonecode", "Return the time zone's abbreviation.", now("MST")),
			function.Query("get_offset", "Return the offset from UTC, such as +0100.", now("-0700")),
			function.Query("zone_compare", "Say whether the machine is in a time zone.", func(_ context.Context, _ *function.Env, a zoned) (bool, error) {
				return inEffect(a.Zone)
			}),
			function.Query("get_hwclock", "Return UTC or localtime, as the hardware clock keeps.", func(context.Context, *function.Env, function.NoArgs) (string, error) {
				return clock(), nil
			}),
			function.Define("set_zone", "Set the time zone.", func(ctx context.Context, env *function.Env, a zoned) (bool, error) {
				return true, setZone(ctx, env, a.Zone)
			}),
			function.Define("set_hwclock", "Say what the hardware clock keeps.", func(ctx context.Context, env *function.Env, a struct {
				Clock string `arg:"clock,required" doc:"UTC or localtime."`
			}) (bool, error) {
				return true, setClock(ctx, env, a.Clock)
			}),
		},
		States: []function.State{function.DefineState("system", "Make the machine be in a time zone.", system)},
	}
}

type zoned struct {
	Zone string `arg:"timezone,required" doc:"The zone, such as Europe/Paris."`
}

// Now is the time in the machine's present zone, which a long-running process would not notice changing.
func Now() time.Time {
	data, _ := os.ReadFile(localtime)
	if zone, err := time.LoadLocationFromTZData("Local", data); err == nil && os.Getenv("TZ") == "" {
		return time.Now().In(zone)
	}
	return time.Now()
}

func currentZone(context.Context, *function.Env, function.NoArgs) (string, error) {
	target, _ := os.Readlink(localtime)
	if _, name, ok := strings.Cut(target, "zoneinfo/"); ok {
		return name, nil
	}
	if lines, _ := linefile.Read("/etc/timezone"); len(lines) > 0 {
		return strings.TrimSpace(lines[0]), nil
	}
	if _, err := os.Stat(localtime); err != nil {
		return "UTC", nil //nolint:nilerr // that is what a missing file means
	}
	return "", errors.New("Unable to get timezone: " + localtime + " is no symlink, and there is no /etc/timezone")
}

func inEffect(zone string) (bool, error) {
	wanted, _ := os.ReadFile(zones + zone)
	if !fs.ValidPath(zone) || !bytes.HasPrefix(wanted, []byte("TZif")) {
		return false, fmt.Errorf(`Can't find a local timezone "%s"`, zone)
	}
	have, _ := os.ReadFile(localtime)
	return bytes.Equal(have, wanted), nil
}

func setZone(ctx context.Context, env *function.Env, zone string) error {
	if _, err := inEffect(zone); err != nil {
		return err
	}
	if service.SystemdRuns() {
		// This tells running programs, but needs D-Bus; the link below is what counts.
		_, _ = env.Proc.Output(ctx, "timedatectl", "set-timezone", "--", zone)
	}
	defer linefile.Lock(zones)()
	const draft = "/etc/.localtime.new"
	_ = os.Remove(draft) // left by a crash, if it is there at all
	if err := os.Symlink(zones+zone, draft); err != nil {
		return err
	}
	if err := os.Rename(draft, localtime); err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	if family := env.GrainText("os_family"); family == "Debian" || family == "Gentoo" {
		return linefile.Edit("/etc/timezone", 0o644, func([]string) ([]string, error) { return []string{zone}, nil })
	}
	return linefile.Edit("/etc/sysconfig/clock", 0o644, func(lines []string) ([]string, error) {
		for i, line := range lines {
			if key, _, _ := strings.Cut(line, "="); key == "ZONE" || key == "TIMEZONE" {
				lines[i] = key + `="` + zone + `"`
			}
		}
		return lines, nil
	})
}

func clock() string {
	if lines, _ := linefile.Read(adjtime); slices.Contains(lines, "LOCAL") {
		return "localtime"
	}
	return "UTC"
}

func setClock(ctx context.Context, env *function.Env, kind string) error {
	word, known := map[string]string{"UTC": "UTC", "localtime": "LOCAL"}[kind]
	if !known {
		return errors.New("Only 'UTC' and 'localtime' are allowed")
	}
	if service.SystemdRuns() {
		if _, err := env.Proc.Output(ctx, "timedatectl", "set-local-rtc", fmt.Sprint(kind != "UTC")); err == nil {
			return nil
		}
	}
	return linefile.Edit(adjtime, 0o644, func(lines []string) ([]string, error) {
		if len(lines) < 2 {
			lines = []string{"0.0 0 0.0", "0"}
		}
		return append(lines[:2], word), nil
	})
}

func system(_ context.Context, env *function.Env, a struct {
	Name string `arg:"name,required" doc:"The zone, such as Europe/Paris."`
	UTC  bool   `arg:"utc" default:"true" doc:"Also make the hardware clock keep UTC."`
}) (function.Plan, error) {
	zoneSet, err := inEffect(a.Name)
	if err != nil {
		return function.Refused("Unable to compare desired timezone '%s' to system timezone: %v", a.Name, err), nil
	}
	clockSet := !a.UTC || clock() == "UTC"
	switch {
	case zoneSet && !a.UTC:
		return function.Unchanged("Timezone %s already set", a.Name), nil
	case zoneSet && clockSet:
		return function.Unchanged("Timezone %[1]s already set, UTC already set to %[1]s", a.Name), nil
	}
	var would, did []string
	if !zoneSet {
		would, did = append(would, "Timezone "+a.Name+" needs to be set"), append(did, "Set timezone "+a.Name)
	}
	if !clockSet {
		would, did = append(would, "UTC needs to be set to True"), append(did, "Set UTC to True")
	}
	return function.Pending(strings.Join(would, ", "), nil, func(ctx context.Context) (function.Outcome, error) {
		outcome := function.Done(strings.Join(did, ", "), value.NewDict())
		if !zoneSet {
			if err := setZone(ctx, env, a.Name); err != nil {
				return outcome, fmt.Errorf("Failed to set timezone: %w", err)
			}
			outcome.Changes.Set("timezone", a.Name)
		}
		if !clockSet {
			if err := setClock(ctx, env, "UTC"); err != nil {
				return outcome, fmt.Errorf("Failed to set UTC to True: %w", err)
			}
			outcome.Changes.Set("utc", true)
		}
		return outcome, nil
	}), nil
}
