// Package convert is a host's half of manage.convert and manage.unconvert. The change is made by a systemd unit of
// its own, which neither minion can end. Unless the master confirms in time that the other minion answers, or if
// the unit or the host dies first, the unit puts back the minion that was there. No file of Python Salt's is lost.
package convert

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/proc"
	"salt/state/store"
)

// What the master and the host both know. Masters of later releases must keep to it, to unconvert this one's hosts.
const (
	// Program is where our package has the binary.
	Program = "/usr/bin/salt"
	// Unit makes the change once it is started.
	Unit = "salt-convert.service"
	// Unconfirmed exists during a change. The master renames it to Confirmed, or the unit removes it; only one succeeds.
	Unconfirmed = folder + "/unconfirmed"
	Confirmed   = folder + "/confirmed"
	// Failure says why the last change was taken back.
	Failure = folder + "/failure"

	folder = "/var/lib/salt-go"
	// ownCopy outlasts both layouts.
	ownCopy  = folder + "/salt"
	unitFile = "/etc/systemd/system/" + Unit
	service  = "salt-minion.service"
)

// Minion is a kind of minion.
type Minion string

// The kinds.
const (
	Ours   Minion = "go"
	Python Minion = "python"
)

// Change is a move to the other minion.
type Change struct {
	To        Minion
	ConfigDir string
	// Patience is how long the master has to confirm.
	Patience time.Duration
	// Manuals are the man pages, as install.Options has them.
	Manuals map[string]string
}

const unitText = `[Unit]
Description=Change the Salt minion, and take that back unless the master confirms it
After=network.target

[Service]
ExecStart=%s install --convert %s --convert-now --convert-timeout %d --config-dir %q
Restart=on-abnormal

[Install]
WantedBy=multi-user.target
`

func systemctl(ctx context.Context, args ...string) error {
	return run(ctx, append([]string{"systemctl"}, args...)...)
}

func run(ctx context.Context, argv ...string) error {
	_, err := proc.Context{Environ: &proc.Environ{}}.Output(ctx, argv...)
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func remove(paths ...string) (failure error) {
	for _, path := range paths {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			failure = errors.Join(failure, err)
		}
	}
	return failure
}

// Prepare checks that the change can be made, and writes its unit without starting it.
func (c Change) Prepare(ctx context.Context) error {
	switch {
	case c.To != Ours && c.To != Python:
		return fmt.Errorf("--convert takes %s or %s", Ours, Python)
	case os.Geteuid() != 0:
		return errors.New("changing the minion needs root")
	case systemctl(ctx, "is-active", "--quiet", service) != nil:
		return errors.New("the minion is not running as systemd's " + service + "; install ours there by hand")
	case systemctl(ctx, "is-active", "--quiet", Unit) == nil:
		return errors.New("another change of the minion is under way")
	}
	if c.To == Python {
		if err := checkWayBack(); err != nil {
			return err
		}
	}
	own, err := os.Executable()
	if err != nil {
		return err
	}
	if err := store.OwnDir(folder, 0o700); err != nil {
		return err
	}
	// systemd expands % and $.
	dir := strings.NewReplacer("%", "%%", "$", "$$").Replace(c.ConfigDir)
	unit := fmt.Appendf(nil, unitText, ownCopy, c.To, int(c.Patience.Seconds()), dir)
	err = errors.Join(remove(Unconfirmed, Confirmed, Failure), copyProgram(own, ownCopy), store.WriteFile(unitFile, unit, 0o644))
	if err != nil {
		return err
	}
	return systemctl(ctx, "daemon-reload")
}

func copyProgram(from, to string) error {
	binary, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), store.WriteFile(to, binary, 0o755))
}

// Make is the unit's work.
func (c Change) Make(ctx context.Context) error {
	var failure error
	switch {
	case exists(Confirmed):
	case exists(Unconfirmed) || exists(Failure):
		failure = errors.New("the change was interrupted")
	default:
		failure = c.try(ctx)
	}
	if ctx.Err() != nil { // the host is going down, and the unit runs again at its start
		return context.Cause(ctx)
	}
	if failure != nil {
		noted := store.WriteFile(Failure, []byte(failure.Error()), 0o600)
		_ = remove(Unconfirmed) // going back matters more
		if exists(Confirmed) {
			failure = remove(Failure)
		} else if err := c.become(ctx, map[Minion]Minion{Ours: Python, Python: Ours}[c.To]); err != nil {
			return errors.Join(failure, noted, err)
		}
	}
	disabled := systemctl(ctx, "disable", "--quiet", Unit)
	return errors.Join(failure, disabled, remove(unitFile, ownCopy), systemctl(ctx, "daemon-reload"))
}

func (c Change) try(ctx context.Context) error {
	// The job that started this unit has yet to return through the minion that is about to stop.
	const lastWords = 2 * time.Second
	if err := errors.Join(store.WriteFile(Unconfirmed, nil, 0o600), function.Sleep(ctx, lastWords)); err != nil {
		return err
	}
	if err := c.become(ctx, c.To); err != nil {
		return err
	}
	for deadline := time.Now().Add(c.Patience); !exists(Confirmed); {
		if time.Now().After(deadline) {
			return fmt.Errorf("the new minion did not answer the master within %v; see journalctl -u %s", c.Patience, service)
		}
		if err := function.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// become leaves one kind of minion installed and started, from whatever state an earlier try has left.
func (c Change) become(ctx context.Context, kind Minion) error {
	_ = systemctl(ctx, "stop", service) // half a layout may have no such unit
	err := restorePython(ctx)
	if err == nil && kind == Ours {
		err = c.layOut(ctx)
	}
	if err != nil {
		return err
	}
	if err := systemctl(ctx, "daemon-reload"); err != nil {
		return err
	}
	_ = systemctl(ctx, "reset-failed", service) // it fails if there is nothing to forget
	// The link that enables the service may lead to the other minion's unit.
	return errors.Join(systemctl(ctx, "reenable", "--quiet", service), systemctl(ctx, "restart", service))
}
