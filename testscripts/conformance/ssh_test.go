package conformance

import (
	_ "embed"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// overSSH is the first step and the further files of a case whose salt-call is salt-ssh.
//
//go:embed over_ssh.txtar
var overSSH string

// onlySaltCall matches what has no counterpart in salt-ssh: two flags, and handing on the caller's environment.
var onlySaltCall = regexp.MustCompile(`--retcode-passthrough|--id=|(?m)^\$ [A-Z]+=.* salt-call`)

func TestStateCasesOverSSH(t *testing.T) {
	paths, _ := filepath.Glob("cases/states/*.txtar")
	steps, files, _ := strings.Cut(overSSH, "\n-- ")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if onlySaltCall.Match(text) {
			continue
		}
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			Play(t, steps+"\n"+string(text)+"-- "+files)
		})
	}
}
