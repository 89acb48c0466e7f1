package testscripts

import (
	"fmt"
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

func TestInstallsFromTheDeb(t *testing.T) {
	// The throwaway machine has an empty /tmp of its own.
	dir, err := os.MkdirTemp("/var/tmp", "salt-dist-")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, os.DirFS(released(t))); err != nil {
		t.Fatal(err)
	}
	conformance.Play(t, fmt.Sprintf(`# An ordinary user runs the demo from the installed package. Needs rpm.
$ rm -r /usr/local/bin/salt* /etc/salt; dpkg -i %[1]s/*_$(dpkg --print-architecture).deb >/dev/null; useradd ann
$ runuser -u ann -- salt demo; salt-call --version; ls /etc/salt/minion /usr/lib/systemd/system/salt-minion.service
~ ^completed: 4$
~ ^salt-call 3008
$ rpm -qlp %[1]s/*.$(uname -m).rpm | grep -c '^/usr/bin/salt'
| 9
`, dir))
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
