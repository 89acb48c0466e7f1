package minion

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"salt/state/value"
	"salt/transport/link"
	"salt/transport/wire"
)

// outagePatience is how long a job waits for its master to come back.
const outagePatience = time.Minute

// session is one link to a master.
type session struct {
	*link.Link
	address  string
	master   string
	settings *value.Dict
	control  net.Conn // a daemon's first stream
}

func (s *session) live() bool {
	select {
	case <-s.Done():
		return false
	default:
		return true
	}
}

// uplink is the set of a minion's sessions. As a wire.Opener it uses that of the job's master where it can.
type uplink struct {
	mu       sync.Mutex
	sessions []*session
	changed  chan struct{}
}

func newUplink() *uplink { return &uplink{changed: make(chan struct{})} }

type preferredMaster struct{}

// add offers s to jobs until it closes.
func (u *uplink) add(s *session) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.sessions = append(slices.DeleteFunc(u.sessions, func(old *session) bool { return !old.live() }), s)
	close(u.changed)
	u.changed = make(chan struct{})
}

func (u *uplink) current() (live []*session, changed <-chan struct{}) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(u.sessions), func(s *session) bool { return !s.live() }), u.changed
}

// wait returns a session, waiting out a short outage.
func (u *uplink) wait(ctx context.Context) (*session, error) {
	var patience <-chan time.Time
	for {
		live, changed := u.current()
		if len(live) > 0 {
			preferred, _ := ctx.Value(preferredMaster{}).(string)
			return live[max(0, slices.IndexFunc(live, func(s *session) bool { return s.master == preferred }))], nil
		}
		if patience == nil {
			patience = time.After(outagePatience)
		}
		select {
		case <-changed:
		case <-patience:
			return nil, fmt.Errorf("no master has been reachable for %v", outagePatience)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Open implements wire.Opener.
func (u *uplink) Open(ctx context.Context) (net.Conn, error) {
	s, err := u.wait(ctx)
	if err != nil {
		return nil, err
	}
	return s.Open(ctx)
}

func (u *uplink) masterOpts(ctx context.Context) (*value.Dict, error) {
	s, err := u.wait(ctx)
	if err != nil {
		return nil, err
	}
	return s.settings, nil
}

// persist repeats a harmless attempt that a lost link cut short.
func (u *uplink) persist(ctx context.Context, attempt func() error) error {
	pause := link.Backoff{First: 20 * time.Millisecond, Cap: time.Second}
	for tries := 1; ; tries++ {
		if err := attempt(); !errors.Is(err, wire.ErrBroken) || tries == 10 || !pause.Wait(ctx) {
			return err
		}
	}
}

// ask makes a call that is harmless to repeat.
func ask[Q, A any](ctx context.Context, u *uplink, method wire.Method[Q, A], question Q) (answer A, err error) {
	err = u.persist(ctx, func() error {
		answer, err = method.Call(ctx, u, question)
		return err
	})
	return answer, err
}
