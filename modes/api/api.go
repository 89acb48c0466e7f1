// Package api is salt-api: the HTTP protocol of Salt's rest_cherrypy, served as a client of the master.
//
// It decides nothing about access. Every request reaches the master with the
// caller's own credentials, so the one authoriser judges it; only a web hook that
// the config opens to all is posted in this process's name. Bodies, headers,
// connections and waits for a slow peer are all bounded.
package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"salt/modes/config"
	"salt/modes/internal/openid"
	"salt/modes/logging"
	"salt/state/bind"
	"salt/state/secret"
	"salt/state/value"
)

const (
	maxConnections = 4096
	// peerPatience is how long a client may take to send a request, or to accept each part of an answer.
	peerPatience = 30 * time.Second
)

// settings are the keys under rest_cherrypy.
type settings struct {
	Host       string `arg:"host" default:"0.0.0.0"`
	Port       int    `arg:"port,required"`
	DisableSSL bool   `arg:"disable_ssl"`
	Crt        string `arg:"ssl_crt"`
	Key        string `arg:"ssl_key"`
	MaxBody    int64  `arg:"max_request_body_size" default:"1048576"`
	Prefix     string `arg:"root_prefix"`

	HookPath   string `arg:"webhook_url" default:"/hook"`
	OpenHook   bool   `arg:"webhook_disable_auth"`
	App        string `arg:"app"`
	AppPath    string `arg:"app_path" default:"/app"`
	Static     string `arg:"static"`
	StaticPath string `arg:"static_path" default:"/static"`
	Favicon    string `arg:"favicon"`

	Addresses []string `arg:"authorized_ips"`
	ACL       struct {
		Users *value.Dict `arg:"users"`
	} `arg:"api_acl"`

	Sessions bool        `arg:"enable_sessions" default:"true"`
	Chain    value.Value `arg:"ssl_chain,unsupported"`
	Console  bool        `arg:"console" default:"true"`
	// Stats needs no acting on: counting costs nothing, so it is always done.
	Stats value.Value `arg:"collect_stats"`
}

// Server is salt-api.
type Server struct {
	settings
	master   *config.Master
	enabled  []string
	log      *slog.Logger
	listener net.Listener
	mux      http.Handler
	provider *openid.Provider
	usage    usage

	connections atomic.Int64
}

// New checks the config and starts to listen.
func New(master *config.Master, console io.Writer) (s *Server, err error) {
	s = &Server{master: master, enabled: value.Texts(value.Listify(master.Opts.Get("netapi_enable_clients")))}
	if s.log, err = logging.New(&master.Common, console, &secret.Masker{}); err != nil {
		return nil, err
	}
	if err := bind.Settings(&s.settings, master.Opts.Dict("rest_cherrypy")); err != nil {
		return nil, fmt.Errorf("under rest_cherrypy in %s: %w", master.Opts.Text("conf_file"), err)
	}
	if s.provider, err = openid.New(master.Opts); err != nil {
		return nil, fmt.Errorf("in %s: %w", master.Opts.Text("conf_file"), err)
	}
	s.usage.started = time.Now()
	if s.mux, err = s.routes(); err != nil {
		return nil, err
	}
	var certificate tls.Certificate
	if !s.DisableSSL {
		if certificate, err = tls.LoadX509KeyPair(s.Crt, s.Key); err != nil {
			return nil, fmt.Errorf("under rest_cherrypy, set ssl_crt and ssl_key, or disable_ssl: True: %w", err)
		}
	}
	if s.listener, err = net.Listen("tcp", net.JoinHostPort(s.Host, strconv.Itoa(s.Port))); err != nil {
		return nil, err
	}
	if !s.DisableSSL {
		s.listener = tls.NewListener(s.listener, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
	}
	return s, nil
}

// Run serves until ctx ends.
func (s *Server) Run(ctx context.Context) error {
	server := &http.Server{
		Handler: s.guard(s.mux), ReadHeaderTimeout: peerPatience / 3, ReadTimeout: peerPatience, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
		ConnState:   s.count,
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// count closes a connection that is one too many. The server never reports the end of one that
// became a websocket, so its handler counts that.
func (s *Server) count(conn net.Conn, state http.ConnState) {
	if state == http.StateNew && s.connections.Add(1) > maxConnections {
		go conn.Close()
	} else if state == http.StateClosed || state == http.StateHijacked {
		s.connections.Add(-1)
	}
}

// loggedPath leaves out the token that a websocket's path may hold.
func loggedPath(r *http.Request) string {
	if before, _, found := strings.Cut(r.URL.Path, "/ws/"); found {
		return before + "/ws"
	}
	return r.URL.Path
}

func remoteHost(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

// guard does what every route needs. Any origin may call with a token, but none with the cookie of a logged-in browser.
func (s *Server) guard(routes http.Handler) http.Handler {
	routes = http.StripPrefix(strings.TrimRight(s.Prefix, "/"), routes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer s.usage.begin()()
		s.log.Debug("request", "method", r.Method, "path", loggedPath(r), "address", r.RemoteAddr)
		r.Body = http.MaxBytesReader(w, r.Body, s.MaxBody)
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(10 * peerPatience)) // for files; other answers set their own
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch {
		case len(s.Addresses) > 0 && !slices.Contains(s.Addresses, remoteHost(r)):
			s.fail(w, r, refusal{http.StatusForbidden, "this address is not in authorized_ips"})
		case r.Method == http.MethodOptions:
			w.Header().Set("Access-Control-Allow-Methods", "GET, POST")
			w.Header().Set("Access-Control-Allow-Headers", "Content-Type, X-Auth-Token, X-Requested-With")
			w.Header().Set("Access-Control-Max-Age", "1400")
		default:
			routes.ServeHTTP(w, r)
		}
	})
}
