// Package proxy runs minions for devices that cannot run one. Each has its own
// key, folders, grains, pillar and jobs, and is an ordinary minion daemon but for
// its modules. One that cannot start holds up no other in its process.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"salt/modes/config"
	"salt/modes/daemon"
	"salt/modes/minion"
	"salt/state/bind"
	"salt/state/function"
	"salt/state/grains"
	"salt/state/value"
	"salt/state/version"
	"salt/transport/wire"
)

// Process is one salt-proxy: the proxy ID, and those that its pillar lists if it is a deltaproxy.
type Process struct {
	Source  config.Source
	ID      wire.MinionID
	Console io.Writer
	Idler   *daemon.Idler
}

// Run serves until ctx ends.
func (p Process) Run(ctx context.Context) error { return p.serve(ctx, p.ID, true) }

type kind struct {
	Type string          `arg:"proxytype,required"`
	IDs  []wire.MinionID `arg:"ids"`
}

func (p Process) serve(ctx context.Context, id wire.MinionID, mayControl bool) error {
	settings, err := p.Source.Proxy(id)
	if err != nil {
		return err
	}
	settings.Dir = filepath.Join(settings.Dir, "proxy.d", string(id)) // where its own grains and schedule are saved
	facts := &deviceGrains{settings: settings}
	if err := facts.Refresh(ctx); err != nil {
		return err
	}
	pillar, err := minion.AwaitPillar(ctx, settings, p.Console, facts)
	if err != nil || ctx.Err() != nil {
		return err
	}
	described := pillar.Dict("proxy").Copy()
	described.Update(settings.Opts.Dict("proxy"))
	var k kind
	if err := bind.Settings(&k, described); err != nil {
		return fmt.Errorf("the proxy %s needs 'proxy: {proxytype: …}' in its pillar: %w", id, err)
	}
	device, err := newDevice(k.Type, described, settings, facts)
	if err != nil {
		return fmt.Errorf("the proxy %s: %w", id, err)
	}
	d, err := minion.NewDaemon(settings, minion.Options{Console: p.Console, Idler: p.Idler, Device: device})
	if err != nil {
		return err
	}
	var others sync.WaitGroup
	defer others.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop() // so that a control proxy which fails is not left waiting for the others
	for i := 0; i < len(k.IDs) && mayControl; i++ {
		others.Go(func() {
			if err := p.serve(ctx, k.IDs[i], false); err != nil {
				d.Log().Error("a proxy could not start", "id", k.IDs[i], "error", err)
			}
		})
	}
	return d.Run(ctx)
}

func newDevice(proxytype string, described *value.Dict, settings *config.Minion, facts *deviceGrains) (*minion.Device, error) {
	// These touch no machine, so they mean the same for any device.
	kept := []string{
		"config", "cp", "defaults", "event", "grains", "hashutil", "http", "log", "loop", "match", "module", "pillar", "random", "slsutil", "state", "sys", "test",
	}
	device := &minion.Device{Grains: facts}
	var own []function.Module
	switch proxytype {
	case "deltaproxy":
	case "dummy":
		kept, own = append(kept, "cmd", "file"), newDummy().modules() // as in Salt, those two act on the proxy's host
		facts.own = value.NewDict("dummy_grain_1", "one", "dummy_grain_2", "two", "dummy_grain_3", "three")
	case "ssh":
		host, err := newSSHHost(described, settings.CacheDir)
		if err != nil {
			return nil, err
		}
		own, device.Via = sshModules(), host.wrap
	default:
		return nil, errors.New("the proxytype '" + proxytype + "' is not supported; use dummy, ssh or deltaproxy")
	}
	device.Modules = func(builtIn []function.Module) []function.Module {
		return append(slices.DeleteFunc(builtIn, func(m function.Module) bool { return !slices.Contains(kept, m.Name) }), own...)
	}
	return device, facts.Refresh(context.Background())
}

// deviceGrains say nothing of the machine that the proxy happens to run on.
type deviceGrains struct {
	settings *config.Minion
	own      *value.Dict
	all      atomic.Pointer[value.Dict]
}

func (g *deviceGrains) Refresh(context.Context) error {
	saved, err := grains.ReadFile(grains.FilePath(g.settings.Dir))
	if err != nil {
		return err
	}
	all := value.NewDict("saltversion", version.Salt, "master", g.settings.Opts.Get("master"), "osfinger", "proxy-proxy")
	for _, name := range []string{"kernel", "kernelrelease", "kernelversion", "os", "os_family", "osfullname", "osrelease"} {
		all.Set(name, "proxy")
	}
	for _, layer := range []*value.Dict{g.own, saved, g.settings.Opts.Dict("grains"), value.NewDict("id", string(g.settings.ID))} {
		all.Update(layer)
	}
	g.all.Store(all)
	return nil
}

func (g *deviceGrains) All() *value.Dict                      { return g.all.Load() }
func (g *deviceGrains) Grain(name string) (value.Value, bool) { return g.All().Lookup(name) }
