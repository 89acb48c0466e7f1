package beacons

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/value"
)

type service struct {
	OnChange bool          `arg:"onchangeonly"`
	AtStart  bool          `arg:"emitatstartup" default:"true"`
	Delay    time.Duration `arg:"delay"`
	Marker   string        `arg:"uncleanshutdown"`

	name      string
	running   *bool
	changedAt time.Time // zero once the change is reported
}

type services []*service

func newServices(settings *value.Dict) (sensor, error) {
	if settings.Dict("services") == nil {
		return nil, errors.New("it needs 'services', a dict of service names")
	}
	var all services
	for name := range settings.Dict("services").All() {
		s := &service{name: value.Str(name)}
		if err := bind.Settings(s, settings.Dict("services").Dict(name)); err != nil {
			return nil, fmt.Errorf("for the service %s, %w", s.name, err)
		}
		all = append(all, s)
	}
	return all, nil
}

func (all services) sense(ctx context.Context, b *beacon) (events []*value.Dict, failures error) {
	env := b.host.NewEnv(function.Job{Function: "service.status"})
	defer env.Memo.Release()
	for _, s := range all {
		returned, err := env.Call(ctx, "service.status", []value.Value{s.name}, nil)
		running := value.Truthy(returned.Value)
		if failures = errors.Join(failures, err); err != nil || !s.notable(running, time.Now()) {
			continue
		}
		status := value.NewDict("running", running)
		if s.Marker != "" && !running {
			_, err := os.Stat(s.Marker)
			status.Set("uncleanshutdown", err == nil)
		}
		events = append(events, value.NewDict(s.name, status, "service_name", s.name, "tag", s.name))
	}
	return events, failures
}

func (s *service) notable(running bool, now time.Time) bool {
	if s.running == nil && s.AtStart || s.running != nil && *s.running != running {
		s.changedAt = now
	}
	s.running = &running
	if s.changedAt.IsZero() || now.Sub(s.changedAt) < s.Delay {
		return !s.OnChange
	}
	s.changedAt = time.Time{}
	return true
}
