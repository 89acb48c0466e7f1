package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"salt/modes/config"
	"salt/modes/daemon"
	"salt/modes/invoke"
	"salt/modes/minion"
	"salt/modes/progress"
	"salt/state/function"
	"salt/state/value"
	"salt/state/yaml"
	"salt/transport/wire"
)

// jobFlags are what salt and salt-call can both say about a job.
type jobFlags struct {
	job      wire.Job
	verbatim []string
}

func (j *jobFlags) flags(metadataFlag string) []cli.Flag {
	data := func(into *wire.Packed, names, usage string) cli.Flag {
		return parsed(names, usage, func(text string) (err error) {
			*into, err = wire.Pack(yaml.Argument(text))
			return err
		})
	}
	list := func(into *[]string, names, usage string) cli.Flag {
		return parsed(names, usage, func(text string) error {
			*into = strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(`[], "'`, r) })
			return nil
		})
	}
	return []cli.Flag{
		list(&j.verbatim, "no-parse", "leave the values of these comma-separated keyword `NAMES` as text"),
		data(&j.job.Metadata, metadataFlag, "record `YAML` with the job"),
		list(&j.job.Returners, "return", "also send the result to these `RETURNERS`"),
		text(&j.job.ReturnerConfig, "return_config", "read the returner's settings under the prefix `NAME`"),
		data(&j.job.ReturnerKwargs, "return_kwargs", "override the returner's settings with `YAML`"),
		list(&j.job.Executors, "module-executors", "run through these `EXECUTORS`, such as splay"),
		data(&j.job.ExecutorOpts, "executor-opts", "settings for the executors, as `YAML`"),
	}
}

func (j *jobFlags) call(name string, words []string) (wire.Call, error) {
	args, kwargs := invoke.Parse(words, j.verbatim)
	return invoke.NewCall(name, args, kwargs)
}

type saltCall struct {
	*configFlags
	printer
	jobFlags
	local, grains, doc, metadata, passthrough, unrecorded, delegated, progress bool
}

func callCommand() command {
	c := &saltCall{configFlags: newConfigFlags()}
	return command{arguments: "<function> [arguments]", run: c.run, flags: slices.Concat(
		c.configFlags.flags(),
		[]cli.Flag{
			toggle(&c.local, "local", "use this machine's files and pillar, and no master"),
			c.setting("master", "master", "use the master at `HOST`"),
			c.setting("id", "id", "be the minion `ID`"),
			c.folders("file-root", "file_roots", "base", "take the base saltenv from `DIR`"),
			c.folders("pillar-root", "pillar_roots", "base", "take the base pillar from `DIR`"),
			c.folders("module-dirs m", "module_dirs", "", "also load execution modules from `DIR`"),
			c.folders("states-dir", "states_dirs", "", "also load state modules from `DIR`"),
			c.setting("cachedir", "cachedir", "keep the cache in `DIR`"),
			duration(new(time.Duration), "timeout t", "not needed, whatever the `SECONDS`: a master that is away is known at once"),
			toggle(&c.grains, "grains g", "print the grains"),
			toggle(&c.doc, "doc documentation d", "print the documentation of a module or function"),
			toggle(&c.metadata, "metadata", "print the whole job record"),
			toggle(&c.passthrough, "retcode-passthrough", "exit with the function's own return code"),
			toggle(&c.unrecorded, "no-return-event", "do not record the job on the master"),
			toggle(&c.progress, "progress", "report each state on standard error as it ends"),
			toggle(new(bool), "skip-grains refresh-grains-cache", "not needed: grains are read afresh, and only when used"),
			toggle(&c.delegated, minion.DelegateFlag, ""),
		},
		c.jobFlags.flags("set-metadata"), c.printer.flags(), toolFlags(),
	)}
}

