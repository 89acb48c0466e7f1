package python

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"time"

	"salt/modes/master/jobs"
	"salt/state/value"
	"salt/transport/wire"
	"salt/transport/zmtp"
)

const (
	// oldestVersion is the first with nonces and signed answers, which every minion since 3004.1 speaks.
	oldestVersion = 2
	// strangerLimit is all that is taken from a host at which no minion has signed in.
	strangerLimit = 16 << 10
	// largeRequest is the size beyond which only largeAtOnce are held at a time. It leaves room for a part of a pushed file.
	largeRequest = 2 << 20
	largeAtOnce  = 2
	mostHosts    = 1 << 18

	greetingPatience = 20 * time.Second
	// messagePatience is how long a message may take to arrive or to be taken. A minion has given up by then.
	messagePatience = 3 * time.Minute

	// refusal is Salt's answer to what it cannot open, on which a minion signs in again.
	refusal = "bad load"
)

// connection is one of a minion's request sockets.
type connection struct {
	*Server
	conn    net.Conn
	address string
	known   func()
	// account and seat are set once a request has been opened.
	account *account
	seat    Seat
}

// A connection is a jobs.Peer only so that it can be closed with its key. It takes no jobs.
func (*connection) Guarantees() jobs.Guarantees       { return jobs.Guarantees{} }
func (*connection) Send(*jobs.Message)                {}
func (*connection) Lost(wire.JID, time.Duration) bool { return true }
func (c *connection) Close()                          { c.conn.Close() }

func (c *connection) host() string {
	host, _, _ := net.SplitHostPort(c.address)
	return host
}

// ServeRequests answers a connection to ret_port until it or ctx ends, and closes it.
func (s *Server) ServeRequests(ctx context.Context, conn net.Conn) {
	c := &connection{Server: s, conn: conn, address: conn.RemoteAddr().String(), known: s.receive(conn)}
	defer c.known()
	defer c.leave()
	defer conn.Close()
	defer context.AfterFunc(ctx, c.Close)()
	defer s.survive()
	_ = conn.SetDeadline(time.Now().Add(greetingPatience))
	socket, err := zmtp.Greet(conn, zmtp.Router, zmtp.Requester, "")
	for err == nil {
		err = c.exchange(ctx, socket)
	}
}

// survive ends one connection where a fault would have ended the master.
func (s *Server) survive() {
	if cause := recover(); cause != nil {
		s.Log.Error(fmt.Sprintf("internal error while serving a Python minion: %v\n%s", cause, debug.Stack()))
	}
}

func (c *connection) leave() {
	if c.seat != nil {
		c.seat.Leave()
	}
	c.account, c.seat = nil, nil
}

func (c *connection) exchange(ctx context.Context, socket *zmtp.Conn) error {
	_ = c.conn.SetDeadline(time.Time{})
	if err := socket.Await(); err != nil {
		return err
	}
	var holdsTurn bool
	defer func() {
		if holdsTurn {
			<-c.large
		}
	}()
	_ = c.conn.SetDeadline(time.Now().Add(messagePatience))
	frames, err := socket.ReadIf(func(size int64) bool {
		if !c.mayTake(size) {
			return false
		}
		if size > largeRequest && !holdsTurn {
			c.large <- struct{}{}
			holdsTurn = true
		}
		return true
	})
	if err != nil && !errors.Is(err, zmtp.ErrTooLarge) {
		return err
	}
	var answer []byte
	last := len(frames) - 1 // those before it are the address of the answer
	if err == nil {
		answer, err = c.answer(ctx, frames[last])
	}
	if err != nil {
		c.Log.Debug("refused a Python minion's request", "address", c.address, "error", err)
		answer = wire.PackText(refusal)
	}
	_ = c.conn.SetDeadline(time.Now().Add(messagePatience))
	return socket.Write(append(frames[:last], answer)...)
}

func (c *connection) mayTake(size int64) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return size <= strangerLimit || size <= wire.MaxReturn && (c.account != nil || c.hosts[c.host()])
}

