package growth

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"salt/modes/config"
	"salt/modes/master"
	"salt/modes/master/roster"
	"salt/modes/master/storage"
	"salt/state/secret"
	"salt/state/value"
	"salt/testscripts/rig"
	"salt/transport/link"
	"salt/transport/pki"
	"salt/transport/wire"
)

func init() {
	const send = "{% do salt['mine.send']('n' ~ i, mine_function='test.echo', text=i) %}"
	rows = append(rows,
		applied("masterless mine.send", 200, each(send)+"done: test.nop", nil),
		row{"mine.send on a master", 300, sendToMine},
		row{"handshakes under max_minions", 200, shakeHands},
		row{"secrets of a fleet", 3000, learnSecrets},
		row{"a list target of unknown ids", 30000, resolveList},
	)
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func newRoster(b *testing.B) *roster.Roster {
	store, err := storage.OpenEmbedded(b.TempDir(), b.TempDir(), slog.Default())
	check(b, err)
	b.Cleanup(func() { store.Close() })
	return &roster.Roster{Store: store}
}

func sendToMine(b *testing.B, n int) cost {
	r := newRoster(b)
	spent := inProcess(func() {
		for i := range n {
			entry := wire.MineEntry{Name: fmt.Sprint("n", i), Value: wire.PackText("an address")}
			check(b, r.ChangeMine(b.Context(), "web1", wire.MineChange{Set: []wire.MineEntry{entry}}))
		}
	})
	if entries, _ := r.Mine(b.Context(), "web1"); len(entries) != n {
		b.Fatalf("the mine has %d entries", len(entries))
	}
	return spent
}

func resolveList(b *testing.B, n int) cost {
	r, ids := newRoster(b), value.NewList()
	for i := range n {
		ids.Append(fmt.Sprint("n", i))
	}
	list, err := wire.Pack(ids)
	check(b, err)
	return inProcess(func() {
		if _, missing, err := r.Resolve(b.Context(), wire.Target{Kind: "list", Expression: list}); len(missing) != n {
			b.Fatalf("%d are missing: %v", len(missing), err)
		}
	})
}

func learnSecrets(b *testing.B, n int) cost {
	var masker secret.Masker
	return inProcess(func() {
		for i := range n {
			password := fmt.Sprint("password of minion ", i)
			masker.Hold(fmt.Sprint("m", i), password)
			if got := masker.Text("it is " + password); got != "it is "+secret.Mask {
				b.Fatal(got)
			}
		}
	})
}

// shakeHands counts both ends of each link, and the making of each key.
func shakeHands(b *testing.B, n int) cost {
	dir, port := b.TempDir(), rig.FreePort(b)
	overrides := value.NewDict("root_dir", dir, "interface", "127.0.0.1", "ret_port", port, "auto_accept", true, "max_minions", n)
	settings, err := config.Source{Dir: dir, Overrides: overrides}.Master()
	check(b, err)
	ctx, stop := context.WithCancel(b.Context())
	server, err := master.New(ctx, settings, master.Options{Console: io.Discard})
	check(b, err)
	ended := make(chan error)
	go func() { ended <- server.Run(ctx) }()
	defer func() {
		stop()
		check(b, <-ended)
	}()
	join := func(i int) error {
		endpoint, err := link.NewEndpoint(pki.Generate())
		check(b, err)
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		check(b, err)
		hello := wire.Hello{ID: wire.MinionID(fmt.Sprint("m", i)), Role: wire.RoleDaemon, Heartbeat: time.Minute}
		l, _, err := endpoint.Dial(ctx, conn, hello, func(pki.PublicKey) error { return nil })
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, l.Close)
		control, err := l.Open(ctx)
		check(b, err)
		return wire.Send(control, wire.KindReport, wire.Report{})
	}
	return inProcess(func() {
		for i := range n {
			check(b, join(i))
		}
		if join(n) == nil {
			b.Fatal("one more than max_minions got in")
		}
	})
}
