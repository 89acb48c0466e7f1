// Package openid is a master's OpenID Connect provider: salt-api sends a browser there for an
// ID token, and the master checks that token itself, so that salt-api vouches for nobody.
// The provider is first asked at a login, so neither needs it in order to start.
package openid

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"salt/state/bind"
	"salt/state/value"
)

// Backend is its name under external_auth.
const Backend = "oidc"

// ErrRejected reports a token that proves nothing.
var ErrRejected = errors.New("the ID token is not accepted")

type settings struct {
	Issuer       string   `arg:"auth.oidc.issuer,required"`
	ClientID     string   `arg:"auth.oidc.client_id,required"`
	ClientSecret string   `arg:"auth.oidc.client_secret"`
	RedirectURL  string   `arg:"auth.oidc.redirect_url"`
	Scopes       []string `arg:"auth.oidc.scopes" default:"[\"email\", \"profile\"]"`
	UserClaim    string   `arg:"auth.oidc.username_claim" default:"email"`
	GroupsClaim  string   `arg:"auth.oidc.groups_claim" default:"groups"`
}

// Provider is safe for concurrent use.
type Provider struct {
	settings
	client *http.Client

	mu         sync.Mutex
	discovered *oidc.Provider
}

// New reads the auth.oidc settings of a master's config. It returns nil if external_auth lacks the backend.
func New(opts *value.Dict) (*Provider, error) {
	if !opts.Dict("external_auth").Has(Backend) {
		return nil, nil
	}
	p := &Provider{client: &http.Client{Timeout: 20 * time.Second}}
	if err := bind.Settings(&p.settings, opts); err != nil {
		return nil, err
	}
	// Whoever can change the provider's keys on their way can log in as anyone.
	issuer, err := url.Parse(p.Issuer)
	if err != nil || issuer.Scheme != "https" &&
		issuer.Hostname() != "localhost" && !net.ParseIP(issuer.Hostname()).IsLoopback() {
		return nil, errors.New("auth.oidc.issuer must be an https:// URL")
	}
	return p, nil
}

// ForBrowsers reports whether a browser can be sent to the provider, and back.
func (p *Provider) ForBrowsers() bool { return p != nil && p.RedirectURL != "" }

func (p *Provider) discover(ctx context.Context) (found *oidc.Provider, err error) {
	p.mu.Lock()
	found = p.discovered
	p.mu.Unlock()
	if found != nil {
		return found, nil
	}
	if found, err = oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.Issuer); err != nil {
		return nil, fmt.Errorf("cannot reach auth.oidc.issuer: %w", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.discovered = found
	return found, nil
}

func (p *Provider) verify(ctx context.Context, raw string) (*oidc.IDToken, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	token, err := provider.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	if err != nil {
		return nil, fmt.Errorf("%w: %v", ErrRejected, err)
	}
	// The library asks only that we are among the audiences. Any of the others may have been given the token.
	var c claims
	if len(token.Audience) > 1 && (token.Claims(&c) != nil || c.Text("azp") != p.ClientID) {
		return nil, fmt.Errorf("%w: it has several audiences, and its azp is not auth.oidc.client_id", ErrRejected)
	}
	return token, nil
}

// claims reads a token's payload into the value model.
type claims struct{ *value.Dict }

func (c *claims) UnmarshalJSON(text []byte) error {
	parsed, err := value.ParseJSON(text)
	c.Dict, _ = parsed.(*value.Dict)
	return err
}

// Identify returns whom an ID token stands for.
func (p *Provider) Identify(ctx context.Context, raw string) (user string, groups []string, err error) {
	token, err := p.verify(ctx, raw)
	if err != nil {
		return "", nil, err
	}
	var c claims
	if err := token.Claims(&c); err != nil || c.Text(p.UserClaim) == "" {
		return "", nil, fmt.Errorf("%w: it has no claim '%s'; see auth.oidc.username_claim and scopes", ErrRejected, p.UserClaim)
	}
	if verified := c.Get("email_verified"); p.UserClaim == "email" && (verified == false || verified == "false") {
		return "", nil, fmt.Errorf("%w: its email is not verified", ErrRejected)
	}
	listed, found := c.Lookup(p.GroupsClaim)
	if !found {
		listed, _ = value.Traverse(c.Dict, p.GroupsClaim, ":")
	}
	return c.Text(p.UserClaim), value.Texts(value.Listify(listed)), nil
}

// Visit is what a browser must keep to itself while it is away at the provider.
type Visit struct{ State, Nonce, Verifier string }

func (p *Provider) flow(ctx context.Context) (*oauth2.Config, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	return &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: p.RedirectURL,
		Scopes: append([]string{oidc.ScopeOpenID}, p.Scopes...),
	}, nil
}

// Begin returns where to send a browser.
func (p *Provider) Begin(ctx context.Context) (address string, visit Visit, err error) {
	flow, err := p.flow(ctx)
	if err != nil {
		return "", visit, err
	}
	visit = Visit{oauth2.GenerateVerifier(), oauth2.GenerateVerifier(), oauth2.GenerateVerifier()}
	return flow.AuthCodeURL(visit.State, oidc.Nonce(visit.Nonce), oauth2.S256ChallengeOption(visit.Verifier)), visit, nil
}

// Finish trades the code that a browser brought back for the ID token of its visit.
func (p *Provider) Finish(ctx context.Context, visit Visit, state, code string) (string, error) {
	if visit.State == "" || state != visit.State {
		return "", errors.New("this browser did not begin that login, or it took too long")
	}
	flow, err := p.flow(ctx)
	if err != nil {
		return "", err
	}
	granted, err := flow.Exchange(oidc.ClientContext(ctx, p.client), code, oauth2.VerifierOption(visit.Verifier))
	if err != nil {
		return "", err
	}
	raw, _ := granted.Extra("id_token").(string)
	token, err := p.verify(ctx, raw)
	if err == nil && token.Nonce != visit.Nonce {
		err = fmt.Errorf("%w: it is another login's", ErrRejected)
	}
	return raw, err
}
