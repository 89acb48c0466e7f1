package secret

import (
	"flag"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"salt/state/value"
	"salt/state/yaml"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func TestEveryFormOfASecretIsMasked(t *testing.T) {
	var m Masker
	m.Watch([]string{"*PASS*", "tls:*"})
	m.Learn(value.NewDict("db_password", `say "hi"\`, "passcodes", value.NewList(1234567, "tiny"), "tls", value.NewDict("key", "line one\nline two\n"), "user", "not secret"))
	shown := value.NewDict(`id say "hi"\`, value.NewList(`{"p": "say \"hi\"\\"}`, "+line two\n", 1234567, "tiny", "not secret"), "id 1234567", nil)
	before := value.Repr(shown)
	const want = `{'id **********': ['{"p": "**********"}', '+**********\n', '**********', 'tiny', 'not secret'], 'id **********#1': None}`
	if got := value.Repr(m.Value(shown)); got != want || value.Repr(shown) != before {
		t.Errorf("got %s from %s", got, value.Repr(shown))
	}
}

func TestASecretIsMaskedHoweverItIsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.StringMatching(`[k-z]{3}['"\\é&:#-]?[k-z]{3}`), 1, 30).Draw(t, "words")
		secret := strings.Join(words, " ")
		var m Masker
		m.Add(secret)
		dumped, _ := yaml.Dump(value.NewDict("a", value.NewDict("b", secret)), yaml.Style{})
		for _, written := range []string{
			dumped, strings.ReplaceAll(dumped, "\n", "\n+"), value.Repr(secret), url.QueryEscape(secret),
			"'" + strings.ReplaceAll(secret, "'", `'"'"'`) + "'", strings.ReplaceAll(secret, " ", `\ `),
		} {
			if masked := m.Text(written); strings.ContainsAny(masked, "klmnopqrstvwyz") {
				t.Fatalf("%q became %q", written, masked)
			}
		}
	})
}

func TestWhatASecretReplacesIsMasked(t *testing.T) {
	var m Masker
	m.Add("second-horse")
	for diff, want := range map[string]string{
		"-PORT=1\n-PASS=first\n+PORT=2\n+PASS=second-horse":         "-PORT=1\n-PASS=**\n+PORT=2\n+PASS=**",
		"-pass: first\n-  folded\n-gone: 1\n+pass: second-horse":    "-pass: **\n-**\n-gone: 1\n+pass: **",
		"-first\n\\ No newline at end of file\n+second-horse":       "-**\n\\ No newline at end of file\n+**",
		"-old_name: first\n-port: 1\n+name: second-horse\n+port: 2": "-**\n-port: 1\n+name: **\n+port: 2",
		"-kept\n context\n+PASS=second-horse":                       "-kept\n context\n+PASS=**",
	} {
		const head = "--- \n+++ \n@@ -1 +1 @@\n"
		if got := strings.ReplaceAll(m.Text(head+diff), Mask, "**"); got != head+want {
			t.Errorf("got %q, want %q", got, head+want)
		}
	}
	change := m.Value(value.NewDict("old", "first", "new", "second-horse"))
	if got := value.Repr(change); got != "{'old': '**********', 'new': '**********'}" {
		t.Errorf("got %s", got)
	}
}

func TestOnlyWhatNobodyHoldsIsForgotten(t *testing.T) {
	var m Masker
	m.Hold("web1", "shared one", "rotated-away")
	m.Hold("web2", "shared one")
	m.Hold("web1", "rotated-in")
	m.Add("an argument")
	const all = "shared one|rotated-away|rotated-in|an argument"
	m.Forget(time.Now().Add(-time.Hour), 1<<20)
	if got := m.Text(all); strings.Count(got, Mask) != 4 {
		t.Errorf("forgot too early: %s", got)
	}
	m.Forget(time.Now().Add(time.Hour), 1<<20)
	if got := m.Text(all); got != Mask+"|rotated-away|"+Mask+"|an argument" {
		t.Errorf("got %s", got)
	}
	m.Hold("web1")
	m.Hold("web2")
	m.Forget(time.Time{}, 0)
	if left := len(m.secrets) + len(m.exact.owners) + len(m.exact.sizes) + len(m.skeletons.sizes); left > 0 {
		t.Errorf("%d entries are left", left)
	}
}

func TestAFurtherSecretCostsTheSameInALargeFleet(t *testing.T) {
	var m Masker
	n := 0
	learn := func() {
		n++
		m.Add(fmt.Sprint("password-of-minion-", n))
		m.Text("a line of the log")
	}
	few := testing.AllocsPerRun(100, learn)
	for range 10_000 {
		learn()
	}
	if many := testing.AllocsPerRun(100, learn); many > 2*few {
		t.Errorf("%v allocations among 100 secrets, and %v among 10,000", few, many)
	}
}
