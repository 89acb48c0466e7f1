package conformance

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

func eachCase(t *testing.T, test func(t *testing.T, path string)) {
	err := filepath.WalkDir("cases", func(path string, _ fs.DirEntry, err error) error {
		if name, isCase := strings.CutSuffix(strings.TrimPrefix(path, "cases/"), ".txtar"); isCase {
			t.Run(name, func(t *testing.T) { test(t, path) })
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestCases(t *testing.T) {
	eachCase(t, func(t *testing.T, path string) {
		t.Parallel()
		PlayFile(t, path)
	})
}

func TestRecordingKeepsTheRestOfACase(t *testing.T) {
	const text = "# What it shows.\n@fleet web1\n$ echo a\n> echo\n| a\n|\n[3]\n$ b\n~ x\n! y\n[!]\n# Last words.\n-- srv/x --\ny\n"
	s, err := parse(text)
	if err != nil || s.String() != text {
		t.Fatalf("got %q, %v", s, err)
	}
}

func TestJudgeFindsEachKindOfFault(t *testing.T) {
	for text, got := range map[string]Result{
		"$ x\n| a\n":          {Stdout: "b"},
		"$ x\n":               {Status: 1},
		"$ x\n[!]\n":          {},
		"$ x\n~ ^a$\n":        {Stdout: "ba"},
		"$ x\n! a\n":          {Stderr: "a"},
		"$ x\n| {\"a\": 1}\n": {Stdout: `{"a": 1.0}`},
		"@until x\n":          {Error: "never held"},
	} {
		if s, err := parse(text); err != nil || s.steps[0].fault(got) == "" {
			t.Errorf("%q passed with %+v (%v)", text, got, err)
		}
	}
}

func TestMachineLeavesNothingBehind(t *testing.T) {
	const path = "/usr/local/lib/salt-conformance-probe"
	Play(t, "$ touch "+path+"; hostname\n| box\n")
	if _, err := os.Stat(path); err == nil {
		t.Fatal(path, "reached the host")
	}
}
