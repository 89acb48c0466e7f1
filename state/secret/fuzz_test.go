package secret

import (
	"strings"
	"testing"
)

func FuzzText(f *testing.F) {
	f.Add("second 'horse'", "--- \n+++ \n@@ -1 +1 @@\n-PASS=first\n+PASS=", "\n\\ No newline\n-\n")
	f.Add("abcabcabc", "abc", "abc")
	f.Fuzz(func(t *testing.T, secret, before, after string) {
		secret = strings.TrimSpace(secret)
		if !longEnough(secret) || strings.Contains(secret, "*") {
			return
		}
		var m Masker
		m.Add(secret)
		if masked := m.Text(before + secret + after); strings.Contains(masked, secret) {
			t.Fatalf("it still stands in %q", masked)
		}
	})
}
