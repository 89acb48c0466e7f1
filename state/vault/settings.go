package vault

import (
	"cmp"
	"errors"
	"fmt"

	"salt/state/bind"
	"salt/state/value"
)

// settings is the config's "vault", in the layout of Salt 3007 or in the one before.
type settings struct {
	server
	Server   server      `arg:"server"`
	Location string      `arg:"config_location"`
	RoleName string      `arg:"role_name"`
	Policies value.Value `arg:"policies"`
	Auth     struct {
		Method   string      `arg:"method"`
		Token    string      `arg:"token"`
		Mount    string      `arg:"approle_mount"`
		RoleID   string      `arg:"role_id"`
		SecretID string      `arg:"secret_id"`
		Uses     *int        `arg:"uses"`
		TTL      value.Value `arg:"ttl"`
	} `arg:"auth"`
	Issue struct {
		Type  string `arg:"type"`
		Wrap  string `arg:"wrap"`
		Block bool   `arg:"block_minion_requests"`
		Token struct {
			RoleName string      `arg:"role_name"`
			Params   *value.Dict `arg:"params"`
		} `arg:"token"`
	} `arg:"issue"`
}

func readSettings(opts *value.Dict) (s settings, err error) {
	if err := bind.Settings(&s, opts.Dict("vault")); err != nil {
		return s, fmt.Errorf("in the config's vault: %w", err)
	}
	if s.Location != "" && s.Location != "local" && s.Location != "master" {
		return s, errors.New("in the config's vault: config_location must be local or master")
	}
	s.URL, s.Namespace = cmp.Or(s.Server.URL, s.URL), cmp.Or(s.Server.Namespace, s.Namespace)
	if s.Server.Verify != nil {
		s.Verify = s.Server.Verify
	}
	return s, nil
}

// asksMaster reports whether this is a minion that gets its token from its master.
func (s settings) asksMaster(opts *value.Dict) bool {
	alone := opts.Text("file_client") == "local" || opts.Text("master_type") == "disable"
	if opts.Text("__role") == "master" || s.Location == "local" {
		return false
	}
	return s.Location == "master" || !alone && !value.Truthy(opts.Get("local"))
}

func (s settings) policyPatterns() []string {
	patterns := s.Policies
	if section, ok := patterns.(*value.Dict); ok {
		patterns = section.Get("assign")
	}
	switch {
	case patterns != nil:
		return value.Texts(value.Listify(patterns))
	case s.Server.URL == "":
		return []string{"saltstack/minion/{minion}", "saltstack/minions"}
	}
	return []string{"saltstack/minions", "saltstack/{minion}"}
}

// tokenParameters are those of each token that is issued: by default, it serves for one request.
func (s settings) tokenParameters() *value.Dict {
	parameters := value.NewDict("num_uses", *cmp.Or(s.Auth.Uses, new(1)), "explicit_max_ttl", s.Auth.TTL)
	parameters.Update(s.Issue.Token.Params)
	if ttl, _ := parameters.Delete("explicit_max_ttl"); ttl != nil {
		parameters.Set("explicit_max_ttl", value.Str(ttl))
	}
	return parameters
}
