package check

import (
	"regexp"
	"slices"
	"testing"

	"salt/state/sls"
	"salt/state/yaml"
)

func FuzzUnrenderedFiles(f *testing.F) {
	f.Add("{{ name }}-conf:\n  file.managed:\n    - name: '/etc/{{ name }}'\nvim: pkg.installed\n", "app")
	f.Add("__virtualname__ = 'pkg'\r\ndef list_(a):\n", "list")
	plain := regexp.MustCompile(`^\w+$`)
	f.Fuzz(func(t *testing.T, text, name string) {
		if loaded, err := yaml.Load(text); err == nil {
			isData(loaded)
			isReaction(&rendering{file: sls.File{Value: loaded}})
		}
		isSlip(text, name)
		mayDeclare(text, name)
		if !plain.MatchString(name) {
			return
		}
		if !mayDeclare(text+"\n"+name+":\n", name) {
			t.Fatalf("the ID %s was not seen after %q", name, text)
		}
		if _, functions := pythonNames("file", text+"\ndef "+name+"():\n"); !slices.Contains(functions, name) {
			t.Fatalf("the function %s was not seen after %q", name, text)
		}
	})
}
