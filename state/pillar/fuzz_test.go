package pillar

import (
	"testing"

	"salt/state/value"
	"salt/state/yaml"
)

func FuzzStackLayers(f *testing.F) {
	f.Add(`{a: [1, 2], b: {c: 1}}`, `{a: [{__: remove}, 1], b: {__: merge-first, c: [2]}}`)
	f.Add(`{a: {b: 1}}`, `{__: overwrite, '*': [one, {order: 2}, {match: grain}]}`)
	f.Fuzz(func(t *testing.T, lower, upper string) {
		var layers [2]*value.Dict
		for i, text := range []string{lower, upper} {
			document, err := yaml.LoadDocument(text, yaml.Options{MaxAliased: 1 << 16})
			if err != nil {
				return
			}
			layer, _ := document.Value.(*value.Dict)
			layers[i] = layer.Copy()
		}
		for target, body := range layers[1].All() {
			if r, _ := readRule(target, body); len(r.names) > len(value.Listify(body)) {
				t.Fatalf("%s names %q", value.Repr(body), r.names)
			}
		}
		stacked := value.NewDict()
		for _, layer := range layers {
			var err error
			if stacked, err = stackDicts(stacked, layer); err != nil {
				return
			}
		}
		if stacked.Has(strategyKey) {
			t.Fatalf("%q over %q kept its strategy: %s", upper, lower, value.Repr(stacked))
		}
	})
}
