package link

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"io"
	"net"
	"os"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"salt/transport/pki"
	"salt/transport/wire"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func pair(t *testing.T) (minion, master *Link) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	accepted := make(chan *Link)
	go func() {
		admit := func(wire.Hello, pki.PublicKey) wire.Welcome { return wire.Welcome{Standing: wire.Accepted} }
		l, _, _ := must(NewEndpoint(pki.Generate())).Accept(t.Context(), must(listener.Accept()), admit)
		accepted <- l
	}()
	hello, trust := wire.Hello{ID: "web1", Heartbeat: time.Minute}, func(pki.PublicKey) error { return nil }
	minion, _, err := must(NewEndpoint(pki.Generate())).Dial(t.Context(), must(net.Dial("tcp", listener.Addr().String())), hello, trust)
	master = must(<-accepted, err)
	t.Cleanup(minion.Close)
	t.Cleanup(master.Close)
	return minion, master
}

func TestAnsweredPingsAndDataLeaveALinkOpen(t *testing.T) {
	minion, master := pair(t)
	// Bodies that look like pings must not count as any.
	data := bytes.Repeat(header(typePing, flagSYN, 0), 100_000)
	go func() {
		stream := must(minion.Open(t.Context()))
		_ = wire.Frame(data).Send(stream) // the reader notices a failure
		stream.Close()
	}()
	for range 4 * maxPings {
		must(minion.session.Ping())
	}
	if got := must(io.ReadAll(must(master.Next()))); !bytes.Equal(got, data) {
		t.Errorf("got %d bytes of %d", len(got), len(data))
	}
}

func header(kind, flags byte, length int) []byte {
	return binary.BigEndian.AppendUint32([]byte{0, kind, 0, flags, 0, 0, 0, 1}, uint32(length))
}

func TestUnansweredPingsEndALinkHoweverTheyArrive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var sent []byte
		pings := rapid.IntRange(0, 2*maxPings).Draw(t, "pings")
		for range pings {
			body := rapid.SliceOfN(rapid.Byte(), 0, 40).Draw(t, "body")
			sent = append(append(append(sent, header(typeData, 0, len(body))...), body...), header(typePing, flagSYN, 7)...)
		}
		arrive := rapid.SampledFrom([]func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader}).Draw(t, "how")
		got, err := io.ReadAll(&carrier{ReadWriter: struct {
			io.Reader
			io.Writer
		}{Reader: arrive(bytes.NewReader(sent))}})
		if flood := pings > maxPings; errors.Is(err, errPingFlood) != flood || !flood && !bytes.Equal(got, sent) {
			t.Fatalf("%d pings: %v", pings, err)
		}
	})
}

func TestAPeerThatHoardsStreamsIsCutOff(t *testing.T) {
	minion, master := pair(t)
	for range 9 * MaxStreams {
		_, _ = minion.session.OpenStream() // it fails once the link is closed
		if _, err := master.Next(); err != nil {
			<-minion.Done()
			return
		}
	}
	t.Error("the link is still open")
}
