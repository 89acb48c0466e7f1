package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"sync"
	"time"

	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

// errUnauthenticated says nothing of which part was wrong.
var errUnauthenticated = wire.Errorf(wire.CodeUnauthenticated, "Authentication failed: check the user, the password or token, and external_auth.")

// longestCredential bounds what a stranger can have hashed and matched.
const longestCredential = 4096

func tokenKey(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

func seconds(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }

// authenticate checks a token or a password. The permissions are those of today's config, and a user who has none fails.
func (a *Authoriser) authenticate(ctx context.Context, credentials wire.Credentials) (wire.Session, error) {
	session := wire.Session{User: credentials.Username, Eauth: credentials.Eauth}
	if max(len(credentials.Username), len(credentials.Eauth), len(credentials.Password)) > longestCredential {
		return wire.Session{}, errUnauthenticated
	}
	if credentials.Token != "" {
		data, err := a.tokens.Get(ctx, storage.Tokens, tokenKey(credentials.Token))
		if err != nil {
			return wire.Session{}, err
		}
		if data == nil || wire.Unmarshal(data, &session) != nil || session.Expire <= seconds(time.Now()) {
			return wire.Session{}, errUnauthenticated
		}
	} else if err := a.brake.attempt(ctx, credentials.Username, func() (bool, error) { return a.checkPassword(ctx, credentials) }); err != nil {
		return wire.Session{}, err
	}
	rules := rulesFor(a.External.Dict(session.Eauth), session.User, session.Eauth == "pam")
	if len(rules) == 0 {
		return wire.Session{}, errUnauthenticated
	}
	var err error
	session.Perms, err = wire.Pack(value.NewList(rules...))
	return session, err
}

// Login returns the session of a token, or starts one for a password. Only a token's hash is stored.
func (a *Authoriser) Login(ctx context.Context, credentials wire.Credentials) (wire.Session, error) {
	session, err := a.authenticate(ctx, credentials)
	if session.Token = credentials.Token; err != nil || session.Token != "" {
		return session, err
	}
	session.Start = seconds(time.Now())
	session.Expire = session.Start + a.TokenSeconds
	data, err := wire.Marshal(wire.Session{User: session.User, Eauth: session.Eauth, Start: session.Start, Expire: session.Expire})
	if err != nil {
		return wire.Session{}, err
	}
	random := make([]byte, 20)
	rand.Read(random)
	session.Token = hex.EncodeToString(random)
	return session, a.tokens.Put(ctx, storage.Tokens, tokenKey(session.Token), data)
}

// Logout ends a token's session.
func (a *Authoriser) Logout(ctx context.Context, token string) error {
	return a.tokens.Put(ctx, storage.Tokens, tokenKey(token), nil)
}

// DropExpired deletes the sessions that have ended.
func (a *Authoriser) DropExpired(ctx context.Context) error {
	var expired []string
	err := a.tokens.Scan(ctx, storage.Tokens, func(key string, data []byte) {
		var session wire.Session
		if wire.Unmarshal(data, &session) != nil || session.Expire <= seconds(time.Now()) {
			expired = append(expired, key)
		}
	})
	for _, key := range expired {
		err = errors.Join(err, a.tokens.Put(ctx, storage.Tokens, key, nil))
	}
	return err
}

// brake slows the guessing of passwords. It delays rather than locks, so a stranger cannot shut a user out for long.
type brake struct {
	mu sync.Mutex
	// slots are shared by names that hash alike, which bounds them however many names are tried.
	slots [1024]struct {
		failures int
		next     time.Time
	}
}

const (
	freeFailures = 5
	brakeStep    = time.Second
	brakeQueue   = 10 * time.Second
	brakeMemory  = 10 * time.Minute
)

// attempt runs check, after a wait if the name has failed often. An attempt counts as failed until it succeeds,
// so many at once gain nothing.
func (b *brake) attempt(ctx context.Context, name string, check func() (bool, error)) error {
	sum := sha256.Sum256([]byte(name))
	slot := &b.slots[(int(sum[0])<<8|int(sum[1]))%len(b.slots)]
	b.mu.Lock()
	now := time.Now()
	if now.Sub(slot.next) > brakeMemory {
		slot.failures = 0
	}
	wait := max(slot.next.Sub(now), 0)
	if wait <= brakeQueue {
		if slot.failures++; slot.failures > freeFailures {
			now = now.Add(wait + brakeStep)
		}
		slot.next = now
	}
	b.mu.Unlock()
	if wait > brakeQueue {
		return wire.Errorf(wire.CodeUnauthenticated, "Authentication failed: too many attempts; wait a moment.")
	}
	if err := function.Sleep(ctx, wait); err != nil {
		return err
	}
	right, err := check()
	if err != nil || !right {
		return errors.Join(err, errUnauthenticated)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	slot.failures, slot.next = 0, time.Time{}
	return nil
}
