package schedule

import (
	"errors"

	"salt/modes/invoke"
	"salt/state/value"
	"salt/transport/wire"
)

// Job is one run that the scheduler asks for.
type Job struct {
	Name           string
	Function       string        `arg:"function,alias=func,alias=fun"`
	Args           []value.Value `arg:"args"`
	Kwargs         *value.Dict   `arg:"kwargs"`
	Metadata       *value.Dict   `arg:"metadata"`
	Returners      []string      `arg:"returner"`
	ReturnerConfig string        `arg:"return_config"`
	ReturnerKwargs *value.Dict   `arg:"return_kwargs"`
	// Report is false for a job whose return the master should not get.
	Report bool `arg:"return_job" default:"true"`
}

// Complete gives job, which has its id, target and user, all that the schedule says of it.
func (j Job) Complete(job wire.Job) (wire.Job, error) {
	call, err := invoke.NewCall(j.Function, j.Args, j.Kwargs)
	pack := func(d *value.Dict) wire.Packed {
		if d == nil {
			return nil
		}
		packed, fault := wire.Pack(d)
		err = errors.Join(err, fault)
		return packed
	}
	job.Calls, job.Schedule, job.Metadata = []wire.Call{call}, j.Name, pack(j.Metadata)
	job.Returners, job.ReturnerConfig, job.ReturnerKwargs = j.Returners, j.ReturnerConfig, pack(j.ReturnerKwargs)
	return job, err
}
