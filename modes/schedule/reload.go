package schedule

import (
	"context"
	"fmt"

	"salt/modes/editable"
	"salt/state/function"
	"salt/state/value"
	"salt/state/yaml"
)

// reload lays the jobs of the config's schedule.conf over those that the minion has.
func (s *Scheduler) reload(ctx context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	comments := value.NewList()
	if err := env.PillarSource.Refresh(ctx); err != nil {
		return nil, fmt.Errorf("Failed to reload schedule from pillar on minion: %w", err)
	}
	pillar, err := env.PillarSource.Current(ctx)
	if err != nil {
		return nil, err
	}
	s.SetPillar(pillar)
	if pillar.Has("schedule") {
		comments.Append("Reloaded schedule from pillar on minion.")
	}
	path := editable.File{Name: "schedule.conf"}.Path(s.host)
	written, err := yaml.ReadMapping("schedule", path)
	if err != nil {
		return nil, err
	}
	if jobs := written.Dict("schedule"); jobs.Len() > 0 {
		s.entries.Lock()
		defer s.entries.Unlock()
		own := s.entries.Own.Copy()
		own.Update(jobs)
		if err := s.entries.Replace(own, false); err != nil {
			return nil, err
		}
		comments.Append("Reloaded schedule on minion from schedule.conf.")
	}
	return value.NewDict("comment", comments, "result", true), nil
}
