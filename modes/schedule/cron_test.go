package schedule

import (
	"testing"
	"time"
)

func TestCronForms(t *testing.T) {
	now := time.Date(2027, time.January, 5, 12, 0, 0, 0, time.UTC) // a Tuesday
	for expression, want := range map[string]string{
		"0 3 * * sat#1":     "2027-02-06 03:00",
		"0 3 * * 7#2":       "2027-01-10 03:00",
		"0 3 * * L5":        "2027-01-29 03:00",
		"0 3 ? * 5L":        "2027-01-29 03:00",
		"0 3 * * L5,mon#2":  "2027-01-11 03:00",
		"0 3 * feb mon#5":   "2044-02-29 03:00",
		"0 3 * * sat-mon":   "2027-01-09 03:00",
		"0 22-2 6 * *":      "2027-01-06 00:00",
		"0 3 * * sat#6":     "",
		"0 3 * * L":         "",
		"0 3 * * mon-never": "",
	} {
		var c cron
		got := ""
		if c.Bind(expression) == nil {
			at, _ := c.next(now)
			got = at.Format("2006-01-02 15:04")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", expression, got, want)
		}
	}
}
