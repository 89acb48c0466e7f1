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
	// turns has, for each weekday, the bits of its first to fifth turn in a month, and lastTurn.
	turns [7]uint8
	// Where both kinds of day are restricted, either will do.
	eitherDay bool
}

const (
	everyHour = 1<<24 - 1
	lastDay   = 1 << 32 // "L" among the days
	lastTurn  = 1 << 6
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
			if part == "?" && (f.into == &c.days || f.into == &c.weekdays) {
				part, fields[i] = "*", "*"
			}
			if f.into == &c.weekdays && c.addTurn(part) {
				continue
			}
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

// addTurn takes a weekday's turn in the month, written as sat#1 for the first or L5 for the last Friday.
func (c *cron) addTurn(part string) bool {
	days, turn := strings.TrimSuffix(strings.TrimPrefix(part, "l"), "l"), uint8(lastTurn)
	if before, number, numbered := strings.Cut(part, "#"); numbered {
		n, _ := strconv.Atoi(number)
		if n < 1 || n > 5 {
			return false
		}
		days, turn = before, 1<<n
	}
	bits, ok := cronPart(days, 0, 7, weekdayNames)
	if days == part || !ok {
		return false
	}
	for weekday := range 8 {
		if bits&(1<<weekday) != 0 {
			c.turns[weekday%7] |= turn
		}
	}
	return true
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
	// A range such as fri-mon or 22-2 goes round.
	if last >= 0 && last < first && step > 0 {
		if names == weekdayNames {
			high = 6
		}
		for n := first; n <= last+high-low+1; n += min(step, 64) {
			bits |= 1 << (low + (n-low)%(high-low+1))
		}
	}
	for n := first; first >= 0 && step > 0 && n <= last; n += min(step, 64) {
		bits |= 1 << n
	}
	return bits, bits != 0
}

func (c cron) fits(date time.Time) bool {
	day := c.days&(1<<date.Day()) != 0 || c.days&lastDay != 0 && dayAfter(date, 1).Day() == 1
	turn := uint8(1) << ((date.Day() + 6) / 7)
	if dayAfter(date, 7).Month() != date.Month() {
		turn |= lastTurn
	}
	weekday := c.weekdays&(1<<date.Weekday()) != 0 || c.turns[date.Weekday()]&turn != 0
	return c.months&(1<<date.Month()) != 0 && (day && weekday || c.eitherDay && (day || weekday))
}

// next returns the first minute after now that fits. A job for every hour follows
// real time through a change of the clocks; one for certain hours runs once that day.
func (c cron) next(now time.Time) (time.Time, bool) {
	const longestWait = 41 * 366 // for the fifth Monday of a February
	for i := range longestWait {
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
