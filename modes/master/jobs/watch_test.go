package jobs

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"salt/modes/master/events"
	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/state/secret"
	"salt/transport/wire"
)

type deafFleet struct{}

func (deafFleet) Post(wire.Frame, ...wire.MinionID) {}

func TestTheAskerHearsEveryStepOfAJobThatSettledFirst(t *testing.T) {
	store, err := storage.OpenEmbedded(t.TempDir(), t.TempDir(), slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	secrets := &secret.Masker{}
	c := New(Options{Store: store, Fleet: deafFleet{}, Bus: events.NewBus(secrets, slog.Default()), Log: slog.Default(), Secrets: secrets, Ended: func(wire.JID, rollout.Target) {}})
	ctx, stop := context.WithCancel(t.Context())
	go c.Run(ctx)
	defer func() { stop(); <-c.stopped }()

	jid, targets := wire.JIDAt(time.Now()), []wire.MinionID{"web1"}
	answer, _ := wire.Marshal(wire.Return{JID: jid})
	var sent []wire.MinionID
	c.Arrived("web1", nil)
	err = errors.Join(
		c.Submit(ctx, Request{Job: wire.Job{JID: jid}, Targets: targets, Grace: time.Hour, Batch: &wire.Batch{Size: "1"}, Watched: true}),
		c.Return(ctx, "web1", answer),
		c.Watch(ctx, wire.WatchQuery{JID: jid}, func(wire.Update) error { return nil }),
		c.Resign(ctx), // by when the job has been let go of
		c.Watch(ctx, wire.WatchQuery{JID: jid, Driver: true}, func(update wire.Update) error { sent = append(sent, update.Sent...); return nil }),
	)
	if err != nil || !slices.Equal(sent, targets) {
		t.Fatalf("heard of sending to %v: %v", sent, err)
	}
}
