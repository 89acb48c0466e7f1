package python_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"salt/modes/config"
	"salt/modes/invoke"
	"salt/modes/master"
	"salt/modes/master/internal/python"
	"salt/state/value"
	"salt/transport/pki"
	"salt/transport/wire"
	"salt/transport/zmtp"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// site is a real master on loopback.
type site struct {
	*config.Master
	stop func()
}

func freePorts() (first, second int) {
	a, b := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0"))
	defer a.Close()
	defer b.Close()
	return a.Addr().(*net.TCPAddr).Port, b.Addr().(*net.TCPAddr).Port
}

func newSite(t testing.TB, settings ...value.Value) *site {
	dir := must(os.MkdirTemp("", "python")) // short enough for a socket's path
	requests, jobs := freePorts()
	overrides := value.NewDict("root_dir", dir, "interface", "127.0.0.1", "ret_port", requests, "publish_port", jobs, "id", "master",
		"python_minions", true, "file_roots", value.NewDict("base", value.NewList()), "pillar_roots", value.NewDict())
	overrides.Update(value.NewDict(settings...))
	s := &site{Master: must(config.Source{Dir: dir, Overrides: overrides}.Master())}
	s.start()
	t.Cleanup(func() {
		s.stop()
		_ = os.RemoveAll(dir)
	})
	return s
}

func (s *site) start() {
	ctx, cancel := context.WithCancel(context.Background())
	server := must(master.New(ctx, s.Master, master.Options{Console: io.Discard}))
	var running sync.WaitGroup
	running.Go(func() { _ = server.Run(ctx) })
	s.stop = func() {
		cancel()
		running.Wait()
	}
}

func (s *site) dial(port int, own, wanted zmtp.Socket, identity string) (*zmtp.Conn, net.Conn, error) {
	conn, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		return nil, nil, err
	}
	socket, err := zmtp.Greet(conn, own, wanted, identity)
	if err == nil && own == zmtp.Subscriber {
		err = socket.Write([]byte{1})
	}
	if err != nil {
		conn.Close()
	}
	return socket, conn, err
}

func (s *site) run(name string, wheel bool, args ...value.Value) value.Value {
	call := wire.MasterCall{Wheel: wheel, Call: must(invoke.NewCall(name, args, nil))}
	return must(wire.RunOnMaster.Call(context.Background(), s.Socket(), call)).Return.Value.Value()
}

func (s *site) awaitPresent(n int) {
	for len(value.Listify(s.run("manage.present", false))) != n {
		time.Sleep(20 * time.Millisecond)
	}
}

// ping returns how many answered.
func (s *site) ping(target string) (answered int) {
	job := wire.Job{Calls: []wire.Call{{Function: "test.ping"}}, Target: must(invoke.NewTarget("", target))}
	var tally wire.Tally
	_ = wire.Publish.Stream(context.Background(), s.Socket(), wire.Publication{Job: job}, func(update wire.Update) error {
		tally.Take(update)
		return nil
	})
	return len(tally.With(wire.StatusReturned))
}

// minion speaks the protocol as Salt's does, and answers every job with True.
type minion struct {
	*site
	id      string
	version int
	key     *rsa.PrivateKey
	secret  python.Secret
	socket  *zmtp.Conn
}

func newKey() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) }

// accepted makes a minion whose key a Python master would have left in pki_dir.
func (s *site) accepted(id string, version int, key *rsa.PrivateKey) *minion {
	must(0, os.WriteFile(filepath.Join(s.PKIDir, "minions", id), []byte(pki.RSAKeyOf(key).PEM()), 0o644))
	return &minion{site: s, id: id, version: version, key: key}
}

const nonce = "0123456789abcdef0123456789abcdef"

var errRefused = errors.New("refused")

