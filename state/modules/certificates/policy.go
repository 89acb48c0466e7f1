package certificates

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/modules/certificates/internal/asn"
	"salt/state/modules/config"
	"salt/state/regex"
	"salt/state/value"
)

// signing says by which policy, and where, a certificate is signed.
type signing struct {
	Server string `arg:"ca_server" doc:"The minion that signs."`
	Policy string `arg:"signing_policy" doc:"One of the signer's x509_signing_policies."`
}

// ownPolicy returns a copy of a policy of this minion's, which may be written as a list of dicts.
func ownPolicy(ctx context.Context, env *function.Env, name string) (*value.Dict, error) {
	const key = "x509_signing_policies"
	pillar, err := env.Pillar(ctx)
	if err != nil {
		return nil, err
	}
	written := pillar.Dict(key).Get(name)
	if written == nil {
		policies, err := config.Option(ctx, env, key)
		if err != nil {
			return nil, err
		}
		written, _ = value.Child(policies, name)
	}
	policy := value.NewDict()
	for _, part := range value.Listify(written) {
		entries, _ := part.(*value.Dict)
		policy.Update(entries.Clone())
	}
	return policy, nil
}

func (s signing) policy(ctx context.Context, env *function.Env) (*value.Dict, error) {
	switch {
	case s.Policy == "" && s.Server != "":
		return nil, errors.New("signing_policy must be specified to request a certificate from a remote ca_server")
	case s.Policy == "":
		return nil, nil
	case s.Server != "":
		return function.Remember(env.Memo, s, func() (*value.Dict, error) {
			answer, err := s.ask(ctx, env, value.NewDict(), true)
			policy, _ := answer.(*value.Dict)
			return policy, err
		})
	}
	policy, err := ownPolicy(ctx, env, s.Policy)
	if err == nil && policy.Len() == 0 {
		err = fmt.Errorf("x509_signing_policies has no policy '%s'", s.Policy)
	}
	return policy, err
}

func getPolicy(ctx context.Context, env *function.Env, a struct {
	Policy string `arg:"signing_policy,required" doc:"The policy."`
	Server string `arg:"ca_server" doc:"The minion that has it."`
}) (*value.Dict, error) {
	if a.Server == "" {
		return ownPolicy(ctx, env, a.Policy)
	}
	policy, err := signing{a.Server, a.Policy}.policy(ctx, env)
	policy = policy.Clone()
	if der, ok := policy.Get("signing_cert").(value.Bytes); ok {
		policy.Set("signing_cert", string(toPEM("CERTIFICATE", []byte(der))))
	}
	return policy, err
}

// under returns the order with a policy's word for whatever that mentions.
func (o order) under(policy *value.Dict) (order, error) {
	var fixed order
	if err := bind.Settings(&fixed, policy); err != nil {
		return o, fmt.Errorf("in the signing policy: %w", err)
	}
	given, imposed := givenArguments(o), givenArguments(fixed)
	if slices.ContainsFunc(asn.Attributes(), func(name string) bool { return imposed.Has(name) }) {
		given.Delete("subject")
	}
	if imposed.Has("days_valid") {
		given.Delete("not_after")
	}
	if both := joinSubjects(imposed.Get("subject"), given.Get("subject")); both != nil {
		imposed.Set("subject", both)
	}
	given.Update(imposed)
	for key, v := range policy.All() {
		if v == nil { // the policy forbids it
			given.Delete(key)
			if slices.Contains(asn.Names(asn.InCertificate), value.Str(key)) {
				given.Set(key, false)
			}
		}
	}
	var merged order
	err := bind.Settings(&merged, given)
	return merged, err
}

// joinSubjects adds to a policy's subject, if both are dicts or both are lists.
func joinSubjects(imposed, given value.Value) value.Value {
	if parts, ok := given.(*value.Dict); ok {
		if fixed, ok := imposed.(*value.Dict); ok {
			return value.Merge(parts.Copy(), fixed, false)
		}
	}
	first, isList := value.Items(imposed)
	if rest, ok := value.Items(given); ok && isList {
		return value.NewList(slices.Concat(first, rest)...)
	}
	return nil
}

func (s signing) ask(ctx context.Context, env *function.Env, wish *value.Dict, policyOnly bool) (value.Value, error) {
	call := []value.Value{s.Server, "x509.sign_remote_certificate", value.NewList(s.Policy, wish, policyOnly)}
	result, err := env.Call(ctx, "publish.publish", call, value.NewDict("timeout", 30))
	if err != nil {
		return nil, fmt.Errorf("asking the ca_server: %w", err)
	}
	answers, _ := result.Value.(*value.Dict)
	if answers.Len() == 0 {
		return nil, errors.New("ca_server did not respond. " +
			"Salt master must permit peers to call the sign_remote_certificate function.")
	}
	from, answer := answers.At(0)
	reply := answers.Dict(from)
	if !reply.Has("data") {
		return nil, fmt.Errorf("Received invalid return value from ca_server: %.200s", value.Str(answer))
	}
	if faults := value.Texts(value.Listify(reply.Get("errors"))); len(faults) > 0 {
		return nil, errors.New("ca_server reported errors:\n" + strings.Join(faults, "\n"))
	}
	return reply.Get("data"), nil
}

