package master

import (
	"io"
	"net"
	"testing"
)

func TestAFullLobbyEndsHandshakesOnlyWhenNoneIsEnding(t *testing.T) {
	l := newLobby()
	visit := func() (leave func(), ended chan struct{}) {
		ours, theirs := net.Pipe()
		t.Cleanup(func() { ours.Close() })
		leave, ended = l.enter(ours), make(chan struct{})
		go func() {
			_, _ = io.Copy(io.Discard, theirs)
			close(ended)
		}()
		return leave, ended
	}
	leaveFirst, firstEnded := visit()
	for range lobbySize - 2 {
		visit()
	}
	leaveLast, _ := visit()
	l.waiting.Front().Value = visitor{conn: l.waiting.Front().Value.(visitor).conn} // as old as can be
	leaveLast()
	visit()
	select {
	case <-firstEnded:
		t.Fatal("a slow handshake was ended though another had made room")
	default:
	}
	go func() { <-firstEnded; leaveFirst() }()
	visit() // which returns only if the first is made to leave
}
