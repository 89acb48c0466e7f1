package link

import (
	"context"
	"math/rand/v2"
	"time"

	"salt/state/function"
)

// Backoff spaces out retries: each pause doubles from First up to Cap, and is jittered so that a fleet spreads out.
type Backoff struct {
	First, Cap time.Duration
	last       time.Duration
}

// Wait sleeps for the next pause, and reports whether ctx is still live.
func (b *Backoff) Wait(ctx context.Context) bool {
	b.last = min(max(2*b.last, b.First), b.Cap)
	return function.Sleep(ctx, b.last/2+rand.N(b.last/2+1)) == nil
}

// Reset makes the next pause the shortest again.
func (b *Backoff) Reset() { b.last = 0 }
