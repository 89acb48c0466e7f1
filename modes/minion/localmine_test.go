package minion

import (
	"log/slog"
	"os"
	"testing"

	"salt/transport/wire"
)

func TestAMineOfTheFirstFormatKeepsItsEntries(t *testing.T) {
	mine := localMine{t.TempDir(), slog.Default()}
	entry := func(name, text string) wire.MineEntry { return wire.MineEntry{Name: name, Value: wire.PackText(text)} }
	expect := func(want string) {
		t.Helper()
		got := ""
		for _, found := range mine.read([]string{"a", "b", "c", "d"}) {
			got += found.Name + "=" + found.Value.Value().(string) + " "
		}
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	change := func(c wire.MineChange) {
		t.Helper()
		if err := mine.change(c); err != nil {
			t.Fatal(err)
		}
	}
	old, _ := wire.Marshal([]wire.MineEntry{entry("a", "1"), entry("b", "2"), entry("c", "3")})
	if err := os.WriteFile(mine.firstFormat(), old, 0o600); err != nil {
		t.Fatal(err)
	}
	expect("a=1 b=2 c=3 ")
	change(wire.MineChange{Delete: []string{"b"}, Set: []wire.MineEntry{entry("c", "4")}})
	expect("a=1 c=4 ")
	change(wire.MineChange{Clear: true, Set: []wire.MineEntry{entry("d", "5")}})
	expect("d=5 ")
}
