package swarm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"salt/modes/config"
	"salt/modes/minion"
	"salt/state/value"
	"salt/testscripts/conformance"
	"salt/testscripts/rig"
	"salt/transport/link"
	"salt/transport/pki"
	"salt/transport/wire"
)

const (
	workerVariable = "SALT_SWARM_WORKER"
	perWorker      = 2500
	echoSize       = 200
)

// share is one worker's part of a swarm: minions, or bare links that only echo.
type share struct {
	From, To int
	Ports    []int
	Dir      string
	Echo     bool
}

func TestMain(m *testing.M) {
	if order := os.Getenv(workerVariable); order != "" {
		var s share
		if err := errors.Join(json.Unmarshal([]byte(order), &s), s.start()); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		_, _ = io.Copy(io.Discard, os.Stdin) // which ends with the test, however that ends
		return
	}
	conformance.Main(m)
}

func (s *share) start() (err error) {
	debug.SetGCPercent(200)
	for n := s.From; n < s.To && err == nil; n++ {
		if s.Echo {
			err = s.echo(n)
		} else {
			err = s.minion(n)
		}
	}
	return err
}

// source spreads connections over loopback addresses, since each has only so many ports.
func source(n int) string { return fmt.Sprint("127.0.0.", 2+n/10_000) }

func (s *share) minion(n int) error {
	id := fmt.Sprintf("m%06d", n)
	ports := append(append([]int{}, s.Ports[n%len(s.Ports):]...), s.Ports[:n%len(s.Ports)]...)
	settings, err := config.Source{Dir: s.Dir, Overrides: value.NewDict(
		"id", id, "root_dir", filepath.Join(s.Dir, id), "master", rig.Addresses(ports), "master_type", "failover", "source_address", source(n), "log_level", "error",
	)}.Minion()
	if err != nil {
		return err
	}
	d, err := minion.NewDaemon(settings, minion.Options{Console: os.Stderr})
	if err == nil {
		go func() { _ = d.Run(context.Background()) }()
	}
	return err
}

func (s *share) echo(n int) error {
	endpoint, err := link.NewEndpoint(pki.Generate())
	if err != nil {
		return err
	}
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source(n))}}).Dial("tcp", fmt.Sprint("127.0.0.1:", s.Ports[0]))
	if err != nil {
		return err
	}
	l, _, err := endpoint.Dial(context.Background(), conn, wire.Hello{ID: "echo", Heartbeat: 10 * time.Minute}, func(pki.PublicKey) error { return nil })
	if err != nil {
		return err
	}
	stream, err := l.Open(context.Background())
	go func() {
		_, _ = io.CopyBuffer(struct{ io.Writer }{stream}, struct{ io.Reader }{stream}, make([]byte, echoSize))
	}()
	return err
}

// spawn starts workers for the numbers of whole, and returns how to end them early.
func spawn(t testing.TB, whole share) (stop func()) {
	var workers []*exec.Cmd
	for from := whole.From; from < whole.To; from += perWorker {
		part := whole
		part.From, part.To = from, min(from+perWorker, whole.To)
		order, _ := json.Marshal(part)
		worker := exec.Command(os.Args[0])
		worker.Env, worker.Stderr = append(os.Environ(), workerVariable+"="+string(order)), os.Stderr
		_, err := worker.StdinPipe()
		if err := errors.Join(err, worker.Start()); err != nil {
			t.Fatal(err)
		}
		workers = append(workers, worker)
	}
	stop = sync.OnceFunc(func() {
		for _, worker := range workers {
			_ = worker.Process.Kill()
			_ = worker.Wait()
		}
	})
	t.Cleanup(stop)
	return stop
}

// bareEcho is the floor under a ping: the median time for one message there and back on an open stream of each of n links at once.
func bareEcho(t testing.TB, n int) time.Duration {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	endpoint, endpointErr := link.NewEndpoint(pki.Generate())
	if err := errors.Join(err, endpointErr); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	arrived := make(chan net.Conn, n)
	go link.AcceptAll(ctx, listener, func(conn net.Conn) {
		go func() {
			if l, _, err := endpoint.Accept(ctx, conn, func(wire.Hello, pki.PublicKey) wire.Welcome { return wire.Welcome{Standing: wire.Accepted} }); err == nil {
				stream, _ := l.Next()
				arrived <- stream
			}
		}()
	}, func(error) {})
	defer spawn(t, share{To: n, Ports: []int{listener.Addr().(*net.TCPAddr).Port}, Echo: true})()
	rig.Await(t, "every bare link is up", func() bool { return len(arrived) == n })
	streams := make([]net.Conn, n)
	for i := range streams {
		streams[i] = <-arrived
	}
	return median(func() {
		var echoing sync.WaitGroup
		for _, stream := range streams {
			echoing.Go(func() {
				message := make([]byte, echoSize)
				_, _ = stream.Write(message)
				if _, err := io.ReadFull(stream, message); err != nil {
					t.Error(err)
				}
			})
		}
		echoing.Wait()
	})
}
