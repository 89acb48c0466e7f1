package python

import (
	"context"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strings"

	"salt/state/value"
	"salt/transport/pki"
	"salt/transport/wire"
)

// signIn answers the one request that is not encrypted. Anyone may present an accepted public key,
// so it proves nothing: what it hands out can be read only with the private one.
func (c *connection) signIn(ctx context.Context, load *value.Dict) (value.Value, error) {
	with, id, nonce := algorithmsOf(load), wire.MinionID(load.Text("id")), load.Text("nonce")
	switch {
	case with.encryption == 0:
		return value.NewDict("enc", "clear", "load", value.NewDict("ret", "bad enc algo")), nil
	case with.signing == 0:
		return value.NewDict("enc", "clear", "load", value.NewDict("ret", "bad sig algo")), nil
	case len(nonce) != nonceSize:
		return nil, errMalformed
	}
	key, err := pki.ParseRSAKey([]byte(load.Text("pub")))
	if err := errors.Join(id.Validate(), err); err != nil {
		return nil, err
	}
	var answer *value.Dict
	switch standing, err := c.Master.Admit(ctx, id, key, c.address); {
	case err != nil:
		c.Log.Debug("turned a Python minion away", "id", id, "error", err)
		answer = value.NewDict("ret", "full")
	case standing != wire.Accepted:
		answer = value.NewDict("ret", standing == wire.Pending)
	default:
		if answer, err = c.welcome(id, key, with, raw(load.Get("token"))); err != nil {
			return nil, err
		}
	}
	answer.Set("nonce", nonce)
	packed, signature, err := c.signed(with, answer)
	return value.NewDict("enc", "clear", "load", packed, "sig", signature), err
}

func (c *connection) welcome(id wire.MinionID, key pki.RSAKey, with algorithms, token string) (*value.Dict, error) {
	a, err := c.accountOf(id, key)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	if len(c.hosts) < mostHosts {
		c.hosts[c.host()] = true
	}
	c.mu.Unlock()
	text := a.current(c.Config.PublishSession).text
	sealed, err := with.encrypt(a.public, text)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256([]byte(text))
	signature, err := c.inTurn(func() (value.Bytes, error) { return signX931(c.Key, hex.AppendEncode(nil, digest[:])) })
	if err != nil {
		return nil, err
	}
	// Version 3 has one key for jobs and one for requests, since Salt's for jobs is the whole fleet's. Ours can be both.
	answer := value.NewDict("enc", "pub", "pub_key", strings.TrimSpace(pki.RSAKeyOf(c.Key).PEM()),
		"publish_port", c.Config.PublishPort, "aes", sealed, "session", sealed, "sig", signature)
	if c.SigningKey != nil {
		vouched, err := c.inTurn(func() (value.Bytes, error) { return with.sign(c.SigningKey, []byte(answer.Text("pub_key"))) })
		if err != nil {
			return nil, err
		}
		answer.Set("pub_sig", base64.StdEncoding.EncodeToString([]byte(vouched)))
	}
	// A token that is not for our key is left out, and the minion then says that its master has changed.
	opened, wrongKey := c.inTurn(func() (value.Bytes, error) {
		plain, err := rsa.DecryptOAEP(with.encryption.New(), nil, c.Key, []byte(token), nil)
		return value.Bytes(plain), err
	})
	if wrongKey == nil {
		echoed, err := with.encrypt(a.public, string(opened))
		if err != nil {
			return nil, err
		}
		answer.Set("token", echoed)
	}
	return answer, nil
}
