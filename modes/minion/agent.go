// Package minion runs jobs on a machine: as a daemon for its masters, and once for salt-call.
//
// A job runs at most once. Its return is masked, then kept until its master
// has stored it. A job that is cut short ends as a failure that says so, and
// leaves no process behind. A daemon never exits because its masters are away.
package minion

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"salt/modes/config"
	"salt/modes/invoke"
	"salt/modes/logging"
	"salt/modes/returner"
	"salt/state/bind"
	"salt/state/engine"
	"salt/state/extension"
	"salt/state/files"
	"salt/state/function"
	"salt/state/gitfs"
	"salt/state/grains"
	"salt/state/modules"
	"salt/state/modules/state"
	"salt/state/proc"
	"salt/state/secret"
	"salt/state/value"
	"salt/transport/pki"
	"salt/transport/wire"
)

// agent is what a daemon and salt-call share: a function.Host, wired to a master or to this machine alone.
type agent struct {
	config  *config.Minion
	host    *function.Host
	secrets *secret.Masker
	uplink  *uplink // nil when masterless
	grains  *grainSource
	pillar  *pillarSource
	jids    wire.JIDSource
	lent    lentKeys
	// keyFolder looks only once, since that reads the private key.
	keyFolder func() string

	device   *Device       // nil unless this is a proxy
	files    *gitfs.Server // nil unless files are local
	extra    []function.Module
	custom   customCode
	registry atomic.Pointer[function.Registry]
}

func newAgent(settings *config.Minion, console io.Writer) (*agent, error) {
	a := &agent{config: settings, secrets: &secret.Masker{}}
	a.keyFolder = sync.OnceValue(func() string { return pki.Folder(settings.PKIDir, "minion") })
	a.secrets.Watch(settings.SecretKeys)
	log, err := logging.New(&settings.Common, console, a.secrets)
	if err != nil {
		return nil, err
	}
	for _, warning := range settings.Warnings {
		log.Error(warning)
	}
	facts := grains.New(settings.Opts, settings.Dir)
	if err := facts.Fault(); err != nil {
		log.Error(err.Error())
	}
	a.grains = &grainSource{GrainSource: facts, agent: a}
	a.pillar = &pillarSource{agent: a}
	a.host = &function.Host{
		ID: string(settings.ID), CacheDir: settings.CacheDir, ConfDir: settings.Dir, Opts: settings.Opts,
		GrainSource: a.grains, PillarSource: a.pillar, Events: eventSink{a}, Environ: &proc.Environ{}, Log: log,
		OnSecret: a.secrets.Add,
	}
	if !settings.Masterless() {
		a.uplink = newUplink()
	}
	if settings.LocalFiles() {
		a.files, err = gitfs.NewServer(a.host)
		a.host.FileSource = a.files
	} else {
		a.host.FileSource, a.host.MasterOpts = remoteFiles{uplink: a.uplink, cacheDir: settings.CacheDir}, a.uplink.masterOpts
	}
	return a, err
}

// install gives the host its functions: the built-in modules, ours, and extra.
func (a *agent) install(extra ...function.Module) {
	a.extra, a.host.Functions = extra, a.registry.Load
	a.prepareCustomCode()
	a.registry.Store(a.registryWith(nil))
}

// registryWith lays custom modules over the others, and leaves out what the config disables.
func (a *agent) registryWith(custom []function.Module) *function.Registry {
	core, rest := modules.Core(), modules.Rest
	if a.device != nil {
		core, rest = a.device.Modules(modules.All()), func() []function.Module { return nil }
	}
	// What is borrowed would act on a proxy's own machine, and not on its device.
	withholds := func(name string) bool { return a.disabled(name) || a.device != nil }
	return function.NewRegistry(a.enabled(slices.Concat(core, a.modules(), a.extra, custom))...).
		Over(func() []function.Module { return a.enabled(rest()) }).
		WithProviders(a.host.Opts.Dict("providers")).
		WithLender(extension.Lender{Host: a.host, Withholds: withholds})
}

func (a *agent) enabled(all []function.Module) []function.Module {
	all = slices.DeleteFunc(all, func(m function.Module) bool { return a.disabled(m.Name) })
	for i := 0; i < len(all) && len(a.config.Disabled) > 0; i++ {
		all[i].Functions = slices.DeleteFunc(slices.Clone(all[i].Functions), func(f function.Function) bool {
			return slices.Contains(a.config.Disabled, all[i].Name+"."+f.Name)
		})
	}
	return all
}

// disabled reports whether the config switches off a module, or a function by its full name.
func (a *agent) disabled(name string) bool {
	module, _, _ := strings.Cut(name, ".")
	return slices.Contains(a.config.Disabled, module) || slices.Contains(a.config.Disabled, name) ||
		len(a.config.Only) > 0 && !slices.Contains(a.config.Only, module)
}

// changesNothing reports whether a function is known only to read. One that does not exist changes nothing either.
func (a *agent) changesNothing(name string) bool {
	registry := a.host.Functions()
	f, err := registry.Function(name)
	return (err != nil || f.ReadOnly) && !registry.MayBorrow(name, false)
}

func (a *agent) masked(job wire.Job) wire.Job { return invoke.Masked(job, a.secrets) }

// hooks are how whoever runs a job hears of its processes and its states.
type hooks struct {
	tracker  proc.Tracker
	progress func(function.Progress)
	journal  *engine.Journal // may be nil
}

