package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/value"
)

const (
	consoleUser = "demo"
	// stranger is a minion whose key waits to be accepted.
	stranger = "new1"
	baseline = `{% set etc = opts.root_dir ~ '/etc' %}
motd:
  file.managed:
    - name: {{ etc }}/motd
    - contents: This machine is managed by Salt.
    - makedirs: True

sshd-config:
  file.managed:
    - name: {{ etc }}/sshd_config
    - contents: |
        Port 22
        PermitRootLogin no
        PasswordAuthentication no
    - makedirs: True
`
	database = `data-volume:
  file.exists:
    - name: {{ opts.root_dir }}/data
`
)

// latecomers join the fleet only if it is kept.
func latecomers() []string { return []string{"db1", "db2", "cache1", "cache2"} }

// console is where the demo's salt-api listens, and its one login.
type console struct {
	port     int
	password string
}

func newConsole() (c console, err error) {
	c.port, err = freePort()
	c.password = strings.ToLower(rand.Text())
	return c, err
}

func (c console) address() string { return fmt.Sprint("127.0.0.1:", c.port) }

func (c console) settings(passwordFile string) []value.Value {
	return []value.Value{
		"rest_cherrypy", value.NewDict("host", "127.0.0.1", "port", c.port, "disable_ssl", true),
		"netapi_enable_clients", value.NewList("local", "local_async", "runner", "runner_async", "wheel"),
		"external_auth", value.NewDict("file", value.NewDict(
			"^filename", passwordFile, consoleUser, value.NewList(".*", "@runner", "@wheel"))),
	}
}

// openConsole brings the fleet to its highstate, and then edits some machines by hand, as people do.
func (s stage) openConsole(ctx context.Context, start func(mode, name string)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("the demo's console did not start in time"))
	defer cancel()
	start("api", "master")
	for _, id := range append(latecomers(), stranger) {
		start("minion", id)
	}
	arrived := func(up string) bool { return strings.Count(up, "\n") == minions+len(latecomers()) }
	if err := s.await(ctx, arrived, "run", "manage.present", "--out=yaml"); err != nil {
		return err
	}
	if _, err := s.salt(ctx, "*", "state.apply"); err != nil {
		return err
	}
	const careless = "Port 22\nPermitRootLogin yes\nPasswordAuthentication no\n"
	edit := func(name, text string) error { return os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o644) }
	err := errors.Join(edit("web2/etc/sshd_config", careless), edit("web3/etc/sshd_config", careless),
		edit("cache1/etc/motd", "Do not reboot: a test is running.\n"), os.Remove(filepath.Join(s.dir, "db2/data")))
	if err != nil {
		return err
	}
	// It exits non-zero, having found that drift.
	if report, err := s.salt(ctx, "run", "drift.check", "*"); !strings.Contains(report, "drifted") {
		return errors.Join(errors.New("the demo found no drift"), err)
	}
	for {
		if conn, err := net.Dial("tcp", s.console.address()); err == nil {
			return conn.Close()
		}
		if err := function.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}
