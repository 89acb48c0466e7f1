package linefile

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
)

func appending(line string) Change {
	return func(lines []string) ([]string, error) { return append(lines, line), nil }
}

func TestEditKeepsHowTheFileWasSaved(t *testing.T) {
	for before, want := range map[string]string{
		"":                 "new\n",
		"a":                "a\nnew\n",
		"\uFEFFa\r\nb\r\n": "\uFEFFa\r\nb\r\nnew\r\n",
		"a\r\nb\n":         "a\r\nb\nnew\n",
	} {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		err := Edit(path, 0o644, appending("new"))
		if got, _ := os.ReadFile(path); string(got) != want || err != nil {
			t.Errorf("%q became %q (%v)", before, got, err)
		}
	}
}

func TestConcurrentEditsLoseNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	var editors sync.WaitGroup
	for i := range 10 {
		editors.Go(func() {
			if err := Edit(path, 0o644, appending(strconv.Itoa(i))); err != nil {
				t.Error(err)
			}
		})
	}
	editors.Wait()
	if lines, _ := Read(path); len(lines) != 10 {
		t.Errorf("got %q", lines)
	}
}
