// Package ldap3 searches an LDAP directory. It changes nothing there, follows no referral,
// and verifies the server's certificate unless told not to.
package ldap3

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-ldap/ldap/v3"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/value"
)

// Module returns the ldap3 functions.
func Module() function.Module {
	return function.Module{Name: "ldap3", Functions: []function.Function{
		function.Define("search", "Return the entries that match a filter, each with its attributes as lists of bytes.", search),
	}}
}

type connection struct {
	Backend string      `arg:"backend,unsupported" default:"ldap"`
	URL     string      `arg:"url" default:"ldapi:///"`
	Login   *value.Dict `arg:"bind"`
	TLS     *value.Dict `arg:"tls"`
	Options *value.Dict `arg:"opts"`
}

type login struct {
	Method      string      `arg:"method"`
	DN          string      `arg:"dn"`
	Password    string      `arg:"password"`
	Mechanism   string      `arg:"mechanism" default:"EXTERNAL"`
	Credentials value.Value `arg:"credentials,unsupported"`
}

type security struct {
	Start   bool   `arg:"starttls"`
	Require string `arg:"require_cert" default:"demand"`
	CAFile  string `arg:"cacertfile"`
	Cert    string `arg:"certfile"`
	Key     string `arg:"keyfile"`
	Fresh   bool   `arg:"newctx"` // each connection has its own
}

type limits struct {
	Connect time.Duration `arg:"network_timeout" default:"20"`
	Answer  time.Duration `arg:"timeout" default:"300"`
}

func (s security) config(host string) (*tls.Config, error) {
	require := strings.ToLower(s.Require)
	config := &tls.Config{ServerName: host, InsecureSkipVerify: require == "never" || require == "allow"}
	if s.CAFile != "" {
		pem, err := os.ReadFile(s.CAFile)
		config.RootCAs = x509.NewCertPool()
		if err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, cmp.Or(err, fmt.Errorf("%s holds no PEM certificate", s.CAFile))
		}
	}
	if s.Cert != "" {
		pair, err := tls.LoadX509KeyPair(s.Cert, cmp.Or(s.Key, s.Cert))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (l login) bind(server *ldap.Conn) error {
	switch {
	case l.Method == "":
		return nil
	case l.Method == "simple" && l.Password == "":
		return server.UnauthenticatedBind(l.DN)
	case l.Method == "simple":
		return server.Bind(l.DN, l.Password)
	case l.Method == "sasl" && strings.EqualFold(l.Mechanism, "external"):
		return server.ExternalBind()
	}
	return errors.New("of the ways to bind, only simple, and sasl with EXTERNAL, are supported")
}

// dial takes an ldapi URL as OpenLDAP does, with the socket's path escaped in the place of the host.
func dial(ctx context.Context, address string, s security, patience time.Duration) (*ldap.Conn, error) {
	dialer := &net.Dialer{Timeout: patience}
	if rest, isSocket := strings.CutPrefix(address, "ldapi://"); isSocket {
		path, err := url.PathUnescape(strings.TrimSuffix(rest, "/"))
		if err != nil {
			return nil, err
		}
		socket, err := dialer.DialContext(ctx, "unix", cmp.Or(path, "/run/ldapi"))
		if err != nil && path == "" {
			socket, err = dialer.DialContext(ctx, "unix", "/run/slapd/ldapi")
		}
		if err != nil {
			return nil, err
		}
		server := ldap.NewConn(socket, false)
		server.Start()
		return server, nil
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	config, err := s.config(parsed.Hostname())
	if err != nil {
		return nil, err
	}
	server, err := ldap.DialURL(address, ldap.DialWithDialer(dialer), ldap.DialWithTLSConfig(config))
	if err != nil || !s.Start {
		return server, err
	}
	server.SetTimeout(patience)
	if err := server.StartTLS(config); err != nil {
		server.Close()
		return nil, err
	}
	return server, nil
}

// ask connects as spec says, and makes one request.
func ask(ctx context.Context, spec *value.Dict, request *ldap.SearchRequest) (*ldap.SearchResult, error) {
	var (
		c connection
		l login
		s security
		t limits
	)
	// Each is bound strictly, so that a setting which would have no effect is refused by name.
	err := bind.Arguments(&c, nil, spec)
	err = errors.Join(err, bind.Arguments(&l, nil, c.Login), bind.Arguments(&s, nil, c.TLS),
		bind.Arguments(&t, nil, c.Options))
	if err != nil {
		return nil, fmt.Errorf("in connect_spec: %w", err)
	}
	s.Start = c.TLS.Has("starttls") && c.TLS.Get("starttls") != false // its presence is what counts
	server, err := dial(ctx, c.URL, s, t.Connect)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	server.SetTimeout(t.Answer)
	if err := l.bind(server); err != nil {
		return nil, err
	}
	found, err := server.Search(request)
	// A server may give in pages what it refuses at once. Active Directory does, from 1,000 entries on.
	if ldap.IsErrorWithCode(err, ldap.LDAPResultSizeLimitExceeded) && len(found.Entries) > 0 {
		return server.SearchWithPaging(request, uint32(len(found.Entries)))
	}
	return found, err
}

func search(ctx context.Context, _ *function.Env, a struct {
	Spec       *value.Dict `arg:"connect_spec,required" doc:"url; bind, with method, dn and password; tls, with starttls, cacertfile and require_cert."`
	Base       string      `arg:"base,required" doc:"The entry to search from."`
	Scope      string      `arg:"scope" default:"subtree" doc:"base, onelevel or subtree."`
	Filter     string      `arg:"filterstr" default:"(objectClass=*)" doc:"The filter."`
	Attributes []string    `arg:"attrlist" doc:"The attributes to return; by default all."`
	NamesOnly  bool        `arg:"attrsonly" doc:"Leave out their values."`
}) (*value.Dict, error) {
	scopes := map[string]int{"base": ldap.ScopeBaseObject, "onelevel": ldap.ScopeSingleLevel,
		"subtree": ldap.ScopeWholeSubtree}
	scope, known := scopes[strings.ToLower(a.Scope)]
	if !known {
		return nil, fmt.Errorf("the scope is base, onelevel or subtree, not '%s'", a.Scope)
	}
	if !strings.HasPrefix(a.Filter, "(") {
		a.Filter = "(" + a.Filter + ")" // OpenLDAP's library allows that
	}
	found, err := ask(ctx, a.Spec, &ldap.SearchRequest{
		BaseDN: a.Base, Scope: scope, Filter: a.Filter, Attributes: a.Attributes, TypesOnly: a.NamesOnly,
	})
	entries := value.NewDict()
	if ldap.IsErrorWithCode(err, ldap.LDAPResultNoSuchObject) {
		return entries, nil
	} else if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	for _, entry := range found.Entries {
		attributes := value.NewDict()
		for _, attribute := range entry.Attributes {
			attributes.Set(attribute.Name, value.From(attribute.ByteValues))
		}
		entries.Set(entry.DN, attributes)
	}
	return entries, nil
}
