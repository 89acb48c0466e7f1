package files

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzSources(f *testing.F) {
	f.Add("https://user:secret@host:8080/a/../b.tgz?v=1", "d41d8cd98f00b204e9800998ecf8427e *b.tgz\n")
	f.Add("salt://|a/b?saltenv=dev", "MD5 (b) = D41D8CD98F00B204E9800998ECF8427E\r\n")
	f.Add("HTTPS://user:secret@host/", "")
	f.Add("file:///etc/../hosts", "md5=d41d8cd98f00b204e9800998ecf8427e")
	client := NewClient(nil, filepath.FromSlash("/cache"))
	f.Fuzz(func(t *testing.T, url, hashes string) {
		picked, found := SourceHash{Source: url, Target: url}.pick(hashes)
		if parsed, err := parseDigest(picked.Type + "=" + picked.Sum); found && (err != nil || parsed != picked) {
			t.Fatalf("%q gave %v, which reads as %v, %v", hashes, picked, parsed, err)
		}
		if parsed, err := parseDigest(hashes); err == nil && HashTypeOf(len(parsed.Sum)) != parsed.Type {
			t.Fatalf("%q reads as %v", hashes, parsed)
		}
		l, err := Locate(url, "base")
		if err != nil {
			return
		}
		if cached, err := client.CachedPath(l); err == nil && !strings.HasPrefix(filepath.ToSlash(cached), "/cache/") {
			t.Fatalf("%q would be cached at %s", url, cached)
		}
		if l.Scheme == Web && l.web.User != nil && !strings.Contains(l.String(), "<redacted>@") {
			t.Fatalf("%q is shown as %s", url, l)
		}
	})
}
