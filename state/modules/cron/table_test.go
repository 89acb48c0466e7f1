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
