package master

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"

	"salt/modes/master/events"
	"salt/state/value"
	"salt/transport/link"
	"salt/transport/wire"
)

// listenForEventReaders opens the socket at which Salt's own tools read events, if event_pub_ipc is set.
func (s *Server) listenForEventReaders() (err error) {
	if !s.Config.EventSocket {
		return nil
	}
	path := filepath.Join(s.Config.SockDir, "master_event_pub.ipc")
	if s.eventSocket, err = link.Socket(path).Listen(0o600); err != nil {
		return err
	}
	s.closers = append(s.closers, func() {
		s.eventSocket.Close()
		_ = os.Remove(path) // the next master replaces it anyway
	})
	return nil
}

// serveEventReaders costs nothing while nobody reads. One who falls behind is cut off, like any listener.
func (s *Server) serveEventReaders(ctx context.Context) {
	if s.eventSocket == nil {
		return
	}
	var readers sync.WaitGroup
	defer readers.Wait()
	link.AcceptAll(ctx, s.eventSocket, func(conn net.Conn) {
		if !link.FromOwner(conn) {
			conn.Close()
			return
		}
		listener := s.Bus.Listen(events.Everywhere, "*")
		reading, hangUp := context.WithCancel(ctx)
		context.AfterFunc(reading, func() { conn.Close() })
		readers.Go(func() {
			defer hangUp()
			_, _ = io.Copy(io.Discard, conn) // it only waits for the reader to leave
		})
		readers.Go(func() {
			defer hangUp()
			defer listener.Close()
			s.log.Debug("a reader of master_event_pub.ipc has gone", "error", sendEvents(reading, listener, conn))
		})
	}, func(err error) { s.complain("cannot accept a reader of events", err) })
}

// sendEvents frames each event as a dict, whose body is the tag, an empty line and the packed data.
func sendEvents(ctx context.Context, listener *events.Listener, conn net.Conn) error {
	out := bufio.NewWriter(conn)
	for {
		queue, err := listener.Next(ctx)
		if err != nil {
			return err
		}
		for _, event := range queue {
			body := value.Bytes(event.Tag + "\n\n" + string(event.Data))
			frame, err := wire.Pack(value.NewDict("head", value.NewDict(), "body", body))
			if err != nil {
				return err
			}
			_, _ = out.Write(frame) // Flush reports it
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
}
