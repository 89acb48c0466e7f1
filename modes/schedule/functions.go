package schedule

import (
	"cmp"
	"fmt"
	"time"

	"salt/modes/editable"
	"salt/state/function"
	"salt/state/value"
	"salt/state/yaml"
)

// Module returns the schedule functions and states.
func (s *Scheduler) Module() function.Module {
	return function.Module{Name: "schedule", States: states(), Functions: []function.Function{
		function.Query("list", "List the scheduled jobs.", editable.Locked(s.entries, s.list)),
		function.Query("is_enabled", "Return a job, or without a name whether the schedule runs at all.", editable.Locked(s.entries, s.isEnabled)),
		function.Query("show_next_fire_time", "Say when a job next runs.", editable.Locked(s.entries, s.nextTime)),
		function.Define("add", "Add a job.", editable.Locked(s.entries, s.add)),
		function.Define("modify", "Replace a job. Only its function is kept if left out.", editable.Locked(s.entries, s.modify)),
		function.Define("delete", "Remove a job.", editable.Locked(s.entries, s.remove)),
		function.Define("purge", "Remove every job.", editable.Locked(s.entries, s.purge)),
		function.Define("run_job", "Start a job now.", editable.Locked(s.entries, s.runJob)),
		function.Define("enable_job", "Let a job run.", editable.Locked(s.entries, s.switchJob(true))),
		function.Define("disable_job", "Keep a job from running.", editable.Locked(s.entries, s.switchJob(false))),
		function.Define("enable", "Let the schedule run.", editable.Locked(s.entries, s.switchAll(true))),
		function.Define("disable", "Keep every job from running.", editable.Locked(s.entries, s.switchAll(false))),
		function.Define("reload", "Read the jobs again from the pillar and from schedule.conf.", s.reload),
		function.Define("save", "Save the jobs that are not from the pillar.", editable.Locked(s.entries, s.save)),
	}}
}

// answer is the shape in which Salt's schedule functions report.
type answer struct {
	Comment value.Value `salt:"comment"`
	Result  bool        `salt:"result"`
	Changes *value.Dict `salt:"changes"`
}

func done(changes *value.Dict, format string, args ...any) answer {
	return answer{fmt.Sprintf(format, args...), true, changes}
}

func refused(format string, args ...any) answer { return answer{Comment: fmt.Sprintf(format, args...)} }

type editArgs struct {
	manner
	Test bool `arg:"test" doc:"Only say what would change."`
}

type jobArgs struct {
	Name string `arg:"name,required" doc:"The job's name."`
	editArgs
}

type defineArgs struct {
	jobArgs
	definition
}

// shown is a job as schedule.list shows it.
func shown(name, job value.Value) value.Value {
	written, ok := job.(*value.Dict)
	if !ok || isSetting(name) {
		return value.Clone(job)
	}
	view := value.NewDict()
	for key, v := range written.Clone().All() {
		if v != nil {
			view.Set(key, v)
		}
	}
	view.Set("name", cmp.Or(view.Get("name"), name))
	view.Set("enabled", view.Get("enabled") != false)
	return view
}

func (s *Scheduler) list(a struct {
	All      bool   `arg:"show_all" doc:"Also list the jobs whose names begin with __."`
	Disabled bool   `arg:"show_disabled" default:"true" doc:"Also list disabled jobs."`
	Where    string `arg:"where" doc:"Only those from opts, or from pillar."`
	YAML     bool   `arg:"return_yaml" default:"true" doc:"Return YAML text, which also says whether each job is saved."`
	Offline  bool   `arg:"offline" doc:"Not needed: without a running minion, the saved schedule is listed."`
}) (value.Value, error) {
	schedule, known := map[string]*value.Dict{"": s.entries.Merged(), "opts": s.entries.Own, "pillar": s.entries.Pillar}[a.Where]
	if !known {
		return nil, fmt.Errorf("where must be opts or pillar, not '%s'", a.Where)
	}
	jobs := value.NewDict()
	for name, job := range schedule.All() {
		jobs.Set(name, shown(name, job))
		if text := value.Str(name); !a.All && len(text) > 1 && text[:2] == "__" || !a.Disabled && jobs.Dict(name).Get("enabled") == false {
			jobs.Delete(name)
		}
	}
	if !a.YAML {
		return jobs, nil
	}
	saved := savedFile().Saved(s.host)
	for name := range jobs.All() {
		if job := jobs.Dict(name); job != nil && !isSetting(name) {
			job.Set("saved", saved.Has(name))
		}
	}
	return yaml.Dump(value.NewDict("schedule", jobs), yaml.Style{SortKeys: true})
}

func (s *Scheduler) isEnabled(a struct {
	Name string `arg:"name" doc:"The job's name."`
}) (value.Value, error) {
	if a.Name == "" {
		return s.entries.Merged().Get("enabled") != false, nil
	}
	return cmp.Or[value.Value](shown(a.Name, s.entries.Merged().Get(a.Name)), value.NewDict()), nil
}

func (s *Scheduler) nextTime(a struct {
	Name string `arg:"name,required" doc:"The job's name."`
}) (*value.Dict, error) {
	if e := s.table.find(a.Name); e != nil && !e.due.IsZero() {
		return value.NewDict("result", true, "next_fire_time", e.due.In(time.Local).Format("2006-01-02T15:04:05")), nil
	}
	return value.NewDict("result", true, "comment", "next fire time not available."), nil
}

