package minion

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"salt/modes/invoke"
	"salt/state/engine"
	"salt/state/function"
	"salt/state/value"
)

// checkDrift runs the highstate as a dry run at each drift_interval. It does so only with a master, which keeps the verdict.
func (d *Daemon) checkDrift(ctx context.Context) {
	for d.uplink != nil && ctx.Err() == nil {
		live, changed := d.uplink.current()
		var due <-chan time.Time
		if interval := d.driftInterval(live); interval > 0 {
			due = time.After(untilDriftCheck(string(d.config.ID), interval, time.Now()))
		}
		select {
		case <-due:
			d.checkDriftOnce(ctx)
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// driftInterval is the minion's own setting, or else its master's.
func (d *Daemon) driftInterval(live []*session) time.Duration {
	if len(live) == 0 {
		return 0
	}
	if d.config.DriftInterval != nil {
		return *d.config.DriftInterval
	}
	seconds, _ := value.Float(live[0].settings.Get("drift_interval"))
	return time.Duration(seconds * float64(time.Second))
}

// checkDriftOnce first waits until no state run is under way.
func (d *Daemon) checkDriftOnce(ctx context.Context) {
	for engine.RanWithin(ctx, d.host, 0) {
		if function.Sleep(ctx, time.Second) != nil {
			return
		}
	}
	keywords := value.NewDict("test", true, engine.BackgroundKeyword, true)
	call, _ := invoke.NewCall("state.apply", nil, keywords) // it is plain data
	job := d.ownJob(d.config.User, call)
	job.Schedule = "drift_interval"
	if ended := d.startOwn(job, true); ended != nil {
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
}

// untilDriftCheck gives each id its own moment of the interval, which a restart does not move.
func untilDriftCheck(id string, interval time.Duration, now time.Time) time.Duration {
	sum := sha256.Sum256([]byte(id))
	phase := binary.BigEndian.Uint64(sum[:]) % uint64(interval)
	return interval - time.Duration((uint64(now.UnixNano())+phase)%uint64(interval))
}