// execute runs a job's functions in order, and returns their masked outcome.
func (a *agent) execute(ctx context.Context, job wire.Job, h hooks) invoke.Outcome {
	a.masked(job) // for what it learns from the arguments
	outcome := a.prepare(ctx, job)
	if outcome.Err == nil && len(job.Calls) == 1 {
		outcome = a.call(ctx, job, job.Calls[0], h)
	} else if outcome.Err == nil {
		results := value.NewDict()
		for _, call := range job.Calls {
			if ctx.Err() == nil {
				part := a.call(ctx, job, call, h)
				results.Set(call.Function, part.Value)
				outcome.Retcode = max(outcome.Retcode, part.Retcode, -part.Retcode)
			}
		}
		outcome.Value = results
	}
	outcome.Value = a.secrets.Value(outcome.Value)
	return outcome
}

func (a *agent) call(ctx context.Context, job wire.Job, call wire.Call, h hooks) invoke.Outcome {
	if err := a.checkBlackout(call.Function); err != nil {
		return invoke.Failure(call.Function, err)
	}
	about := function.Job{JID: string(job.JID), Function: call.Function, User: job.User, OrchestrationJID: string(job.Orchestration)}
	about.Peer = string(job.Peer)
	if h.progress != nil {
		about.Progress = func(p function.Progress) {
			p.ID = a.secrets.Text(p.ID)
			h.progress(p)
		}
	}
	env := a.host.NewEnv(about)
	env.Proc.Tracker = h.tracker
	if h.journal != nil {
		state.Offer(env, h.journal)
	}
	if remote, ok := a.host.FileSource.(remoteFiles); ok {
		source := remote.forJob(call.Function)
		defer source.close()
		env.Files = files.NewClient(source, a.host.CacheDir)
	}
	if a.config.SudoUser != "" && !daemonOwns(call.Function) {
		return a.sudo(ctx, env, call)
	}
	return invoke.Run(ctx, env, env.Registry, call)
}

// checkBlackout honours minion_blackout in the pillar that the minion already holds.
func (a *agent) checkBlackout(name string) error {
	held := a.pillar.held.Load()
	if !value.Truthy(held.Get("minion_blackout")) || name == "saltutil.refresh_pillar" ||
		value.Contains(value.Listify(held.Get("minion_blackout_whitelist")), name) {
		return nil
	}
	return errors.New("Minion in blackout mode. Set 'minion_blackout' to False in pillar to resume operations. " +
		"Only saltutil.refresh_pillar allowed in blackout mode.")
}

// prepare checks the job's returners and runs its executors.
func (a *agent) prepare(ctx context.Context, job wire.Job) invoke.Outcome {
	var err error
	for _, name := range job.Returners {
		err = errors.Join(err, returner.CheckOn(a.host, name))
	}
	executors := job.Executors
	if len(executors) == 0 {
		executors = a.config.Executors
	}
	for _, name := range executors {
		if err == nil && name == "splay" {
			err = a.splay(ctx, job)
		} else if err == nil && name != "direct_call" && (name != "sudo" || a.config.SudoUser == "") {
			err = fmt.Errorf("the executor '%s' is not available; use splay, direct_call, or sudo with sudo_user set", name)
		}
	}
	if err != nil {
		return invoke.Failure("", err)
	}
	return invoke.Outcome{}
}

// splay waits a share of splaytime that depends only on the minion's id, so a fleet's order is steady.
func (a *agent) splay(ctx context.Context, job wire.Job) error {
	settings := a.config.Opts.Copy()
	settings.Update(job.ExecutorOpts.Dict())
	var splay struct {
		Time time.Duration `arg:"splaytime" default:"300"`
	}
	if err := bind.Settings(&splay, settings); err != nil || splay.Time <= 0 {
		return errors.New("splaytime must be a positive number of seconds")
	}
	var seed [32]byte
	for i, b := range []byte(a.config.ID) {
		seed[i%len(seed)] ^= b
	}
	return function.Sleep(ctx, time.Duration(rand.New(rand.NewChaCha8(seed)).Float64()*float64(splay.Time)))
}

// copyToReturners logs a returner's failure; the job's own return is unaffected.
func (a *agent) copyToReturners(job wire.Job, ret wire.Return) {
	names := slices.Concat(job.Returners, strings.FieldsFunc(strings.Join(a.config.Returners, ","), func(r rune) bool { return r == ',' }))
	if len(names) == 0 {
		return
	}
	env := a.host.NewEnv(function.Job{JID: string(job.JID), User: job.User})
	defer env.Memo.Release()
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		options := returner.Options{
			Env:    env,
			Kwargs: job.ReturnerKwargs.Dict(), Profile: job.ReturnerConfig, Sources: []*value.Dict{a.config.Opts, a.pillar.held.Load()},
		}
		record := invoke.Record(a.masked(job), a.config.ID, ret, ret.Value.Value())
		if err := returner.Send(name, record, options); err != nil {
			a.host.Log.Error("a returner failed", "returner", name, "jid", job.JID, "error", err)
		}
	}
}

// ownJob describes a job that this minion starts itself.
func (a *agent) ownJob(user string, calls ...wire.Call) wire.Job {
	target := wire.Target{Kind: "glob", Expression: wire.PackText(string(a.config.ID))}
	return wire.Job{JID: a.jids.Next(), Calls: calls, Target: target, User: user}
}
