package master

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"

	"salt/modes/config"
	"salt/modes/daemon"
	"salt/modes/invoke"
	"salt/modes/master/internal/backup"
	"salt/state/account"
	"salt/state/function"
	"salt/state/store"
	"salt/state/value"
	"salt/transport/wire"
)

// Restore lays out a stopped master from a file that backup.create made.
func Restore(file string, source config.Source, out io.Writer) error {
	return backup.Restore(file, source, out)
}

// Offline is the keys of a master that is not running. While it is open, that master cannot start.
type Offline struct{ server *Server }

// OpenOffline first makes the process the user that the master's folders belong to.
func OpenOffline(ctx context.Context, settings *config.Master) (*Offline, error) {
	if info, err := os.Stat(settings.PKIDir); err == nil && os.Geteuid() == 0 {
		if uid, _ := store.Owner(info); uid != 0 {
			settings.User = strconv.Itoa(uid)
		}
	} else if err == nil || os.IsPermission(err) {
		if err := store.OwnDir(settings.PKIDir, 0o700); err != nil {
			return nil, fmt.Errorf("permission denied: the master is not running, and its keys in %s do not belong to %s",
				settings.PKIDir, account.UserName(os.Geteuid()))
		}
	}
	if err := daemon.Become(&settings.Common); err != nil {
		return nil, err
	}
	s, err := newServer(ctx, settings, Options{Console: io.Discard}, false)
	if err != nil {
		return nil, err
	}
	return &Offline{s}, nil
}

// Wheel runs a key function for user.
func (o *Offline) Wheel(ctx context.Context, user string, call wire.Call) (*value.Dict, error) {
	outcome := invoke.Run(ctx, o.server.Host.NewEnv(function.Job{User: user}), o.server.Wheel, call)
	result, _ := outcome.Value.(*value.Dict)
	return result, outcome.Err
}

// Close releases the folders. A nil Offline has none.
func (o *Offline) Close() {
	if o != nil {
		o.server.close()
	}
}
