package wire

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"net"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"salt/state/value"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func values(depth int) *rapid.Generator[value.Value] {
	scalars := rapid.OneOf(rapid.Just[value.Value](nil), rapid.Bool().AsAny(), rapid.Int().AsAny(), rapid.Float64().AsAny(), rapid.String().AsAny(),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) value.Value { return value.Bytes(b) }))
	if depth == 0 {
		return scalars
	}
	return rapid.OneOf(scalars, rapid.Custom(func(t *rapid.T) value.Value {
		items := rapid.SliceOfN(values(depth-1), 0, 20).Draw(t, "items")
		if rapid.Bool().Draw(t, "list") {
			return value.NewList(items...)
		}
		d := value.NewDict()
		for _, item := range items {
			d.Set(scalars.Draw(t, "key"), item)
		}
		return d
	}))
}

func TestAValueCrossesAFrameUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := values(2).Draw(t, "value")
		packed, err := Pack(v)
		var link bytes.Buffer
		var got Return
		if err := errors.Join(err, Send(&link, KindReturn, Return{Value: packed}), Receive(&link, MaxReturn, KindReturn, &got)); err != nil {
			t.Fatal(err)
		}
		if value.Repr(got.Value.Value()) != value.Repr(v) {
			t.Fatalf("got %s", value.Repr(got.Value.Value()))
		}
	})
}

func TestLargePartsAreSplicedInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var update Update
		for i, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 9, largePart - 4, largePart, 3 * largePart}), 0, 5).Draw(t, "sizes") {
			update.Results = append(update.Results, Result{Return: Return{Value: PackText(strings.Repeat(string(rune('a'+i)), size)), Retcode: i}})
		}
		var sent bytes.Buffer
		frame, err := Encode(kindItem, update)
		plain, _ := Marshal(update)
		if err := errors.Join(err, Send(&sent, kindItem, update)); err != nil || !bytes.Equal(frame, sent.Bytes()) || !bytes.Equal(frame[headerSize:], plain) {
			t.Fatal("the three encodings differ", err)
		}
		var adopted, copied Update
		err = errors.Join(Receive(&sent, MaxAnswer, kindItem, &adopted), Unmarshal(plain, &copied))
		clear(plain)
		if err != nil || !reflect.DeepEqual(adopted, update) || !reflect.DeepEqual(copied, update) {
			t.Fatal("the message changed", err)
		}
	})
}

func TestTimesSurviveStorage(t *testing.T) {
	for _, want := range []time.Time{time.Unix(5, 0), time.Unix(1e9, 7), time.Unix(1<<35, 7)} {
		var got time.Time
		if data, err := Marshal(want); err != nil || Unmarshal(data, &got) != nil || !got.Equal(want) {
			t.Errorf("%v became %v", want, got)
		}
	}
}

func TestHostileBodiesAreRefused(t *testing.T) {
	for name, body := range map[string]string{
		"a huge array": "\xdd\xff\xff\xff\xff", "a huge map": "\xdf\x7f\xff\xff\xff", "huge bytes": "\xc6\x40\x00\x00\x00", "nothing": "",
		"deep nesting": strings.Repeat("\x91", 1<<20) + "\xc0", "trailing bytes": "\xc0\xc0", "an extension": "\xd4\x01\x00",
	} {
		if err := Unmarshal([]byte(body), new(any)); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	if _, _, err := Read(strings.NewReader("\xff\xff\xff\xff\x01"), MaxHello); err == nil {
		t.Error("a frame over the limit was accepted")
	}
	loop := value.NewList()
	loop.Append(loop)
	if _, err := Pack(loop); !errors.Is(err, value.ErrTooDeep) {
		t.Errorf("a list in itself: %v", err)
	}
}

func FuzzFrame(f *testing.F) {
	args, _ := Pack(value.NewList(1, "a", value.NewDict(value.Tuple{1}, 2.5)))
	for _, message := range []any{Job{JID: JIDAt(time.Now()), Calls: []Call{{"test.arg", args}}}, Report{Grains: args}, Publication{Batch: &Batch{}}, args} {
		frame, _ := Encode(KindJob, message)
		f.Add([]byte(frame))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, body, err := Read(bytes.NewReader(data), MaxEvent)
		if err != nil {
			return
		}
		for _, message := range []any{new(Hello), new(Report), new(Return), new(Publication), new(MineChange), new(Progress), new(request)} {
			_ = Unmarshal(body, message)
		}
		if v, err := Packed(body).Unpack(); err == nil {
			if _, err := Pack(v); err != nil && !errors.Is(err, value.ErrTooDeep) {
				t.Fatalf("%s was read, but cannot be written: %v", value.Repr(v), err)
			}
		}
	})
}

type pipeTo struct{ serve func(net.Conn) }

func (p pipeTo) Open(context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	go p.serve(far)
	return near, nil
}

func TestEveryCallEndsInAnAnswerOrAnError(t *testing.T) {
	const double, crash, absent Method[int, int] = "double", "crash", "absent"
	table := Handlers[int]{}
	Handle(table, double, func(_ context.Context, _, n int) (int, error) { return 2 * n, nil })
	Handle(table, crash, func(context.Context, int, int) (int, error) { panic("boom") })
	server := pipeTo{func(conn net.Conn) { _ = table.Serve(t.Context(), 0, conn) }}
	if n, err := double.Call(t.Context(), server, 21); n != 42 || err != nil {
		t.Errorf("got %d, %v", n, err)
	}
	if _, err := absent.Call(t.Context(), server, 0); CodeOf(err) != CodeUnsupported {
		t.Errorf("a method outside the table: %v", err)
	}
	if _, err := crash.Call(t.Context(), server, 0); err == nil || !strings.Contains(err.Error(), "boom") {
		t.Errorf("a panic: %v", err)
	}
	cutShort := pipeTo{func(conn net.Conn) {
		_, _, _ = Read(conn, MaxRequest)
		_ = Send(conn, kindItem, 1)
		conn.Close()
	}}
	if _, err := double.Call(t.Context(), cutShort, 0); !errors.Is(err, ErrBroken) {
		t.Errorf("an answer without its end: %v", err)
	}
}

func TestNames(t *testing.T) {
	for _, id := range []MinionID{"", ".", "..", "../x", "a/b", `a\b`, "a\n", "\x1b[2J", "\xff", MinionID(strings.Repeat("a", 256))} {
		if id.Validate() == nil {
			t.Errorf("%q is valid", id)
		}
	}
	var source JIDSource
	for last, i := source.Next(), 0; i < 1000; i++ {
		next := source.Next()
		if next <= last || JIDAt(next.Time()) != next {
			t.Fatalf("%s came after %s", next, last)
		}
		last = next
	}
}
