package grains

import "testing"

func TestWindowsReleasesAreNamedAsInSalt(t *testing.T) {
	for _, c := range []struct {
		product string
		build   int
		want    string
	}{
		{"Windows 10 Pro", 19045, "10"}, {"Windows 10 Enterprise", 22631, "11"},
		{"Windows Server 2025 Datacenter", 26100, "2025Server"},
		{"Windows Server 2012 R2 Standard", 9600, "2012ServerR2"}, {"Windows Server Datacenter", 19041, "2019Server"},
	} {
		if _, got := windowsEdition(c.product, c.build); got != c.want {
			t.Errorf("%s: got %s, want %s", c.product, got, c.want)
		}
	}
}
