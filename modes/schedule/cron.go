package schedule

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"salt/state/value"
)

// cron is a five-field cron expression; each field is a set of bits.
type cron struct {
	minutes, hours, days, months, weekdays uint64
	// Where both kinds of day are restricted, either will do.
	eitherDay bool
}

const (
	everyHour = 1<<24 - 1
	lastDay   = 1 << 32 // "L" among the days
)

// Bind implements bind.Binder.
func (c *cron) Bind(v value.Value) error {
	text := strings.ToLower(strings.TrimSpace(value.Str(v)))
	if meaning, ok := map[string]string{
		"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0",
		"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *",
	}[text]; ok {
		text = meaning
	}
	fields := strings.Fields(text)
	if len(fields) != 5 {
		return fmt.Errorf("must have five fields (minute, hour, day, month, weekday), not %s", value.Repr(v))
	}
	for i, f := range []struct {
		into      *uint64
		low, high int
		names     string
	}{{&c.minutes, 0, 59, ""}, {&c.hours, 0, 23, ""}, {&c.days, 1, 31, ""}, {&c.months, 1, 12, monthNames}, {&c.weekdays, 0, 7, weekdayNames}} {
		for part := range strings.SplitSeq(fields[i], ",") {
			bits, ok := cronPart(part, f.low, f.high, f.names)
			if part == "l" && f.into == &c.days {
				bits, ok = lastDay, true
			}
			if *f.into |= bits; !ok {
				return fmt.Errorf("has '%s' in field %d, which takes *, numbers from %d to %d, ranges and steps", part, i+1, f.low, f.high)
			}
		}
	}
	c.weekdays |= c.weekdays >> 7
	c.eitherDay = fields[2] != "*" && fields[4] != "*"
	return nil
}

func cronPart(part string, low, high int, names string) (bits uint64, ok bool) {
	number := func(word string) int {
		if i := nameIndex(names, word); i >= 0 {
			return low + i
		} else if n, err := strconv.Atoi(word); err == nil && n >= low && n <= high {
			return n
		}
		return -1
	}
	span, stride, stepped := strings.Cut(part, "/")
	from, to, ranged := strings.Cut(span, "-")
	first, last, step := number(from), number(from), 1
	switch {
	case span == "*":
		first, last = low, high
	case ranged && names == weekdayNames && nameIndex(names, to) == 0:
		last = high
	case ranged:
		last = number(to)
	case stepped:
		last = high
	}
	if stepped {
		step, _ = strconv.Atoi(stride)
	}
	for n := first; first >= 0 && step > 0 && n <= last; n += min(step, 64) {
		bits |= 1 << n
	}
	return bits, bits != 0
}

func (c cron) fits(date time.Time) bool {
	day := c.days&(1<<date.Day()) != 0 || c.days&lastDay != 0 && dayAfter(date, 1).Day() == 1
	weekday := c.weekdays&(1<<date.Weekday()) != 0
	return c.months&(1<<date.Month()) != 0 && (day && weekday || c.eitherDay && (day || weekday))
}

// next returns the first minute after now that fits. A job for every hour follows
// real time through a change of the clocks; one for certain hours runs once that day.
func (c cron) next(now time.Time) (time.Time, bool) {
	for i := range searchDays {
		date := dayAfter(now, i)
		if !c.fits(date) {
			continue
		}
		at := func(minute int) time.Time {
			return wall(date.Year(), date.Month(), date.Day(), minute*60, now.Location())
		}
		if c.hours == everyHour {
			for t, end := at(0), at(24*60); t.Before(end); t = t.Add(time.Minute) {
				if t.After(now) && c.minutes&(1<<t.Minute()) != 0 {
					return t, true
				}
			}
			continue
		}
		for minute := range 24 * 60 {
			if c.hours&(1<<(minute/60)) != 0 && c.minutes&(1<<(minute%60)) != 0 && at(minute).After(now) {
				return at(minute), true
			}
		}
	}
	return time.Time{}, false
}
