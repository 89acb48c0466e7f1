package engine

import (
	"time"

	"salt/state/function"
	"salt/state/need"
	"salt/state/sls"
	"salt/state/value"
)

// result is how one step ended.
type result struct {
	function.Outcome
	name     value.Value // with any slot filled in
	skipped  bool        // by its requisites
	held     bool        // by onlyif, unless or creates
	lacks    *need.Error // what it failed for lack of, if that is why
	recalled bool        // from a journal
	parallel bool
	calls    int // how many times a state function was due; Salt numbers each
	number   int
	start    time.Time
	duration time.Duration
}

func (r *result) changed() bool { return r.Changes.Len() > 0 }

// blocked reports that a failed requisite kept the state from running.
func (r *result) blocked() bool { return r.skipped && r.Verdict == function.Failure }

// value is the state's return as Salt shapes it.
func (r *result) value(c *sls.Chunk) *value.Dict {
	var file value.Value
	if c.SLS != "" {
		file = c.SLS
	}
	returned := value.NewDict(
		"name", value.Clone(r.name), "changes", value.From(r.Changes), "result", r.Verdict.Value(), "comment", r.Comment,
		"__sls__", file, "__run_num__", r.number, "start_time", r.start.Format("15:04:05.000000"),
		"duration", float64(r.duration.Microseconds())/1000, "__id__", c.ID)
	returned.Update(r.Extra)
	if len(r.Warnings) > 0 {
		returned.Set("warnings", value.Strings(r.Warnings))
	}
	if r.skipped {
		returned.Set("__state_ran__", false)
	}
	if r.held {
		returned.Set("skip_watch", true)
	}
	if r.parallel {
		returned.Set("__parallel__", true)
	}
	return returned
}
