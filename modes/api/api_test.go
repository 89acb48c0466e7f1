package api

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/coder/websocket"
)

func TestAWebsocketGivesItsPlaceBack(t *testing.T) {
	var s Server
	s.connections.Store(maxConnections - 1)
	ended := make(chan struct{}, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			_ = conn.CloseNow()
		}
		ended <- struct{}{}
	}))
	server.Config.ConnState = s.count
	server.Start()
	defer server.Close()
	for range 2 {
		conn, _, err := websocket.Dial(t.Context(), server.URL, nil) //nolint:bodyclose // the library has closed it
		if err != nil {
			t.Fatal("the last place was not free:", err)
		}
		_ = conn.CloseNow()
		<-ended
	}
}
