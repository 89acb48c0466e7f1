package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"salt/modes/daemon"
	"salt/modes/invoke"
	"salt/modes/master/rollout"
	"salt/modes/progress"
	"salt/state/value"
	"salt/transport/wire"
)

type saltCommand struct {
	masterTool
	targetFlags
	jobFlags
	publication                      wire.Publication
	batch                            wire.Batch
	gates                            invoke.GateArgs
	safeSize, separator              string
	compound, preview, doc, progress bool
	report
}

func publishCommand() command {
	c := &saltCommand{masterTool: newMasterTool(), separator: ","}
	p := &c.publication
	return command{arguments: "'<target>' <function> [arguments]", run: c.run, flags: slices.Concat(
		c.targetFlags.flags(&c.compound, "compound C"),
		[]cli.Flag{
			duration(&p.Timeout, "timeout t", "give up a minion that is out of touch for `SECONDS`, plus gather_job_timeout"),
			toggle(&p.Async, "async", "print the job id, and do not wait"),
			duration(&p.WaitOffline, "wait-offline", "keep the job for minions that are away, for `TIME` such as 10m"),
			count(&p.Subset, "subset", "run on only `N` of the minions, chosen at random"),
			toggle(&c.preview, "preview-target", "list the minions that match, and run nothing"),
		},
		c.batchFlags(),
		[]cli.Flag{
			toggle(&c.static, "static s", "print all results at the end, as one document"),
			toggle(&c.progress, "progress p", "report each state on standard error as it ends"),
			toggle(&c.verbose, "verbose v", "print the job id, and name minions in the summary"),
			toggle(&c.showJID, "show-jid", "print the job id"),
			toggle(&c.summary, "summary", "end with a count of who answered"),
			toggle(&c.hideMissing, "hide-timeout", "do not print the minions that did not answer"),
			toggle(new(bool), "show-timeout", "print them, as is the default"),
			toggle(&c.doc, "doc documentation d", "print the documentation of a module or function"),
			text(&c.separator, "args-separator", "`TEXT` separates the arguments of several functions"),
		},
		c.jobFlags.flags("metadata"), c.masterTool.flags(),
	)}
}

func (c *saltCommand) batchFlags() []cli.Flag {
	return []cli.Flag{
		text(&c.batch.Size, "batch-size batch b", "run on `SIZE` minions at a time: 5, 10%, or a ramp such as 1,10%,50%"),
		duration(&c.batch.Wait, "batch-wait", "leave a freed slot empty for `SECONDS`"),
		text(&c.batch.MaxFail, "batch-max-fail", "halt once more than `N` or N% have failed"),
		toggle(&c.batch.FailHard, "failhard", "halt the batch at its first failure"),
		given(&c.gates.Check, "batch-check", "free a slot only once `'FUN ARG...'` passes on its minion"),
		positive(&c.gates.CheckTimeout, "batch-check-timeout", "try the check for `SECONDS` (default: 60)"),
		given(&c.gates.Revert, "batch-revert", "if the batch halts on failures, run `'FUN ARG...'` on all who got the job"),
		toggle(&c.gates.Pause, "batch-pause", "halt after the first step, until batch.resume"),
		given(&c.gates.By, "batch-by", "finish all minions with one value of `GRAIN` before the next"),
		toggle(&c.gates.Reboot, "batch-reboot", "free a slot only once its machine has restarted"),
		positive(&c.gates.RebootTimeout, "batch-reboot-timeout", "wait `SECONDS` for a restart (default: 600)"),
		count(&c.batch.From, "batch-safe-limit", "make it a batch if `N` or more minions match"),
		text(&c.safeSize, "batch-safe-size", "the `SIZE` of that batch (default: 8)"),
	}
}

