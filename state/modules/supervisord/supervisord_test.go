package supervisord

import (
	"testing"

	"salt/state/localfs"
)

func FuzzStatus(f *testing.F) {
	f.Add("web:one   RUNNING   pid 1, uptime 0:00:01\njob FATAL Exited too quickly\n")
	f.Add("unix:///run/supervisor.sock no such file\n")
	f.Fuzz(func(t *testing.T, out string) {
		if all, ok := parseStatus(out); ok && len(all) != len(localfs.Lines(out)) {
			t.Errorf("%q reads as %+v", out, all)
		}
	})
}
