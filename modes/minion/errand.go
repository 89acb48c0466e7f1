package minion

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"

	"salt/modes/config"
	"salt/modes/invoke"
	"salt/state/function"
	"salt/state/machine"
	"salt/state/store"
	"salt/state/value"
	"salt/transport/link"
	"salt/transport/wire"
)

// errand is the minion for the length of one SSH connection. All that it keeps lies beside its binary.
type errand struct {
	wire.Errand
	*Caller
	program string
	// client is the address that the connection came from.
	client string

	sending sync.Mutex
	control net.Conn
}

// RunErrand takes one job from salt-ssh over in and out. If the connection is lost, the job's processes are ended.
func RunErrand(ctx context.Context, in io.Reader, out, console io.Writer, client string) error {
	l, err := link.Carried(in, out, true, wire.ErrandHeartbeat)
	if err != nil {
		return err
	}
	defer l.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		<-l.Done()
		cancel(errors.New("the SSH connection was lost"))
	}()
	e := &errand{client: client}
	if e.program, err = os.Executable(); err != nil {
		return err
	}
	if e.control, err = l.Open(ctx); err != nil {
		return err
	}
	if err := wire.Receive(e.control, wire.MaxAnswer, wire.KindJob, &e.Errand); err != nil {
		return err
	}
	outcome := e.run(ctx, l, console)
	if e.Wipe {
		e.wipe()
	}
	if err := e.send(wire.KindReturn, outcome.Return(e.Job.JID)); err != nil {
		return err
	}
	<-l.Done() // leaving first could cut the return short
	return nil
}

func (e *errand) send(kind wire.Kind, message any) error {
	e.sending.Lock()
	defer e.sending.Unlock()
	return wire.Send(e.control, kind, message)
}

func (e *errand) home() string { return filepath.Join(filepath.Dir(e.program), "hosts", string(e.ID)) }

func (e *errand) run(ctx context.Context, l *link.Link, console io.Writer) invoke.Outcome {
	if err := e.begin(ctx, l, console); err != nil {
		return invoke.Failure("", err)
	}
	if e.Report {
		grains, err := wire.Pack(e.grains.All())
		if err == nil {
			err = e.send(wire.KindReport, wire.Report{Grains: grains, Boot: machine.BootID()})
		}
		if err != nil {
			return invoke.Failure("", err)
		}
	}
	var h hooks
	if e.Job.Progress {
		h.progress = func(p function.Progress) {
			_ = e.send(wire.KindProgress, wire.Progress{JID: e.Job.JID, Progress: p}) // the return meets the same failure
		}
	}
	outcome := e.execute(ctx, e.Job, h)
	e.copyToReturners(e.Job, outcome.Return(e.Job.JID))
	return outcome
}

func (e *errand) begin(ctx context.Context, l *link.Link, console io.Writer) error {
	if err := errors.Join(e.ID.Validate(), os.MkdirAll(e.home(), 0o700)); err != nil {
		return err
	}
	overrides := value.NewDict("__cli", "salt-call", "log_level_logfile", "quiet")
	overrides.Update(e.Config.Dict())
	overrides.Update(value.NewDict("id", string(e.ID), "root_dir", e.home(), "file_client", "remote", "master_type", "str", "sudo_user", ""))
	settings, err := config.Source{Dir: e.home(), Overrides: overrides}.Minion()
	if err != nil {
		return fmt.Errorf("in minion_opts: %w", err)
	}
	if err := store.OwnDir(settings.CacheDir, 0o700); err != nil {
		return err
	}
	a, err := newAgent(settings, console)
	if err != nil {
		return err
	}
	e.Caller = &Caller{agent: a}
	a.secrets.Watch(e.SecretKeys)
	a.uplink.add(&session{Link: l, master: "ssh", settings: e.Settings.Dict()})
	a.install(append(daemonModules(nil), append(e.automationModules(), e.bootstrapModule())...)...)
	if _, err := os.Stat(filepath.Join(settings.CacheDir, "extmods")); e.Custom || err == nil {
		if err := e.syncCustomCode(ctx); err != nil {
			return err
		}
	}
	if a.startCustomCode(ctx, true); e.Masking {
		_, err = a.pillar.Current(ctx)
	}
	return err
}

// syncCustomCode gives every job the tree's own modules, as Salt does over SSH.
func (e *errand) syncCustomCode(ctx context.Context) error {
	call, err := invoke.NewCall("saltutil.sync_all", nil, value.NewDict("refresh", false))
	if err != nil || e.disabled(call.Function) {
		return err
	}
	return e.call(ctx, e.Job, call, hooks{}).Err
}

// wipe removes only what salt-ssh put in the folder, which the roster chose and may hold more.
func (e *errand) wipe() {
	if e.ID.Validate() == nil {
		_ = os.RemoveAll(e.home())
	}
	for _, path := range []string{filepath.Dir(e.home()), e.program + ".ok", e.program, filepath.Dir(e.program)} {
		_ = os.Remove(path) // a folder that another host's id still uses stays
	}
}
