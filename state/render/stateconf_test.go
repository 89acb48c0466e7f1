package render

import (
	"strings"
	"testing"

	"salt/state/sls"
	"salt/state/value"
	"salt/state/yaml"
)

func FuzzStateconf(f *testing.F) {
	f.Add("editors.vim", "os", `include: [.a, ..b]
exclude: [sls: .c]
extend:
  .a::x: {stateconf.set: [k: v]}
.vim: pkg.installed
.conf:
  file.managed: [require: [pkg: .vim], watch_in: [service: ..b::y]]
`)
	f.Fuzz(func(t *testing.T, name, flags, text string) {
		loaded, _ := yaml.Load(text)
		high, isDict := loaded.(*value.Dict)
		if !isDict || name == "" || strings.HasPrefix(name, ".") {
			return
		}
		s := stateconf{Start: ".start", Goal: ".goal", Function: "stateconf.set", sls: name, flags: flags}
		extensions := &stateconfExtensions{}
		extensions.note(s, high.Dict("extend"))
		s.variables(high, extensions)
		rewritten, err := s.rewrite(high)
		if err != nil {
			return
		}
		if rewritten.Len() < high.Len() {
			t.Fatalf("%s lost an ID, and became %s", value.Repr(high), value.Repr(rewritten))
		}
		declared, _ := sls.Declare(sls.File{SLS: name, Value: rewritten})
		sls.Compile(declared, sls.Options{})
	})
}
