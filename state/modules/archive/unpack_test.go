package archive

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzMemberNames(f *testing.F) {
	f.Add("./a//b/", "a", "--strip-components=1")
	f.Add("/a/../../b", "c", "zv --strip 2 --exclude 'a b'")
	f.Fuzz(func(t *testing.T, name, link, options string) {
		_, strip, err := tarArguments(options)
		file, symlink := member{name, kindFile}, member{link, kindSymlink}
		if err != nil || refuseEscapes([]member{symlink, file}, strip) != nil {
			return
		}
		place := file.path(strip)
		if place != "" && !filepath.IsLocal(place) || strings.HasPrefix(place, symlink.path(strip)+"/") {
			t.Errorf("%q may be written to %q, beside the symlink %q", name, place, link)
		}
	})
}
