package store

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// The child stands for one that another goroutine is starting: it holds the descriptor that the script was
// written through.
func TestAWrittenFileCanBeRunAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "script")
	draft, err := NewDraft(path, 0o700)
	if err != nil {
		t.Fatal(err)
	}
	defer draft.Discard()
	if _, err := draft.WriteString("#!/bin/sh\n"); err != nil {
		t.Fatal(err)
	}
	holder := exec.Command("sleep", "0.2")
	holder.ExtraFiles = []*os.File{draft.File}
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	defer holder.Wait() //nolint:errcheck // it only sleeps
	if err := draft.CommitUnsynced(); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command("sh", "-c", path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}
