package zmtp

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type duplex struct {
	io.Reader
	io.Writer
}

// libzmq is what a SUB socket named web1 says: it offers version 3, and falls back.
const libzmq = "\xff\x00\x00\x00\x00\x00\x00\x00\x05\x7f\x03\x02\x00\x04web1"

func TestMessagesArriveWholeAndOneTooLargeIsPassedOver(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const limit = 600
		messages := rapid.SliceOf(rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 0, 400), 1, maxFrames)).Draw(t, "messages")
		stream := bytes.NewBufferString(libzmq)
		for _, message := range messages {
			_ = (&Conn{out: stream}).Write(message...)
		}
		conn, err := Greet(duplex{stream, io.Discard}, Publisher, Subscriber, "")
		if err != nil || conn.Identity != "web1" {
			t.Fatal(conn, err)
		}
		for _, want := range messages {
			got, err := conn.Read(limit)
			if tooLarge := len(slices.Concat(want...)) > limit; tooLarge != errors.Is(err, ErrTooLarge) ||
				!tooLarge && !slices.EqualFunc(got, want, bytes.Equal) {
				t.Fatalf("got %x, %v for %x", got, err, want)
			}
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(libzmq + "\x01\x00\x02\x00\x00\x00\x00\x00\x00\x00\x02hi"))
	f.Add([]byte(libzmq + "\x02\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		const limit = 64
		conn, err := Greet(duplex{bytes.NewReader(stream), io.Discard}, Publisher, Subscriber, "")
		for err == nil || errors.Is(err, ErrTooLarge) && conn != nil {
			var frames [][]byte
			frames, err = conn.Read(limit)
			if len(slices.Concat(frames...)) > limit || err == nil && len(frames) == 0 {
				t.Fatalf("got %x", frames)
			}
		}
	})
}
