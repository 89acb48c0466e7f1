// Package web makes the HTTP client for downloads and http.query, as the config
// describes it. Every request has a time limit, and no connection outlives its response.
// A redirect takes a login along only within one server, and never the address that it came from.
package web

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"time"

	"salt/state/bind"
	"salt/state/value"
)

// UserAgent names us to servers.
const UserAgent = "Salt http.query()"

// TLS says whom a client trusts and who it is.
type TLS struct {
	Insecure  bool
	CABundle  string // in place of the config's ca_bundle, or the system's
	Cert, Key string // a client certificate; Key may be in the same file
}

type settings struct {
	ProxyHost      string        `arg:"proxy_host"`
	ProxyPort      int           `arg:"proxy_port"`
	ProxyUser      string        `arg:"proxy_username"`
	ProxyPassword  string        `arg:"proxy_password"`
	NoProxy        []string      `arg:"no_proxy"`
	CABundle       string        `arg:"ca_bundle"`
	ConnectTimeout time.Duration `arg:"http_connect_timeout" default:"20"`
	RequestTimeout time.Duration `arg:"http_request_timeout" default:"3600"`
}

// NewClient returns a client for the config opts.
func NewClient(opts *value.Dict, security TLS) (*http.Client, error) {
	var s settings
	if err := bind.Settings(&s, opts); err != nil {
		return nil, fmt.Errorf("in the config: %w", err)
	}
	config := &tls.Config{InsecureSkipVerify: security.Insecure}
	if bundle := cmp.Or(security.CABundle, s.CABundle); bundle != "" {
		pem, err := os.ReadFile(bundle)
		if err != nil {
			return nil, fmt.Errorf("ca_bundle: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_bundle: %s holds no PEM certificate", bundle)
		}
	}
	if security.Cert != "" {
		pair, err := tls.LoadX509KeyPair(security.Cert, cmp.Or(security.Key, security.Cert))
		if err != nil {
			return nil, fmt.Errorf("cert: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return &http.Client{Timeout: s.RequestTimeout, CheckRedirect: redirect, Transport: &http.Transport{
		Proxy:               s.proxy,
		DialContext:         (&net.Dialer{Timeout: s.ConnectTimeout}).DialContext,
		TLSHandshakeTimeout: s.ConnectTimeout,
		TLSClientConfig:     config,
		DisableKeepAlives:   true,
	}}, nil
}

func (s settings) proxy(request *http.Request) (*url.URL, error) {
	if slices.Contains(s.NoProxy, request.URL.Hostname()) {
		return nil, nil
	}
	if s.ProxyHost == "" || s.ProxyPort == 0 {
		return http.ProxyFromEnvironment(request)
	}
	proxy := &url.URL{Scheme: "http", Host: net.JoinHostPort(s.ProxyHost, strconv.Itoa(s.ProxyPort))}
	if s.ProxyUser != "" {
		proxy.User = url.UserPassword(s.ProxyUser, s.ProxyPassword)
	}
	return proxy, nil
}
