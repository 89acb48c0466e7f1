package minion

import (
	"context"
	"errors"
	"sync"

	"salt/modes/invoke"
	"salt/modes/minion/beacons"
	"salt/modes/schedule"
	"salt/state/extension"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/link"
	"salt/transport/wire"
)

// automation is what a daemon does of its own accord: its schedule and its beacons.
type automation struct {
	scheduler *schedule.Scheduler
	beacons   *beacons.Set
}

// automate gives the daemon its schedule and beacons, which follow its pillar, and returns their modules.
func (d *Daemon) automate() []function.Module {
	d.automation = automation{schedule.New(d.host, d.startScheduled), beacons.New(d.host, d.host.Events.Fire)}
	d.pillar.replaced = func(pillar *value.Dict) {
		d.automation.scheduler.SetPillar(pillar)
		d.automation.beacons.SetPillar(pillar)
	}
	d.custom.synced = func(context.Context) { d.automation.beacons.Synced() }
	return append(d.automation.beacons.Modules(), d.automation.scheduler.Module())
}

// runAutomation needs no master: a schedule goes on while they are all away.
func (d *Daemon) runAutomation(ctx context.Context) {
	var parts sync.WaitGroup
	defer parts.Wait()
	parts.Go(func() { d.automation.scheduler.Run(ctx) })
	parts.Go(func() { d.automation.beacons.Run(ctx) })
	parts.Go(func() { d.checkDrift(ctx) })
	parts.Go(func() { extension.RunEngines(ctx, d.host, extension.EngineHome{}) })
	if d.config.LocalFiles() {
		if _, err := d.pillar.Current(ctx); err != nil {
			d.host.Log.Error("cannot get the pillar", "error", err)
		}
	}
}

func (d *Daemon) startScheduled(scheduled schedule.Job) <-chan struct{} {
	job, err := scheduled.Complete(d.ownJob(d.config.User))
	if err != nil {
		d.host.Log.Error("a scheduled job cannot start", "schedule", scheduled.Name, "error", err)
		return nil
	}
	return d.startOwn(job, scheduled.Report)
}

// automationModules are the daemon's own if it is running, and otherwise edit what it will read when it starts.
func (c *Caller) automationModules() []function.Module {
	modules := append(beacons.New(c.host, nil).Modules(), schedule.New(c.host, nil).Module())
	for i := range modules {
		modules[i] = modules[i].Via(c.askDaemon)
	}
	return modules
}

func (c *Caller) askDaemon(ctx context.Context, name string, args []value.Value, kwargs *value.Dict) (function.Result, bool, error) {
	call, err := invoke.NewCall(name, args, kwargs)
	if err != nil {
		return function.Result{}, false, err
	}
	ret, err := wire.CallDaemon.Call(ctx, c.config.Socket(), call)
	if errors.Is(err, link.ErrNotListening) {
		return function.Result{}, false, nil
	}
	return function.Result{Value: ret.Value.Value(), Retcode: ret.Retcode}, true, err
}
