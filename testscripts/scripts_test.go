package testscripts

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"salt/testscripts/conformance"
	"salt/testscripts/rig"
)

func TestMain(m *testing.M) { conformance.Main(m) }

// TestScripts gives each script the binary on its PATH, its own folder as SALT_CONFIG_DIR and a free $PORT.
func TestScripts(t *testing.T) {
	binary := conformance.Binary(t)
	testscript.Run(t, testscript.Params{
		Dir: ".", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			bin := filepath.Join(env.WorkDir, ".bin")
			env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
			env.Setenv("SALT_CONFIG_DIR", env.WorkDir)
			env.Setenv("BINARY", binary)
			env.Setenv("PORT", fmt.Sprint(rig.FreePort(t)))
			env.Defer(func() { stopDetached(env.WorkDir) })
			if err := os.Mkdir(bin, 0o755); err != nil {
				return err
			}
			return os.Symlink(binary, filepath.Join(bin, "salt"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"until": until, "expand": expand},
	})
}

// until repeats a command until it succeeds, or with "!" until it fails.
func until(ts *testscript.TestScript, negated bool, args []string) {
	for deadline := time.Now().Add(rig.Patience); (ts.Exec(args[0], args[1:]...) != nil) != negated; time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("never held")
		}
	}
}

// expand replaces the variables in files.
func expand(ts *testscript.TestScript, _ bool, names []string) {
	for _, name := range names {
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(os.Expand(ts.ReadFile(name), ts.Getenv)), 0o644))
	}
}

// stopDetached ends the daemons that a failed script started with -d and a pid file.
func stopDetached(dir string) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.pid"))
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			if process, err := os.FindProcess(pid); err == nil {
				_ = process.Kill()
			}
		}
	}
}
