package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/value"
)

// access is a token and the server that knows it.
type access struct {
	server
	token string
	uses  int // that are left; negative for no limit
	until time.Time
}

func accessFrom(s server, answer *value.Dict) (access, error) {
	var auth struct {
		Token string        `arg:"client_token,required"`
		Uses  int           `arg:"num_uses"`
		Lease time.Duration `arg:"lease_duration"`
	}
	if err := bind.Settings(&auth, answer.Dict("auth")); err != nil {
		return access{}, fmt.Errorf("Vault's answer holds no token: %w", err)
	}
	granted := access{server: s, token: auth.Token, uses: cmp.Or(auth.Uses, -1)}
	if auth.Lease > 0 {
		granted.until = time.Now().Add(auth.Lease / 10 * 9)
	}
	return granted, nil
}

// keyring keeps a host's token, in memory alone, for as long as it serves.
type keyring struct {
	mu   sync.Mutex
	held access
}

// take spends one use of a token, and reports whether that was kept from earlier.
func (k *keyring) take(obtain func() (access, error)) (_ access, kept bool, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	kept = k.held.uses != 0 && (k.held.until.IsZero() || time.Now().Before(k.held.until))
	if !kept {
		if k.held, err = obtain(); err != nil {
			k.held = access{}
			return k.held, false, err
		}
	}
	if k.held.uses > 0 {
		k.held.uses--
	}
	return k.held, kept, nil
}

func (k *keyring) drop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.held = access{}
}

// DropToken makes the host get a new token for its next request.
func DropToken(host *function.Host) { function.Instance[keyring](&host.Shared).drop() }

// send tries a new token if a kept one is refused, since it may have been revoked or have too few policies.
func send(ctx context.Context, host *function.Host, obtain func() (access, error), r request) (*value.Dict, error) {
	ring := function.Instance[keyring](&host.Shared)
	for mayRetry := true; ; mayRetry = false {
		granted, kept, err := ring.take(obtain)
		if err != nil {
			return nil, err
		}
		answer, err := granted.send(ctx, host.Opts, granted.token, r)
		if !kept || !mayRetry || !answered(err, http.StatusForbidden) {
			return answer, err
		}
		ring.drop()
	}
}

// ErrNeedsMaster reports a minion that cannot ask its master for a token yet, as when it reads its config.
var ErrNeedsMaster = errors.New("the Vault token comes from the master, which cannot be asked yet")

// call sends a request as whoever env stands for.
func call(ctx context.Context, env *function.Env, r request) (*value.Dict, error) {
	s, err := readSettings(env.Opts)
	if err != nil {
		return nil, err
	}
	return send(ctx, env.Host, func() (granted access, err error) {
		switch standIn := function.Instance[standIn](&env.Shared); {
		case standIn.master != nil:
			granted, err = standIn.access(ctx)
		case s.asksMaster(env.Opts):
			granted, err = s.askMaster(ctx, env)
		default:
			granted, err = s.logIn(ctx, env.Host)
		}
		return granted, noToken(err)
	}, r)
}

// noToken keeps a refusal to give a token from passing for the refusal of a secret.
func noToken(err error) error {
	if _, refused := errors.AsType[*StatusError](err); refused {
		return errors.New("cannot get a token: " + err.Error())
	}
	return err
}

// logIn uses the host's own credentials.
func (s settings) logIn(ctx context.Context, host *function.Host) (access, error) {
	if s.URL == "" {
		return access{}, errors.New("Vault is not configured; set vault:server:url and vault:auth")
	}
	host.Conceal(value.NewList(s.Auth.Token, s.Auth.SecretID))
	switch cmp.Or(s.Auth.Method, "token") {
	case "token":
		if s.Auth.Token == "" {
			return access{}, errors.New("the config's vault:auth:token is empty")
		}
		return access{server: s.server, token: s.Auth.Token, uses: -1}, nil
	case "approle":
		path := "auth/" + cmp.Or(s.Auth.Mount, "approle") + "/login"
		body := value.NewDict("role_id", s.Auth.RoleID, "secret_id", s.Auth.SecretID)
		answer, err := s.send(ctx, host.Opts, "", request{method: http.MethodPost, path: path, body: body})
		if err != nil {
			return access{}, err
		}
		return accessFrom(s.server, answer)
	}
	return access{}, fmt.Errorf("the vault:auth:method '%s' is not supported; use token or approle", s.Auth.Method)
}

// TokenRunner is the master's function that a minion asks for its token.
const TokenRunner = "vault.generate_token"

func (s settings) askMaster(ctx context.Context, env *function.Env) (access, error) {
	if !env.Registry.HasFunction("publish.runner") {
		return access{}, ErrNeedsMaster
	}
	result, err := env.Call(ctx, "publish.runner", []value.Value{TokenRunner}, nil)
	if err != nil {
		return access{}, fmt.Errorf("asking the master for a Vault token: %w", err)
	}
	var sent Parcel
	if err := bind.Convert(&sent, result.Value); err != nil && value.Truthy(result.Value) {
		return access{}, fmt.Errorf("the master issued no Vault token: %v", result.Value)
	}
	if sent.Wrapped == "" {
		return access{}, errors.New("the master issued no Vault token; its peer_run must allow " + TokenRunner)
	}
	if s.Verify != nil {
		sent.Verify = s.Verify
	}
	answer, err := sent.send(ctx, env.Opts, sent.Wrapped, request{method: http.MethodPost, path: "sys/wrapping/unwrap"})
	if err != nil {
		return access{}, err
	}
	return accessFrom(sent.server, answer)
}
