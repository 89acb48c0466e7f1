package master

import (
	"cmp"
	"sync"

	"salt/modes/master/access"
	"salt/modes/master/internal/audit"
	"salt/state/account"
	"salt/state/value"
	"salt/transport/wire"
)

// audited records a request on the socket when its answer begins, or as it fails.
func audited[Q requestOf, A any](
	s *Server, who access.Principal, method string, q Q, send func(A) error, handle func(send func(A) error) error,
) error {
	var job wire.Job
	var details *value.Dict
	switch q := requestOf(q).(type) {
	case wire.MasterCall, wire.ViewQuery:
		return handle(send) // its handler records it
	case wire.Publication:
		if method != string(wire.PublishOverSSH) {
			return handle(send) // likewise
		}
		job = q.Job
	case wire.WatchQuery:
		details = value.NewDict("jid", string(q.JID))
	case wire.TargetQuery:
		details = value.NewDict("tgt", q.Target.Expression.Value(), "tgt_type", q.Target.Kind)
	case wire.EventPost:
		details = value.NewDict("tag", q.Event.Tag)
	}
	var once sync.Once
	record := func(err error) { once.Do(func() { s.Record(who, method, job, details, err) }) }
	err := handle(func(answer A) error {
		record(nil)
		return send(answer)
	})
	record(err)
	return err
}

// recordSession records what was done with credentials, under the name that they claim if they have no session.
func (s *Server) recordSession(user localUser, method string, given wire.Credentials, session wire.Session, err error) {
	s.Audit.Record(audit.Entry{
		User: cmp.Or(session.User, given.Username), Via: cmp.Or(session.Eauth, given.Eauth, "token"),
		Address: access.AddressOf(int(user), &given), Action: method, Err: err,
		Details: value.NewDict("local_user", account.UserName(int(user))),
	})
}
