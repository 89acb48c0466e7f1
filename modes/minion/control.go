package minion

import (
	"context"
	"io"
	"syscall"
	"time"

	"salt/modes/minion/spool"
	"salt/state/machine"
	"salt/transport/link"
	"salt/transport/wire"
)

// serve reports to a master, then takes its jobs until the session ends.
func (d *Daemon) serve(ctx context.Context, s *session) {
	defer context.AfterFunc(ctx, s.Close)()
	ctx, cancel := context.WithCancel(context.WithValue(ctx, preferredMaster{}, s.master))
	defer cancel()
	// Whatever waits here for a master must give up with the link, since the next one is dialled only afterwards.
	go func() { <-s.Done(); cancel() }()
	// Masters of one cluster are one master, so a link to a second only stands by.
	turn, _ := d.turns.LoadOrStore(s.master, make(chan struct{}, 1))
	select {
	case turn.(chan struct{}) <- struct{}{}:
		defer func() { <-turn.(chan struct{}) }()
	case <-s.Done():
		return
	}
	var err error
	stream := s.control
	// The pillar comes first, so that -I finds this minion as soon as it is present. A master
	// that masks secrets learns them from it, and may have restarted since it last did.
	if d.pillar.held.Load() == nil || d.secrets.Active() {
		if err := d.pillar.Refresh(ctx); err != nil && ctx.Err() == nil {
			d.host.Log.Error("cannot get the pillar", "error", err)
		}
	}
	report := wire.Report{Jobs: d.jobs.known(s.master), StartGrains: d.config.StartGrains, Boot: machine.BootID()}
	if report.Grains, err = wire.Pack(d.grains.All()); err != nil {
		d.host.Log.Error("cannot send the grains", "error", err)
	}
	_, met := d.met.Load(s.master)
	report.Started = !met
	if wire.Send(stream, wire.KindReport, report) != nil {
		return
	}
	d.met.Store(s.master, true)
	outbox := s.Outbox(stream)
	defer d.jobs.attach(s.master, outbox)()
	go d.resend(ctx, s.master, outbox)
	d.startUp()
	for err == nil {
		err = d.obey(s.master, stream)
	}
	d.host.Log.Debug("the control stream ended", "error", err)
}

func (d *Daemon) obey(master string, stream io.Reader) error {
	kind, body, err := wire.Read(stream, wire.MaxAnswer)
	if err != nil {
		return err
	}
	switch kind {
	case wire.KindJob:
		var job wire.Job
		if err = wire.Unmarshal(body, &job); err == nil {
			err = job.JID.Validate()
		}
		if err == nil {
			d.jobs.start(spool.Key{Master: master, JID: job.JID}, job, true)
		}
	case wire.KindAck, wire.KindKill:
		var jid wire.JID
		if err = wire.Unmarshal(body, &jid); kind == wire.KindAck {
			d.jobs.acknowledge(spool.Key{Master: master, JID: jid})
		} else if r := d.jobs.find(jid); r != nil {
			r.cancel(interruption{"its batch was stopped with kill=True", syscall.SIGTERM})
		}
	}
	return err
}

// resend sends every held return, and from then on each that stays unacknowledged on a live link, as while
// the master's store is failing. It backs off, since a master that is merely slow would be slowed further.
func (d *Daemon) resend(ctx context.Context, master string, outbox *link.Outbox) {
	pause := link.Backoff{First: 6 * time.Second, Cap: 24 * time.Second}
	for before := time.Now(); ; {
		overdue := d.jobs.overdue(master, before)
		for key, h := range overdue {
			d.jobs.send(key, h)
			// So a large spool is never all in memory.
			outbox.Flush(ctx)
		}
		if len(overdue) == 0 {
			pause.Reset()
		}
		// A return is not late while it is still on its way.
		outbox.Flush(ctx)
		if before = time.Now(); !pause.Wait(ctx) {
			return
		}
	}
}
