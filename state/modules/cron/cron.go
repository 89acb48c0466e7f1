// Package cron manages jobs and variables below Salt's marker in a user's crontab.
// The crontab program checks and installs the result, and every other line is kept.
package cron

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/value"
)

// Module returns the cron functions and states.
func Module() function.Module {
	return function.Module{
		Name: "cron",
		Functions: []function.Function{
			function.Query("raw_cron", "Return a user's crontab as text.", func(ctx context.Context, env *function.Env, a owned) (string, error) {
				return read(ctx, env, a.User)
			}),
			function.Query("list_tab", "Return a user's jobs and variables.", list),
			function.Query("ls", "The same as cron.list_tab.", list),
			function.Query("get_entry", "Return one job, or False.", getEntry),
			function.Define("write_cron_file", "Replace a user's crontab by a file.", writeFile),
			function.Define("set_job", "Add or change a timed job.", setJob),
			function.Define("set_special", "Add or change a job such as @daily.", setSpecial),
			function.Define("rm_job", "Remove a job.", removeJob),
			function.Define("rm", "The same as cron.rm_job.", removeJob),
			function.Define("rm_special", "Remove a job such as @daily.", removeSpecial),
			function.Define("set_env", "Set a variable.", setVariable),
			function.Define("rm_env", "Remove a variable.", removeVariable),
		},
		States: []function.State{
			function.DefineState("present", "Make a crontab hold a job.", present),
			function.DefineState("absent", "Take a job out of a crontab.", absent),
			function.DefineState("env_present", "Make a crontab set a variable.", variablePresent),
			function.DefineState("env_absent", "Take a variable out of a crontab.", variableAbsent),
			function.DefineState("file", "Make a user's whole crontab be a file's text.", planFile),
		},
	}
}

type owned struct {
	User string `arg:"user,required" doc:"Whose crontab."`
}

func list(ctx context.Context, env *function.Env, a owned) (*value.Dict, error) {
	text, err := read(ctx, env, a.User)
	t := parse(text)
	var lists [special + 1]value.List
	for _, it := range t.items {
		entry := value.NewDict("name", it.name, "value", it.value)
		if it.kind >= timed {
			entry = value.NewDict("spec", it.schedule[0])
			if s := it.schedule; it.kind == timed {
				entry = value.NewDict("minute", s[0], "hour", s[1], "daymonth", s[2], "month", s[3], "dayweek", s[4])
			}
			entry.Update(value.NewDict("identifier", nil, "cmd", it.command, "comment", value.From(it.comment), "commented", it.disabled))
			if it.identifier != "" {
				entry.Set("identifier", it.identifier)
			}
		}
		lists[it.kind].Append(entry)
	}
	return value.NewDict("pre", value.Strings(t.above), "crons", &lists[timed], "special", &lists[special], "env", &lists[variable]), err
}

func getEntry(ctx context.Context, env *function.Env, a struct {
	owned
	identified
	Command string `arg:"cmd" doc:"The command, if no identifier is given."`
}) (value.Value, error) {
	key, wanted := "identifier", a.Identifier
	if wanted == "" {
		key, wanted = "cmd", a.Command
	}
	listed, err := list(ctx, env, a.owned)
	for _, job := range slices.Concat(value.Listify(listed.Get("crons")), value.Listify(listed.Get("special"))) {
		if found, _ := value.Child(job, key); found == wanted {
			return job, err
		}
	}
	return false, err
}

type times struct {
	Minute   string `arg:"minute" default:"*" doc:"The minute, or random."`
	Hour     string `arg:"hour" default:"*" doc:"The hour, or random."`
	DayMonth string `arg:"daymonth" default:"*" doc:"The day of the month, or random."`
	Month    string `arg:"month" default:"*" doc:"The month, or random."`
	DayWeek  string `arg:"dayweek" default:"*" doc:"The day of the week, or random."`
}

func (t times) fields() []string { return []string{t.Minute, t.Hour, t.DayMonth, t.Month, t.DayWeek} }

type commanded struct {
	Command string `arg:"cmd,required" doc:"The command."`
}

type remarks struct {
	Commented bool    `arg:"commented" doc:"Keep the job, but as a comment."`
	Comment   *string `arg:"comment" doc:"A comment to put above it."`
}

type identified struct {
	Identifier string `arg:"identifier" doc:"What the job is known by, so that its command can change."`
}

func (r remarks) job(schedule []string, command, identifier string) job {
	j := job{kind: timed, schedule: schedule, command: strings.TrimSpace(command), identifier: identifier, comment: r.Comment, disabled: r.Commented}
	if len(schedule) == 1 {
		j.kind = special
	}
	return j
}

func (o owned) set(ctx context.Context, env *function.Env, fault error, change func(*table) effect) (string, error) {
	if fault != nil {
		return "", fault
	}
	done, err := edit(ctx, env, o.User, change)
	return string(done), err
}

func setJob(ctx context.Context, env *function.Env, a struct {
	owned
	times
	commanded
	remarks
	identified
}) (string, error) {
	j := a.job(a.fields(), a.Command, a.Identifier)
	return a.set(ctx, env, j.check(), j.set)
}

