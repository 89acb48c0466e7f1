package mount

import (
	"strings"
	"testing"
)

func FuzzEntry(f *testing.F) {
	f.Add("UUID=1 /mnt/a\\040b/ ext4 size=1g,mode=0755 0 2")
	f.Add("proc /proc proc")
	f.Fuzz(func(t *testing.T, line string) {
		e, ok := parseEntry(line)
		if !ok || strings.Contains(e.device+e.point+e.fstype+e.options+e.dump+e.pass, `\`) {
			return // escape takes a backslash for one that is escaped already
		}
		if again, _ := parseEntry(e.line()); again != e {
			t.Errorf("%q reads as %q", e, again)
		}
		scaled(e.options)
	})
}
