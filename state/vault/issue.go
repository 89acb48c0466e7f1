package vault

import (
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

// Minion is whom a token is for.
type Minion struct {
	ID     string
	Grains *value.Dict
	// Pillar returns its pillar, which nothing that the minion sent may override. It is called only if needed.
	Pillar func(context.Context) *value.Dict
}

// Expand fills in a pattern such as "roles/{pillar[roles]}". A list makes one text of each of its items, and a
// missing key makes none.
func (m Minion) Expand(ctx context.Context, pattern string) ([]string, error) {
	before, rest, found := strings.Cut(pattern, "{")
	if !found {
		return []string{pattern}, nil
	}
	field, after, closed := strings.Cut(rest, "}")
	keys := strings.Split(strings.ReplaceAll(field, "]", ""), "[")
	var v value.Value
	switch {
	case closed && keys[0] == "minion":
		v = m.ID
	case closed && keys[0] == "grains":
		v = m.Grains
	case closed && keys[0] == "pillar":
		v = m.Pillar(ctx)
	default:
		return nil, fmt.Errorf("the Vault pattern %s may hold only {minion}, {grains[KEY]} and {pillar[KEY]}", pattern)
	}
	for _, key := range keys[1:] {
		v, _ = value.Child(v, key)
	}
	items := value.Listify(v)
	if dict, ok := v.(*value.Dict); ok {
		items = dict.Keys()
	}
	endings, err := m.Expand(ctx, after)
	var expanded []string
	for _, item := range items {
		for _, ending := range endings {
			expanded = append(expanded, before+value.Str(item)+ending)
		}
	}
	return expanded, err
}

type choosingPolicies struct{}

// ChoosingPolicies reports whether ctx is that of a pillar which is compiled to choose policies, and so has no token.
func ChoosingPolicies(ctx context.Context) bool { return ctx.Value(choosingPolicies{}) != nil }

// Policies lists those that a master with these opts gives a minion.
func Policies(ctx context.Context, opts *value.Dict, m Minion) (policies []string, err error) {
	s, err := readSettings(opts)
	if err != nil {
		return nil, err
	}
	compile, ctx := m.Pillar, context.WithValue(ctx, choosingPolicies{}, true)
	var pillar *value.Dict
	m.Pillar = func(ctx context.Context) *value.Dict {
		if pillar == nil {
			pillar = compile(ctx)
		}
		return pillar
	}
	for _, pattern := range s.policyPatterns() {
		expanded, err := m.Expand(ctx, pattern)
		if err != nil {
			return nil, err
		}
		for _, policy := range expanded {
			if policy = strings.ToLower(strings.TrimSpace(policy)); policy != "" && !slices.Contains(policies, policy) {
				policies = append(policies, policy)
			}
		}
	}
	return policies, nil
}

// create has Vault make a minion's token, and returns the answer.
func (s settings) create(ctx context.Context, master *function.Host, m Minion, wrapFor string) (*value.Dict, error) {
	if cmp.Or(s.Issue.Type, "token") != "token" {
		return nil, fmt.Errorf("the vault:issue:type '%s' is not supported; use token", s.Issue.Type)
	}
	policies, err := Policies(ctx, master.Opts, m)
	switch {
	case err != nil:
		return nil, err
	case len(policies) == 0: // Vault would give it all of the master's
		return nil, errors.New("No policies matched minion")
	case slices.Contains(policies, "root"):
		return nil, errors.New("a minion must not have Vault's root policy; mend vault:policies")
	}
	r := request{method: http.MethodPost, path: "auth/token/create", body: s.tokenParameters(), wrapFor: wrapFor}
	r.body.Set("policies", value.Strings(policies))
	r.body.Set("meta", value.NewDict("saltstack-minion", m.ID))
	if role := cmp.Or(s.Issue.Token.RoleName, s.RoleName); role != "" {
		r.path += "/" + role
	}
	return send(ctx, master, func() (access, error) { return s.logIn(ctx, master) }, r)
}

// Parcel is a token on its way to a minion, and where to unwrap it.
type Parcel struct {
	server
	Wrapped string `arg:"wrapped" salt:"wrapped"`
}

// Issue makes a token for a minion.
func Issue(ctx context.Context, master *function.Host, m Minion) (Parcel, error) {
	s, err := readSettings(master.Opts)
	if err != nil {
		return Parcel{}, err
	}
	if s.Issue.Block {
		return Parcel{}, errors.New("vault:issue:block_minion_requests keeps tokens from minions")
	}
	if s.Issue.Wrap == "" || s.Issue.Wrap == "False" {
		s.Issue.Wrap = "30s"
	}
	answer, err := s.create(ctx, master, m, s.Issue.Wrap)
	if err != nil {
		return Parcel{}, err
	}
	parcel := Parcel{s.server, answer.Dict("wrap_info").Text("token")}
	if path, ok := s.Verify.(string); ok {
		if authority, err := os.ReadFile(path); err == nil { // the minion need not have the file
			parcel.Verify = certificatesOf(authority)
		}
	}
	return parcel, nil
}

// certificatesOf leaves out any key that shares their file.
func certificatesOf(data []byte) string {
	var text strings.Builder
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			text.Write(pem.EncodeToMemory(block))
		}
	}
	return text.String()
}

// standIn marks a host that the master made to compile one minion's pillar.
type standIn struct {
	master *function.Host
	minion Minion
}

// StandIn makes every request through host, which compiles a pillar for master, use a token of the minion's.
// It does nothing on a masterless minion, which has only its own token.
func StandIn(host, master *function.Host, m Minion) {
	if master.Opts.Text("__role") == "master" {
		*function.Instance[standIn](&host.Shared) = standIn{master, m}
	}
}

func (in standIn) access(ctx context.Context) (access, error) {
	if ChoosingPolicies(ctx) {
		return access{}, errors.New("a pillar that chooses Vault policies cannot itself read from Vault")
	}
	s, err := readSettings(in.master.Opts)
	if err != nil {
		return access{}, err
	}
	answer, err := s.create(ctx, in.master, in.minion, "")
	if err != nil {
		return access{}, err
	}
	return accessFrom(s.server, answer)
}
