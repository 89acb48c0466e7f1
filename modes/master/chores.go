package master

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"salt/modes/master/events"
	"salt/modes/returner"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

// every calls work at each interval until ctx ends.
func every(ctx context.Context, interval time.Duration, work func()) {
	for tick := time.Tick(max(interval, 100*time.Millisecond)); ; {
		select {
		case <-tick:
			work()
		case <-ctx.Done():
			return
		}
	}
}

// maintain keeps the store within its limits and up to date, and notices keys that were removed by hand.
func (s *Server) maintain(ctx context.Context) {
	const keyInterval = 5 * time.Second
	interval, pruned, swept := min(s.Config.LoopInterval, keyInterval), time.Now(), time.Now()
	every(ctx, interval, func() {
		linked := s.fleet.linked()
		accepted, err := s.Store.KeyIDs(ctx, wire.Accepted)
		for _, id := range linked {
			if _, found := slices.BinarySearch(accepted, id); !found && err == nil {
				s.fleet.Disconnect(id)
			}
		}
		s.Roster.CatchUp(ctx, s.fleet.isLinked)
		if time.Since(swept) >= time.Minute {
			swept = time.Now()
			s.forgetSecrets(ctx)
		}
		if time.Since(pruned) < s.Config.LoopInterval-interval/2 || !s.member.Leads() {
			return
		}
		pruned = time.Now()
		before := time.Unix(0, 0)
		if s.Config.KeepJobs > 0 {
			before = pruned.Add(-s.Config.KeepJobs)
		}
		s.complain("cannot prune the job cache", s.Store.Prune(ctx, before, cmp.Or(s.Config.JobCacheBytes, math.MaxInt64)))
		s.complain("cannot drop expired tokens", s.Access.DropExpired(ctx))
	})
}

const (
	// secretMemory is how long a secret stays masked once no minion's pillar has it, and no open job could.
	secretMemory = 7 * 24 * time.Hour
	// looseSecretBytes bounds those secrets, since any job's arguments can add to them.
	looseSecretBytes = 32 << 20
)

func (s *Server) forgetSecrets(ctx context.Context) {
	if !s.Secrets.Active() {
		return
	}
	before := time.Now()
	open, err := s.Store.Open(ctx)
	if err != nil {
		before = time.Time{}
	} else if len(open) > 0 {
		before = slices.Min(open).Time()
	}
	s.Secrets.Forget(before.Add(-secretMemory), looseSecretBytes)
}

// announcePresence fires Salt's presence events: changes within a second, and the whole list at each loop_interval.
func (s *Server) announcePresence(ctx context.Context) {
	if !s.Config.PresenceEvents {
		return
	}
	var last map[wire.MinionID]string
	var listed time.Time
	every(ctx, min(s.Config.LoopInterval, time.Second), func() {
		now := s.Present()
		only := func(here, there map[wire.MinionID]string) []wire.MinionID {
			return slices.DeleteFunc(slices.Sorted(maps.Keys(here)), func(id wire.MinionID) bool { return there[id] != "" })
		}
		arrived, lost := only(now, last), only(last, now)
		last = now
		if !s.member.Leads() {
			return
		}
		changed := len(arrived)+len(lost) > 0
		if changed {
			s.Bus.Publish("salt/presence/change", value.NewDict("new", value.Strings(arrived), "lost", value.Strings(lost)))
		}
		if changed || time.Since(listed) >= s.Config.LoopInterval {
			listed = time.Now()
			s.Bus.Publish("salt/presence/present", value.NewDict("present", value.Strings(only(now, nil))))
		}
	})
}

// returnEvents starts to listen for event_return, and returns the work of passing the events on.
func (s *Server) returnEvents() func(context.Context) {
	names := slices.DeleteFunc(slices.Clone(s.Config.EventReturners), func(name string) bool {
		err := returner.CheckOn(s.Host, name)
		if name != "" {
			s.complain("event_return", err)
		}
		return err != nil
	})
	if len(names) == 0 {
		return func(context.Context) {}
	}
	globs := s.Config.EventWhitelist
	if len(globs) == 0 {
		globs = []string{"*"}
	}
	listener := s.Bus.Listen(events.Local, globs...)
	return func(ctx context.Context) {
		options := returner.Options{Sources: []*value.Dict{s.Config.Opts}, Env: s.Host.NewEnv(function.Job{}), Event: true}
		defer options.Env.Memo.Release()
		listener.Serve(ctx, "event_return", func(event wire.Event) {
			for i := 0; i < len(names) && !events.MatchesAny(s.Config.EventBlacklist, event.Tag); i++ {
				record := value.NewDict("tag", event.Tag, "data", event.Data.Value())
				s.complain("event_return failed", returner.SendWithin(ctx, names[i], record, options))
			}
		})
	}
}
