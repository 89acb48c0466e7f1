package jobs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"salt/modes/master/storage"
	"salt/transport/wire"
)

// commitLog notes whose answers each commit holds.
type commitLog struct {
	storage.Jobs
	commits [][]wire.MinionID
}

func (l *commitLog) Commit(ctx context.Context, changes []storage.Change) error {
	var minions []wire.MinionID
	for _, change := range changes {
		for _, answer := range change.Answers {
			minions = append(minions, answer.Minion)
		}
	}
	if minions != nil {
		l.commits = append(l.commits, minions)
	}
	return l.Jobs.Commit(ctx, changes)
}

func TestACrowdsReturnsGiveWayButAreAllStored(t *testing.T) {
	c, peers := start(t)
	ctx, log := t.Context(), &commitLog{Jobs: c.Store}
	c.enqueue(func() { c.Store = log })
	crowd := make([]wire.MinionID, 200)
	for i := range crowd {
		crowd[i] = wire.MinionID(fmt.Sprintf("m%03d", i))
		c.Arrived(crowd[i], nil)
	}
	c.Arrived("one", nil)
	large, small, leaver := c.NextID(), c.NextID(), crowd[len(crowd)-1]
	must(0, c.Submit(ctx, Request{Job: wire.Job{JID: large}, Targets: crowd, Grace: time.Hour}))
	must(0, c.Submit(ctx, Request{Job: wire.Job{JID: small}, Targets: []wire.MinionID{"one"}, Grace: time.Hour}))

	busy := make(chan struct{})
	c.enqueue(func() { <-busy })
	page := must(wire.Marshal(wire.Return{JID: large, Value: wire.PackText(strings.Repeat("x", 20<<10))}))
	for _, minion := range crowd {
		must(0, c.Return(ctx, minion, page))
	}
	must(0, c.Return(ctx, "one", must(wire.Marshal(wire.Return{JID: small}))))
	c.Left(leaver)
	close(busy)
	must(0, c.Watch(ctx, wire.WatchQuery{JID: large}, func(wire.Update) error { return nil }))

	commits := must(ask(ctx, c, func(reply func([][]wire.MinionID, error)) { reply(log.commits, nil) }))
	if first := commits[0]; len(first) > len(crowd)/4 || !slices.Contains(first, "one") || !slices.Contains(first, leaver) {
		t.Errorf("the first commit held %v", first)
	}
	if stored := len(slices.Concat(commits...)); stored != len(crowd)+1 || peers.acknowledged() != stored {
		t.Errorf("%d returns were stored, and %d acknowledged", stored, peers.acknowledged())
	}
}
