package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"salt/modes/internal/openid"
	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

// errUnauthenticated says nothing of which part was wrong.
var errUnauthenticated = wire.Errorf(wire.CodeUnauthenticated, "Authentication failed: check the user, the password or token, and external_auth.")

// longestCredential bounds what a stranger can have hashed and matched.
const (
	longestCredential = 4096
	longestIDToken    = 64 << 10
)

func tokenKey(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

func seconds(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }

// authenticate checks a token or a password. The permissions are those of today's config, and a user who has none fails.
func (a *Authoriser) authenticate(ctx context.Context, credentials wire.Credentials) (wire.Session, error) {
	session := wire.Session{User: credentials.Username, Eauth: credentials.Eauth}
	longestPassword := longestCredential
	if credentials.Eauth == openid.Backend {
		longestPassword = longestIDToken
	}
	if max(len(credentials.Username), len(credentials.Eauth)) > longestCredential || len(credentials.Password) > longestPassword {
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
	} else if err := a.identify(ctx, credentials, &session); err != nil {
		return wire.Session{}, err
	}
	rules := rulesFor(a.External.Dict(session.Eauth), session.User, func(group string) bool {
		return session.Eauth == "pam" && inGroup(session.User, group) || slices.Contains(session.Groups, group)
	})
	if len(rules) == 0 {
		return wire.Session{}, errUnauthenticated
	}
	var err error
	session.Perms, err = wire.Pack(value.NewList(rules...))
	return session, err
}

// identify checks a password or an ID token, and completes the session with what its backend says of the user.
func (a *Authoriser) identify(ctx context.Context, c wire.Credentials, session *wire.Session) (err error) {
	if c.Eauth == openid.Backend && a.openID != nil { // a signature cannot be guessed, so it needs no brake
		if session.User, session.Groups, err = a.openID.Identify(ctx, c.Password); err != nil {
			return errors.Join(err, errUnauthenticated)
		}
		return nil
	}
	if c.Eauth != "ldap" || !a.External.Has("ldap") || c.Username == "" || c.Password == "" {
		return a.brake.attempt(ctx, c.Username, func() (bool, error) { return a.checkPassword(ctx, c) })
	}
	wantGroups := false
	for key := range a.External.Dict("ldap").All() {
		wantGroups = wantGroups || strings.HasSuffix(value.Str(key), "%")
	}
	// A directory ignores case, so each spelling must not get guesses of its own.
	return a.brake.attempt(ctx, strings.ToLower(c.Username), func() (right bool, _ error) {
		d, err := a.directory()
		if err == nil {
			session.Groups, right, err = d.check(ctx, c.Username, c.Password, wantGroups)
		}
		return right, err
	})
}

// Login returns the session of a token, or starts one for a password. Only a token's hash is stored.
func (a *Authoriser) Login(ctx context.Context, credentials wire.Credentials) (wire.Session, error) {
	session, err := a.authenticate(ctx, credentials)
	if session.Token = credentials.Token; err != nil || session.Token != "" {
		return session, err
	}
	session.Start = seconds(time.Now())
	session.Expire = session.Start + a.TokenSeconds
	data, err := wire.Marshal(wire.Session{
		User: session.User, Eauth: session.Eauth, Groups: session.Groups, Start: session.Start, Expire: session.Expire,
	})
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
