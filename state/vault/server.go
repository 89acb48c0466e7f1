// Package vault reads and writes secrets in HashiCorp Vault or OpenBao.
//
// The master's own token never leaves it, and is never used on a minion's behalf: a minion, and the compilation of
// its pillar, get a token with that minion's policies alone. On its way to the minion the token is wrapped, so what
// the job store keeps is of no use once it has arrived. Every secret that is read is masked from then on.
package vault

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/value"
	"salt/state/web"
)

const (
	requestTimeout = 30 * time.Second
	maxAnswer      = 32 << 20

	firstPause, lastPause = 250 * time.Millisecond, 4 * time.Second
	// healthPath is where 429 means a standby.
	healthPath = "sys/health"
)

type server struct {
	URL       string `arg:"url" salt:"url"`
	Namespace string `arg:"namespace" salt:"namespace"`
	// Verify is False, or the authority's certificate as a file or as PEM.
	Verify value.Value `arg:"verify" salt:"verify"`
}

// StatusError is Vault's refusal of a request.
type StatusError struct {
	Status  int
	Path    string
	Reasons []string
	// version is that of a secret which is missing because its latest version was deleted, and else 0.
	version int
}

func (e *StatusError) Error() string {
	reason := strings.Join(strings.Fields(strings.Join(e.Reasons, "; ")), " ")
	return fmt.Sprintf("Vault answered %d for %s: %s", e.Status, e.Path, cmp.Or(reason, http.StatusText(e.Status)))
}

func answered(err error, statuses ...int) bool {
	refusal, ok := errors.AsType[*StatusError](err)
	return ok && slices.Contains(statuses, refusal.Status)
}

// Missing reports whether err says that there is no such secret.
func Missing(err error) bool { return answered(err, http.StatusNotFound) }

// Withheld reports whether err says that there is no such secret, or none for this token.
func Withheld(err error) bool { return answered(err, http.StatusNotFound, http.StatusForbidden) }

type request struct {
	method, path string
	query        string // as in a URL
	body         *value.Dict
	wrapFor      string
}

func (s server) client(opts *value.Dict) (*http.Client, error) {
	authority, _ := s.Verify.(string)
	isPEM := strings.Contains(authority, "-----BEGIN")
	security := web.TLS{Insecure: s.Verify == false}
	if !isPEM {
		security.CABundle = authority
	}
	client, err := web.NewClient(opts, security)
	if err != nil {
		return nil, err
	}
	if transport, ok := client.Transport.(*http.Transport); ok && isPEM {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(authority))
	}
	client.Timeout = requestTimeout
	// A standby points to the active server, once, and the token goes along.
	client.CheckRedirect = func(next *http.Request, before []*http.Request) error {
		if len(before) > 1 || next.URL.Scheme != before[0].URL.Scheme {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return client, nil
}

func (s server) prepare(ctx context.Context, token string, r request) (*http.Request, error) {
	if slices.Contains(strings.Split(r.path, "/"), "..") {
		return nil, fmt.Errorf("the Vault path %s must not contain '..'", r.path)
	}
	var body io.Reader
	if r.body != nil {
		text, err := value.JSON(r.body, value.JSONStyle{})
		if err != nil {
			return nil, err
		}
		body = strings.NewReader(text)
	}
	address := strings.TrimRight(s.URL, "/") + (&url.URL{Path: "/v1/" + r.path}).EscapedPath()
	prepared, err := http.NewRequestWithContext(ctx, r.method, address, body)
	if err != nil {
		return nil, err
	}
	prepared.URL.RawQuery = r.query
	for name, text := range map[string]string{"Token": token, "Namespace": s.Namespace, "Wrap-TTL": r.wrapFor} {
		if text != "" {
			prepared.Header.Set("X-Vault-"+name, text)
		}
	}
	return prepared, nil
}

// send returns Vault's whole answer, which is nil if it has no body. It repeats a request that Vault turned away
// unread: for a rate limit, or because a standby has yet to learn of a token as new as ours.
func (s server) send(ctx context.Context, opts *value.Dict, token string, r request) (*value.Dict, error) {
	for pause := firstPause; ; pause *= 2 {
		answer, err := s.sendOnce(ctx, opts, token, r)
		turnedAway := answered(err, http.StatusTooManyRequests, http.StatusPreconditionFailed)
		if !turnedAway || pause > lastPause || r.path == healthPath {
			return answer, err
		}
		if err := function.Sleep(ctx, pause+rand.N(pause)); err != nil {
			return nil, err
		}
	}
}

func (s server) sendOnce(ctx context.Context, opts *value.Dict, token string, r request) (*value.Dict, error) {
	client, err := s.client(opts)
	if err != nil {
		return nil, err
	}
	prepared, err := s.prepare(ctx, token, r)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(prepared)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Vault: %w", err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	if err != nil {
		return nil, fmt.Errorf("reading Vault's answer: %w", err)
	}
	parsed, _ := value.ParseJSON(data)
	answer, isJSON := parsed.(*value.Dict)
	if response.StatusCode/100 != 2 {
		version, _ := answer.Dict("data").Dict("metadata").Get("version").(int)
		return nil, &StatusError{response.StatusCode, r.path, value.Texts(value.Listify(answer.Get("errors"))), version}
	}
	if !isJSON && response.StatusCode != http.StatusNoContent {
		return nil, fmt.Errorf("the answer from %s is not Vault's; check vault:server:url", prepared.URL.Host)
	}
	return answer, nil
}
