package link

import (
	"net"
	"testing"
	"time"
)

func TestTimeInTheListenersQueueIsKnown(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	client := must(net.Dial("tcp", listener.Addr().String()))
	defer client.Close()
	began := time.Now()
	must(client.Write([]byte("hello")))
	const queued, tick = 200 * time.Millisecond, 20 * time.Millisecond
	time.Sleep(queued)
	conn := must(listener.Accept())
	defer conn.Close()
	if got := queuedFor(conn); got < queued/4 || got > time.Since(began)+tick {
		t.Fatalf("queued for %v, after %v", got, time.Since(began))
	}
}
