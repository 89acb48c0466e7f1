package invoke

import (
	"cmp"
	"slices"

	"salt/state/secret"
	"salt/state/value"
	"salt/transport/wire"
)

// NewTarget packs a target. An empty kind is a glob.
func NewTarget(kind string, expression value.Value) (wire.Target, error) {
	packed, err := wire.Pack(expression)
	return wire.Target{Kind: cmp.Or(kind, "glob"), Expression: packed}, err
}

// Functions returns a job's "fun" as Salt shows it: a name, or a list of them.
func Functions(job wire.Job) value.Value {
	return oneOrList(job, func(call wire.Call) value.Value { return call.Function })
}

// FunctionArgs returns a job's "arg" as Salt shows it: a list, or one for each function.
func FunctionArgs(job wire.Job) value.Value {
	return oneOrList(job, func(call wire.Call) value.Value { return value.NewList(value.Listify(call.Args.Value())...) })
}

func oneOrList(job wire.Job, part func(wire.Call) value.Value) value.Value {
	parts := value.NewList()
	for _, call := range job.Calls {
		parts.Append(part(call))
	}
	if len(parts.Items) == 1 {
		return parts.Items[0]
	}
	return parts
}

// Describe returns the keys by which Salt's events and saltutil.running describe a job.
func Describe(job wire.Job) *value.Dict {
	d := value.NewDict("jid", string(job.JID), "fun", Functions(job), "arg", FunctionArgs(job),
		"tgt", job.Target.Expression.Value(), "tgt_type", job.Target.Kind, "user", job.User)
	addContext(d, job)
	return d
}

// Record returns a return as Salt's events and returners give it, with result as its "return".
func Record(job wire.Job, minion wire.MinionID, ret wire.Return, result value.Value) *value.Dict {
	d := value.NewDict("id", string(minion), "jid", string(job.JID), "fun", Functions(job), "fun_args", FunctionArgs(job),
		"return", result, "retcode", ret.Retcode, "success", ret.Retcode == 0)
	if job.User != "" {
		d.Set("user", job.User)
	}
	if ret.Outputter != "" {
		d.Set("out", ret.Outputter)
	}
	addContext(d, job)
	return d
}

func addContext(d *value.Dict, job wire.Job) {
	if metadata := job.Metadata.Value(); metadata != nil {
		d.Set("metadata", metadata)
	}
	if job.Schedule != "" {
		d.Set("schedule", job.Schedule)
	}
	if job.Orchestration != "" {
		d.Set("orchestration_jid", string(job.Orchestration))
	}
}

// Masked returns job as it may be shown or recorded. It first teaches secrets what the arguments hold under secret keys.
func Masked(job wire.Job, secrets *secret.Masker) wire.Job {
	if !secrets.Active() {
		return job
	}
	job.Calls = slices.Clone(job.Calls)
	parts := []*wire.Packed{&job.Metadata, &job.Target.Expression, &job.ReturnerKwargs}
	for i, call := range job.Calls {
		_, kwargs := Arguments(call, func(string) bool { return true })
		secrets.Learn(kwargs)
		secrets.Learn(kwargs.Get("pillar"))
		parts = append(parts, &job.Calls[i].Args)
	}
	for _, part := range parts {
		if len(*part) > 0 {
			*part, _ = wire.Pack(secrets.Value(part.Value())) // it was packed before; if it fails now, None hides it
		}
	}
	return job
}
