package api

import (
	"errors"
	"net/http"
	"strings"

	"salt/modes/internal/openid"
	"salt/transport/wire"
)

const (
	visitCookie  = "oidc_visit"
	visitSeconds = 600
)

func (s *Server) setVisit(w http.ResponseWriter, content string, seconds int) {
	// Lax, since the browser comes back from another site.
	http.SetCookie(w, &http.Cookie{
		Name: visitCookie, Value: content, Path: "/", MaxAge: seconds,
		HttpOnly: true, Secure: !s.DisableSSL, SameSite: http.SameSiteLaxMode,
	})
}

// beginOIDC sends a browser to the provider.
func (s *Server) beginOIDC(w http.ResponseWriter, r *http.Request) error {
	address, visit, err := s.provider.Begin(r.Context())
	if err != nil {
		s.backToConsole(w, err)
		return nil
	}
	s.setVisit(w, strings.Join([]string{visit.State, visit.Nonce, visit.Verifier}, "."), visitSeconds)
	http.Redirect(w, r, address, http.StatusFound)
	return nil
}

// finishOIDC is auth.oidc.redirect_url.
func (s *Server) finishOIDC(w http.ResponseWriter, r *http.Request) error {
	s.setVisit(w, "", -1)
	session, err := s.sessionFromProvider(r)
	if err == nil {
		s.setCookie(w, session.Token, int(session.Expire-session.Start))
	}
	s.backToConsole(w, err)
	return nil
}

func (s *Server) sessionFromProvider(r *http.Request) (wire.Session, error) {
	var visit openid.Visit
	if cookie, err := r.Cookie(visitCookie); err == nil {
		if parts := strings.Split(cookie.Value, "."); len(parts) == 3 {
			visit = openid.Visit{State: parts[0], Nonce: parts[1], Verifier: parts[2]}
		}
	}
	query := r.URL.Query()
	if query.Has("error") {
		return wire.Session{}, errors.New("the provider said: " + query.Get("error") + " " + query.Get("error_description"))
	}
	token, err := s.provider.Finish(r.Context(), visit, query.Get("state"), query.Get("code"))
	if err != nil {
		return wire.Session{}, err
	}
	return s.session(r, wire.Credentials{Eauth: openid.Backend, Password: token})
}

// backToConsole leaves the reason for a failure to the log, since a stranger may have caused it.
func (s *Server) backToConsole(w http.ResponseWriter, failure error) {
	at := strings.TrimRight(s.Prefix, "/") + consolePath
	if failure != nil {
		s.log.Warn("a login by OpenID Connect failed", "error", failure)
		at += "?sso=failed"
	}
	w.Header().Set("Location", at)
	w.WriteHeader(http.StatusFound)
}
