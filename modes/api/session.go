package api

import (
	"cmp"
	"net/http"
	"slices"

	"salt/state/value"
	"salt/transport/wire"
)

const cookieName = "session_id"

func tokenOf(r *http.Request) string {
	if cookie, err := r.Cookie(cookieName); err == nil {
		return cmp.Or(r.Header.Get("X-Auth-Token"), cookie.Value)
	}
	return r.Header.Get("X-Auth-Token")
}

// session asks the master whom credentials belong to, and applies api_acl.
func (s *Server) session(r *http.Request, credentials wire.Credentials) (wire.Session, error) {
	if credentials == (wire.Credentials{}) {
		return wire.Session{}, refusal{http.StatusUnauthorized, "log in at /login, and send the token as X-Auth-Token"}
	}
	if err := s.checkAddress(r, credentials.Username); credentials.Token == "" && credentials.Username != "" && err != nil {
		return wire.Session{}, err
	}
	credentials.Address = remoteHost(r)
	session, err := wire.Login.Call(r.Context(), s.master.Socket(), credentials)
	return session, cmp.Or(err, s.checkAddress(r, session.User))
}

func (s *Server) checkAddress(r *http.Request, user string) error {
	allowed, listed := s.ACL.Users.Lookup(user)
	if !listed {
		allowed = s.ACL.Users.Get("*")
	}
	if addresses := value.Texts(value.Listify(allowed)); s.ACL.Users.Len() == 0 || slices.Contains(addresses, "*") || slices.Contains(addresses, remoteHost(r)) {
		return nil
	}
	return refusal{http.StatusUnauthorized, "api_acl does not allow this user from this address"}
}

func (s *Server) login(w http.ResponseWriter, r *http.Request) error {
	commands, err := readCommands(r)
	if err != nil {
		return err
	}
	session, err := s.session(r, credentialsIn(commands[0]))
	if err != nil {
		return err
	}
	w.Header().Set("X-Auth-Token", session.Token)
	s.setCookie(w, session.Token, int(session.Expire-session.Start))
	return reply(w, r, http.StatusOK, returning(value.NewDict(
		"token", session.Token, "expire", session.Expire, "start", session.Start, "user", session.User, "eauth", session.Eauth, "perms", session.Perms.Value())))
}

// token gives a token for /run, and sets no cookie.
func (s *Server) token(w http.ResponseWriter, r *http.Request) error {
	commands, err := readCommands(r)
	if err != nil {
		return err
	}
	tokens := value.NewList()
	for _, command := range commands {
		if !command.Has("eauth") || !command.Has("password") {
			return badRequest(`Require "username", "password", and "eauth" params`)
		}
		command.Delete("token")
		session, err := s.session(r, credentialsIn(command))
		if err != nil {
			return err
		}
		tokens.Append(value.NewDict(
			"token", session.Token, "start", session.Start, "expire", session.Expire,
			"name", session.User, "eauth", session.Eauth))
	}
	return reply(w, r, http.StatusOK, tokens)
}

func (s *Server) setCookie(w http.ResponseWriter, token string, seconds int) {
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: token, Path: "/", MaxAge: seconds, HttpOnly: true, Secure: !s.DisableSSL, SameSite: http.SameSiteStrictMode})
}

func (s *Server) logout(w http.ResponseWriter, r *http.Request) error {
	credentials := wire.Credentials{Token: tokenOf(r)}
	if _, err := s.session(r, credentials); err != nil {
		return err
	}
	credentials.Address = remoteHost(r)
	if _, err := wire.Logout.Call(r.Context(), s.master.Socket(), credentials); err != nil {
		return err
	}
	s.setCookie(w, "", -1)
	return reply(w, r, http.StatusOK, value.NewDict("return", "Your token has been cleared"))
}
