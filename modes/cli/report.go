package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"salt/modes/master/rollout"
	"salt/modes/output"
	"salt/state/value"
	"salt/transport/wire"
)

const (
	haltPatience = 2 * time.Second
	rule         = "-------------------------------------------"
	// namesShown keeps the last lines of a large rollout readable.
	namesShown = 50
)

// report prints a job's results as they come, and turns them into an exit status.
type report struct {
	tool *masterTool

	async, static, docs, switched          bool
	verbose, showJID, summary, hideMissing bool
	// fleeting is set for a job that no master keeps, so that there is no runner to point to.
	fleeting bool

	exits     map[wire.MinionID]int
	collected map[wire.MinionID]value.Value
}

// say prints one of Salt's notices: among the results, unless a program is to read those as JSON.
func (r *report) say(format string, args ...any) {
	var to io.Writer = os.Stdout
	if r.tool.outputter == "json" {
		to = os.Stderr
	}
	if !r.static && r.tool.outputter != "quiet" {
		fmt.Fprintf(to, format+"\n", args...)
	}
}

func (r *report) take(tally *wire.Tally, news wire.Update) error {
	r.tool.display.Take(news)
	if news.Trouble != "" {
		r.tool.notice("Waiting: %s. The minions keep their returns until that is mended.", news.Trouble)
	}
	if len(news.Targets)+len(news.Results)+len(news.Sent) == 0 {
		return nil
	}
	return r.tool.display.Aside(func() error {
		if news.Targets != nil {
			r.begin(tally)
		}
		for i := 0; i < len(news.Results) && !r.async; i++ {
			if err := errors.Join(r.result(tally, news.Results[i]), r.health(news.Results[i])); err != nil {
				return err
			}
		}
		if tally.Batch && len(news.Sent) > 0 && !r.async {
			r.say("\nExecuting run on %s\n", value.Repr(value.Strings(slices.Sorted(slices.Values(news.Sent)))))
		}
		return nil
	})
}

func (r *report) begin(tally *wire.Tally) {
	r.exits, r.collected = map[wire.MinionID]int{}, map[wire.MinionID]value.Value{}
	if tally.Batch && r.switched {
		r.say("\nNOTICE: Too many minions targeted, switching to batch execution.")
	}
	switch {
	case r.async && tally.Batch:
		fmt.Println("Executed batch command with job ID:", tally.JID)
	case r.async:
		fmt.Println("Executed command with job ID:", tally.JID)
	case r.verbose:
		fmt.Printf("Executing job with jid %s\n%s\n\n", tally.JID, rule)
	case r.showJID:
		fmt.Println("jid:", tally.JID)
	}
}

func (r *report) result(tally *wire.Tally, result wire.Result) error {
	r.exits[result.Minion] = result.Exit()
	shown := result.Shown()
	if result.Status == wire.StatusSilent {
		shown = value.Str(shown) + "\nThe minion may still be running the job. Its return is stored when it comes; to look it up, run:\n\n" +
			"salt-run jobs.lookup_jid " + string(tally.JID)
	}
	data := value.NewDict(string(result.Minion), shown)
	r.tool.options.Failed = result.Exit() != 0 && !r.static
	switch answered := result.Status.Answered(); {
	case !answered && r.hideMissing:
	case r.static || r.docs:
		r.collected[result.Minion] = shown
	case tally.Batch && !answered && result.Status != wire.StatusSilent:
		r.say("Minion %s did not respond. No job will be sent.", result.Minion)
	case tally.Batch && answered && cmp.Or(r.tool.outputter, result.Return.Outputter) != "highstate":
		withCode := value.NewDict("retcode", result.Return.Retcode)
		withCode.Update(data)
		return r.tool.show(withCode, result.Return.Outputter)
	default:
		return r.tool.show(data, result.Return.Outputter)
	}
	return nil
}

// health says why a target's gate failed. Where a program reads the results, that goes to standard error.
func (r *report) health(result wire.Result) error {
	health := result.Health
	if health == nil || health.Fault == "" {
		return nil
	}
	to, text := io.Writer(r.tool.out), fmt.Sprintf("\nMinion %s %s.\n", result.Minion, health.Fault)
	if r.static || !slices.Contains([]string{"", "nested", "highstate"}, r.tool.outputter) {
		to = os.Stderr
	}
	if last := health.Last; last != nil {
		outputter, options := "nested", r.tool.options
		if last.Outputter == "highstate" {
			outputter = last.Outputter
		}
		options.Failed = true
		answer, err := output.Format(outputter, value.NewDict(string(result.Minion), last.Value.Value()), options)
		if err != nil {
			return err
		}
		text += "Its last answer:\n" + answer
	}
	_, err := io.WriteString(to, text)
	return err
}