func (c *saltCommand) run(ctx context.Context, args []string) (err error) {
	daemon.CollectLazily()
	if c.doc {
		args = slices.Concat([]string{"*", "sys.doc"}, args)
	}
	if len(args) == 0 || len(args) == 1 && !c.preview {
		return usagef("name a target and a function, as in: salt '*' test.ping")
	}
	if c.job.Target, err = c.target(args[0], c.compound); err != nil {
		return err
	}
	if err := c.connect(ctx); err != nil {
		return err
	}
	if c.preview {
		matched, err := c.master.Preview(ctx, c.job.Target)
		if err != nil {
			return refusal(err)
		}
		return c.show(value.Strings(matched), "")
	}
	if err := errors.Join(c.readCalls(args[1], args[2:]), c.readBatch()); err != nil {
		return err
	}
	c.describe(c.job.Calls[0])
	if !c.publication.Async {
		live := c.publication.Batch != nil || strings.HasPrefix(args[1], "state.")
		c.display = progress.New(os.Stderr, live, c.progress, c.colorOn(os.Stderr))
	}
	c.job.Progress, c.docs = c.display != nil, args[1] == "sys.doc" && c.outputter == ""
	c.summary = c.summary || value.Truthy(c.settings.Opts.Get("cli_summary"))
	c.showJID = c.showJID || value.Truthy(c.settings.Opts.Get("show_jid"))
	c.publication.Job, c.tool, c.async, c.switched = c.job, &c.masterTool, c.publication.Async, c.batch.From > 0
	tally, err := c.master.Publish(ctx, c.publication, c.take)
	c.display.Close()
	if ctx.Err() != nil && tally.JID != "" {
		return c.interrupted(tally)
	}
	return c.finish(tally, err)
}

// readCalls reads one function, or several with commas between them and the separator between their arguments.
func (c *saltCommand) readCalls(names string, words []string) error {
	functions, groups := strings.Split(names, ","), [][]string{nil}
	for _, word := range words {
		for i, part := range strings.Split(word, c.separator) {
			if len(functions) == 1 || c.separator == "" {
				groups[0] = append(groups[0], word)
				break
			}
			if i > 0 {
				groups = append(groups, nil)
			}
			if last := len(groups) - 1; part != "" || word == "" {
				groups[last] = append(groups[last], part)
			}
		}
	}
	if len(words) == 0 {
		groups = make([][]string, len(functions))
	}
	if len(groups) != len(functions) {
		return usagef("%d functions need as many groups of arguments with '%s' between them, not %d", len(functions), c.separator, len(groups))
	}
	for i, name := range functions {
		call, err := c.call(name, groups[i])
		if err != nil {
			return err
		}
		c.job.Calls = append(c.job.Calls, call)
	}
	return nil
}

func (c *saltCommand) readBatch() error {
	opts := c.settings.Opts
	if limit, ok := opts.Get("batch_safe_limit").(int); ok && c.batch.From == 0 {
		c.batch.From = limit
	}
	c.batch.FailHard = c.batch.FailHard || value.Truthy(opts.Get("failhard"))
	var err error
	c.batch.Gates, err = c.gates.Gates(func(name string) string { return "--" + strings.ReplaceAll(name, "_", "-") })
	switch {
	case err != nil:
		return usageError{err}
	case c.batch.Gates != nil && c.batch.Size == "":
		return usagef("--batch-check, -revert, -pause, -by and -reboot need a batch; add -b SIZE")
	case c.batch.Size != "":
		c.batch.From = 0
	case c.batch.From > 1:
		c.batch.Size = cmp.Or(c.safeSize, opts.Text("batch_safe_size"), "8")
	case c.batch.MaxFail != "" || c.batch.Wait > 0:
		return usagef("--batch-max-fail and --batch-wait need a batch; add -b SIZE")
	default:
		return nil
	}
	_, err = rollout.ParseSteps(c.batch.Size, 1)
	if c.batch.MaxFail != "" && err == nil {
		_, err = rollout.ParseBudget(c.batch.MaxFail, 1)
	}
	if c.publication.Batch = &c.batch; err != nil {
		return usageError{err}
	}
	return nil
}

// interrupted halts a batch, and says how to pick the job up again.
func (c *saltCommand) interrupted(tally *wire.Tally) error {
	if !tally.Batch || c.async {
		return exit{statusFailure, fmt.Sprintf("\nExiting on Ctrl-C. The minions may still be running the job. For its results, run:\n\n"+
			"salt-run jobs.lookup_jid %s", tally.JID)}
	}
	ctx, cancel := context.WithTimeout(context.Background(), haltPatience)
	defer cancel()
	state := "is halted, and the jobs in flight will finish"
	if err := c.master.Halt(ctx, tally.JID); err != nil {
		state = "halts once the master finds this command gone"
	}
	return exit{statusFailure, fmt.Sprintf("\nThe batch %s. To go on with it, run:\n\nsalt-run batch.resume %s", state, tally.JID)}
}
