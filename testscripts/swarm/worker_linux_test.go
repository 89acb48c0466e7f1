package swarm

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/yamux"

	"salt/modes/config"
	"salt/modes/minion"
	"salt/state/value"
	"salt/testscripts/conformance"
	"salt/testscripts/rig"
	"salt/transport/pki"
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
	// Piped is the socket of a master whose minions come through pipes. With Serve, the worker is that master.
	Piped string
	Serve bool
}

func TestMain(m *testing.M) {
	if order := os.Getenv(workerVariable); order != "" {
		var s share
		if err := errors.Join(json.Unmarshal([]byte(order), &s), s.start()); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		// The input ends with the test, however that ends.
		for orders := bufio.NewScanner(os.Stdin); orders.Scan(); fmt.Println() {
			runtime.GC()
		}
		return
	}
	conformance.Main(m)
}

func (s *share) start() (err error) {
	if s.Serve {
		return s.servePipes()
	}
	if debug.SetGCPercent(200); s.Piped != "" {
		return s.dialPipes()
	}
	for n := s.From; n < s.To && err == nil; n++ {
		if s.Echo {
			err = s.echo(n)
		} else {
			err = s.minion(n)
		}
	}
	return err
}

// source spreads connections over loopback addresses, since each has only so many ports. The
// first get none: choosing a port before the destination is known takes the kernel far longer.
func source(n int) string {
	if n < 20_000 {
		return ""
	}
	return fmt.Sprint("127.0.0.", n/10_000)
}

var turns = make(chan struct{}, 16)

// paced lets only a few minions at a time into the worker's one run queue. Real minions have their own
// processors; here, thousands of state runs ahead of a heartbeat would pass for a dead link.
type paced struct{ net.Conn }

func (p paced) Read(buffer []byte) (int, error) {
	const heartbeatSize = 64
	n, err := p.Conn.Read(buffer)
	if n > heartbeatSize {
		turns <- struct{}{}
		runtime.Gosched()
		<-turns
	}
	return n, err
}

func dialer(n int) *net.Dialer {
	dialer := &net.Dialer{KeepAlive: -1}
	if from := net.ParseIP(source(n)); from != nil {
		dialer.LocalAddr = &net.TCPAddr{IP: from}
	}
	return dialer
}

func (s *share) minion(n int) error {
	id := fmt.Sprintf("m%06d", n)
	ports := append(append([]int{}, s.Ports[n%len(s.Ports):]...), s.Ports[:n%len(s.Ports)]...)
	settings, err := config.Source{Dir: s.Dir, Overrides: value.NewDict(
		"id", id, "root_dir", filepath.Join(s.Dir, id), "master", rig.Addresses(ports), "master_type", "failover", "log_level", "error",
	)}.Minion()
	if err != nil {
		return err
	}
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dialer(n).DialContext(ctx, "tcp", address)
		return paced{conn}, err
	}
	d, err := minion.NewDaemon(settings, minion.Options{Console: os.Stderr, Dial: dial})
	if err == nil {
		go func() { _ = d.Run(context.Background()) }()
	}
	return err
}

var bareTLS = sync.OnceValue(func() *tls.Config {
	certificate, _ := pki.Generate().Certificate() // without one, the handshake fails the benchmark
	return &tls.Config{
		Certificates: []tls.Certificate{certificate}, InsecureSkipVerify: true, ClientAuth: tls.RequireAnyClientCert,
		SessionTicketsDisabled: true, CurvePreferences: []tls.CurveID{tls.SecP256r1MLKEM768},
	}
})

func bareYamux() *yamux.Config {
	settings := yamux.DefaultConfig()
	settings.EnableKeepAlive, settings.LogOutput = false, io.Discard
	return settings
}

func (s *share) echo(n int) error {
	conn, err := tls.DialWithDialer(dialer(n), "tcp", fmt.Sprint("127.0.0.1:", s.Ports[0]), bareTLS())
	if err != nil {
		return err
	}
	session, err := yamux.Client(conn, bareYamux())
	go func() {
		for stream, err := session.Accept(); err == nil; stream, err = session.Accept() {
			go func() {
				_, _ = io.CopyBuffer(stream, stream, make([]byte, echoSize))
				stream.Close()
			}()
		}
	}()
	return err
}

// worker is a process that holds a share.
type worker struct {
	orders  io.Writer
	answers io.Reader
	stop    func()
	pid     int
}

func spawn(t testing.TB, part share) worker {
	order, _ := json.Marshal(part)
	process := exec.Command(os.Args[0])
	process.Env, process.Stderr = append(os.Environ(), workerVariable+"="+string(order)), os.Stderr
	orders, noInput := process.StdinPipe()
	answers, noOutput := process.StdoutPipe()
	if err := errors.Join(noInput, noOutput, process.Start()); err != nil {
		t.Fatal(err)
	}
	stop := sync.OnceFunc(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
	t.Cleanup(stop)
	return worker{orders, answers, stop, process.Process.Pid}
}

// collect has the worker collect its garbage now. That takes seconds, which a measurement would count against the master.
func (w worker) collect() error {
	_, unsent := fmt.Fprintln(w.orders)
	_, unanswered := w.answers.Read(make([]byte, 1))
	return errors.Join(unsent, unanswered)
}

// floor is what n links cost with nothing but TLS and yamux.
type floor struct {
	connect time.Duration
	// The echoes are median times for one message there and back over each link at once.
	echoOnNewStream, echoOnOpenStream time.Duration
}

func measureFloor(t testing.TB, n int) (f floor) {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", bareTLS())
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	began := time.Now()
	for from := 0; from < n; from += perWorker {
		defer spawn(t, share{From: from, To: min(from+perWorker, n), Ports: []int{listener.Addr().(*net.TCPAddr).Port}, Echo: true}).stop()
	}
	sessions, streams := make([]*yamux.Session, n), make([]net.Conn, n)
	for i := range sessions {
		conn, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		sessions[i], _ = yamux.Server(conn, bareYamux()) // it fails only for bad settings
		defer sessions[i].Close()
	}
	f.connect = time.Since(began)
	round := func(reopen bool) {
		var echoing sync.WaitGroup
		for i, session := range sessions {
			echoing.Go(func() {
				var err error
				if reopen {
					if streams[i] != nil {
						streams[i].Close()
					}
					streams[i], err = session.Open()
				}
				if message := make([]byte, echoSize); err == nil {
					_, _ = streams[i].Write(message)
					_, err = io.ReadFull(streams[i], message)
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		echoing.Wait()
	}
	f.echoOnNewStream, f.echoOnOpenStream = median(func() { round(true) }), median(func() { round(false) })
	return f
}
