package engine

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"

	"salt/state/function"
	"salt/state/sls"
	"salt/state/value"
)

func (p *pass) logStart(ctx context.Context, step sls.Step) {
	if !step.Probe && p.env.Log.Enabled(ctx, slog.LevelInfo) {
		p.env.Log.Info(fmt.Sprintf("Running state '%s' (%s)", step.ID, step.FullName()))
	}
}

func (p *pass) log(ctx context.Context, step sls.Step, r *result) {
	if r.Verdict == function.Failure && !r.skipped {
		p.env.Log.Error(fmt.Sprintf("State '%s' (%s) failed: %s", step.ID, step.FullName(), r.Comment))
	} else if p.env.Log.Enabled(ctx, slog.LevelInfo) {
		p.env.Log.Info(fmt.Sprintf("State '%s' (%s) ended after %s: %s", step.ID, step.FullName(), r.duration, r.Comment))
	}
}

// progress tells the job's watcher that a state has ended, or with a nil result that it starts.
func (p *pass) progress(step sls.Step, r *result) {
	if p.env.Job.Progress == nil {
		return
	}
	news := function.Progress{ID: step.ID, Function: step.FullName(), Done: p.done, Total: p.total}
	if r != nil {
		news.Finished, news.Verdict, news.Changed = true, r.Verdict, r.changed()
	}
	p.env.Job.Progress(news)
}

// announce fires the event that fire_event or state_events asks for.
func (p *pass) announce(ctx context.Context, step sls.Step, r *result) {
	label := step.Get("fire_event")
	if !p.Events && !value.Truthy(label) || p.env.Events == nil {
		return
	}
	data := value.NewDict("ret", r.value(step.Chunk).Clone())
	if label == true {
		label = r.name
	}
	tag := "salt/state_result/" + p.env.Job.JID + "/" + p.env.ID + "/" + value.Str(label)
	if !value.Truthy(label) {
		tag = "salt/job/" + p.env.Job.JID + "/prog/" + p.env.ID + "/" + strconv.Itoa(r.number)
		data.Set("len", p.total)
	}
	if err := p.env.Events.Fire(ctx, tag, data); err != nil {
		p.env.Log.Warn(fmt.Sprintf("The event %s was not sent: %v", tag, err))
	}
}
