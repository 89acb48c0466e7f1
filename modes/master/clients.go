package master

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"

	"salt/modes/internal/openid"
	"salt/modes/logging"
	"salt/modes/master/access"
	"salt/modes/master/events"
	"salt/modes/master/internal/views"
	"salt/modes/master/jobs"
	"salt/modes/master/rollout"
	"salt/transport/link"
	"salt/transport/wire"
)

// maxPerUser is how many connections a user other than root and the master's own may have at once.
const maxPerUser = 64

// localUser is a uid that the kernel vouches for.
type localUser int

// serveClients answers the Unix socket.
func (s *Server) serveClients(ctx context.Context) {
	table := s.clientHandlers()
	var calls sync.WaitGroup
	defer calls.Wait()
	seats := map[int]chan struct{}{}
	link.AcceptAll(ctx, s.socket, func(conn net.Conn) {
		uid, err := link.PeerUID(conn)
		if seats[uid] == nil {
			size := maxPerUser
			if uid == 0 || uid == os.Geteuid() {
				size = 1 << 20
			}
			seats[uid] = make(chan struct{}, size)
		}
		taken := seats[uid]
		if err != nil || len(taken) == cap(taken) {
			conn.Close()
			return
		}
		taken <- struct{}{}
		calls.Go(func() {
			s.complain("a local request failed", table.Serve(ctx, localUser(uid), conn))
			<-taken
			s.idler.Worked()
		})
	}, func(err error) { s.complain("cannot accept a local client", err) })
}

// requestOf is a request that says for whom it is made.
type requestOf interface{ For() wire.Requester }

// authenticated adds a method whose handler gets the Principal behind the request.
func authenticated[Q requestOf, A any](
	s *Server, table wire.Handlers[localUser], method wire.Method[Q, A], handle func(context.Context, access.Principal, Q, func(A) error) error,
) {
	wire.HandleStream(table, method, func(ctx context.Context, user localUser, q Q, send func(A) error) error {
		who, err := s.Access.Local(ctx, int(user), q.For())
		if err != nil {
			s.logFailedLogin(q.For().Credentials, err)
			s.recordSession(user, string(method), *q.For().Credentials, wire.Session{}, err)
			return forStranger(q.For().Credentials, err)
		}
		return audited(s, who, string(method), q, send, func(send func(A) error) error { return handle(ctx, who, q, send) })
	})
}

func (s *Server) logFailedLogin(credentials *wire.Credentials, err error) {
	if err != nil && credentials != nil && credentials.Token == "" {
		s.log.Warn("a login failed",
			"user", fmt.Sprintf("%.256s", credentials.Username), "eauth", fmt.Sprintf("%.256s", credentials.Eauth), "error", err)
	}
}

// forStranger leaves to the logs what a directory or an identity provider said, which may name hosts and accounts.
func forStranger(credentials *wire.Credentials, err error) error {
	refusal, ok := errors.AsType[*wire.Error](err)
	if ok && (credentials.Eauth == "ldap" || credentials.Eauth == openid.Backend) {
		return refusal
	}
	return err
}

// clientHandlers is all that a local user can ask, and through salt-api a remote one.
func (s *Server) clientHandlers() wire.Handlers[localUser] {
	table := wire.Handlers[localUser]{}
	console := sync.OnceValue(func() *views.Server { return views.New(s.Dispatcher) })
	authenticated(s, table, wire.Publish, s.Publish)
	authenticated(s, table, wire.PublishGated, s.Publish)
	authenticated(s, table, wire.PublishOverSSH, func(ctx context.Context, who access.Principal, p wire.Publication, send func(wire.Update) error) error {
		if err := who.MayTarget("use SSH"); err != nil {
			return err
		}
		return s.overSSH(ctx, who, "", p, send)
	})
	authenticated(s, table, wire.View, func(
		ctx context.Context, who access.Principal, q wire.ViewQuery, send func(wire.Packed) error,
	) error {
		return console().Answer(ctx, who, q, send)
	})
	authenticated(s, table, wire.Watch, s.Watch)
	authenticated(s, table, wire.RunOnMaster, s.Dispatcher.Run)
	authenticated(s, table, wire.Halt, func(ctx context.Context, who access.Principal, q wire.WatchQuery, _ func(wire.None) error) error {
		return s.Halt(ctx, who, q.JID, jobs.Halt{Reason: rollout.ReasonInterrupted})
	})
	authenticated(s, table, wire.Preview, func(ctx context.Context, who access.Principal, q wire.TargetQuery, send func([]wire.MinionID) error) error {
		matched, err := s.Preview(ctx, who, q.Target)
		if err != nil {
			return err
		}
		return send(matched)
	})
	authenticated(s, table, wire.ListenEvents, func(ctx context.Context, who access.Principal, _ wire.Requester, send func(wire.Event) error) error {
		if err := who.MayListen(); err != nil {
			return err
		}
		listener := s.Bus.Listen(events.Everywhere, "*")
		_ = send(wire.Event{}) // says that listening has begun; if the client has gone, ctx says so
		return listener.Each(ctx, send)
	})
	authenticated(s, table, wire.PostEvent, func(_ context.Context, who access.Principal, q wire.EventPost, _ func(wire.None) error) error {
		if err := who.MayPost(q.Event.Tag); err != nil {
			return err
		}
		if err := events.Check(q.Event); err != nil {
			return err
		}
		s.Bus.Publish(q.Event.Tag, q.Event.Data.Dict())
		return nil
	})
	wire.Handle(table, wire.Login, func(
		ctx context.Context, user localUser, credentials wire.Credentials,
	) (wire.Session, error) {
		session, err := s.Access.Login(ctx, credentials)
		if err != nil || credentials.Token == "" { // a token is shown again before each request
			s.recordSession(user, string(wire.Login), credentials, session, err)
		}
		if s.logFailedLogin(&credentials, err); err == nil && credentials.Token == "" {
			s.log.Log(ctx, logging.Audit, "logged in", "user", session.User, "eauth", session.Eauth)
		}
		return session, forStranger(&credentials, err)
	})
	wire.Handle(table, wire.Logout, func(ctx context.Context, user localUser, credentials wire.Credentials) (wire.None, error) {
		session, _ := s.Access.Login(ctx, wire.Credentials{Token: credentials.Token}) // only for its name
		err := s.Access.Logout(ctx, credentials.Token)
		s.recordSession(user, string(wire.Logout), credentials, session, err)
		return wire.None{}, err
	})
	return table
}
