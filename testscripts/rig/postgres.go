package rig

import (
	"cmp"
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
	pooler   int // its port, if there is one
}

// postgresVariable names the folder of another PostgreSQL's programs.
const postgresVariable = "SALT_TEST_POSTGRES"

// StartPostgres skips the test where Debian's PostgreSQL is not installed.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if other := os.Getenv(postgresVariable); other != "" {
		found = []string{filepath.Join(other, "initdb")}
	}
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
	return p.asOwner(append([]string{filepath.Join(p.bin, program), "-D", filepath.Join(p.dir, "data")}, args...)...)
}

func (p *Postgres) asOwner(argv ...string) *exec.Cmd {
	if os.Geteuid() == 0 {
		argv = append([]string{"setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups", "--"}, argv...)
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
func (p *Postgres) URL() string {
	return fmt.Sprintf("postgres://salt@127.0.0.1:%d/postgres", cmp.Or(p.pooler, p.port))
}

// Pool puts PgBouncer, in session mode, between the server and those who take its URL from now on.
func (p *Postgres) Pool() *Postgres {
	p.t.Helper()
	conformance.Need(p.t, "pgbouncer")
	p.pooler = FreePort(p.t)
	Write(p.t, filepath.Join(p.dir, "users"), `"salt" ""`+"\n")
	Write(p.t, filepath.Join(p.dir, "pooler.ini"), fmt.Sprintf(`[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = session
default_pool_size = 50
server_login_retry = 1
`, p.port, p.pooler))
	pooler := p.asOwner("/usr/sbin/pgbouncer", "pooler.ini")
	if err := pooler.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() {
		_ = pooler.Process.Kill()
		_ = pooler.Wait()
	})
	return p
}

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
