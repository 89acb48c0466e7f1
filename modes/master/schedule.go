package master

import (
	"context"

	"salt/modes/invoke"
	"salt/modes/returner"
	"salt/modes/schedule"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

// keepSchedule runs the runners that the config's schedule names, until ctx ends.
func (s *Server) keepSchedule(ctx context.Context) {
	schedule.New(s.Host, func(scheduled schedule.Job) <-chan struct{} {
		if !s.member.Leads() {
			return nil
		}
		done := make(chan struct{})
		s.Background.Go(func() {
			defer close(done)
			if err := s.runScheduled(ctx, scheduled); err != nil && ctx.Err() == nil {
				s.log.Error("a scheduled job failed", "schedule", scheduled.Name, "error", err)
			}
		})
		return done
	}).Run(ctx)
}

func (s *Server) runScheduled(ctx context.Context, scheduled schedule.Job) error {
	job, err := scheduled.Complete(wire.Job{User: s.Config.User})
	if err != nil {
		return err
	}
	jid, outcome := s.RunFor(ctx, job.User, wire.MasterCall{Call: job.Calls[0]})
	job.JID = jid
	env := s.Host.NewEnv(function.Job{JID: string(jid), User: job.User})
	defer env.Memo.Release()
	for _, name := range job.Returners {
		record := invoke.Record(invoke.Masked(job, s.Secrets), wire.MinionID(s.Host.ID), wire.Return{Retcode: outcome.Retcode}, s.Secrets.Value(outcome.Value))
		options := returner.Options{Kwargs: scheduled.ReturnerKwargs, Profile: job.ReturnerConfig, Sources: []*value.Dict{s.Config.Opts}, Env: env}
		s.complain("a returner failed", returner.SendWithin(ctx, name, record, options))
	}
	return outcome.Err
}
