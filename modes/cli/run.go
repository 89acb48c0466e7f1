package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"salt/modes/invoke"
	"salt/modes/progress"
	"salt/state/value"
	"salt/transport/link"
	"salt/transport/wire"
)

type saltRun struct {
	masterTool
	verbatim                      string
	async, doc, showJID, progress bool
	rejoined                      bool // the master that started the runner went away
}

func runCommand() command {
	c := &saltRun{masterTool: newMasterTool()}
	return command{arguments: "<runner> [arguments]", run: c.run, flags: slices.Concat([]cli.Flag{
		toggle(&c.async, "async", "start the runner, and do not wait"),
		toggle(&c.doc, "doc documentation d", "print the documentation of the runners, or of some"),
		toggle(&c.showJID, "show-jid", "print the job id"),
		toggle(&c.progress, "progress", "report each state of an orchestration on standard error as it ends"),
		text(&c.verbatim, "no-parse", "leave the values of these comma-separated keyword `NAMES` as text"),
		duration(new(time.Duration), "timeout t", "not needed, whatever the `SECONDS`: the master knows who is connected"),
	}, c.flags())}
}

func (c *saltRun) run(ctx context.Context, words []string) error {
	if c.doc = c.doc || len(words) == 0; c.doc {
		words = append([]string{"doc.runner"}, words...)
	}
	args, kwargs := invoke.Parse(words[1:], strings.Split(c.verbatim, ","))
	if words[0] == "backup.create" {
		anchorPath(args, kwargs, "file")
	}
	call, err := invoke.NewCall(words[0], args, kwargs)
	if err := errors.Join(err, c.connect(ctx)); err != nil {
		return err
	}
	if call.Function == "jobs.watch" && len(args)+kwargs.Len() == 1 && !c.async {
		return c.watch(ctx, wire.JID(value.Str(append(args, kwargs.Get("jid"))[0])))
	}
	if !c.async {
		orchestrates := strings.HasPrefix(call.Function, "state.orch") || call.Function == "state.sls"
		c.display = progress.New(os.Stderr, orchestrates, c.progress, c.colorOn(os.Stderr))
	}
	tellLost := c.master.Lost
	c.master.Lost = func() {
		c.rejoined = true
		tellLost()
	}
	last, err := c.ask(ctx, wire.MasterCall{Call: call, Async: c.async, Progress: c.display != nil})
	c.display.Close()
	switch {
	case ctx.Err() != nil && c.rejoined:
		return exit{statusFailure, "\nThe orchestration goes on. To follow it, run:\n\n" +
			"salt-run jobs.watch " + string(last.JID)}
	case ctx.Err() != nil:
		return exit{status: statusFailure}
	case errors.Is(err, wire.ErrBroken) && last.JID != "":
		return fmt.Errorf("the master stopped while the runner ran; once it is back, see: salt-run jobs.lookup_jid %s", last.JID)
	case err != nil:
		return refusal(err)
	case c.async:
		fmt.Printf("Running in asynchronous mode, under the tag salt/run/%s\n", last.JID)
		return nil
	}
	return c.print(call.Function, last)
}

// anchorPath makes a runner's first argument absolute, since the master does not share our working folder.
func anchorPath(args []value.Value, kwargs *value.Dict, name string) {
	absolute := func(given value.Value) value.Value {
		if path, err := filepath.Abs(value.Str(given)); err == nil && value.Truthy(given) {
			return path
		}
		return given
	}
	if len(args) > 0 {
		args[0] = absolute(args[0])
	} else if kwargs.Has(name) {
		kwargs.Set(name, absolute(kwargs.Get(name)))
	}
}

// ask runs the call. The event listener alone is started again when the master comes back, as it changes nothing.
func (c *saltRun) ask(ctx context.Context, call wire.MasterCall) (last wire.MasterUpdate, err error) {
	var jid wire.JID
	for pause := (link.Backoff{First: 50 * time.Millisecond, Cap: time.Second}); ; pause.Wait(ctx) {
		last, err = c.master.Run(ctx, call, func(update wire.MasterUpdate) error {
			if jid == "" {
				if jid = update.JID; c.showJID {
					fmt.Println("jid:", jid)
				}
			}
			if update.Progress != nil {
				c.display.Take(wire.Update{Progress: []wire.Progress{*update.Progress}})
			}
			_, err := c.out.WriteString(update.Output)
			return err
		})
		last.JID = jid
		if away := errors.Is(err, wire.ErrBroken) || errors.Is(err, link.ErrNotListening); !away || jid == "" || call.Call.Function != "state.event" || ctx.Err() != nil {
			return last, err
		}
	}
}

func (c *saltRun) print(name string, last wire.MasterUpdate) error {
	result := wire.ResultOf("", *last.Return)
	returned := result.Shown()
	switch {
	case last.Raised:
		return exit{statusFailure, value.Str(returned)}
	case c.doc:
		return printDocs(returned)
	case name == "state.event":
		return nil
	}
	if err := c.showRunner(returned, last.Return.Outputter); err != nil {
		return err
	}
	return exit{status: result.Exit()}
}

// showRunner honours the outputter that a runner's return names.
func (c *saltRun) showRunner(returned value.Value, outputter string) error {
	envelope, _ := returned.(*value.Dict)
	if envelope.Len() == 2 && envelope.Has("outputter") && envelope.Has("data") {
		returned = envelope.Get("data")
	}
	return c.show(returned, cmp.Or(envelope.Text("outputter"), outputter))
}

// showSteps prints each step of an orchestration whose status is not yet the one in shown.
func (c *saltRun) showSteps(r *report, news []wire.Step, shown map[string]string) {
	_ = c.display.Aside(func() error {
		for _, step := range wire.Latest(news) {
			if shown[step.Turn] != step.Status {
				shown[step.Turn] = step.Status
				r.say("Step %s (%s): %s", value.Repr(step.ID), step.Function, step.Status)
			}
		}
		return nil
	})
}

// watch follows a job as the command that started it would have.
func (c *saltRun) watch(ctx context.Context, jid wire.JID) error {
	c.display = progress.New(os.Stderr, true, c.progress, c.colorOn(os.Stderr))
	r := report{tool: &c.masterTool}
	statuses := map[string]string{}
	tally, err := c.master.Watch(ctx, jid, func(tally *wire.Tally, news wire.Update) error {
		c.showSteps(&r, news.Steps, statuses)
		for i, result := range news.Results {
			envelope := result.Return.Value.Dict()
			if envelope.Text("outputter") == "highstate" && envelope.Dict("data").Len() == 1 {
				_, states := envelope.Dict("data").At(0)            // under the id of whichever master ended it
				news.Results[i].Return.Value, _ = wire.Pack(states) // it came packed
				news.Results[i].Return.Outputter = "highstate"
			}
		}
		return r.take(tally, news)
	})
	c.display.Close()
	if ctx.Err() != nil {
		return exit{status: statusFailure}
	}
	return r.finish(tally, err)
}
