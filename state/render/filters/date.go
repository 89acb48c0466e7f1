package filters

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"salt/state/jinja"
	"salt/state/value"
)

func formatDate(c *jinja.Call) value.Value {
	date, format := c.Optional("date", nil), c.OptionalText("format", "%Y-%m-%d")
	c.CheckText(16 * len(format))
	if date == nil || date == "now" {
		return Strftime(time.Now(), format)
	}
	if seconds, ok := jinja.ParseFloat(date); ok {
		return Strftime(time.UnixMicro(int64(math.Round(seconds*1e6))), format)
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, time.RFC3339, "2006-01-02T15:04:05", "2006/01/02", "Jan 2 2006", "January 2, 2006"} {
		if t, err := time.ParseInLocation(layout, jinja.Str(date), time.Local); err == nil {
			return Strftime(t, format)
		}
	}
	c.Failf("cannot read %.80s as a date; give seconds since 1970, or YYYY-MM-DD HH:MM:SS", value.Repr(date))
	return nil
}

// Strftime formats t as Python does a time without a zone, in the C locale.
func Strftime(t time.Time, format string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(format, "%")
		if out.WriteString(before); !found {
			return out.String()
		}
		rest := strings.TrimLeft(after, "-_0^")
		if rest == "" {
			return out.String() + "%" + after
		}
		flags, text := after[:len(after)-len(rest)], dateField(t, rest[0])
		digits := strings.TrimLeft(text[:max(len(text)-1, 0)], "0 ") + text[max(len(text)-1, 0):]
		switch flags {
		case "-":
			text = digits
		case "_":
			text = fmt.Sprintf("%*s", len(text), digits)
		case "0":
			text = strings.Repeat("0", len(text)-len(digits)) + digits
		case "^":
			text = strings.ToUpper(text)
		}
		out.WriteString(text)
		format = rest[1:]
	}
}

func dateField(t time.Time, letter byte) string {
	layouts := [...]string{
		"Mon", "Monday", "Jan", "Jan", "January", time.ANSIC, "02", "01/02/06", "01/02/06", "_2", time.DateOnly, "15", "03", "002",
		"01", "04", "PM", "pm", "03:04:05 PM", "15:04", "05", time.TimeOnly, time.TimeOnly, "06", "2006",
	}
	if i := strings.IndexByte("aAbhBcdDxeFHIjmMpPrRSTXyY", letter); i >= 0 {
		return t.Format(layouts[i])
	}
	year, week := t.ISOWeek()
	sinceSunday, sinceMonday := int(t.Weekday()), (int(t.Weekday())+6)%7
	numbers := [...]int{t.Year() / 100, year % 100, week, (t.YearDay() + 6 - sinceSunday) / 7, (t.YearDay() + 6 - sinceMonday) / 7}
	if i := strings.IndexByte("CgVUW", letter); i >= 0 {
		return fmt.Sprintf("%02d", numbers[i])
	}
	if i := strings.IndexByte("Guws", letter); i >= 0 {
		return strconv.Itoa([...]int{year, sinceMonday + 1, sinceSunday, int(t.Unix())}[i])
	}
	if i := strings.IndexByte("kl", letter); i >= 0 {
		return fmt.Sprintf("%2d", [...]int{t.Hour(), (t.Hour()+11)%12 + 1}[i])
	}
	if i := strings.IndexByte("%ntzZf", letter); i >= 0 {
		return [...]string{"%", "\n", "\t", "", "", fmt.Sprintf("%06d", t.Nanosecond()/1000)}[i]
	}
	return string([]byte{'%', letter})
}
