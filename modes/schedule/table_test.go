package schedule

import (
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"salt/state/value"
	"salt/state/yaml"
)

func mustEntry(t rapid.TB, text string) *entry {
	definition, err := yaml.Load("{function: test.ping, " + text + "}")
	if err != nil {
		t.Fatal(err)
	}
	e, err := parseEntry("job", definition, nil, value.NewDict("tea", "4pm"))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func clock(t rapid.TB, zone, text string) time.Time {
	loc, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	at, err := time.ParseInLocation("2006-01-02 15:04", text, loc)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

// runs plays a table on a fake clock, and returns when it started a job.
func runs(tb *table, now, end time.Time) (started []time.Time) {
	for {
		at, ok := tb.wake(now)
		if !ok || at.After(end) {
			return started
		} else if at.After(now) {
			now = at.In(now.Location())
		}
		for range tb.take(now) {
			started = append(started, now)
		}
	}
}

func half() float64 { return 0.5 }

func TestRuns(t *testing.T) {
	// New York's clocks go forward on 14 March 2027 and back on 7 November, Berlin's on 28 March and 31 October.
	for _, c := range []struct{ job, zone, from, to, want string }{
		{"when: '2:30am'", "America/New_York", "2027-03-13 00:00", "2027-03-15 12:00", "13 02:30 EST, 14 03:00 EDT, 15 02:30 EDT"},
		{"cron: '30 2 * * *'", "Europe/Berlin", "2027-03-27 12:00", "2027-03-29 12:00", "28 03:00 CEST, 29 02:30 CEST"},
		{"cron: '30 1 * * *'", "America/New_York", "2027-11-07 00:00", "2027-11-08 12:00", "07 01:30 EDT, 08 01:30 EST"},
		{"when: '2:30'", "Europe/Berlin", "2027-10-31 00:00", "2027-11-01 12:00", "31 02:30 CEST, 01 02:30 CET"},
		{"cron: '30 * * * *'", "America/New_York", "2027-11-07 00:40", "2027-11-07 02:40", "07 01:30 EDT, 07 01:30 EST, 07 02:30 EST"},
		{"days: 1", "America/New_York", "2027-03-13 12:00", "2027-03-15 00:00", "14 13:00 EDT"},
		{"when: ['Monday 5:00pm', tea]", "UTC", "2027-01-03 17:00", "2027-01-05 17:30", "04 16:00 UTC, 04 17:00 UTC, 05 16:00 UTC"},
		{"when: 'Jan 5th, 2027 3 PM'", "UTC", "2027-01-01 00:00", "2029-01-01 00:00", "05 15:00 UTC"},
		{"when: '2027-01-05T12:00:00Z'", "Europe/Berlin", "2027-01-01 00:00", "2029-01-01 00:00", "05 13:00 CET"},
		{"once: '2027-01-05T08:00:00'", "UTC", "2027-01-01 00:00", "2029-01-01 00:00", "05 08:00 UTC"},
		{"once: '5/1/27 08', once_fmt: '%d/%m/%y %H'", "UTC", "2027-01-06 00:00", "2029-01-01 00:00", ""},
		{"cron: '0 0 29 feb *'", "UTC", "2027-01-01 00:00", "2030-01-01 00:00", "29 00:00 UTC"},
		{"cron: '0 0 L * sun'", "UTC", "2027-04-20 00:00", "2027-05-03 00:00", "25 00:00 UTC, 30 00:00 UTC, 02 00:00 UTC"},
		{"cron: '0 0 31 2 *'", "UTC", "2027-01-01 00:00", "2030-01-01 00:00", ""},
		{"hours: 1, run_on_start: true, splay: 1200", "UTC", "2027-01-01 00:00", "2027-01-01 02:30", "01 00:00 UTC, 01 01:10 UTC, 01 02:20 UTC"},
		{"hours: 4, range: {start: 8am, end: 12pm}", "UTC", "2027-01-01 00:00", "2027-01-02 07:00", "01 08:00 UTC, 01 12:00 UTC"},
		{"hours: 6, range: {start: 10pm, end: 7am, invert: true}", "UTC", "2027-01-01 00:00", "2027-01-02 07:00", "01 12:00 UTC, 01 18:00 UTC"},
		{"when: 2pm, skip_during_range: {start: 1pm, end: 3pm}, run_after_skip_range: true", "UTC", "2027-01-01 00:00", "2027-01-02 00:00", "01 15:00 UTC"},
		{"days: 1, after: 1/2/2027 1am, until: '2027-01-05'", "UTC", "2027-01-01 00:00", "2027-01-09 00:00", "03 00:00 UTC, 04 00:00 UTC"},
		{"hours: 1, enabled: false", "UTC", "2027-01-01 00:00", "2027-01-02 00:00", ""},
	} {
		from, tb := clock(t, c.zone, c.from), &table{share: half}
		tb.replace([]*entry{mustEntry(t, c.job)}, from)
		var got []string
		for _, at := range runs(tb, from, clock(t, c.zone, c.to)) {
			got = append(got, at.Format("02 15:04 MST"))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s\n got %v\nwant %s", c.job, got, c.want)
		}
	}
}

func TestRestartsAndRefreshesChangeNoRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job := rapid.SampledFrom([]string{"hours: 7", "days: 1, splay: 600", "cron: '30 1,2 * * *'", "when: '1:30am', splay: 7000", "cron: '*/20 * * * *'"}).Draw(t, "job")
		now := clock(t, "America/New_York", rapid.SampledFrom([]string{"2027-03-12 09:00", "2027-11-05 09:00"}).Draw(t, "start"))
		steady, disturbed := &table{share: half}, &table{share: half}
		steady.replace([]*entry{mustEntry(t, job)}, now)
		disturbed.replace([]*entry{mustEntry(t, job)}, now)
		var want, got []time.Time
		for _, minutes := range rapid.SliceOfN(rapid.IntRange(1, 900), 1, 12).Draw(t, "lives") {
			end := now.Add(time.Duration(minutes) * time.Minute)
			want, got = append(want, runs(steady, now, end)...), append(got, runs(disturbed, now, end)...)
			if now = end; rapid.Bool().Draw(t, "restart") {
				disturbed = &table{share: half, earlier: disturbed.turns()}
			}
			disturbed.replace([]*entry{mustEntry(t, job)}, now)
		}
		if !slices.EqualFunc(got, want, time.Time.Equal) {
			t.Fatalf("got %v\nwant %v", got, want)
		}
	})
}

