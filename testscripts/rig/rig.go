// Package rig runs real masters, minions and PostgreSQL for a test, on loopback and
// in scratch folders, as any user. Whatever it starts has ended by the time the test has.
package rig

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"salt/state/value"
	"salt/testscripts/conformance"
)

// Patience bounds every wait for a condition. A benchmark may raise it before it starts anything.
var Patience = 3 * time.Minute

// Await polls until holds does, and fails the test if it never does.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never held:", what)
		}
	}
}

// FreePort returns a loopback port that nothing is listening on. It lies below
// the system's range for outgoing connections, so it stays free while its server is down.
func FreePort(t testing.TB) int {
	t.Helper()
	for range 1000 {
		port := 10000 + int(time.Now().UnixNano()/1000+int64(os.Getpid())*7919)%20000
		if probe, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			probe.Close()
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}

// Write creates a file and its folders.
func Write(t testing.TB, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// Daemon is a master or a minion, whose config and root_dir are Dir.
type Daemon struct {
	t       testing.TB
	Dir     string
	Port    int // a master's
	argv    []string
	env     []string
	process *exec.Cmd
}

func newDaemon(t testing.TB, mode string, settings []value.Value) *Daemon {
	t.Helper()
	d := &Daemon{t: t, Dir: t.TempDir()}
	d.argv = []string{conformance.Binary(t), mode, "-c", d.Dir}
	Write(t, filepath.Join(d.Dir, mode), value.Repr(value.NewDict(append([]value.Value{"root_dir", d.Dir}, settings...)...)))
	t.Cleanup(func() {
		d.Kill()
		if log, _ := os.ReadFile(filepath.Join(d.Dir, "output")); t.Failed() {
			t.Logf("the %s in %s said:\n%s", mode, d.Dir, log[max(0, len(log)-4000):])
		}
	})
	return d
}

// NewMaster prepares a master that accepts every key, and serves the folders "states" and "pillar" of its Dir.
func NewMaster(t testing.TB, settings ...value.Value) *Daemon {
	t.Helper()
	port, shared := FreePort(t), t.TempDir()
	roots := func(name string) *value.Dict {
		return value.NewDict("base", value.NewList(filepath.Join(shared, name)))
	}
	d := newDaemon(t, "master", append([]value.Value{
		"interface", "127.0.0.1", "ret_port", port, "auto_accept", true, "id", "master", "file_roots", roots("states"), "pillar_roots", roots("pillar"),
	}, settings...))
	for _, name := range []string{"states", "pillar"} {
		if err := cmp.Or(os.Mkdir(filepath.Join(shared, name), 0o755), os.Symlink(filepath.Join(shared, name), filepath.Join(d.Dir, name))); err != nil {
			t.Fatal(err)
		}
	}
	d.Port = port
	return d
}

// NewMinion prepares a minion, whose commands find its id in $MINION.
func NewMinion(t testing.TB, id string, ports []int, settings ...value.Value) *Daemon {
	t.Helper()
	d := newDaemon(t, "minion", append([]value.Value{"id", id, "master", Addresses(ports), "master_type", "failover"}, settings...))
	d.env = []string{"MINION=" + id}
	return d
}

// Addresses lists loopback ports as a minion's config does.
func Addresses(ports []int) *value.List {
	addresses := value.NewList()
	for _, port := range ports {
		addresses.Append(fmt.Sprint("127.0.0.1:", port))
	}
	return addresses
}

// ShareKey gives a master that has not started the key of one that has.
func (d *Daemon) ShareKey(from *Daemon) {
	d.t.Helper()
	const path = "etc/salt/pki/master/master.pem"
	key, err := os.ReadFile(filepath.Join(from.Dir, path))
	Write(d.t, filepath.Join(d.Dir, path), string(key))
	if err := cmp.Or(err, os.Chmod(filepath.Join(d.Dir, path), 0o400)); err != nil {
		d.t.Fatal(err)
	}
}

// Use makes the daemon, and the commands against it, run another binary from now on.
func (d *Daemon) Use(binary string) { d.argv[0] = binary }

// Start starts the daemon, and does not wait for it to be ready.
func (d *Daemon) Start() *Daemon {
	d.t.Helper()
	output, err := os.OpenFile(filepath.Join(d.Dir, "output"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		d.t.Fatal(err)
	}
	defer output.Close()
	d.process = exec.Command(d.argv[0], d.argv[1:]...)
	d.process.Env, d.process.Stdout, d.process.Stderr = append(os.Environ(), d.env...), output, output
	if err := d.process.Start(); err != nil {
		d.t.Fatal(err)
	}
	return d
}

// Process is the running daemon.
func (d *Daemon) Process() *os.Process { return d.process.Process }

// Kill ends the daemon at once, if it is running.
func (d *Daemon) Kill() {
	if d.process != nil {
		_ = d.process.Process.Kill()
		_ = d.process.Wait()
		d.process = nil
	}
}

// Salt runs a command line against a master, and returns its standard output. The error holds its standard error.
func (d *Daemon) Salt(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var out, complaints bytes.Buffer
	command := exec.CommandContext(ctx, d.argv[0], args...)
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), "SALT_CONFIG_DIR="+d.Dir), &out, &complaints
	if err := command.Run(); err != nil {
		return out.String(), fmt.Errorf("salt %s: %w: %.2000s", strings.Join(args, " "), cmp.Or(ctx.Err(), err), &complaints)
	}
	return out.String(), nil
}

// Ask returns what a runner returns, waiting for the master to be able to answer.
func (d *Daemon) Ask(args ...string) (answer value.Value) {
	d.t.Helper()
	Await(d.t, "an answer to "+args[0], func() bool {
		out, err := d.Salt(append([]string{"run", "--out=json"}, args...)...)
		answer, _ = value.ParseJSON([]byte(out))
		return err == nil
	})
	return answer
}

// AwaitMinions waits until a master counts n minions as present.
func (d *Daemon) AwaitMinions(n int) {
	d.t.Helper()
	Await(d.t, fmt.Sprint(n, " minions present"), func() bool { return len(value.Listify(d.Ask("manage.present"))) == n })
}
