package fetch

import (
	"strings"
	"testing"
)

func FuzzStatus(f *testing.F) {
	f.Add("[GNUPG:] NEWSIG\n[GNUPG:] GOODSIG 1 a\n[GNUPG:] VALIDSIG AB 2030 CD\ngpg: Good signature\n")
	f.Add("[GNUPG:] NEWSIG\n[GNUPG:] EXPKEYSIG 1 a\n[GNUPG:] VALIDSIG AB 2030 CD\n")
	f.Fuzz(func(t *testing.T, report string) {
		signers, _ := readStatus(report)
		if len(signers) > 2*strings.Count(report, "GOODSIG") {
			t.Errorf("%q count as signers", signers)
		}
		if signers, _ := readStatus(strings.Repeat("[GNUPG:] PLAINTEXT 62\n", 2) + report); signers != nil {
			t.Errorf("%q vouch for two texts", signers)
		}
	})
}
