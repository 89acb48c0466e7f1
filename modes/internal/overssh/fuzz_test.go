package overssh

import (
	"strings"
	"testing"
)

func FuzzSSHConfig(f *testing.F) {
	f.Add("Host=a \"b\" *.c !d # e\r\n  HostName f\nhost \"\"")
	f.Fuzz(func(t *testing.T, before string) {
		names := hostsIn(before + "\nHost last\n")
		for _, name := range names {
			if name == "" || strings.ContainsAny(name, "*?! \n") {
				t.Fatalf("%q is no host", name)
			}
		}
		if names[len(names)-1] != "last" {
			t.Fatalf("read %q", names)
		}
	})
}

func FuzzPlatform(f *testing.F) {
	f.Add("Linux x86_64")
	f.Add("../.. /etc")
	f.Fuzz(func(t *testing.T, system string) {
		if name := platformOf(system); len(name) > 41 || strings.ContainsAny(name, `./\`) {
			t.Fatalf("%q is no plain file's name", name)
		}
	})
}
