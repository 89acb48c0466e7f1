package lvm

import (
	"testing"
)

func FuzzSize(f *testing.F) {
	for _, seed := range []string{"10G", "1.5t", "512s", "100", "4MiB", "70000000000000000000"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, size string) {
		if extents, _, err := (sizing{Size: size}).wantedExtents(logical{1, 4 << 20, 1}); err == nil && extents < 0 {
			t.Errorf("%q is %d extents", size, extents)
		}
	})
}