func (c *saltCall) run(ctx context.Context, args []string) error {
	switch {
	case c.grains:
		args, c.unrecorded = []string{"grains.items"}, true
	case c.doc:
		args, c.unrecorded, c.local = append([]string{"sys.doc"}, args...), true, true
	case len(args) == 0 && !c.delegated:
		return usagef("name a function, such as test.ping")
	}
	daemon.CollectLazily()
	if len(args) > 0 && strings.HasPrefix(args[0], "state.") {
		daemon.PrepareLargeHeap()
	}
	settings, err := c.settings()
	if err != nil {
		return err
	}
	if c.delegated {
		return minion.ServeDelegated(ctx, settings, os.Stdin, os.Stdout, os.Stderr)
	}
	if !settings.LocalFiles() && (c.Overrides.Has("file_roots") || c.Overrides.Has("pillar_roots")) {
		return usagef("--file-root and --pillar-root need --local; without it the master's states and pillar would be used")
	}
	if err := errors.Join(c.open(settings.Opts), daemon.Become(&settings.Common)); err != nil {
		return err
	}
	caller, err := minion.NewCaller(ctx, settings, os.Stderr)
	if err != nil {
		return err
	}
	defer caller.Close()
	call, err := c.call(args[0], args[1:])
	if err != nil {
		return err
	}
	job := caller.Own(c.job, operator(), call)
	var report func(function.Progress)
	display := progress.New(os.Stderr, strings.HasPrefix(call.Function, "state."), c.progress, c.colorOn(os.Stderr))
	if display != nil {
		report = func(p function.Progress) {
			display.Take(wire.Update{Progress: []wire.Progress{{Minion: "local", Progress: p}}})
		}
	}
	outcome := caller.Run(ctx, job, !c.unrecorded, report)
	display.Close()
	if outcome.Err != nil {
		return callFailure(call.Function, outcome.Err)
	}
	if err := c.report(caller, job, outcome); err != nil {
		return err
	}
	if status := (wire.Result{Status: wire.StatusReturned, Return: wire.Return{Retcode: outcome.Retcode}}).Exit(); c.passthrough {
		return exit{status: status}
	} else if status != 0 || ctx.Err() != nil {
		return exit{status: statusFailure}
	}
	return nil
}

// settings reads the config, in which "local: true" stands for --local.
func (c *saltCall) settings() (*config.Minion, error) {
	c.Overrides.Set("__cli", "salt-call")
	settings, err := c.Minion()
	if err == nil && (c.local || value.Truthy(settings.Opts.Get("local"))) {
		settings.FileClient, settings.UseMaster = "local", false
		settings.Opts.Update(value.NewDict("local", true, "file_client", "local", "use_master_when_local", false))
	}
	return settings, err
}

func (c *saltCall) report(caller *minion.Caller, job wire.Job, outcome invoke.Outcome) error {
	if c.doc {
		return printDocs(outcome.Value)
	}
	if c.metadata {
		record := invoke.Record(job, wire.MinionID(caller.Host().ID), wire.Return{Retcode: outcome.Retcode, Outputter: outcome.Outputter}, outcome.Value)
		return c.show(value.NewDict("local", caller.Mask(record)), "")
	}
	c.describe(job.Calls[0])
	c.options.Failed = outcome.Retcode != 0
	return c.show(value.NewDict("local", outcome.Value), outcome.Outputter)
}

func callFailure(name string, err error) error {
	if unknown, ok := errors.AsType[*function.UnknownError](err); ok && unknown.Name == name {
		return exit{statusUnavailable, err.Error()}
	}
	if wrong, ok := errors.AsType[*function.ArgumentError](err); ok && wrong.Function == name {
		return exit{statusFailure, fmt.Sprintf("%v\nSee: salt-call -d %s", err, name)}
	}
	return exit{statusFailure, fmt.Sprintf("Error running '%s': %v", name, err)}
}

// printDocs prints a dict of documentation by function name.
func printDocs(docs value.Value) error {
	byName, _ := docs.(*value.Dict)
	if byName.Len() == 0 {
		return errors.New("nothing of that name is documented")
	}
	for _, name := range byName.SortedKeys() {
		fmt.Printf("%s:\n%s\n\n", name, strings.TrimRight(byName.Text(name), "\n"))
	}
	return nil
}
