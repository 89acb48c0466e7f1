package lvm

import "testing"

func TestASizeSettlesOnWhatLVMRoundsItTo(t *testing.T) {
	const extent = 4 << 20
	for _, c := range []struct {
		wanted           sizing
		extents, stripes int64
		order            int
	}{
		{sizing{Size: "1G"}, 256, 1, 0},
		{sizing{Size: "1.5GiB"}, 384, 1, 0},
		{sizing{Size: "10"}, 3, 1, 0},
		{sizing{Size: "8192s"}, 1, 1, 0},
		{sizing{Size: "1g"}, 258, 3, 0},
		{sizing{Size: "1g"}, 257, 1, 1},
		{sizing{Size: "2GB"}, 256, 1, -1},
		{sizing{Extents: "100"}, 99, 1, -1},
	} {
		current := logical{c.extents, extent, c.stripes}
		wanted, fixed, err := c.wanted.wantedExtents(current)
		if err != nil || !fixed || current.compare(wanted) != c.order {
			t.Errorf("%+v is %d extents (%v)", c, wanted, err)
		}
	}
	// A change of size would be made again on every run.
	if _, _, err := (sizing{Size: "+1G"}).wantedExtents(logical{1, extent, 1}); err == nil {
		t.Error("+1G was taken for a size")
	}
}