func TestAfterAnOutageOnlyAnIntervalCatchesUp(t *testing.T) {
	for job, want := range map[string]int{"hours: 2": 1, "when: 1am, splay: 60": 0} {
		now, tb := clock(t, "UTC", "2027-01-01 00:00"), &table{share: half}
		tb.replace([]*entry{mustEntry(t, job)}, now)
		now, tb = now.Add(9*time.Hour), &table{share: half, earlier: tb.turns()}
		tb.replace([]*entry{mustEntry(t, job)}, now)
		if got := runs(tb, now, now.Add(time.Hour)); len(got) != want {
			t.Errorf("%s ran at %v, want %d runs", job, got, want)
		}
	}
}

func TestFaultyTimingsAreRefused(t *testing.T) {
	for _, text := range []string{
		"when: soon", "when: 1020", "when: 'Feb 30 1pm'", "cron: '* * *'", "cron: '60 * * * *'", "cron: '*/0 * * * *'", "cron: '0-sun * * * *'", "seconds: -1",
		"seconds: 5, cron: '@daily'", "once: tomorrow", "seconds: 5, splay: {start: 9, end: 1}", "seconds: 5, range: {start: 1pm}",
		"seconds: 5, skip_explicit: [{time: '2027-01-05T08:00:00'}]",
	} {
		definition, _ := yaml.Load("{function: test.ping, " + text + "}")
		if _, err := parseEntry("job", definition, nil, nil); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

// FuzzTiming checks that whatever timing is accepted moves forward, so that no job can spin.
func FuzzTiming(f *testing.F) {
	f.Add("*/5 1-3,7 L jan-mar mon-sun", uint32(1805000000))
	f.Add("Monday Jan 5th, 2027 3:04 pm utc", uint32(1700000000))
	f.Add("2027-01-05T12:00:00+02:00", uint32(1700000000))
	zone := clock(f, "America/New_York", "2027-01-01 00:00").Location()
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		now, span := time.Unix(int64(seconds), 0).In(zone), value.NewDict("start", "1am", "end", text)
		for _, timing := range [][]value.Value{
			{"cron", text}, {"when", text}, {"once", text}, {"seconds", text}, {"once", "2027", "once_fmt", text},
			{"hours", 1, "range", span, "until", text}, {"hours", 1, "skip_during_range", span, "run_after_skip_range", true},
		} {
			e, err := parseEntry("job", value.NewDict(append(timing, "function", "test.ping")...), nil, nil)
			if err != nil {
				continue
			}
			tb, at := &table{share: half}, now
			tb.replace([]*entry{e}, now)
			for range 3 {
				next, comes := tb.wake(at)
				if !comes {
					break
				} else if !next.After(at) {
					t.Fatalf("%v: the turn after %v is %v", timing, at, next)
				}
				at = next.In(zone)
				tb.take(at)
			}
		}
	})
}
