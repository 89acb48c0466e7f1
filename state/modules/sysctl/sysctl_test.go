package sysctl

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzLine(f *testing.F) {
	f.Add(" net.ipv4.conf.eth0/1.rp_filter = 1\t2")
	f.Add("net/../../a=1")
	f.Fuzz(func(t *testing.T, line string) {
		name, text := parseLine(line)
		path, err := named{name}.path()
		if err != nil {
			return
		}
		if !filepath.IsLocal(strings.TrimPrefix(path, root)) {
			t.Errorf("%q leads to %s", name, path)
		}
		if againName, againText := parseLine(name + " = " + text); againName != name || againText != text {
			t.Errorf("%q = %q reads as %q = %q", name, text, againName, againText)
		}
	})
}
