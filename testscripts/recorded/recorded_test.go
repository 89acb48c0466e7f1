package recorded

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"salt/state/jmespath"
	"salt/state/value"
	"salt/state/yaml"
)

// answer is Python's, as repr or a dump gives it. It is nil where Python fails.
type answer struct {
	Input               string
	Answer, Block, Flow *string
}

func read(t *testing.T, name string) []byte {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func answers(t *testing.T, name string) (all []answer) {
	for line := range strings.Lines(string(read(t, name))) {
		var a answer
		if err := json.Unmarshal([]byte(line), &a); err != nil {
			t.Fatal(err)
		}
		all = append(all, a)
	}
	if len(all) < 100 {
		t.Fatal(name, "has only", len(all), "answers")
	}
	return all
}

func compare(t *testing.T, input string, want *string, got string, err error) {
	t.Helper()
	switch {
	case want == nil && err == nil:
		t.Errorf("%q: got %q, where Python fails", input, got)
	case want != nil && err != nil:
		t.Errorf("%q: %v, where Python gives %q", input, err, *want)
	case want != nil && got != *want:
		t.Errorf("%q: got %q, want %q", input, got, *want)
	}
}

func TestYAMLLoadsAndDumpsAsPyYAML(t *testing.T) {
	for _, a := range answers(t, "yaml.jsonl") {
		loaded, err := yaml.Load(a.Input)
		if strings.Contains(a.Input, "<<: [*x, *y]") {
			// Salt refuses a key that two merged dicts have. We take the first, as YAML and PyYAML itself do.
			compare(t, a.Input, new("{'b': 1, 'd': 3}"), value.Repr(loaded.(*value.Dict).Get("e")), err)
			continue
		}
		compare(t, a.Input, a.Answer, value.Repr(loaded), err)
		if err != nil || a.Answer == nil {
			continue
		}
		for layout, want := range map[yaml.Layout]*string{yaml.LayoutOf(false): a.Block, yaml.Flow: a.Flow} {
			text, err := yaml.Dump(loaded, yaml.Style{Layout: layout})
			compare(t, "the dump of "+a.Input, want, text, err)
		}
	}
}

func TestJMESPathSearchesAsPython(t *testing.T) {
	document, err := value.ParseJSON(read(t, "document.json"))
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range answers(t, "jmespath.jsonl") {
		found, err := jmespath.Search(a.Input, document)
		compare(t, a.Input, a.Answer, value.Repr(found), err)
	}
}
