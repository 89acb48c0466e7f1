package python_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"salt/modes/master/internal/python"
	"salt/state/value"
	"salt/transport/wire"
	"salt/transport/zmtp"
)

func failure(_ value.Value, err error) error { return err }

func TestARequestIsFromWhoeversKeyOpensIt(t *testing.T) {
	for _, version := range []int{2, 3} {
		s := newSite(t)
		web, db := s.accepted("web", version, newKey()), s.accepted("db", version, newKey())
		must(web.signIn())
		must(db.signIn())
		if got := must(web.request("cmd", "_file_envs")); value.Str(got) != "['base']" {
			t.Errorf("got %v", got)
		}
		posing := &minion{site: s, id: "db", version: version, secret: web.secret}
		unknown := &minion{site: s, id: "web", version: version, secret: python.SecretOf([]byte(strings.Repeat("AAAA", 18) + "AAA="))}
		old := &minion{site: s, id: "web", version: 1, key: web.key}
		for name, err := range map[string]error{
			"another's id in the load":  failure(web.request("cmd", "_pillar", "id", "db")),
			"another's id throughout":   failure(posing.request("cmd", "_pillar")),
			"a key that nobody has":     failure(unknown.request("cmd", "_file_envs")),
			"an expired request":        failure(web.request("cmd", "_file_envs", "ts", int(time.Now().Unix())-3600)),
			"no nonce":                  failure(web.request("cmd", "_file_envs", "nonce", nil)),
			"a request in the clear":    failure(web.exchange(value.NewDict("enc", "clear", "load", value.NewDict("cmd", "_file_envs")))),
			"a protocol without nonces": failure(old.signIn()),
		} {
			if !errors.Is(err, errRefused) {
				t.Errorf("version %d, %s: got %v", version, name, err)
			}
		}
		if got := must(web.request("cmd", "_prep_auth_info")); got != false {
			t.Errorf("an unknown request gave %v", got)
		}
		s.run("key.delete", true, "web")
		web.socket = nil
		if _, err := web.request("cmd", "_file_envs"); !errors.Is(err, errRefused) {
			t.Errorf("with a deleted key: got %v", err)
		}
	}
}

func TestAStrangerCanOnlyLeaveItsKey(t *testing.T) {
	s := newSite(t)
	s.accepted("web", 2, newKey())
	key := newKey()
	stranger, impostor := &minion{site: s, id: "new", version: 2, key: key}, &minion{site: s, id: "web", version: 2, key: key}
	if waits, denied := must(stranger.signIn()), must(impostor.signIn()); waits != true || denied != false {
		t.Errorf("got %v and %v", waits, denied)
	}
	want := "{'minions': ['web'], 'minions_pre': ['new'], 'minions_denied': ['web']}"
	if got := value.Str(s.run("key.name_match", true, "*")); got != want {
		t.Errorf("got %s", got)
	}
	large := value.NewDict("cmd", "_auth", "id", "large", "nonce", nonce, "pub", strings.Repeat("\n", 1<<20))
	if _, err := stranger.exchange(value.NewDict("enc", "clear", "load", large)); !errors.Is(err, errRefused) {
		t.Errorf("a large request: got %v", err)
	}
	s.run("key.accept", true, "new")
	if must(stranger.signIn()) != nil {
		t.Error("it is not let in once accepted")
	}
}

func TestMinimumAuthVersion(t *testing.T) {
	s, key := newSite(t, "minimum_auth_version", 3), newKey()
	if err := failure(s.accepted("old", 2, key).signIn()); !errors.Is(err, errRefused) {
		t.Errorf("got %v", err)
	}
	must(s.accepted("new", 3, key).signIn())
}

func TestClaimingAnIDTakesNoJobs(t *testing.T) {
	s := newSite(t)
	web, db := s.accepted("web", 2, newKey()), s.accepted("db", 3, newKey())
	must(db.signIn())
	serveAll(t, 10*time.Millisecond, web)
	s.awaitPresent(1)
	overheard, conn, err := s.dial(s.PublishPort, zmtp.Subscriber, zmtp.Publisher, "web")
	must(0, err)
	defer conn.Close()
	if _, ok := db.secret.Open(wire.Packed(must(overheard.Read(wire.MaxAnswer))[0]).Dict().Get("load")); ok {
		t.Error("one minion can read what is sent for another")
	}
	if s.ping("web") != 1 {
		t.Error("the minion has lost its place")
	}
}

func TestMinionsComeBackAfterARestart(t *testing.T) {
	s, key := newSite(t), newKey()
	serveAll(t, 10*time.Millisecond, s.accepted("two", 2, key), s.accepted("three", 3, key))
	for range 2 {
		s.awaitPresent(2)
		if got := s.ping("*"); got != 2 {
			t.Errorf("%d answered", got)
		}
		s.stop()
		s.start()
	}
}

// BenchmarkThousand restarts a master under 1,000 simulated minions, which share its process and one RSA key.
func BenchmarkThousand(b *testing.B) {
	const fleet = 1000
	for _, signed := range []bool{true, false} {
		b.Run(fmt.Sprint("sign_pub_messages=", signed), func(b *testing.B) {
			s, key := newSite(b, "sign_pub_messages", signed), newKey()
			for i := range fleet {
				serveAll(b, time.Second, s.accepted(fmt.Sprint("m", i), 2+i%2, key))
			}
			s.awaitPresent(fleet)
			var back, ping time.Duration
			for b.Loop() {
				s.stop()
				began := time.Now()
				s.start()
				s.awaitPresent(fleet)
				back += time.Since(began)
				began = time.Now()
				if got := s.ping("*"); got != fleet {
					b.Fatalf("%d answered", got)
				}
				ping += time.Since(began)
			}
			b.ReportMetric(back.Seconds()/float64(b.N), "s/sign-in")
			b.ReportMetric(ping.Seconds()/float64(b.N), "s/ping")
		})
	}
}