// checked returns the job that a defines, if it could run.
func (s *Scheduler) checked(a defineArgs) (*value.Dict, error) {
	if a.Name == "" || isSetting(a.Name) {
		return nil, fmt.Errorf("A job cannot be named '%s'.", a.Name)
	}
	job, err := a.stored(a.Name)
	if err == nil {
		_, err = s.parseLocked(a.Name, job, s.entries.Merged())
	}
	return job, err
}

func (s *Scheduler) add(a defineArgs) (answer, error) {
	switch job, fault := s.checked(a); {
	case s.entries.Merged().Has(a.Name):
		return refused("Job %s already exists in schedule.", a.Name), nil
	case fault != nil:
		return refused("%v", fault), nil
	case a.Test:
		return done(nil, "Job: %s would be added to schedule.", a.Name), nil
	default:
		return done(value.NewDict(a.Name, "added"), "Added job: %s to schedule.", a.Name), s.setLocked(a.Name, job, a.Persist)
	}
}

func (s *Scheduler) job(name string) *value.Dict {
	job, _ := shown(name, s.entries.Merged().Get(name)).(*value.Dict)
	if isSetting(name) {
		return nil
	}
	return job
}

func (s *Scheduler) modify(a defineArgs) (answer, error) {
	old := s.job(a.Name)
	a.Function = cmp.Or(a.Function, old.Get("function"))
	job, fault := s.checked(a)
	changes := value.NewDict(a.Name, value.NewDict("old", old, "new", job.Clone()))
	switch {
	case old == nil:
		return refused("Job %s does not exist in schedule.", a.Name), nil
	case fault != nil:
		return refused("%v", fault), nil
	case value.Equal(job, old):
		return done(nil, "Job %s in correct state", a.Name), nil
	case a.Test:
		return done(changes, "Job: %s would be modified in schedule.", a.Name), nil
	}
	return done(changes, "Modified job: %s in schedule.", a.Name), s.setLocked(a.Name, job, a.Persist)
}

func (s *Scheduler) remove(a jobArgs) (answer, error) {
	if !s.entries.Merged().Has(a.Name) {
		return refused("Job %s does not exist.", a.Name), nil
	} else if a.Test {
		return done(nil, "Job: %s would be deleted from schedule.", a.Name), nil
	}
	return done(value.NewDict(a.Name, "removed"), "Deleted Job %s from schedule.", a.Name), s.setLocked(a.Name, nil, a.Persist)
}

func (s *Scheduler) purge(a editArgs) (answer, error) {
	comments, changes := value.NewList(), value.NewDict()
	for _, name := range value.Texts(s.entries.Merged().Keys()) {
		if isSetting(name) {
			continue
		} else if a.Test {
			comments.Append("Job: " + name + " would be deleted from schedule.")
			continue
		}
		if err := s.setLocked(name, nil, a.Persist); err != nil {
			return answer{}, err
		}
		comments.Append("Deleted job: " + name + " from schedule.")
		changes.Set(name, "removed")
	}
	return answer{comments, true, changes}, nil
}

func (s *Scheduler) runJob(a struct {
	Name  string `arg:"name,required" doc:"The job's name."`
	Force bool   `arg:"force" doc:"Run it although it is disabled."`
}) (*value.Dict, error) {
	say := func(result bool, format string) (*value.Dict, error) {
		return value.NewDict("comment", fmt.Sprintf(format, a.Name), "result", result), nil
	}
	job := s.job(a.Name)
	if job == nil {
		return say(false, "Job %s does not exist.")
	}
	switch e, err := s.parseLocked(a.Name, job, s.entries.Merged()); {
	case err != nil:
		return nil, err
	case job.Get("enabled") == false && !a.Force:
		return say(true, "Job %s is disabled.")
	case s.start == nil:
		return say(false, "Failed to run job %s: the minion is not running.")
	case !s.launchLocked(e):
		return say(false, "Failed to run job %s: as many as maxrunning allows are running.")
	}
	return say(true, "Scheduling Job %s on minion.")
}

func switchWords(on bool) (lower, capital string) {
	if on {
		return "enabled", "Enabled"
	}
	return "disabled", "Disabled"
}

func (s *Scheduler) switchJob(on bool) func(jobArgs) (answer, error) {
	lower, capital := switchWords(on)
	return func(a jobArgs) (answer, error) {
		job := s.job(a.Name)
		if job == nil {
			return refused("Job %s does not exist.", a.Name), nil
		} else if a.Test {
			return done(nil, "Job: %s would be %s in schedule.", a.Name, lower), nil
		}
		job.Set("enabled", on)
		return done(value.NewDict(a.Name, lower), "%s Job %s in schedule.", capital, a.Name), s.setLocked(a.Name, job, a.Persist)
	}
}

func (s *Scheduler) switchAll(on bool) func(editArgs) (answer, error) {
	lower, capital := switchWords(on)
	return func(a editArgs) (answer, error) {
		if a.Test {
			return done(nil, "Schedule would be %s.", lower), nil
		}
		return done(value.NewDict("schedule", lower), "%s schedule on minion.", capital), s.setLocked("enabled", on, a.Persist)
	}
}

func (s *Scheduler) save(a struct {
	Test bool `arg:"test" doc:"Only say what would happen."`
}) (*value.Dict, error) {
	if a.Test {
		return value.NewDict("comment", "Schedule would be saved.", "result", true), nil
	}
	return value.NewDict("comment", "Schedule (non-pillar items) saved.", "result", true), s.entries.Replace(s.entries.Own, true)
}
