package api

import (
	"errors"
	"io"
	"math/big"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"salt/state/source"
	"salt/state/value"
	"salt/state/yaml"
	"salt/transport/link"
	"salt/transport/wire"
)

// refusal is a fault in a request, with its status.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

func badRequest(message string) error { return refusal{http.StatusBadRequest, message} }

// readBody returns a request's body as data, and as it came.
func readBody(r *http.Request) (data value.Value, text string, err error) {
	raw, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, "", refusal{http.StatusRequestEntityTooLarge, "the body is over max_request_body_size"}
	}
	if err != nil {
		return nil, "", badRequest("the body did not arrive whole: " + err.Error())
	}
	text = source.Decode(raw)
	if text == "" {
		return nil, "", nil
	}
	switch kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind {
	case "application/x-www-form-urlencoded":
		data, err = parseForm(text)
	case "application/json":
		data, err = value.ParseJSON([]byte(text))
	case "application/x-yaml", "application/yaml", "text/yaml":
		data, err = yaml.Load(text)
	case "text/plain":
		if data, err = value.ParseJSON([]byte(text)); err != nil {
			data, err = text, nil
		}
	default:
		return nil, "", refusal{http.StatusNotAcceptable, "Content type not supported; send JSON, YAML or a form"}
	}
	if err != nil {
		return nil, "", badRequest("invalid body: " + err.Error())
	}
	if room := aliasAllowance + 4*len(text); !fits(data, &room, 0) {
		return nil, "", refusal{http.StatusRequestEntityTooLarge, "the body's aliases make it too large"}
	}
	return data, text, nil
}

// aliasAllowance is how far any body may grow when its aliases are written out.
const aliasAllowance = 1 << 20

// fits takes from room what v needs when written out, and stops as soon as there is none.
func fits(v value.Value, room *int, depth int) bool {
	*room--
	switch v := v.(type) {
	case string:
		*room -= len(v)
	case value.Bytes:
		*room -= len(v)
	case *big.Int:
		*room -= v.BitLen() / 3
	case *value.Dict:
		for key, item := range v.All() {
			if depth > value.MaxDepth || !fits(key, room, depth+1) || !fits(item, room, depth+1) {
				return false
			}
		}
	}
	items, _ := value.Items(v)
	for _, item := range items {
		if depth > value.MaxDepth || !fits(item, room, depth+1) {
			return false
		}
	}
	return *room >= 0
}

// parseForm types arg and kwarg as a command line would, and makes a list of a key that is repeated.
func parseForm(text string) (value.Value, error) {
	fields, err := url.ParseQuery(strings.ReplaceAll(text, ";", "%3B"))
	form := value.DictFrom(map[string][]string(fields))
	for key, given := range form.All() {
		items := value.Listify(given)
		for i := 0; i < len(items) && (key == "arg" || key == "kwarg"); i++ {
			items[i] = yaml.Argument(value.Str(items[i]))
		}
		if len(items) == 1 && key != "arg" {
			form.Set(key, items[0])
		}
	}
	return form, err
}

// readCommands returns the body as a list of dicts, which Salt calls lowstate.
func readCommands(r *http.Request) (commands []*value.Dict, err error) {
	data, _, err := readBody(r)
	if err != nil {
		return nil, err
	}
	for _, item := range value.Listify(data) {
		command, ok := item.(*value.Dict)
		if !ok {
			return nil, badRequest("the body must be a dict, or a list of them")
		}
		commands = append(commands, command)
	}
	if len(commands) == 0 {
		return nil, badRequest("the body is empty")
	}
	return commands, nil
}

// reply writes data as JSON, or as YAML for a client that asks for that alone.
func reply(w http.ResponseWriter, r *http.Request, status int, data value.Value) error {
	kind := "application/json"
	text, err := value.JSON(data, value.JSONStyle{ASCII: true})
	if accept := r.Header.Get("Accept"); strings.Contains(accept, "yaml") && !strings.Contains(accept, "json") {
		kind = "application/x-yaml"
		text, err = yaml.Dump(data, yaml.Style{SortKeys: true})
	}
	if err != nil {
		return err
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(peerPatience * time.Duration(1+len(text)>>20)))
	w.Header().Set("Content-Type", kind)
	w.Header().Set("Cache-Control", "private, no-store")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text) // nobody is left to tell
	return nil
}

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	answer, isRefusal := errors.AsType[refusal](err)
	switch code := wire.CodeOf(err); {
	case isRefusal:
	case code == wire.CodeDenied || code == wire.CodeUnauthenticated:
		s.log.Info("refused a request", "address", r.RemoteAddr, "path", loggedPath(r), "error", err)
		answer = refusal{http.StatusUnauthorized, err.Error()}
	case code == wire.CodeTooLarge:
		answer = refusal{http.StatusRequestEntityTooLarge, err.Error()}
	case code == wire.CodeInvalid:
		answer = refusal{http.StatusBadRequest, err.Error()}
	case errors.Is(err, link.ErrNotListening) || errors.Is(err, wire.ErrBroken):
		answer = refusal{http.StatusServiceUnavailable, "Salt Master is not available."}
	default:
		if r.Context().Err() == nil {
			s.log.Error("a request failed", "address", r.RemoteAddr, "path", loggedPath(r), "error", err)
		}
		answer = refusal{http.StatusInternalServerError, "An unexpected error occurred; see salt-api's log"}
	}
	_ = reply(w, r, answer.status, value.NewDict("status", answer.status, "return", answer.message)) // text always encodes
}
