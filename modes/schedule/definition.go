package schedule

import (
	"errors"

	"salt/state/value"
)

// definition is a job as the functions and the state take it. Its values stay as they were written.
type definition struct {
	Function     value.Value `arg:"function" salt:"function,omitempty" doc:"The function to run."`
	Args         value.Value `arg:"job_args" salt:"job_args,omitempty" doc:"A list of its positional arguments."`
	Kwargs       value.Value `arg:"job_kwargs" salt:"job_kwargs,omitempty" doc:"A dict of its keyword arguments."`
	Seconds      value.Value `arg:"seconds" salt:"seconds,omitempty" doc:"Part of the interval between runs."`
	Minutes      value.Value `arg:"minutes" salt:"minutes,omitempty" doc:"Part of the interval between runs."`
	Hours        value.Value `arg:"hours" salt:"hours,omitempty" doc:"Part of the interval between runs."`
	Days         value.Value `arg:"days" salt:"days,omitempty" doc:"Part of the interval between runs."`
	When         value.Value `arg:"when" salt:"when,omitempty" doc:"A time such as '5:00pm' or 'Monday 17:00', or a list of them."`
	Cron         value.Value `arg:"cron" salt:"cron,omitempty" doc:"A cron expression of five fields."`
	Once         value.Value `arg:"once" salt:"once,omitempty" doc:"The date and time of a single run."`
	OnceFmt      value.Value `arg:"once_fmt" salt:"once_fmt,omitempty" doc:"The form of once; %Y-%m-%dT%H:%M:%S unless given."`
	Splay        value.Value `arg:"splay" salt:"splay,omitempty" doc:"Delay each run by up to this many seconds, or by {start: least, end: most}."`
	Range        value.Value `arg:"range" salt:"range,omitempty" doc:"Run only between {start: time, end: time}, or with invert only outside."`
	Skip         value.Value `arg:"skip_during_range" salt:"skip_during_range,omitempty" doc:"Do not run between {start: time, end: time}."`
	RunAfterSkip value.Value `arg:"run_after_skip_range" salt:"run_after_skip_range,omitempty" doc:"Make up for a skipped run as soon as the range ends."`
	After        value.Value `arg:"after" salt:"after,omitempty" doc:"Run only after this time."`
	Until        value.Value `arg:"until" salt:"until,omitempty" doc:"Run only before this time."`
	RunOnStart   value.Value `arg:"run_on_start" salt:"run_on_start,omitempty" doc:"Also run when the daemon starts or the job is added."`
	MaxRunning   value.Value `arg:"maxrunning" salt:"maxrunning,omitempty" doc:"How many runs may be under way at once; 1 unless given."`
	JIDInclude   value.Value `arg:"jid_include" salt:"jid_include,omitempty" doc:"If False, maxrunning does not apply."`
	Enabled      value.Value `arg:"enabled" salt:"enabled,omitempty" doc:"If False, the job is kept but does not run."`
	ReturnJob    value.Value `arg:"return_job" salt:"return_job,omitempty" doc:"If False, the master does not get the return."`
	Metadata     value.Value `arg:"metadata" salt:"metadata,omitempty" doc:"A dict to record with each run."`
	Returner     value.Value `arg:"returner" salt:"returner,omitempty" doc:"Returners that also get the return."`
	ReturnConfig value.Value `arg:"return_config" salt:"return_config,omitempty" doc:"The prefix of the returner's settings."`
	ReturnKwargs value.Value `arg:"return_kwargs" salt:"return_kwargs,omitempty" doc:"Settings that override the returner's."`
}

// stored returns the job as the config holds it.
func (d definition) stored(name string) (*value.Dict, error) {
	if _, isList := value.Items(d.Args); d.Args != nil && !isList {
		return nil, errors.New("job_args is not a list. please correct and try again.")
	}
	if _, isDict := d.Kwargs.(*value.Dict); d.Kwargs != nil && !isDict {
		return nil, errors.New("job_kwargs is not a dict. please correct and try again.")
	}
	job := value.NewDict("function", d.Function, "maxrunning", 1, "name", name, "enabled", true, "jid_include", true)
	for key, v := range value.DictFrom(d).Clone().All() {
		switch key {
		case "job_args":
			key = "args"
		case "job_kwargs":
			key = "kwargs"
		}
		job.Set(key, v)
	}
	return job, nil
}

// manner is how a change is made.
type manner struct {
	Persist bool `arg:"persist" salt:"persist" default:"true" doc:"Save the change, so that it outlasts a restart."`
	Offline bool `arg:"offline" doc:"Not needed: without a running minion, the saved schedule is changed."`
}
