package conformance

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The environment variables that steer the tests.
const (
	// BinaryVariable names a built binary, to spare each test package building its own.
	BinaryVariable = "SALT_TEST_BINARY"
	// PythonVariable names the folder of a Python Salt's programs, to play cases against instead of ours.
	PythonVariable = "SALT_PYTHON_BIN"
	// PeerVariable names such a folder, which also holds a "python" that can import that Salt, for cases that use $PEER.
	PeerVariable = "SALT_PYTHON_PEER"
	// PeerMinionsVariable, with PeerVariable, makes every minion that a case starts a Python one.
	PeerMinionsVariable = "SALT_PYTHON_MINIONS"
	// RecordVariable, with PythonVariable, rewrites each case's expected output from the run.
	RecordVariable = "SALT_RECORD"
	// StrictVariable makes a test fail where it would skip.
	StrictVariable = "SALT_TEST_STRICT"
)

var buildDir string

// Main is the TestMain of every package that plays cases: a throwaway machine is this test program, started again.
func Main(m *testing.M) {
	runMachineStage()
	status := m.Run()
	if buildDir != "" {
		_ = os.RemoveAll(buildDir)
	}
	os.Exit(status)
}

var build = sync.OnceValues(func() (path string, err error) {
	if path = os.Getenv(BinaryVariable); path != "" {
		return filepath.Abs(path)
	}
	if buildDir, err = os.MkdirTemp("", "salt-test-"); err != nil {
		return "", err
	}
	path = filepath.Join(buildDir, "salt")
	command := exec.Command("go", "build", "-tags", "urfave_cli_no_docs", "-o", path, "salt")
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return path, os.Chmod(buildDir, 0o755)
})

// Binary returns the path of the real, static binary, building it once.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal("cannot build salt:", err)
	}
	return path
}

// Skip skips a test that this machine cannot run, unless StrictVariable says that all must.
func Skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv(StrictVariable) != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Need skips the test unless each of the Debian packages is installed,
// or has been fetched for the case to install, as .ci/run does for those of .ci/archives.
func Need(t testing.TB, packages ...string) {
	t.Helper()
	for _, name := range packages {
		if fetched, _ := filepath.Glob("/var/cache/salt-tests/" + name + "/*.deb"); len(fetched) > 0 {
			continue
		}
		_, lookErr := exec.LookPath(name)
		if lookErr != nil && name == "vault" {
			t.Skip("this test needs vault, which Debian does not have")
		}
		if status, _ := exec.Command("dpkg-query", "-Wf", "${db:Status-Status}", name).Output(); lookErr != nil && string(status) != "installed" {
			Skip(t, "this test needs the Debian package "+name)
		}
	}
}

// needs reads "Needs a, b and c." from a case's first comment.
func needs(text string) (packages []string) {
	first, _, _ := strings.Cut(text, "\n")
	if found := regexp.MustCompile(`Needs ([a-z0-9+.-]+((, | and )[a-z0-9+.-]+)*)\.$`).FindStringSubmatch(first); found != nil {
		packages = strings.Split(strings.ReplaceAll(found[1], " and ", ", "), ", ")
	}
	packages = slices.DeleteFunc(packages, func(name string) bool { return name == "--peer" })
	return append(packages, "jq", "iproute2")
}

// Run plays a case on a throwaway machine without judging it, and returns the result of each step that it reached.
func Run(t testing.TB, text string) []Result {
	t.Helper()
	if os.Geteuid() != 0 {
		Skip(t, "this test needs root, to make a throwaway machine from namespaces")
	}
	Need(t, needs(text)...)
	o := order{Case: text, Scratch: t.TempDir(), PythonDir: os.Getenv(PythonVariable), Peer: os.Getenv(PeerVariable)}
	o.PeerMinions = o.Peer != "" && os.Getenv(PeerMinionsVariable) != ""
	if o.Peer == "" && strings.Contains(text, "Needs --peer") {
		t.Skip("this test needs a Python Salt; set", PeerVariable)
	}
	if o.PythonDir == "" {
		o.Binary = Binary(t)
	}
	results, err := o.play()
	if err != nil {
		t.Fatal(err)
	}
	return results
}

// Play plays a case, and fails the test at the first step that does not go as the case says.
func Play(t testing.TB, text string) {
	t.Helper()
	judge(t, text, "")
}

// PlayFile is Play for a case in a file, which it rewrites if RecordVariable is set.
func PlayFile(t testing.TB, path string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if os.Getenv(RecordVariable) == "" {
		path = ""
	} else if os.Getenv(PythonVariable) == "" {
		t.Fatalf("cases are recorded from Python Salt; set %s to the folder of its programs", PythonVariable)
	}
	judge(t, string(text), path)
}

func judge(t testing.TB, text, recordTo string) {
	t.Helper()
	s, err := parse(text)
	if err != nil {
		t.Fatal(err)
	}
	results := Run(t, text)
	if recordTo != "" {
		for i, got := range results {
			s.steps[i].record(got)
		}
		if err := os.WriteFile(recordTo, []byte(s.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for i, got := range results {
		if fault := s.steps[i].fault(got); fault != "" {
			t.Fatalf("%s\n%s", cmp.Or(s.steps[i].command, "@"+s.steps[i].directive), fault)
		}
	}
}
