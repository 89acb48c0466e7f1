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
	"salt/modes/master/events"
	"salt/state/value"
	"salt/transport/wire"
)

// recheckEvery is how soon a stream of events ends after its session does.
const recheckEvery = 2 * time.Second

func tokenInURL(r *http.Request) string {
	return cmp.Or(r.PathValue("token"), r.URL.Query().Get("token"), r.URL.Query().Get("salt_token"))
}

// listenerOf also takes a token from the URL, since a browser can give a stream no headers.
func (s *Server) listenerOf(r *http.Request) (wire.Credentials, error) {
	credentials := wire.Credentials{Token: cmp.Or(tokenInURL(r), tokenOf(r))}
	_, err := s.session(r, credentials)
	credentials.Address = remoteHost(r)
	return credentials, err
}

// listen hands on each event for as long as the session lasts. The first has no tag, and says that listening has begun.
func (s *Server) listen(ctx context.Context, credentials wire.Credentials, send func(wire.Event) error) error {
	ctx, cancel := context.WithCancel(ctx)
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
	return wire.ListenEvents.Stream(ctx, s.master.Socket(), wire.Requester{Credentials: &credentials}, send)
}

func eventJSON(event wire.Event) (line string, ok bool) {
	line, err := value.JSON(value.NewDict("tag", event.Tag, "data", event.Data.Value()), value.JSONStyle{ASCII: true})
	return line, err == nil && event.Tag != ""
}

// events streams the bus as server-sent events. A reader that stalls is dropped, here or by the master.
func (s *Server) events(w http.ResponseWriter, r *http.Request) error {
	credentials, err := s.listenerOf(r)
	if err != nil {
		return err
	}
	control, begun, globs := http.NewResponseController(w), false, r.URL.Query()["tag"]
	err = s.listen(r.Context(), credentials, func(event wire.Event) error {
		_ = control.SetWriteDeadline(time.Now().Add(peerPatience))
		if !begun {
			begun = true
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("Cache-Control", "no-cache")
			fmt.Fprint(w, "retry: 400\n")
		} else if len(globs) > 0 && !events.MatchesAny(globs, event.Tag) {
			return nil
		} else if line, ok := eventJSON(event); ok {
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
		post.Credentials.Address = remoteHost(r)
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