// issue has the order signed. Of a private key, only the public half leaves this machine.
func (s signing) issue(ctx context.Context, env *function.Env, o order) (*x509.Certificate, error) {
	if s.Server == "" || s.Policy == "" {
		policy, err := s.policy(ctx, env)
		if err != nil {
			return nil, err
		}
		return o.signUnder(ctx, env, policy)
	}
	key, request, err := o.holder()
	if err != nil {
		return nil, err
	}
	if key == nil {
		return nil, errors.New("a certificate from a ca_server needs public_key, private_key or csr")
	}
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return nil, err
	}
	if o.PublicKey = inline(der); o.CSR.isSet() {
		o.CSR = inline(request.Raw)
	}
	answer, err := s.ask(ctx, env, givenArguments(o.wish), false)
	if err != nil {
		return nil, err
	}
	signed, _ := answer.(value.Bytes)
	certificate, err := x509.ParseCertificate([]byte(signed))
	if err != nil || !sameKey(key, certificate.PublicKey) {
		return nil, errors.New("ca_server did not return a certificate for our key")
	}
	return certificate, nil
}

func (o order) signUnder(ctx context.Context, env *function.Env, policy *value.Dict) (*x509.Certificate, error) {
	o, err := o.under(policy)
	if err != nil {
		return nil, err
	}
	certificate, err := o.sign()
	if err != nil || o.CopyPath == "" {
		return certificate, err
	}
	name := certificate.SerialNumber.Text(16) + ".crt"
	if common := certificate.Subject.CommonName; o.PrependCN && common != "" {
		name = strings.NewReplacer("/", "_", `\`, "_").Replace(common) + "-" + name
	}
	return certificate, writePrivately(ctx, env, filepath.Join(o.CopyPath, name), toPEM("CERTIFICATE", certificate.Raw))
}

type peerRequest struct {
	Policy     string      `arg:"signing_policy,required" doc:"The policy."`
	Wish       *value.Dict `arg:"kwargs,required" doc:"The key, names, extensions and dates to sign."`
	PolicyOnly bool        `arg:"get_signing_policy_only" doc:"Return the policy, without its key."`
}

func signForPeer(ctx context.Context, env *function.Env, a peerRequest) (*value.Dict, error) {
	data, err := a.answer(ctx, env)
	reply := value.NewDict("data", data, "errors", value.NewList())
	if err != nil {
		reply = value.NewDict("data", nil, "errors", value.NewList(err.Error()))
	}
	return reply, nil
}

func (a peerRequest) answer(ctx context.Context, env *function.Env) (value.Value, error) {
	policy, err := ownPolicy(ctx, env, a.Policy)
	if err != nil || policy.Len() == 0 {
		return nil, errors.New("signing_policy must be specified and defined on signing minion")
	}
	if allowed, limited := policy.Delete("minions"); limited {
		if err := admit(ctx, env, allowed); err != nil {
			return nil, err
		}
	}
	if policy.Get("signing_cert") == nil {
		return nil, errors.New("a signing policy for other minions needs a signing_cert")
	}
	if a.PolicyOnly {
		issuer, err := material{policy.Get("signing_cert")}.certificate()
		if err != nil {
			return nil, err
		}
		policy.Delete("signing_private_key")
		policy.Delete("signing_private_key_passphrase")
		policy.Set("signing_cert", value.Bytes(issuer.Raw))
		return policy, nil
	}
	var o order
	if err := bind.Settings(&o.wish, a.Wish); err != nil {
		return nil, err
	}
	for _, given := range []*material{&o.PublicKey, &o.CSR} {
		if text, ok := given.given.(string); ok { // never a path of this machine
			*given = inline([]byte(text))
		}
	}
	certificate, err := o.signUnder(ctx, env, policy)
	if err != nil {
		return nil, err
	}
	return value.Bytes(certificate.Raw), nil
}

// admit checks the asking minion against a policy's "minions": globs, or compound targets that the master judges.
func admit(ctx context.Context, env *function.Env, allowed value.Value) error {
	asker := env.Job.Peer
	if asker == "" {
		return errors.New("minion sending this request could not be identified")
	}
	for _, target := range value.Texts(value.Listify(allowed)) {
		if !strings.Contains(target, "@") {
			if regex.Glob(target, asker) {
				return nil
			}
			continue
		}
		call := []value.Value{"match.compound_matches", value.NewList(target, asker)}
		result, err := env.Call(ctx, "publish.runner", call, nil)
		verdict, judged := value.Child(result.Value, "res")
		if err != nil || !judged {
			return errors.New("Could not check minion match for compound expression. " +
				"Is this minion allowed to run `match.compound_matches` on the master?")
		}
		if verdict == asker {
			return nil
		}
	}
	return errors.New("minion not permitted to use specified signing policy")
}
