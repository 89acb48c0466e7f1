package link

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"
	"time"

	"salt/transport/pki"
	"salt/transport/wire"
)

func TestALinkResumesAfterARestartAndBothKeysAreStillJudged(t *testing.T) {
	minionKey, masterKey, otherKey := pki.Generate(), pki.Generate(), pki.Generate()
	minion := must(NewEndpoint(minionKey))
	minion.Resume()
	var resumed bool
	minion.config.VerifyConnection = func(state tls.ConnectionState) error { resumed = state.DidResume; return nil }
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	for i, step := range []struct {
		master   *pki.Identity
		standing wire.Standing
		resumes  bool
	}{
		{masterKey, wire.Accepted, false},
		{masterKey, wire.Accepted, true},
		{masterKey, wire.Rejected, true},
		{otherKey, wire.Accepted, false},
	} {
		judged := make(chan pki.PublicKey, 1)
		go func() {
			admit := func(_ wire.Hello, key pki.PublicKey) wire.Welcome {
				judged <- key
				return wire.Welcome{Standing: step.standing}
			}
			if l, _, err := must(NewEndpoint(step.master)).Accept(t.Context(), must(listener.Accept()), admit); err == nil {
				<-l.Done()
			}
		}()
		var trusted pki.PublicKey
		trust := func(key pki.PublicKey) error { trusted = key; return nil }
		conn := must(net.Dial("tcp", listener.Addr().String()))
		l, _, err := minion.Dial(t.Context(), conn, wire.Hello{ID: "web1", Heartbeat: time.Minute}, trust)
		if err == nil {
			l.Close()
		}
		_, refused := errors.AsType[*RefusedError](err)
		if refused != (step.standing == wire.Rejected) || resumed != step.resumes {
			t.Fatalf("step %d: resumed %v: %v", i, resumed, err)
		}
		if trusted != step.master.Public() || <-judged != minionKey.Public() {
			t.Fatalf("step %d: a key was not the peer's", i)
		}
	}
}
