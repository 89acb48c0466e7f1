package python

import (
	"context"
	"crypto"
	"strings"
	"time"

	"salt/modes/master/jobs"
	"salt/state/regex"
	"salt/state/value"
	"salt/transport/wire"
)

// Guarantees implements jobs.Peer. A Python minion has no spool.
func (*subscriber) Guarantees() jobs.Guarantees { return jobs.Guarantees{} }

// Send implements jobs.Peer.
func (s *subscriber) Send(message *jobs.Message) {
	switch kind, job := message.Content(); kind {
	case wire.KindJob:
		s.enqueue(job)
	case wire.KindAck:
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watched, job.JID)
	case wire.KindKill:
		// A killed job returns nothing, so we answer for it. An answer of its own that came first stands.
		s.ask(func(value.Value) {
			_ = s.Master.Return(s.lifetime, s.account.id, wire.Interruption(job.JID, "it was killed")) // it is well formed
		}, call("saltutil.kill_job", string(job.JID)))
	}
}

// Lost implements jobs.Peer. It looks for a job that has given no sign for a third of patience, as Salt's own client does.
func (s *subscriber) Lost(jid wire.JID, patience time.Duration) bool {
	now := time.Now()
	s.mu.Lock()
	w := s.watched[jid]
	if w == nil {
		w = &watch{seen: now}
		s.watched[jid] = w
	}
	lost := now.Sub(w.seen) >= patience
	due := !lost && now.Sub(w.seen) >= patience/3 && now.Sub(w.asked) >= patience/3
	if lost {
		delete(s.watched, jid)
	} else if due {
		w.asked = now
	}
	s.mu.Unlock()
	if due {
		s.ask(func(found value.Value) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if running, _ := found.(*value.Dict); running.Len() > 0 {
				w.seen = time.Now()
			}
		}, call("saltutil.find_job", string(jid)))
	}
	return lost
}

// ask sends a job that is stored nowhere, and hands its return to take, at most once.
func (s *subscriber) ask(take func(value.Value), calls ...wire.Call) {
	jid, a := s.Master.NextID(), s.account
	a.mu.Lock()
	if s.gone {
		a.mu.Unlock()
		return
	}
	a.questions[jid] = question{s, take}
	a.mu.Unlock()
	s.enqueue(wire.Job{JID: jid, Calls: calls})
}

// question is a job that the master sent for itself.
type question struct {
	through *subscriber
	take    func(answer value.Value)
}

// asker returns who awaits the return of jid, if it was a question.
func (a *account) asker(jid wire.JID) func(value.Value) {
	a.mu.Lock()
	defer a.mu.Unlock()
	asked := a.questions[jid]
	delete(a.questions, jid)
	return asked.take
}

func (s *subscriber) forgetQuestions() {
	a := s.account
	a.mu.Lock()
	defer a.mu.Unlock()
	s.gone = true
	for jid, asked := range a.questions {
		if asked.through == s {
			delete(a.questions, jid)
		}
	}
}

func (s *subscriber) enqueue(job wire.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) >= mostQueued {
		s.Close()
		return
	}
	s.queue = append(s.queue, job)
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// deliver writes what is queued, in order, until the connection or ctx ends.
func (s *subscriber) deliver(ctx context.Context) {
	for {
		select {
		case <-s.wake:
		case <-ctx.Done():
			return
		}
		s.mu.Lock()
		queue := s.queue
		s.queue = nil
		s.mu.Unlock()
		for _, job := range queue {
			load := publication(job, s.account.id)
			// A minion drops what is not numbered higher than the last under the same key.
			load.Set("serial", int(s.account.serial.Add(1)))
			if s.write(s.account.current(s.Config.PublishSession), load) != nil {
				return
			}
		}
	}
}

func (s *subscriber) write(key *secret, load *value.Dict) error {
	data, err := wire.Pack(load)
	if err != nil {
		return err
	}
	sealed := key.seal("", data)
	envelope := value.NewDict("enc", "aes", "load", value.Bytes(sealed))
	if s.Config.SignPublications {
		with, name := algorithms{signing: crypto.SHA1}, "PKCS1v15-SHA1"
		if stronger := "PKCS1v15-SHA224"; s.Config.Opts.Text("publish_signing_algorithm") == stronger {
			with.signing, name = crypto.SHA224, stronger
		}
		signature, err := s.inTurn(func() (value.Bytes, error) { return with.sign(s.Key, sealed) })
		if err != nil {
			return err
		}
		envelope.Update(value.NewDict("sig", signature, "sig_algo", name))
	}
	frames := [][]byte{packed(envelope)}
	if s.filtered {
		frames = [][]byte{[]byte(everyone), frames[0]}
	}
	_ = s.conn.SetWriteDeadline(time.Now().Add(messagePatience))
	return s.socket.Write(frames...)
}

// publication is a job in Salt's form. A minion tries the target on itself again, and
// might read it otherwise than the master did, so any but a glob is replaced by its id.
func publication(job wire.Job, id wire.MinionID) *value.Dict {
	names, args := value.NewList(), value.NewList()
	for _, call := range job.Calls {
		call = translated(call)
		names.Append(call.Function)
		args.Append(value.NewList(value.Listify(call.Args.Value())...))
	}
	load := value.NewDict("jid", string(job.JID), "fun", names, "arg", args, "ret", strings.Join(job.Returners, ","),
		"tgt", value.NewList(string(id)), "tgt_type", "list")
	if len(job.Calls) == 1 {
		load.Update(value.NewDict("fun", names.Items[0], "arg", args.Items[0]))
	}
	if glob := raw(job.Target.Expression.Value()); job.Target.Kind == "glob" && regex.Glob(glob, string(id)) {
		load.Update(value.NewDict("tgt", glob, "tgt_type", "glob"))
	}
	for name, field := range value.NewDict(
		"user", job.User, "id", string(job.Peer), "metadata", job.Metadata.Value(), "ret_config", job.ReturnerConfig,
		"ret_kwargs", job.ReturnerKwargs.Value(),
		"module_executors", value.Strings(job.Executors), "executor_opts", job.ExecutorOpts.Value(),
	).All() {
		if value.Truthy(field) {
			load.Set(name, field)
		}
	}
	return load
}
