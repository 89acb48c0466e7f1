package windows

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"salt/testscripts/conformance"
	"salt/testscripts/rig"
)

// wineRoot is a Debian 13 with Wine 10, which .ci/run makes. Debian 12's Wine is too old for Go.
const wineRoot = "/var/cache/salt-tests/wine"

const (
	programVariable = "SALT_TEST_WINDOWS_BINARY" // one that is already built
	insideVariable  = "SALT_TEST_INSIDE"
)

func TestMain(m *testing.M) { conformance.Main(m) }

func run(t *testing.T, dir string, environ []string, argv ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	command.Dir, command.Env = dir, append(os.Environ(), environ...)
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", argv[0], err, out)
	}
}

// isolate runs the test again in namespaces of its own, and reports whether this is that run.
func isolate(t *testing.T) (inside bool) {
	t.Helper()
	if os.Getenv(insideVariable) != "" {
		run(t, "", nil, "ip", "link", "set", "lo", "up")
		return true
	}
	_, noWine := os.Lstat(wineRoot + "/usr/bin/wine")
	_, noWixl := exec.LookPath("wixl")
	unshare := []string{"unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"}
	if err := cmp.Or(noWine, noWixl, exec.Command(unshare[0], append(unshare[1:], "true")...).Run()); err != nil {
		if os.Getenv("SALT_TEST_STRICT") != "" {
			t.Fatal(err)
		}
		t.Skip("it needs root, wixl and the Wine that .ci/run sets up:", err)
	}
	program := os.Getenv(programVariable)
	if program == "" {
		program = filepath.Join(t.TempDir(), "salt.exe")
		run(t, "", []string{"CGO_ENABLED=0", "GOOS=windows", "GOARCH=amd64"},
			"go", "build", "-trimpath", "-ldflags=-s -w", "-tags", "urfave_cli_no_docs", "-o", program, "salt")
	}
	again := exec.CommandContext(t.Context(), unshare[0],
		append(unshare[1:], os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")...)
	again.Env = append(os.Environ(), insideVariable+"=1", programVariable+"="+program, "SALT_TEST_BINARY="+conformance.Binary(t))
	again.Stdout, again.Stderr = t.Output(), t.Output()
	if err := again.Run(); err != nil {
		t.Fatal(err)
	}
	return false
}

// wine is a Windows machine that leaves nothing behind.
type wine struct {
	t    *testing.T
	root string
}

func bootWine(t *testing.T) wine {
	t.Helper()
	scratch := t.TempDir()
	run(t, scratch, nil, "sh", "-ec", `mount -t tmpfs tmpfs "$PWD"; cd "$PWD"; mkdir upper work root
mount -t overlay overlay -o lowerdir=`+wineRoot+`,upperdir=upper,workdir=work root
mount --rbind /dev root/dev; mount -t proc proc root/proc`)
	t.Cleanup(func() { _ = syscall.Unmount(scratch, syscall.MNT_DETACH) })
	w := wine{t, filepath.Join(scratch, "root")}
	// The boot that makes a prefix leaves two service managers, so the machine is started afresh.
	w.must("sh", "-c", "wine wineboot -i; wineserver -k; wineserver -w; wineserver -p; wine cmd /c ver")
	return w
}

// path is where a file of drive C lies.
func (w wine) path(name string) string { return filepath.Join(w.root, "prefix/drive_c", name) }

func (w wine) read(name string) string {
	text, _ := os.ReadFile(w.path(name))
	return string(text)
}

// try runs a program of the Debian. Its output goes to a file, since Wine's daemons would hold a pipe open.
func (w wine) try(argv ...string) (string, error) {
	output, err := os.CreateTemp(filepath.Join(w.root, "tmp"), "")
	if err != nil {
		return "", err
	}
	defer output.Close()
	ctx, cancel := context.WithTimeout(w.t.Context(), rig.Patience)
	defer cancel()
	command := exec.CommandContext(ctx, "chroot", append([]string{w.root}, argv...)...)
	command.Env = []string{"PATH=/usr/bin", "HOME=/root", "LANG=C.UTF-8", "WINEPREFIX=/prefix", "WINEDEBUG=-all"}
	command.Stdout, command.Stderr = output, output
	err = command.Run()
	text, _ := os.ReadFile(output.Name())
	return string(text), err
}

func (w wine) must(argv ...string) string {
	w.t.Helper()
	out, err := w.try(argv...)
	if err != nil {
		w.t.Fatalf("%v: %v\n%s", argv, err, out)
	}
	return out
}

// processes lists those whose command lines hold text.
func processes(text string) (found []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); strings.Contains(strings.ReplaceAll(string(line), "\x00", " "), text) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			found = append(found, pid)
		}
	}
	return found
}
