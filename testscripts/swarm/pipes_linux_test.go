package swarm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/yamux"

	"salt/modes/config"
	"salt/modes/daemon"
	"salt/modes/master"
	"salt/state/grains"
	"salt/state/value"
	"salt/testscripts/rig"
	"salt/transport/link"
	"salt/transport/pki"
	"salt/transport/wire"
)

// BenchmarkPipes goes past the limit on descriptors. Each link is real TLS and yamux, but runs over a stream of
// one Unix socket, and its minion is a stand-in that reports this machine's grains and answers every job with True.
func BenchmarkPipes(b *testing.B) {
	rig.Patience = 10 * time.Minute
	s := &swarm{TB: b, n: *size, masters: []*rig.Daemon{rig.NewMaster(b)}}
	dir, socket := s.masters[0].Dir, filepath.Join(b.TempDir(), "pipes")
	server := spawn(b, share{Dir: dir, Piped: socket, Serve: true})
	s.masters[0].Ask("cluster.status")
	resident := func() (now, peak float64) {
		time.Sleep(4 * time.Second) // for the master to hand memory back
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.pid))
		return number(status, "VmRSS:"), number(status, "VmHWM:")
	}
	empty, _ := resident()
	s.report("all accepted and present", timed(func() {
		s.workers = append(s.workers, spawn(b, share{To: s.n, Dir: dir, Piped: socket}))
		s.awaitAll()
	}))
	s.settle()
	s.report("ping", median(s.ping))
	now, peak := resident()
	fmt.Printf("  master: resident %.0f MB (peak %.0f), %.0f KB a minion\n", now/1024, peak/1024, (now-empty)/float64(s.n))
}

func (s *share) servePipes() error {
	settings, err := config.Source{Dir: s.Dir}.Master()
	if err != nil {
		return err
	}
	socket, err := net.Listen("unix", s.Piped)
	if err != nil {
		return err
	}
	daemon.CollectClosely()
	server, err := master.New(context.Background(), settings, master.Options{Console: os.Stderr, Idler: daemon.NewIdler()})
	if err != nil {
		return err
	}
	server.UseListener(&pipeListener{Listener: socket})
	go func() { _ = server.Run(context.Background()) }()
	return nil
}

// pipeListener accepts the streams of the first connection to its socket.
type pipeListener struct {
	net.Listener
	session *yamux.Session
}

func (l *pipeListener) Accept() (net.Conn, error) {
	if l.session == nil {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		l.session, _ = yamux.Server(conn, patientYamux()) // it fails only for bad settings
	}
	stream, err := l.session.AcceptStream()
	return pipe{stream}, err
}

func patientYamux() *yamux.Config {
	settings := bareYamux()
	settings.ConnectionWriteTimeout, settings.StreamOpenTimeout = time.Hour, 0
	return settings
}

// pipe keeps no buffer while it is empty, as a socket keeps none in the process.
type pipe struct{ *yamux.Stream }

func (p pipe) Read(buffer []byte) (int, error) {
	defer p.Shrink()
	return p.Stream.Read(buffer)
}

func (s *share) dialPipes() error {
	conn, err := net.Dial("unix", s.Piped)
	if err != nil {
		return err
	}
	session, _ := yamux.Client(conn, patientYamux()) // it fails only for bad settings
	facts := grains.New(value.NewDict(), s.Dir).All()
	for n := s.From; n < s.To; n++ {
		id := wire.MinionID(fmt.Sprintf("m%06d", n))
		facts.Set("id", string(id))
		packed, _ := wire.Pack(facts) // grains always pack
		turns <- struct{}{}
		go func() {
			control, err := join(session, id, packed)
			<-turns
			fmt.Fprintln(os.Stderr, id, answerTrue(control, err))
		}()
	}
	return nil
}

func join(session *yamux.Session, id wire.MinionID, facts wire.Packed) (net.Conn, error) {
	stream, noStream := session.OpenStream()
	endpoint, noKey := link.NewEndpoint(pki.Generate())
	if err := errors.Join(noStream, noKey); err != nil {
		return nil, err
	}
	hello := wire.Hello{ID: id, Role: wire.RoleDaemon, Heartbeat: time.Minute}
	l, _, err := endpoint.Dial(context.Background(), pipe{stream}, hello, func(pki.PublicKey) error { return nil })
	if err != nil {
		return nil, err
	}
	control, err := l.Open(context.Background())
	if err != nil {
		return nil, err
	}
	return control, wire.Send(control, wire.KindReport, wire.Report{Grains: facts})
}

func answerTrue(control net.Conn, err error) error {
	yes, _ := wire.Pack(true)
	for err == nil {
		var job wire.Job
		kind, body, failure := wire.Read(control, wire.MaxAnswer)
		if err = failure; err == nil && kind == wire.KindJob {
			err = errors.Join(wire.Unmarshal(body, &job), wire.Send(control, wire.KindReturn, wire.Return{JID: job.JID, Value: yes}))
		}
	}
	return err
}
