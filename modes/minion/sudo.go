package minion

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"salt/modes/config"
	"salt/modes/invoke"
	"salt/state/function"
	"salt/state/proc"
	"salt/state/store"
	"salt/transport/pki"
	"salt/transport/wire"
)

// DelegateFlag is the salt-call flag with which a minion that has a sudo_user hands one call over.
// The call comes on standard input, so it shows in no process list, and the return goes to standard output.
const DelegateFlag = "delegated"

// delegation carries the keys too, because the other user must neither read nor write the minion's folders.
type delegation struct {
	Job     wire.Job `msgpack:"job"`
	Key     string   `msgpack:"key"`
	Master  string   `msgpack:"master"`
	Voucher []byte   `msgpack:"voucher,omitempty"`
}

func (a *agent) sudo(ctx context.Context, env *function.Env, call wire.Call) invoke.Outcome {
	ret, err := a.delegate(ctx, env, call)
	if err != nil {
		return invoke.Failure(call.Function, fmt.Errorf("running as sudo_user %s: %w", a.config.SudoUser, err))
	}
	return invoke.Outcome{Result: function.Result{Value: ret.Value.Value(), Retcode: ret.Retcode, Outputter: ret.Outputter}}
}

func (a *agent) delegate(ctx context.Context, env *function.Env, call wire.Call) (ret wire.Return, err error) {
	d := delegation{Job: wire.Job{JID: wire.JID(env.Job.JID), Calls: []wire.Call{call}, User: env.Job.User, Executors: []string{"direct_call"}}}
	d.Job.Peer = wire.MinionID(env.Job.Peer)
	if a.uplink != nil {
		identity, err := a.identity()
		if err == nil {
			identity, err = a.vouched(identity)
		}
		master, pinErr := a.pinnedKey()
		if err := errors.Join(err, pinErr); err != nil {
			return ret, err
		}
		d.Key, d.Voucher, d.Master = identity.PrivatePEM(), identity.Voucher(), master.PEM()
	}
	request, err := wire.Marshal(d)
	program, programErr := os.Executable()
	if err := errors.Join(err, programErr); err != nil {
		return ret, err
	}
	result, err := env.Proc.Check(ctx, proc.Command{
		Argv:  []string{"sudo", "-nHu", a.config.SudoUser, "--", program, "call", "-c", a.config.Dir, "--" + DelegateFlag},
		Stdin: bytes.NewReader(request),
	})
	if err != nil {
		return ret, err
	}
	err = wire.Receive(strings.NewReader(result.Stdout), wire.MaxAnswer, wire.KindReturn, &ret)
	return ret, err
}

// ServeDelegated is the other end of sudo. It keeps its cache in its own user's home.
func ServeDelegated(ctx context.Context, settings *config.Minion, in io.Reader, out, console io.Writer) error {
	request, err := io.ReadAll(io.LimitReader(in, wire.MaxRequest))
	home, homeErr := os.UserCacheDir()
	var d delegation
	if err := errors.Join(err, homeErr, wire.Unmarshal(request, &d)); err != nil {
		return err
	}
	settings.CacheDir = filepath.Join(home, "salt", string(settings.ID))
	settings.Opts.Set("cachedir", settings.CacheDir)
	settings.Opts.Set("extension_modules", filepath.Join(settings.CacheDir, "extmods"))
	if err := store.OwnDir(settings.CacheDir, 0o700); err != nil {
		return err
	}
	var lent lentKeys
	if identity, ok := pki.ParseIdentity([]byte(d.Key)); ok {
		lent = lentKeys{identity.WithVoucher(d.Voucher), []byte(d.Master)}
	}
	c, err := newCaller(ctx, settings, console, lent)
	if err != nil {
		return err
	}
	defer c.Close()
	return wire.Send(out, wire.KindReturn, c.execute(ctx, d.Job, hooks{}).Return(d.Job.JID))
}
