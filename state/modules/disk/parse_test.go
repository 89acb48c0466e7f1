package disk

import (
	"strings"
	"testing"

	"salt/state/value"
)

func FuzzListings(f *testing.F) {
	f.Add("Filesystem 1024-blocks Used Available Capacity Mounted on\nmy disk 10 4 6 40% /mnt/a b\n")
	f.Add("DEVNAME=/dev/a\nLABEL=a\\ b\nTYPE=ext4\n\nDEVNAME=/dev/b\n")
	f.Fuzz(func(t *testing.T, out string) {
		mounts := parseDf(out, []string{"size", "used", "available", "capacity"})
		for _, point := range value.Texts(mounts.Keys()) {
			if point[0] != '/' || mounts.Dict(point).Text("filesystem") == "" {
				t.Errorf("%q has %s", point, value.Repr(mounts.Get(point)))
			}
		}
		if devices := parseTags(out); devices.Len() > strings.Count(out, "DEVNAME") {
			t.Errorf("it names the devices %s", value.Repr(devices))
		}
	})
}
