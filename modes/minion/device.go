package minion

import (
	"context"
	"io"
	"log/slog"

	"salt/modes/config"
	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
	"salt/transport/wire"
)

// Device stands in for the machine in a proxy minion.
type Device struct {
	Grains function.GrainSource
	// Modules is given the built-in modules, and returns those that make sense for the device.
	Modules func(builtIn []function.Module) []function.Module
	// Via, if set, sends every command of a job to the device.
	Via func(proc.Command) proc.Command
}

// AwaitPillar gets the pillar that says what a proxy's device is, waiting for a master to accept its key. It is nil if ctx ends first.
func AwaitPillar(ctx context.Context, settings *config.Minion, console io.Writer, grains function.GrainSource) (pillar *value.Dict, err error) {
	a, err := newAgent(settings, console)
	if err != nil {
		return nil, err
	}
	if a.grains.GrainSource = grains; a.uplink == nil {
		return nil, errNoMaster
	}
	d, err := a.newDialer(wire.RoleCaller)
	if err != nil {
		return nil, err
	}
	ctx, done := context.WithCancel(ctx)
	defer done()
	d.maintain(ctx, d.addresses(), func(*session) {
		if pillar, _ = a.pillar.Compile(ctx, function.PillarRequest{}); pillar != nil {
			done()
		}
	})
	return pillar, nil
}

// Log is the daemon's logger.
func (d *Daemon) Log() *slog.Logger { return d.host.Log }