func (c *connection) answer(ctx context.Context, message []byte) ([]byte, error) {
	envelope, err := decodeDict(message, envelopeItems)
	if err != nil {
		return nil, err
	}
	version, least := number(envelope.Get("version")), max(c.Config.MinimumAuthVersion, oldestVersion)
	if version < least {
		c.warnOfVersion(version, least)
		return nil, fmt.Errorf("it speaks version %d", version)
	}
	if envelope.Text("enc") == "aes" {
		return c.answerSealed(ctx, envelope)
	}
	load := envelope.Dict("load")
	if load.Text("cmd") != "_auth" {
		return nil, errors.New("only signing in may be in the clear")
	}
	answer, err := c.signIn(ctx, load)
	if err != nil {
		return nil, err
	}
	return wire.Pack(answer)
}

// warnOfVersion speaks at most once a minute, since a stranger can cause it.
func (c *connection) warnOfVersion(version, least int) {
	if now := time.Now().Unix() / 60; c.warnedAt.Swap(now) != now {
		c.Log.Warn("refused a Python minion whose protocol is below minimum_auth_version; upgrade it",
			"address", c.address, "version", version, "minimum", least)
	}
}

func (c *connection) answerSealed(ctx context.Context, envelope *value.Dict) ([]byte, error) {
	key, load, err := c.open(ctx, envelope)
	if err != nil {
		return nil, err
	}
	name := load.Text("cmd")
	r := request{connection: c, load: load, with: algorithmsOf(envelope), nonce: load.Text("nonce")}
	result, err := value.Value(false), errors.New("there is no such request")
	if run := c.commands[name]; run != nil {
		result, err = run(r, ctx)
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		c.Log.Warn("a Python minion's request failed", "id", c.account.id, "request", fmt.Sprintf("%.40s", name), "error", err)
	}
	if name == pillarCommand {
		return r.sealPillar(result)
	}
	packed, err := wire.Pack(result)
	if err != nil {
		return nil, err
	}
	return wire.Pack(value.Bytes(key.seal(r.nonce, packed)))
}

// open decrypts a request, and seats the connection as the minion's whose key it was under.
func (c *connection) open(ctx context.Context, envelope *value.Dict) (*secret, *value.Dict, error) {
	sealed := []byte(raw(envelope.Get("load")))
	if !isSealed(sealed) {
		return nil, nil, errMalformed
	}
	from := c.sender(sealed, wire.MinionID(envelope.Text("id")), c.account)
	if from == nil {
		return nil, nil, errNoKey
	}
	key := from.current(c.Config.PublishSession)
	payload, ok := key.open(sealed)
	if !ok {
		return nil, nil, errNoKey
	}
	load, err := decodeDict(payload, loadItems)
	if err == nil {
		err = c.check(load, from.id, number(envelope.Get("version")))
	}
	if err != nil {
		c.Log.Warn("refused a Python minion's request", "id", from.id, "error", err)
		return nil, nil, err
	}
	if from != c.account {
		c.leave()
		seat, ok := c.Master.Attach(ctx, from.id, from.key, c.address, c)
		if !ok {
			return nil, nil, errNoKey
		}
		c.account, c.seat = from, seat
		c.known()
	}
	return key, load, nil
}

var errNoKey = errors.New("it is not under the key of an accepted minion")

// check goes by the time in the load whatever version is stated, since anyone on the path can change that.
func (c *connection) check(load *value.Dict, from wire.MinionID, version int) error {
	age, ttl := time.Since(time.Unix(int64(number(load.Get("ts"))), 0)), c.Config.RequestTTL
	switch {
	case load.Has("id") && load.Text("id") != string(from):
		return fmt.Errorf("it claims to be from %.80q", value.Str(load.Get("id")))
	case len(load.Text("nonce")) != nonceSize:
		return errors.New("it has no nonce")
	case (version > oldestVersion || load.Has("ts")) && ttl > 0 && age > ttl:
		return fmt.Errorf("it is %v old, which is past request_server_ttl; check the minion's clock", age.Round(time.Second))
	}
	return nil
}
