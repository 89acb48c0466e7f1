package testscripts

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"salt/testscripts/conformance"
)

// released returns the folder that .ci/release filled.
func released(t *testing.T) string {
	dist := os.Getenv("SALT_TEST_DIST")
	if dist == "" {
		t.Skip("set SALT_TEST_DIST to the folder that .ci/release filled")
	}
	return dist
}

// TestInstalls plays the cases of installs/, in which DIST stands for a copy of the release.
func TestInstalls(t *testing.T) {
	dist := released(t)
	// The throwaway machine has an empty /tmp of its own.
	dir, err := os.MkdirTemp("/var/tmp", "salt-dist-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	systemd, err := os.ReadFile("installs/systemd.files")
	if err := errors.Join(err, os.CopyFS(dir, os.DirFS(dist))); err != nil {
		t.Fatal(err)
	}
	cases, _ := filepath.Glob("installs/*.txtar")
	for _, path := range cases {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			conformance.Play(t, strings.ReplaceAll(string(text), "DIST", dir)+string(systemd))
		})
	}
}

func TestInstallsWithGo(t *testing.T) {
	released(t)
	checkout, _ := filepath.Abs("..")
	script := exec.Command("sh", "-ec", `git clone -q "file://$0" clone; (cd clone; go install .); rm -rf clone; bin/salt demo`, checkout)
	script.Dir = t.TempDir()
	script.Env = append(os.Environ(), "CGO_ENABLED=0", "GOBIN="+filepath.Join(script.Dir, "bin"))
	if out, err := script.CombinedOutput(); err != nil || !strings.Contains(string(out), "completed: 4") {
		t.Fatalf("%v\n%s", err, out)
	}
}
