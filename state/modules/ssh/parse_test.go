package ssh

import (
	"strings"
	"testing"

	"salt/state/linefile"
)

func FuzzAuthorization(f *testing.F) {
	f.Add(`command="echo \"a b\"",no-pty ssh-ed25519 AAAA a comment`, "no-pty")
	f.Add("AAAA ann", `from="a,b"`)
	f.Fuzz(func(t *testing.T, text, option string) {
		key, err := described{Enc: "rsa", Options: []string{option}}.complete(text)
		if err != nil {
			return
		}
		lines := linefile.Split(linefile.Join(key.put([]string{"# note"})))
		if len(lines) != 2 || key.standing(lines) != agreeing || len(withoutKeys(lines, []string{key.key})) != 1 {
			t.Errorf("%+v was written as %q", key, lines)
		}
	})
}

// Forgetting a host forgets all of its keys, and nobody else's.
func FuzzKnownHosts(f *testing.F) {
	f.Add("A,b ssh-rsa AAAA\n@revoked a ssh-rsa AAAA\n" + hashHost("a", []byte("salt")) + " ssh-rsa AAAA\n")
	f.Fuzz(func(t *testing.T, text string) {
		lines := linefile.Split(text)
		kept := forget(lines, "a", func(hostKey) bool { return true })
		if len(keysOf(kept, "a")) > 0 || len(keysOf(kept, "b")) < len(keysOf(lines, "b")) && !strings.ContainsAny(text, "#@") {
			t.Errorf("%q became %q", lines, kept)
		}
	})
}