// finish prints what was held back, and returns the exit status.
func (r *report) finish(tally *wire.Tally, err error) error {
	if wire.CodeOf(err) == wire.CodeNoMatch {
		r.static = false
		r.say("%v", err)
		return exit{statusNoMatch, "ERROR: No return received"}
	}
	if err == nil && !r.async {
		err = r.printCollected()
	}
	if err != nil || r.async {
		return refusal(err)
	}
	if r.summary && r.tool.outputter == "" {
		r.printSummary(tally)
	}
	worst := 0
	for _, status := range r.exits {
		worst = max(worst, status)
	}
	switch {
	case tally.Batch:
		return r.concludeBatch(tally, worst)
	case worst > 0:
		return exit{statusFailure, "ERROR: Minions returned with non-zero exit code"}
	}
	return nil
}

func (r *report) printCollected() error {
	if r.docs {
		docs := value.NewDict()
		for _, minion := range slices.Sorted(maps.Keys(r.collected)) {
			theirs, _ := r.collected[minion].(*value.Dict)
			docs.Update(theirs)
		}
		return printDocs(docs)
	}
	if r.static {
		return r.tool.show(value.From(r.collected), "")
	}
	return nil
}

func (r *report) failed(tally *wire.Tally) []wire.MinionID {
	return slices.DeleteFunc(tally.With(wire.StatusReturned, wire.StatusInterrupted), func(id wire.MinionID) bool { return r.exits[id] == 0 })
}

func (r *report) printSummary(tally *wire.Tally) {
	answered, failed := len(tally.With(wire.StatusReturned, wire.StatusInterrupted)), r.failed(tally)
	fmt.Printf("\n\n%s\nSummary\n%[1]s\n# of minions targeted: %d\n# of minions returned: %d\n# of minions that did not return: %d\n# of minions with errors: %d\n",
		rule, len(tally.Targets), answered, len(tally.Targets)-answered, len(failed))
	for _, group := range []named{
		{"Minions not connected", tally.With(wire.StatusNotConnected, wire.StatusExpired)},
		{"Minions not responding", tally.With(wire.StatusSilent)},
		{"Minions with failures", failed},
	} {
		if r.verbose && len(group.minions) > 0 {
			fmt.Printf("%s: %s\n", group.label, group.join(" ", len(group.minions)))
		}
	}
	fmt.Println(rule)
}

type named struct {
	label   string
	minions []wire.MinionID
}

func (n named) join(separator string, limit int) string {
	names := value.Texts(value.Strings(n.minions[:min(limit, len(n.minions))]).Items)
	if len(n.minions) > limit {
		names = append(names, fmt.Sprintf("and %d more", len(n.minions)-limit))
	}
	return strings.Join(names, separator)
}

// concludeBatch names who failed and who never ran.
func (r *report) concludeBatch(tally *wire.Tally, worst int) error {
	var lines []string
	if tally.Halted != "" {
		worst = max(worst, statusFailure)
		lines = append(lines, "Batch run stopped due to "+cmp.Or(map[string]string{
			rollout.ReasonStop: "batch.stop", rollout.ReasonMaxFail: "--batch-max-fail", rollout.ReasonInterrupted: "an interruption",
			rollout.ReasonFailure: "a failure", rollout.ReasonPaused: "--batch-pause",
		}[tally.Halted], tally.Halted)+".")
	}
	var unreverted []wire.MinionID
	if tally.Reverted != nil {
		unreverted = tally.Reverted.Failed
		lines = append(lines, "The batch was reverted.")
		if !r.fleeting {
			lines[len(lines)-1] += " For the revert's results, run: salt-run jobs.lookup_jid " + string(tally.Reverted.JID)
		}
	}
	long := false
	for _, group := range []named{
		{"Failed on", r.failed(tally)},
		{"The revert failed on", unreverted},
		{"No answer from", tally.With(wire.StatusSilent)},
		{"Never ran on", tally.With(wire.StatusPending, wire.StatusNotConnected, wire.StatusExpired)},
	} {
		if long = long || len(group.minions) > namesShown; len(group.minions) > 0 {
			lines = append(lines, group.label+": "+group.join(", ", namesShown))
		}
	}
	if long && !r.fleeting {
		lines = append(lines, "For them all, run: salt-run jobs.statuses "+string(tally.JID))
	}
	if len(tally.With(wire.StatusPending)) > 0 && tally.Reverted == nil && !r.fleeting {
		lines = append(lines, "To go on, run: salt-run batch.resume "+string(tally.JID))
	}
	return exit{worst, strings.Join(lines, "\n")}
}
