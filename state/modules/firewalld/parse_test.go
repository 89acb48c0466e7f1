package firewalld

import (
	"testing"
)

func FuzzInfo(f *testing.F) {
	f.Add("public\n  ports: 22/tcp 80-90/tcp\n  forward-ports: \n\tport=1:proto=tcp:toport=2:toaddr=\n", "1-85/tcp")
	f.Fuzz(func(t *testing.T, text, port string) {
		describeZones(text)
		describeForwards(text)
		open := parseInfo(text)["ports"]
		open = append(open, uncovered([]string{port}, open)...)
		if left := uncovered([]string{port}, open); len(left) > 0 {
			t.Errorf("%q of %q is still not among %q", left, port, open)
		}
	})
}
