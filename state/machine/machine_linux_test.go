package machine

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestANameCannotShiftTheFieldsOfStat(t *testing.T) {
	stat, ok := parseStat("7 (a) Z 9 (b) S 1" + strings.Repeat(" 0", 9) + " 150 50 0 0 20 -5 3 0 4200 8192 2")
	want := Stat{
		State: 'S', Parent: 1, Nice: -5, Threads: 3, User: 1.5, System: 0.5,
		StartTicks: 4200, Virtual: 8192, Resident: 2 * os.Getpagesize(),
	}
	if !ok || stat != want {
		t.Errorf("got %+v", stat)
	}
}

func TestMountsWithBlanksAndNoDevice(t *testing.T) {
	mounts := parseMounts("36 35 0:9 / /mnt/a\\040b rw,noatime shared:1 - tmpfs  rw,size=4k\n")
	if m := mounts[0]; m.Point != "/mnt/a b" || m.Device != "" || m.SuperOptions[1] != "size=4k" {
		t.Errorf("got %+v", mounts)
	}
}

func TestOurOwnSocketIsListed(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	sockets, err := Sockets()
	at := slices.IndexFunc(sockets, func(s Socket) bool { return s.Local.String() == listener.Addr().String() })
	if err != nil || at < 0 || sockets[at].State != "LISTEN" {
		t.Fatalf("%v is not among %v (%v)", listener.Addr(), sockets, err)
	}
	if owner := SocketOwners()[sockets[at].Inode]; owner.Program() != Self.Program() {
		t.Errorf("it belongs to process %d", owner)
	}
}
