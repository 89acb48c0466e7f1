package docker

import (
	"strings"
	"testing"

	"salt/state/value"
)

// The engines of the cases are older than what these tests are about.

func TestAFailureInAStreamIsOneInEitherForm(t *testing.T) {
	for _, last := range []string{`{"error": "denied"}`, `{"errorDetail": {"code": 1, "message": "denied"}}`} {
		events, err := readEvents(strings.NewReader(`{"status": "Pulling"}` + "\n" + last))
		if len(events) != 1 || err == nil || err.Error() != "denied" {
			t.Errorf("%s gave %v and %v", last, events, err)
		}
	}
}

func TestAMACAddressGoesToTheMainEndpointToo(t *testing.T) {
	const address = "02:00:00:00:00:01"
	for network, s := range map[string]spec{
		"default": {},
		"front":   {connectivity: connectivity{Mode: "front"}},
		"back":    {Attached: value.NewList("back", "other")},
	} {
		s.MAC = address
		b, err := s.blueprint(engine{}, "web", "image")
		endpoints := b.body().Dict("NetworkingConfig").Dict("EndpointsConfig")
		if err != nil || endpoints.Len() != 1 || endpoints.Dict(network).Text("MacAddress") != address {
			t.Errorf("for %s: %s (%v)", network, value.Repr(endpoints), err)
		}
	}
}

func TestAnImageMayBeNamedLikeTheStartOfItsID(t *testing.T) {
	image := value.NewDict("Id", "sha256:db0123456789ab", "RepoTags", value.NewList("localhost/db:latest"))
	if foundByAccident(image, "db") || !foundByAccident(image, "db0") {
		t.Error("only its own name must find it")
	}
}

func TestASavedTokenIsALogin(t *testing.T) {
	auths := value.NewDict("https://a.example/v1/", value.NewDict("identitytoken", "t"), "b.example", value.NewDict())
	if all := savedCredentials(auths); all.Len() != 1 || all.Dict("a.example").Text("identitytoken") != "t" {
		t.Error(value.Repr(all))
	}
}

func TestVerifyingNeedsNoFolderToBeNamed(t *testing.T) {
	if certificateFolder(nil) != "" || certificateFolder(map[string]string{"DOCKER_TLS_VERIFY": "1"}) == "" {
		t.Error("TLS must be used if it is asked for, and only then")
	}
}
