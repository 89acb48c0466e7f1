package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"salt/state/value"
)

// wall returns the first instant at which loc's clocks show at least this time. So a
// time that daylight saving skips comes at the jump, and one that it repeats comes once.
func wall(year int, month time.Month, day, seconds int, loc *time.Location) time.Time {
	wanted := time.Date(year, month, day, 0, 0, seconds, 0, time.UTC)
	t := time.Date(year, month, day, 0, 0, seconds, 0, loc)
	start, end := t.ZoneBounds()
	_, offset := t.Zone()
	if shown := t.Unix() + int64(offset); shown < wanted.Unix() {
		return end
	} else if shown > wanted.Unix() {
		return start
	}
	if _, before := start.Add(-time.Second).Zone(); !start.IsZero() && before > offset {
		if first := t.Add(-time.Duration(before-offset) * time.Second); first.Before(start) {
			return first
		}
	}
	return t
}

// moment is a time such as "5:00pm", "Monday 17:00" or "2027-01-05 17:00". What it leaves out may be anything.
type moment struct {
	year, month, day int // 0 where left out
	weekday          int // 1 for Sunday; 0 if left out
	seconds          int // since midnight
	zone             *time.Location
}

func (m moment) dated() bool { return m.year != 0 }

func (m moment) fits(date time.Time) bool {
	return (m.month == 0 || m.month == int(date.Month())) && (m.day == 0 || m.day == date.Day()) &&
		(m.weekday == 0 || m.day != 0 || m.weekday == int(date.Weekday())+1)
}

// searchDays covers the longest wait for a 29 February.
const searchDays = 9 * 366

// from returns the first occurrence on or after now's day that comes after the bound.
func (m moment) from(now, bound time.Time) (time.Time, bool) {
	if m.zone != nil {
		now = now.In(m.zone)
	}
	if m.dated() {
		t := wall(m.year, time.Month(m.month), m.day, m.seconds, now.Location())
		return t, t.After(bound)
	}
	for i := range searchDays {
		if date := dayAfter(now, i); m.fits(date) {
			if t := wall(date.Year(), date.Month(), date.Day(), m.seconds, now.Location()); t.After(bound) {
				return t, true
			}
		}
	}
	return time.Time{}, false
}

// next returns the first occurrence after now.
func (m moment) next(now time.Time) (time.Time, bool) { return m.from(now, now) }

// current returns today's occurrence, past or not, or else the next.
func (m moment) current(now time.Time) time.Time {
	t, _ := m.from(now, time.Time{})
	return t
}

// dayAfter is the calendar date n days after t's, in UTC, where days have one length.
func dayAfter(t time.Time, n int) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day()+n, 0, 0, 0, 0, time.UTC)
}

// Bind implements bind.Binder.
func (m *moment) Bind(v value.Value) error {
	text, isText := v.(string)
	if parsed, ok := parseMoment(text); isText && ok {
		*m = parsed
		return nil
	}
	return fmt.Errorf("must be a quoted time such as '5:00pm', 'Monday 17:00' or '2027-01-05 17:00', not %s", value.Repr(v))
}

func parseMoment(text string) (m moment, ok bool) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		_, offset := t.Zone()
		m = momentOf(t)
		m.zone = time.FixedZone("", offset)
		return m, true
	}
	text = strings.ToLower(strings.ReplaceAll(text, ",", " "))
	if len(text) > 11 && text[4] == '-' && text[10] == 't' {
		text = text[:10] + " " + text[11:]
	}
	words := strings.Fields(strings.NewReplacer(" am", "am", " pm", "pm").Replace(text))
	for _, word := range words {
		if !m.take(word) {
			return m, false
		}
	}
	// 2000 was a leap year, so it has every date.
	date := time.Date(cmp.Or(m.year, 2000), time.Month(max(m.month, 1)), max(m.day, 1), 0, 0, 0, 0, time.UTC)
	return m, len(words) > 0 && date.Day() == max(m.day, 1) && (m.month != 0) == (m.day != 0) && (m.year == 0 || m.month != 0)
}

func momentOf(t time.Time) moment {
	return moment{year: t.Year(), month: int(t.Month()), day: t.Day(), seconds: t.Hour()*3600 + t.Minute()*60 + t.Second()}
}

func (m *moment) take(word string) bool {
	for _, layout := range []string{"15:04", "15:04:05", "3pm", "3:04pm", "3:04:05pm"} {
		if t, err := time.Parse(layout, word); err == nil {
			m.seconds = momentOf(t).seconds
			return true
		}
	}
	for _, layout := range []string{"2006-1-2", "2006/1/2", "1/2/2006", "2/1/2006", "1-2-2006"} {
		if t, err := time.Parse(layout, word); err == nil {
			m.year, m.month, m.day = t.Year(), int(t.Month()), t.Day()
			return true
		}
	}
	n, err := strconv.Atoi(strings.TrimRight(word, "stndrh"))
	switch weekday, month := nameIndex(weekdayNames, word), nameIndex(monthNames, word); {
	case weekday >= 0:
		m.weekday = weekday + 1
	case month >= 0:
		m.month = month + 1
	case word == "utc" || word == "gmt":
		m.zone = time.UTC
	case err == nil && n >= 1 && n <= 31:
		m.day = n
	case err == nil && n >= 1970 && n <= 9999:
		m.year = n
	default:
		return word == "at" || word == "on"
	}
	return true
}

const (
	weekdayNames = "sunday monday tuesday wednesday thursday friday saturday"
	monthNames   = "january february march april may june july august september october november december"
)

// nameIndex finds a name by its first three letters or more.
func nameIndex(names, word string) int {
	return slices.IndexFunc(strings.Fields(names), func(name string) bool { return len(word) >= 3 && strings.HasPrefix(name, word) })
}

// parseFormatted is Python's strptime, for the directives that a date needs.
func parseFormatted(text, format string) (moment, error) {
	layout := strings.NewReplacer("%Y", "2006", "%y", "06", "%m", "1", "%d", "2", "%H", "15", "%I", "3", "%M", "04", "%S", "05",
		"%p", "PM", "%b", "Jan", "%B", "January", "%a", "Mon", "%A", "Monday").Replace(format)
	t, err := time.Parse(layout, text)
	if err != nil || t.Year() == 0 {
		return moment{}, fmt.Errorf("'once' must be a date in the form %s, not '%s'", format, text)
	}
	return momentOf(t), nil
}