func (m *minion) exchange(envelope *value.Dict) (answer value.Value, err error) {
	if m.socket == nil {
		if m.socket, _, err = m.dial(m.Port, zmtp.Requester, zmtp.Router, ""); err != nil {
			m.socket = nil
			return nil, err
		}
	}
	envelope.Set("version", m.version)
	_ = m.socket.Write(nil, must(wire.Pack(envelope))) // the reading fails too
	frames, err := m.socket.Read(wire.MaxAnswer)
	if err != nil {
		m.socket = nil
		return nil, err
	}
	if answer = wire.Packed(frames[1]).Value(); answer == "bad load" {
		return nil, errRefused
	}
	return answer, nil
}

// signIn returns Salt's "ret" if the key is not accepted.
func (m *minion) signIn() (value.Value, error) {
	load := value.NewDict("cmd", "_auth", "id", m.id, "nonce", nonce, "pub", pki.RSAKeyOf(m.key).PEM())
	if own, err := pki.ParseRSAKey(must(os.ReadFile(filepath.Join(m.PKIDir, "master.pub")))); err == nil {
		load.Set("token", value.Bytes(must(rsa.EncryptOAEP(sha1.New(), rand.Reader, must(own.Parse()), []byte("token"), nil))))
	}
	signed, err := m.exchange(value.NewDict("enc", "clear", "load", load))
	if err != nil {
		return nil, err
	}
	answer := wire.Packed(signed.(*value.Dict).Get("load").(value.Bytes)).Dict()
	if sealed, ok := answer.Get(map[int]string{2: "aes", 3: "session"}[m.version]).(value.Bytes); ok {
		m.secret = python.SecretOf(must(rsa.DecryptOAEP(sha1.New(), nil, m.key, []byte(sealed), nil)))
	}
	return answer.Get("ret"), nil
}

func (m *minion) request(fields ...value.Value) (value.Value, error) {
	load, envelope := value.NewDict("id", m.id, "nonce", nonce), value.NewDict("enc", "aes")
	if m.version > 2 {
		load.Set("ts", int(time.Now().Unix()))
		envelope.Set("id", m.id)
	}
	load.Update(value.NewDict(fields...))
	envelope.Set("load", value.Bytes(m.secret.Seal(must(wire.Pack(load)))))
	sealed, err := m.exchange(envelope)
	if err != nil {
		return nil, err
	}
	answer, _ := m.secret.Open(sealed)
	return wire.Packed(strings.TrimPrefix(string(answer), nonce)).Value(), nil
}

// serve takes jobs until ctx ends, and dials again after pause.
func (m *minion) serve(ctx context.Context, pause time.Duration) {
	for ; ctx.Err() == nil; time.Sleep(pause) {
		if jobs, conn, err := m.dial(m.PublishPort, zmtp.Subscriber, zmtp.Publisher, m.id); err == nil {
			stop := context.AfterFunc(ctx, func() { conn.Close() })
			for m.takeJob(jobs) == nil {
			}
			stop()
			conn.Close()
			m.socket = nil
		}
	}
}

func (m *minion) takeJob(jobs *zmtp.Conn) error {
	frames, err := jobs.Read(wire.MaxAnswer)
	if err != nil {
		return err
	}
	sealed := wire.Packed(frames[0]).Dict().Get("load")
	data, ok := m.secret.Open(sealed)
	if !ok {
		if _, err := m.signIn(); err != nil {
			return err
		}
		if data, ok = m.secret.Open(sealed); !ok {
			return errRefused
		}
	}
	job, result := wire.Packed(data).Dict(), value.Value(true)
	if job.Get("fun") != "test.ping" {
		result = value.NewDict("grains.items", value.NewDict("os", "Simulated"))
	}
	_, err = m.request("cmd", "_return", "jid", job.Get("jid"), "return", result, "retcode", 0)
	return err
}

func serveAll(t testing.TB, pause time.Duration, minions ...*minion) {
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	for _, m := range minions {
		serving.Go(func() { m.serve(t.Context(), pause) })
	}
}
