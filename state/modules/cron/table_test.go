package cron

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSettingAJobKeepsOtherLinesAndSettles(t *testing.T) {
	line := rapid.SampledFrom([]string{
		"", "# note", "A=1", "B = two words", "1\t2 * * *  tabbed", "@daily other", "#DISABLED#0 0 * * * off", "# x SALT_CRON_IDENTIFIER:other", "junk",
	})
	rapid.Check(t, func(t *rapid.T) {
		before := marker + "\n"
		for _, l := range rapid.SliceOf(line).Draw(t, "lines") {
			before += l + "\n"
		}
		comment := rapid.SampledFrom([]*string{nil, new("one"), new("one\n\n  two\n")}).Draw(t, "comment")
		schedule := rapid.SampledFrom([][]string{{"random", "3:9", "*", "*", "Mon"}, {"@reboot"}}).Draw(t, "schedule")
		j := remarks{Comment: comment}.job(schedule, "run  it", "mine")
		table := parse(before)
		j.set(table)
		table = parse(table.String())
		if done := j.set(table); done != alreadyPresent {
			t.Fatalf("a second time, the job was %s:\n%s", done, table)
		}
		if j.schedule = nil; j.remove(table) != removed || strings.TrimSpace(table.String()) != strings.TrimSpace(before) {
			t.Fatalf("removing it left:\n%s", table)
		}
	})
}

// Reading and writing a crontab keeps every line, and a job that is added is found again.
func FuzzTable(f *testing.F) {
	f.Add("A=1\n# note\n# a SALT_CRON_IDENTIFIER:b\n#DISABLED#1\t2 * * * c\n@daily d\njunk\n", "one\ntwo")
	f.Add("", " ")
	f.Fuzz(func(t *testing.T, below, comment string) {
		if strings.Contains(below+comment, "\r") {
			return
		}
		text := tidy("above\n" + marker + "\n" + below)
		table := parse(text)
		if table.String() != text {
			t.Fatalf("%q became %q", text, table)
		}
		j := remarks{Comment: &comment}.job([]string{"@daily"}, "run", "mine")
		j.set(table)
		if strings.Count(below, "mine")+strings.Count(below, "run") < 2 && j.set(parse(table.String())) != alreadyPresent {
			t.Errorf("the job does not settle in %q", table)
		}
	})
}
