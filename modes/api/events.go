package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"salt/modes/master/access"
	"salt/state/value"
	"salt/transport/wire"
)

// recheckEvery is how soon a stream of events ends after its session does.
const recheckEvery = 2 * time.Second

// events streams the bus as server-sent events. A reader that stalls is dropped, here or by the master.
func (s *Server) events(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	credentials := wire.Credentials{Token: cmp.Or(query.Get("token"), query.Get("salt_token"), tokenOf(r))}
	if _, err := s.session(r, credentials); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() {
		for tick := time.Tick(recheckEvery); ; {
			select {
			case <-tick:
				if _, err := wire.Login.Call(ctx, s.master.Socket(), credentials); err != nil {
					cancel()
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	control, begun := http.NewResponseController(w), false
	err := wire.ListenEvents.Stream(ctx, s.master.Socket(), wire.Requester{Credentials: &credentials}, func(event wire.Event) error {
		_ = control.SetWriteDeadline(time.Now().Add(peerPatience))
		if !begun {
			begun = true
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("Cache-Control", "no-cache")
			fmt.Fprint(w, "retry: 400\n")
		} else if line, err := value.JSON(value.NewDict("tag", event.Tag, "data", event.Data.Value()), value.JSONStyle{ASCII: true}); err == nil {
			fmt.Fprintf(w, "tag: %s\ndata: %s\n\n", event.Tag, line)
		}
		return control.Flush()
	})
	if begun {
		s.log.Debug("a stream of events ended", "address", r.RemoteAddr, "error", err)
		return nil
	}
	return err
}

func (s *Server) hook(w http.ResponseWriter, r *http.Request) error {
	post := wire.EventPost{Event: wire.Event{Tag: access.HookPrefix + strings.TrimSuffix(path.Clean("/"+r.PathValue("tag")), "/")}}
	if !s.OpenHook {
		post.Credentials = &wire.Credentials{Token: tokenOf(r)}
		if _, err := s.session(r, *post.Credentials); err != nil {
			return err
		}
	}
	data, text, err := readBody(r)
	if err != nil {
		return err
	}
	if !value.Truthy(data) {
		data = value.NewDict()
	}
	// Every listener sees these, so the sender's session is left out.
	headers := map[string]string{"Remote-Addr": remoteHost(r), "Host": r.Host}
	for name, values := range r.Header {
		if name != "X-Auth-Token" && name != "Cookie" && name != "Remote-Addr" {
			headers[name] = strings.Join(values, ", ")
		}
	}
	if post.Event.Data, err = wire.Pack(value.NewDict("body", text, "post", data, "headers", value.From(headers))); err != nil {
		return badRequest(err.Error())
	}
	if _, err := wire.PostEvent.Call(r.Context(), s.master.Socket(), post); err != nil {
		return err
	}
	return reply(w, r, http.StatusOK, value.NewDict("success", true))
}
