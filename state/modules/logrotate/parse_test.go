package logrotate

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"salt/state/linefile"
)

func FuzzSet(f *testing.F) {
	f.Add("weekly\n/a \"/b c\"\n/d {\n  rotate 1\n  postrotate\n    rotate 2\n  endscript\n}\n")
	f.Fuzz(func(t *testing.T, text string) {
		lines, _ := change{name: "rotate", wanted: 7}.apply(linefile.Split(text))
		if !slices.ContainsFunc(parse("", lines), func(d directive) bool { return d.within("") && d.value == 7 }) {
			t.Errorf("the setting is not in %q", lines)
		}
	})
}

func TestANewStanzaThatWouldNotBeFoundAgainIsRefused(t *testing.T) {
	conf := mainFile{filepath.Join(t.TempDir(), "logrotate.conf")}
	if err := os.WriteFile(conf.File, []byte("\"/old log\" {\n}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for log, allowed := range map[string]bool{"/old log": true, "/new": true, "/a /b": false, `"/new"`: false} {
		if _, err := (setArgs{log, "rotate", 3, conf}).change(); (err == nil) != allowed {
			t.Errorf("%s: %v", log, err)
		}
	}
}