func setSpecial(ctx context.Context, env *function.Env, a struct {
	owned
	Special string `arg:"special,required" doc:"When, such as @daily."`
	commanded
	remarks
	identified
}) (string, error) {
	j := a.job([]string{a.Special}, a.Command, a.Identifier)
	return a.set(ctx, env, j.check(), j.set)
}

func removeJob(ctx context.Context, env *function.Env, a struct {
	owned
	commanded
	times
	identified
}) (string, error) {
	fields := a.fields()
	for i, field := range fields {
		if field == "*" {
			fields[i] = ""
		}
	}
	return a.set(ctx, env, nil, remarks{}.job(fields, a.Command, a.Identifier).remove)
}

func removeSpecial(ctx context.Context, env *function.Env, a struct {
	owned
	commanded
	Special string `arg:"special" doc:"Only if it runs then."`
	identified
}) (string, error) {
	return a.set(ctx, env, nil, remarks{}.job([]string{a.Special}, a.Command, a.Identifier).remove)
}

type variableName struct {
	Name string `arg:"name,required" doc:"The variable."`
}

type variableArgs struct {
	variableName
	Value string `arg:"value" doc:"Its value."`
}

func setVariable(ctx context.Context, env *function.Env, a struct {
	owned
	variableArgs
}) (string, error) {
	s := setting{a.Name, a.Value}
	return a.set(ctx, env, s.check(), s.set)
}

func removeVariable(ctx context.Context, env *function.Env, a struct {
	owned
	variableName
}) (string, error) {
	return a.set(ctx, env, nil, setting{name: a.Name}.remove)
}

type stateOwner struct {
	User string `arg:"user" default:"root" doc:"Whose crontab."`
}

// plan words the effect that change has; noun is "Cron" or "Cron env".
func (o stateOwner) plan(ctx context.Context, env *function.Env, noun, name string, change func(*table) effect) (function.Plan, error) {
	text, err := readUnless(ctx, env, o.User, func(text string) bool { return change(parse(text)).isNone() })
	if err != nil {
		return function.Plan{}, err
	}
	done, subject := change(parse(text)), noun+" "+name
	var would, did string
	switch {
	case done == alreadyAbsent && env.Test:
		return function.Unchanged("%s is absent", subject), nil
	case done == added:
		would, did = "added", "added to "+o.User+"'s crontab"
	case done == updated:
		would, did = "updated", "updated"
	case done == removed:
		would, did = "removed", "removed from "+o.User+"'s crontab"
	default:
		return function.Unchanged("%s already %s", subject, done), nil
	}
	return function.Pending(subject+" is set to be "+would, nil, func(ctx context.Context) (function.Outcome, error) {
		if _, err := edit(ctx, env, o.User, change); err != nil {
			return function.Outcome{}, fmt.Errorf("%s for user %s failed to commit with error \n%w", subject, o.User, err)
		}
		return function.Done(subject+" "+did, value.NewDict(o.User, name)), nil
	}), nil
}

type jobArgs struct {
	Name string `arg:"name,required" doc:"The command."`
	stateOwner
	times
	remarks
	Identifier bind.Optional `arg:"identifier" doc:"What the job is known by, so that its command can change; the command by default."`
	Special    string        `arg:"special" doc:"A word such as @daily, in place of the times."`
}

func (a jobArgs) wanted() job {
	identifier := strings.TrimSpace(a.Name)
	if a.Identifier.Given && a.Identifier.Value == nil {
		identifier = ""
	} else if a.Identifier.Given && a.Identifier.Value != false {
		identifier = value.Str(a.Identifier.Value)
	}
	if a.Special != "" {
		return a.job([]string{a.Special}, a.Name, identifier)
	}
	return a.job(a.fields(), a.Name, identifier)
}

func present(ctx context.Context, env *function.Env, a jobArgs) (function.Plan, error) {
	j := a.wanted()
	if err := j.check(); err != nil {
		return function.Plan{}, err
	}
	return a.plan(ctx, env, "Cron", j.command, j.set)
}

// absent takes the arguments of present, so that one word turns the one into the other.
func absent(ctx context.Context, env *function.Env, a jobArgs) (function.Plan, error) {
	j := a.wanted()
	if j.kind == timed {
		j.schedule = nil
	}
	return a.plan(ctx, env, "Cron", j.command, j.remove)
}

func variablePresent(ctx context.Context, env *function.Env, a struct {
	variableArgs
	stateOwner
}) (function.Plan, error) {
	s := setting{a.Name, a.Value}
	if err := s.check(); err != nil {
		return function.Plan{}, err
	}
	return a.plan(ctx, env, "Cron env", a.Name, s.set)
}

func variableAbsent(ctx context.Context, env *function.Env, a struct {
	variableName
	stateOwner
}) (function.Plan, error) {
	return a.plan(ctx, env, "Cron env", a.Name, setting{name: a.Name}.remove)
}
