package machine

import (
	"strings"
	"testing"
)

// A process chooses its own name, and a user that of a mount point.
func FuzzNames(f *testing.F) {
	f.Add("a) R 9 (b")
	f.Add("/mnt/a - b\\040\n")
	f.Fuzz(func(t *testing.T, name string) {
		parseStat(name)
		parseMounts(name)
		parseEndpoint(name)
		if stat, ok := parseStat("1 (" + name + ") S 7" + strings.Repeat(" 0", 48)); !ok || stat.Parent != 7 {
			t.Errorf("a process named %q is %+v", name, stat)
		}
		point := "/" + name
		escaped := strings.NewReplacer(`\`, `\134`, " ", `\040`, "\t", `\011`, "\n", `\012`).Replace(point)
		mounts := parseMounts("1 2 0:3 / " + escaped + " rw shared:1 - tmpfs none rw\n")
		if len(mounts) != 1 || mounts[0].Point != point || mounts[0].Type != "tmpfs" {
			t.Errorf("a mount at %q is %+v", point, mounts)
		}
	})
}
