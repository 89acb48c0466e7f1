package swarm

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"salt/state/value"
	"salt/testscripts/rig"
)

// pillar is 300 values that every minion shares and 22 of its own, 21 of them secrets.
func pillar() map[string]string {
	var common strings.Builder
	for n := range 20 {
		fmt.Fprintf(&common, "service%d:\n  password: shared-secret-%[1]d\n  settings:\n", n)
		for key := range 14 {
			fmt.Fprintf(&common, "    option%d: value %[1]d of service %d\n", key, n)
		}
	}
	return map[string]string{
		"top.sls":    "base:\n  '*': [common]\n  'G@kernel:Linux and m*': [host]\n",
		"common.sls": common.String(),
		"host.sls": `host:
  name: {{ grains.id }}
  password: {{ grains.id | sha256 }}
  ports:
{%- for n in range(20) %}
    service{{ n }}: {{ 8000 + n }}
{%- endfor %}`,
	}
}

// BenchmarkPillar gives the fleet a pillar, and has its secrets masked.
func BenchmarkPillar(b *testing.B) {
	s := start(b, 1, "pillar_secret_keys", value.NewList("*password*"))
	for name, text := range pillar() {
		rig.Write(b, filepath.Join(s.masters[0].Dir, "pillar", name), text)
	}
	s.grow(*size)
	s.settle()
	s.report("ping", median(s.ping))
	s.measureHighstate()
	s.settle()
	s.measureReturn()
}
