package augeas

import (
	"strings"
	"testing"
)

func FuzzCommand(f *testing.F) {
	f.Add("/files/etc/hosts", `set "*[ipaddr = '::1']/alias" 'a "b"'`)
	f.Add("", "ins a before /files/etc/hosts/1")
	f.Fuzz(func(t *testing.T, context, command string) {
		line, paths, err := script{scope: scope{Context: context}}.translate(command)
		if err == nil && (strings.Contains(line, "\n") || len(paths) == 0 || paths[0][0] != '/') {
			t.Fatalf("it became %q, on %q", line, paths)
		}
	})
}
