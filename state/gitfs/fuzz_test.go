package gitfs

import (
	"io/fs"
	"path"
	"strings"
	"testing"
)

func FuzzListing(f *testing.F) {
	f.Add("040000 tree 1 -\ta\x00100644 blob 2 3\ta/b\x00120000 blob 3 1\tl\x00100644 blob 4 1\t../c\x00", "a", "l/b")
	f.Fuzz(func(t *testing.T, listing, link, name string) {
		commit := tree{nodes: parseListing(listing)}
		for i, n := range commit.nodes {
			if path.IsAbs(n.path) || strings.Contains("/"+n.path+"/", "/../") {
				t.Fatalf("%q climbs out", n.path)
			}
			commit.nodes[i].link = link
		}
		if n, found := commit.follow(name); found && n.mode == fs.ModeSymlink {
			t.Fatalf("it ends at the link %q", n.path)
		}
	})
}
