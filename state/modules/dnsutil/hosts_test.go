package dnsutil

import (
	"strings"
	"testing"

	"salt/state/linefile"
)

func FuzzHosts(f *testing.F) {
	f.Add("127.0.0.1 localhost a# b\n#192.0.2.1 c\n::1\n")
	f.Fuzz(func(t *testing.T, text string) {
		for address, names := range namesByAddress(linefile.Split(text)) {
			if strings.Contains(address+strings.Join(names, ""), "#") {
				t.Errorf("%q has the names %q", address, names)
			}
		}
	})
}
