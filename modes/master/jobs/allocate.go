package jobs

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"salt/modes/master/storage"
	"salt/transport/wire"
)

// Every job gets its id in one way. Whoever starts it proposes an id and gives a key that stands for the request.
// The job takes the first free id from there on, unless a job with that key is met on the way: then this is a repeat.

// longestWalk is how many ids after a proposed one are tried.
const longestWalk = 1000

// NextID proposes an id for a job that starts now.
func (c *Coordinator) NextID() wire.JID { return c.ids.Next() }

// Key stands for a request that is made of parts. It reveals nothing of them.
func (c *Coordinator) Key(parts ...[]byte) string {
	mac := hmac.New(sha256.New, c.SealKey)
	for _, part := range parts {
		fmt.Fprintln(mac, len(part))
		mac.Write(part)
	}
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

func following(jid wire.JID) wire.JID { return wire.JIDAt(jid.Time().Add(time.Microsecond)) }

// allocate calls insert for one id after another, until it does not fail with a *storage.TakenError.
func (c *Coordinator) allocate(
	ctx context.Context, jid wire.JID, isRepeat func(*storage.Job) bool, insert func(wire.JID) error,
) (_ wire.JID, fresh bool, _ error) {
	for range longestWalk {
		err := insert(jid)
		if _, taken := errors.AsType[*storage.TakenError](err); !taken {
			return jid, err == nil, err
		}
		other, err := c.Store.Load(ctx, jid)
		switch {
		case errors.Is(err, storage.ErrNotFound):
			pause(ctx) // its owner is about to be stored, or refused
		case err == nil && isRepeat(other):
			return jid, false, nil
		case err == nil || errors.Is(err, storage.ErrDamaged):
			jid = following(jid)
		default:
			return jid, false, err
		}
	}
	return jid, false, fmt.Errorf("no job id is free near %s", jid)
}

// Start is Submit under the first free id from the job's on. A request that repeats an
// earlier one's id and Key starts nothing, and returns that job's id.
func (c *Coordinator) Start(ctx context.Context, request Request) (jid wire.JID, fresh bool, err error) {
	isRepeat := func(other *storage.Job) bool { return request.Key != "" && other.Key == request.Key }
	return c.allocate(context.WithoutCancel(ctx), request.Job.JID, isRepeat, func(jid wire.JID) error {
		request.Job.JID = jid
		return c.Submit(ctx, request)
	})
}

// Find returns the job that was started with a proposed id and a key, or storage.ErrNotFound.
func (c *Coordinator) Find(ctx context.Context, proposed wire.JID, key string) (*storage.Job, error) {
	for jid := proposed; ; jid = following(jid) {
		stored, err := c.Store.Load(ctx, jid)
		if err != nil || stored.Key == key {
			return stored, err
		}
	}
}
