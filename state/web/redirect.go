package web

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"
)

const maxRedirects = 10

// redirect keeps a login with the server that it was given for, and tells no server where the request came from.
func redirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) >= maxRedirects {
		return errors.New("stopped after 10 redirects")
	}
	first := earlier[0]
	// The address that Go would send may hold a token.
	if first.Header.Get("Referer") == "" {
		next.Header.Del("Referer")
	}
	if !sameServer(first.URL, next.URL) {
		// Go would let these follow to another port, to a subdomain, or out of TLS.
		next.Header.Del("Authorization")
		next.Header.Del("Cookie")
	} else if next.URL.User == nil {
		next.URL.User = first.URL.User
	}
	return nil
}

// sameServer also allows the step from http to https on the usual ports.
func sameServer(from, to *url.URL) bool {
	origin := func(u *url.URL) string {
		return u.Scheme + ":" + cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	upgrade := origin(from) == "http:80" && origin(to) == "https:443"
	return strings.EqualFold(from.Hostname(), to.Hostname()) && (origin(from) == origin(to) || upgrade)
}
