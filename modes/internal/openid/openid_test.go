package openid

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http/httptest"
	"testing"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"salt/state/value"
)

func TestATokenMustHaveBeenIssuedToUs(t *testing.T) {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	issuer := &oidctest.Server{
		PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.ES256}},
		Algorithms: []string{oidc.ES256},
	}
	server := httptest.NewServer(issuer)
	defer server.Close()
	issuer.SetIssuer(server.URL)
	provider, err := New(value.NewDict("external_auth", value.NewDict(Backend, nil),
		"auth.oidc.issuer", server.URL, "auth.oidc.client_id", "salt"))
	if err != nil {
		t.Fatal(err)
	}
	for audience, accepted := range map[string]bool{
		`"salt"`: true, `["salt", "wiki"], "azp": "salt"`: true,
		`"wiki"`: false, `["salt", "wiki"], "azp": "wiki"`: false, `["salt", "wiki"]`: false,
	} {
		claims := fmt.Sprintf(`{"iss": %q, "exp": 9999999999, "email": "ada@example.com", "aud": %s}`, server.URL, audience)
		user, _, err := provider.Identify(t.Context(), oidctest.SignIDToken(key, "k", oidc.ES256, claims))
		if (user != "") != accepted || errors.Is(err, ErrRejected) == accepted {
			t.Errorf("%s gave '%s' and %v", audience, user, err)
		}
	}
}
