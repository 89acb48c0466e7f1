package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"salt/testscripts/conformance"
)

// Postgres is a database server of the test's own.
type Postgres struct {
	t        testing.TB
	bin, dir string
	port     int
}

// StartPostgres skips the test where Debian's PostgreSQL is not installed.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		conformance.Skip(t, "this test needs the Debian package postgresql")
	}
	dir, err := os.MkdirTemp("", "salt-postgres-") // t.TempDir is closed to the server's user
	if err != nil {
		t.Fatal(err)
	}
	p := &Postgres{t: t, bin: filepath.Dir(found[len(found)-1]), dir: dir, port: FreePort(t)}
	t.Cleanup(func() {
		_ = p.command("pg_ctl", "-m", "immediate", "stop").Run() // it may be down already
		_ = os.RemoveAll(dir)
	})
	if os.Geteuid() == 0 {
		p.must(exec.Command("chown", "postgres", dir))
	}
	p.must(p.command("initdb", "-A", "trust", "-N", "-U", "salt"))
	p.Start()
	return p
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	argv := append([]string{filepath.Join(p.bin, program), "-D", filepath.Join(p.dir, "data")}, args...)
	if os.Geteuid() == 0 {
		argv = append([]string{"runuser", "-u", "postgres", "--"}, argv...)
	}
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = p.dir
	return command
}

func (p *Postgres) must(command *exec.Cmd) {
	p.t.Helper()
	if out, err := command.CombinedOutput(); err != nil {
		p.t.Fatalf("%v: %v\n%s", command.Args, err, out)
	}
}

// URL is for cluster_postgres.
func (p *Postgres) URL() string { return fmt.Sprintf("postgres://salt@127.0.0.1:%d/postgres", p.port) }

// Start returns once the server answers.
func (p *Postgres) Start() {
	p.t.Helper()
	p.must(p.command("pg_ctl", "-w", "-t", "180", "-l", filepath.Join(p.dir, "log"), "-o", fmt.Sprintf("-h 127.0.0.1 -p %d -k %s", p.port, p.dir), "start"))
}

// Crash stops the server without a checkpoint or a farewell.
func (p *Postgres) Crash() {
	p.t.Helper()
	p.must(p.command("pg_ctl", "-m", "immediate", "stop"))
}
