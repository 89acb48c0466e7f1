package schedule

import (
	"errors"
	"fmt"
	"time"

	"salt/state/bind"
	"salt/state/value"
)

// timing says when a job runs. It reads no clock.
type timing struct {
	Seconds float64  `arg:"seconds"`
	Minutes float64  `arg:"minutes"`
	Hours   float64  `arg:"hours"`
	Days    float64  `arg:"days"`
	When    []moment `arg:"when"`
	Cron    *cron    `arg:"cron"`
	Once    string   `arg:"once"`
	OnceFmt string   `arg:"once_fmt" default:"%Y-%m-%dT%H:%M:%S"`

	Splay        splay   `arg:"splay"`
	Range        *span   `arg:"range"`
	Skip         *span   `arg:"skip_during_range"`
	RunAfterSkip bool    `arg:"run_after_skip_range"`
	After        *moment `arg:"after"`
	Until        *moment `arg:"until"`
	RunOnStart   bool    `arg:"run_on_start"`
}

// longest is the most that an interval or a splay may be, far short of overflow.
const longest = 100 * 365 * 24 * time.Hour

func (t *timing) seconds() float64 { return t.Seconds + 60*t.Minutes + 3600*t.Hours + 86400*t.Days }

func (t *timing) interval() time.Duration { return time.Duration(t.seconds() * float64(time.Second)) }

// settle refuses a timing that contradicts itself, and turns "once" into the "when" that it is.
func (t *timing) settle() error {
	switch calendars := len(t.When) > 0 || t.Cron != nil; {
	case !(t.seconds() == 0 || t.seconds() >= 1 && t.seconds() <= longest.Seconds()):
		return errors.New("The interval must be between a second and a hundred years.")
	case t.seconds() > 0 && calendars:
		return errors.New(`Error: Unable to use "seconds", "minutes", "hours", or "days" with "when" or "cron" options.`)
	case len(t.When) > 0 && t.Cron != nil:
		return errors.New(`Unable to use "when" and "cron" options together.  Ignoring.`)
	case t.Once == "":
		return nil
	case calendars || t.seconds() > 0:
		return errors.New(`Unable to use "once" with an interval, "when" or "cron".`)
	}
	once, err := parseFormatted(t.Once, t.OnceFmt)
	t.When = []moment{once}
	return err
}

// next returns the first turn after now, before any splay.
func (t *timing) next(now time.Time) (soonest time.Time, ok bool) {
	if t.seconds() > 0 {
		return now.Add(t.interval()), true
	} else if t.Cron != nil {
		return t.Cron.next(now)
	}
	for _, m := range t.When {
		if at, comes := m.next(now); comes && (!ok || at.Before(soonest)) {
			soonest, ok = at, true
		}
	}
	return soonest, ok
}

// objection is why a turn passes without a run.
type objection string

const (
	noObjection objection = ""
	outOfRange  objection = "it is outside its range"
	inSkipRange objection = "it is within skip_during_range"
	outOfTerm   objection = "it is not between after and until"
)

func (t *timing) objection(now time.Time) objection {
	switch {
	case t.After != nil && !now.After(t.After.current(now)), t.Until != nil && !now.Before(t.Until.current(now)):
		return outOfTerm
	case t.Range != nil && t.Range.contains(now) == t.Range.Invert:
		return outOfRange
	case t.Skip != nil && t.Skip.contains(now):
		return inSkipRange
	}
	return noObjection
}

// span is a range of time. One that ends before it starts runs over midnight, or over the week's end.
type span struct {
	Start  moment `arg:"start,required"`
	End    moment `arg:"end,required"`
	Invert bool   `arg:"invert"`
}

func (s *span) contains(now time.Time) bool {
	now = now.Truncate(time.Second)
	start, startsAgain := s.Start.next(now)
	end, ends := s.End.next(now.Add(-time.Second))
	if !s.Start.dated() && s.End.dated() {
		return ends && !now.Before(s.Start.current(now))
	}
	return ends && (!startsAgain || !s.Start.dated() && end.Before(start))
}

// splay is a random delay: up to a number of seconds, or between start and end.
type splay struct {
	Least time.Duration `arg:"start,required"`
	Most  time.Duration `arg:"end,required"`
}

// Bind implements bind.Binder.
func (s *splay) Bind(v value.Value) (err error) {
	if bounds, ok := v.(*value.Dict); ok {
		err = bind.Settings(s, bounds)
	} else if value.Truthy(v) {
		err = bind.Convert(&s.Most, v)
	}
	if err != nil || s.Least < 0 || s.Most < s.Least || s.Most > longest {
		return fmt.Errorf("must be a number of seconds, or {start: least, end: most}, not %s", value.Repr(v))
	}
	return nil
}

// delay turns a share from 0 to 1 into a delay.
func (s splay) delay(share float64) time.Duration {
	return s.Least + time.Duration(share*float64(s.Most-s.Least))
}
