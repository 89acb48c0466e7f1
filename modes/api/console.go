package api

import (
	"math"
	"net/http"
	"path"
	"slices"
	"strings"

	"salt/modes/api/internal/console"
	"salt/modes/internal/openid"
	"salt/state/value"
	"salt/transport/wire"
)

const consolePath = "/ui/"

// servesConsole leaves the address to a front end that the config has put there.
func (s *Server) servesConsole() bool {
	there := func(at string) bool { return strings.HasPrefix(path.Join("/", at)+"/", consolePath) }
	return s.Console && s.Sessions && (s.App == "" || !there(s.AppPath)) && (s.Static == "" || !there(s.StaticPath))
}

func (s *Server) addConsole(mux *http.ServeMux) {
	mux.HandleFunc("GET /ui", func(w http.ResponseWriter, _ *http.Request) { s.backToConsole(w, nil) })
	mux.Handle("GET "+consolePath, http.StripPrefix(consolePath, http.HandlerFunc(console.ServeFile)))
	mux.HandleFunc("GET "+consolePath+"data/login", s.handler(s.loginMethods))
	mux.HandleFunc("GET "+consolePath+"data/{view}", s.handler(s.view))
}

// loginMethods is all that the console tells a stranger.
func (s *Server) loginMethods(w http.ResponseWriter, r *http.Request) error {
	backends := value.Texts(s.master.Opts.Dict("external_auth").Keys())
	backends = slices.DeleteFunc(backends, func(name string) bool { return name == openid.Backend })
	return reply(w, r, http.StatusOK, value.NewDict("backends", value.Strings(backends), "sso", s.provider.ForBrowsers()))
}

// view tells a refusal from the end of a session, for which the console asks for a login.
func (s *Server) view(w http.ResponseWriter, r *http.Request) error {
	credentials := wire.Credentials{Token: tokenOf(r)}
	if _, err := s.session(r, credentials); err != nil {
		return err
	}
	credentials.Address = remoteHost(r)
	args := value.NewDict()
	for _, key := range value.DictFrom(map[string][]string(r.URL.Query())).Keys() {
		args.Set(key, r.URL.Query().Get(value.Str(key)))
	}
	packed, _ := wire.Pack(args) // it holds only text
	query := wire.ViewQuery{Requester: wire.Requester{Credentials: &credentials}, View: r.PathValue("view"), Args: packed}
	page, err := wire.View.Call(r.Context(), s.master.Socket(), query)
	statuses := map[wire.Code]int{wire.CodeDenied: http.StatusForbidden, wire.CodeNotFound: http.StatusNotFound}
	if status := statuses[wire.CodeOf(err)]; status != 0 {
		return refusal{status, err.Error()}
	}
	if err != nil {
		return err
	}
	return reply(w, r, http.StatusOK, forBrowsers(page.Value()))
}

// forBrowsers makes text of the numbers that a browser's JSON lacks or would round.
func forBrowsers(v value.Value) value.Value {
	const exact = 1 << 53
	switch v := v.(type) {
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return value.Str(v)
		}
	case int:
		if v > exact || v < -exact {
			return value.Str(v)
		}
	case value.Bytes:
		return value.Repr(v)
	case *value.List:
		for i, item := range v.Items {
			v.Items[i] = forBrowsers(item)
		}
	case *value.Dict:
		plain := value.NewDict()
		for key, item := range v.All() {
			plain.Set(value.Str(key), forBrowsers(item))
		}
		return plain
	}
	return v
}
