package cmd

import (
	"strings"
	"testing"

	"salt/state/function"
)

func FuzzStateful(f *testing.F) {
	f.Add("working\nchanged=yes comment='it is done'\n")
	f.Add(`{"changed": true, "comment": "a"}`)
	f.Fuzz(func(t *testing.T, stdout string) {
		said, rest, err := parseStateful(stdout)
		if (err == nil) != (said != nil) || !strings.HasPrefix(stdout, rest) {
			t.Errorf("%q reads as %v, %q, %v", stdout, said, rest, err)
		}
		if outcome := interpret(Report{Stdout: stdout}); stdout != "" && err != nil && outcome.Verdict != function.Failure {
			t.Errorf("%q cannot be read, but succeeds", stdout)
		}
	})
}
