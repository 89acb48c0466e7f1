package master

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"salt/modes/config"
	"salt/modes/invoke"
	"salt/transport/wire"
)

// NeverRan reports that no master has kept anything under this config, so that it has no fleet to know of.
func NeverRan(settings *config.Master) bool {
	_, err := os.Stat(filepath.Join(settings.CacheDir, "master.db"))
	return errors.Is(err, fs.ErrNotExist) && settings.Postgres == ""
}

// RunAlone runs a runner in this process, on a master that has no minions, listens nowhere and keeps nothing.
func RunAlone(ctx context.Context, settings *config.Master, user string, call wire.MasterCall) (wire.JID, invoke.Outcome, error) {
	scratch, err := os.MkdirTemp("", "salt-runner-")
	if err != nil {
		return "", invoke.Outcome{}, err
	}
	defer os.RemoveAll(scratch)
	settings.PKIDir, settings.CacheDir, settings.SockDir = filepath.Join(scratch, "pki"), scratch, scratch
	settings.LogFile, settings.AuditLog = os.DevNull, ""
	s, err := newServer(ctx, settings, Options{Console: io.Discard}, false)
	if err != nil {
		return "", invoke.Outcome{}, err
	}
	defer s.close()
	defer untilReturn(ctx, s.Jobs.Run)()
	jid, outcome := s.RunFor(ctx, user, call)
	return jid, outcome, nil
}
