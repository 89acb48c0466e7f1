package beacons

import (
	"testing"

	"salt/state/value"
	"salt/state/yaml"
)

// A beacon is restarted when its configuration differs from the one that it began with, so reading must not change it.
func FuzzConfiguration(f *testing.F) {
	f.Add(`[files: {/etc: {mask: [modify], exclude: [/etc/a, {'b$': {regex: true}}]}}, coalesce: true]`)
	f.Add(`[/: 90%, percent: 5, averages: {1m: [0, 4]}, processes: {a: running}]`)
	f.Add(`[file: /log, tags: {a: {regex: x+}}, services: {a: {delay: 2}, b: null}]`)
	f.Fuzz(func(t *testing.T, text string) {
		document, err := yaml.LoadDocument(text, yaml.Options{MaxAliased: 1 << 16})
		if err != nil {
			return
		}
		before := value.Repr(document.Value)
		for name, build := range makers() {
			settings, err := flatten(document.Value)
			if err != nil {
				return
			}
			if sensor, err := build(settings); err == nil && sensor == nil || value.Repr(document.Value) != before {
				t.Fatalf("%s read %s as %v, and left %s", name, before, sensor, value.Repr(document.Value))
			}
		}
	})
}
