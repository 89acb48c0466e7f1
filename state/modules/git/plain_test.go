package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"salt/state/linefile"
)

func TestWhatIsReadWithoutGitIsWhatGitReads(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	line := rapid.SampledFrom([]string{
		"[a]", "[A]", `[a "b"]`, `[a "B"]`, `[a "b"]`, "[a.b]", `[a "b"] k = 4`, "[c]", "", "# k = 0", "; k = 0 \\",
		"\tk = 1", "K=two  words ", "k = 1", "k =", "k", "k = 3 # note", `k = "q"`, `k = a\tb`, "k = a\tb",
		`other = "x ; y"`, `other = x \`,
	})
	path := filepath.Join(t.TempDir(), "config")
	rapid.Check(t, func(t *rapid.T) {
		lines := append([]string{"[a]", "k = 0", `[a "b"]`, "k = 0"}, rapid.SliceOfN(line, 0, 4).Draw(t, "lines")...)
		key := rapid.SampledFrom([]string{"a.k", "A.b.K"}).Draw(t, "key")
		ours := plainValues(lines, key)
		if ours == nil {
			return
		}
		if err := os.WriteFile(path, []byte(linefile.Join(lines)), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := exec.Command("git", "config", "--file", path, "--get-all", key).Output()
		if theirs := linefile.Split(string(out)); err != nil || !slices.Equal(ours, theirs) {
			t.Fatalf("we read %q, and git %q, %v", ours, theirs, err)
		}
	})
}

// A setting at the end of a file is its key's last value, unless the file is left to git.
func FuzzSettings(f *testing.F) {
	f.Add("[core]\n\tbare = false\n[remote \"origin\"]\n\turl = a\n# note\n")
	f.Fuzz(func(t *testing.T, text string) {
		lines := append(linefile.Split(text), `[Remote "origin"]`, "URL = b")
		if values := plainValues(lines, "remote.origin.url"); values != nil && values[len(values)-1] != "b" {
			t.Errorf("the values are %q", values)
		}
	})
}
