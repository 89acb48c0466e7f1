package api

import (
	"context"
	"net/http"

	"github.com/coder/websocket"

	"salt/transport/wire"
)

// websocket streams the bus as Salt does: once the client has sent a message, which by custom is "websocket client ready".
func (s *Server) websocket(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Query().Has("format_events") {
		return badRequest("format_events is not supported; read the events as they are")
	}
	given := tokenInURL(r)
	credentials, err := s.listenerOf(r)
	if err != nil {
		return err
	}
	// A browser sends its cookie whichever page opens the socket, so that counts only from a page of ours.
	byCookie := given == "" && r.Header.Get("X-Auth-Token") == ""
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: !byCookie})
	if err != nil {
		return nil //nolint:nilerr // Accept has answered
	}
	s.connections.Add(1)
	defer s.connections.Add(-1)
	defer func() { _ = conn.CloseNow() }()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	ready := make(chan struct{})
	go func() {
		defer cancel()
		_, _, err := conn.Read(ctx)
		for close(ready); err == nil; {
			_, _, err = conn.Read(ctx)
		}
	}()
	err = s.listen(ctx, credentials, func(event wire.Event) error {
		patient, done := context.WithTimeout(ctx, peerPatience)
		defer done()
		select {
		case <-ready:
		case <-patient.Done():
			return patient.Err()
		}
		if line, ok := eventJSON(event); ok {
			return conn.Write(patient, websocket.MessageText, []byte("data: "+line+"\n\n"))
		}
		return nil
	})
	s.log.Debug("a stream of events ended", "address", r.RemoteAddr, "error", err)
	_ = conn.Close(websocket.StatusGoingAway, "the session has ended, or the master is away") // nobody may be left to tell
	return nil
}
