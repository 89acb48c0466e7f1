package python

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"salt/modes/invoke"
	"salt/state/value"
	"salt/transport/wire"
)

const (
	// peerJobLife is how long past its own timeout a minion can ask after a job that it published.
	peerJobLife  = time.Minute
	longestWait  = time.Hour
	mostPeerJobs = 256
)

// peerJob is what has come back of a job that a minion published. Its account's mutex guards it.
type peerJob struct{ results []wire.Result }

func (r request) peerCall() (wire.Call, error) {
	return invoke.NewCall(r.load.Text("fun"), value.Listify(r.load.Get("arg")), nil)
}

// publish answers once the job is stored, and goes on collecting for publishedReturns, which the minion polls.
func (r request) publish(ctx context.Context) (value.Value, error) {
	call, callErr := r.peerCall()
	target, err := invoke.NewTarget(cmp.Or(r.load.Text("tgt_type"), "glob"), r.load.Get("tgt"))
	if err := cmp.Or(callErr, err); err != nil {
		return value.NewDict(), err
	}
	returners := strings.Fields(strings.ReplaceAll(r.load.Text("ret"), ",", " "))
	publication := wire.Publication{
		Job:     wire.Job{Calls: []wire.Call{call}, Target: target, Returners: returners},
		Timeout: min(max(time.Duration(number(r.load.Get("tmo")))*time.Second, 0), longestWait),
	}
	a, seat := r.account, r.seat
	a.mu.Lock()
	full := len(a.published) >= mostPeerJobs
	a.mu.Unlock()
	if full {
		return value.NewDict(), fmt.Errorf("it has published %d jobs within %v", mostPeerJobs, peerJobLife)
	}
	stored, failed := make(chan wire.Update, 1), make(chan error, 1)
	r.tasks.Go(func() { failed <- a.collect(ctx, seat, publication, stored) })
	select {
	case first := <-stored:
		return value.NewDict("jid", string(first.JID), "minions", value.Strings(first.Targets)), nil
	case err := <-failed:
		if wire.CodeOf(err) == wire.CodeNoMatch {
			err = nil
		}
		return value.NewDict(), err
	}
}

// collect publishes a job, and keeps its results for as long as they may be asked for.
func (a *account) collect(ctx context.Context, seat Seat, publication wire.Publication, stored chan<- wire.Update) error {
	ctx, cancel := context.WithTimeout(ctx, publication.Timeout+peerJobLife)
	defer cancel()
	var jid wire.JID
	job := &peerJob{}
	err := wire.Publish.Stream(ctx, seat, publication, func(update wire.Update) error {
		a.mu.Lock()
		defer a.mu.Unlock()
		if jid == "" && update.Targets != nil {
			jid = update.JID
			a.published[jid] = job
			stored <- update
		}
		job.results = append(job.results, update.Results...)
		return nil
	})
	if jid == "" {
		return err
	}
	<-ctx.Done()
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.published, jid)
	return nil
}

func (r request) publishedReturns(context.Context) (value.Value, error) {
	r.account.mu.Lock()
	defer r.account.mu.Unlock()
	returns := value.NewDict()
	if job := r.account.published[wire.JID(r.load.Text("jid"))]; job != nil {
		for _, result := range job.results {
			if result.Status.Answered() {
				returns.Set(string(result.Minion), value.NewDict("ret", result.Return.Value))
			}
		}
	}
	return returns, nil
}

func (r request) runRunner(ctx context.Context) (value.Value, error) {
	call, err := r.peerCall()
	if err != nil {
		return value.NewDict(), err
	}
	last, err := wire.RunOnMaster.Call(ctx, r.seat, wire.MasterCall{Call: call})
	if err != nil || last.Return == nil {
		return value.NewDict(), err
	}
	return last.Return.Value, nil
}
