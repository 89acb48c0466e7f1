package yaml_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"salt/state/merge"
	"salt/state/value"
	"salt/state/yaml"
)

// awkwardText is made of the pieces that YAML gives a meaning to.
func awkwardText() *rapid.Generator[string] {
	pieces := strings.Split("a| |\n|\t|: |- |#|'|\"|\\|[|]|{|}|,|&x|*x|!|? |>|~|yes|0|1.5|é|🙂|\x07|\u0085|\u2028|\u2029|\ufeff|\r|---|<<|word word ", "|")
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 30), func(parts []string) string { return strings.Join(parts, "") })
}

func drawValue(t *rapid.T, depth int) value.Value {
	switch kind := rapid.IntRange(0, 7).Draw(t, "kind"); {
	case kind == 0 && depth < 4:
		l := value.NewList()
		for range rapid.IntRange(0, 4).Draw(t, "items") {
			l.Append(drawValue(t, depth+1))
		}
		return l
	case kind == 1 && depth < 4:
		d := value.NewDict()
		for range rapid.IntRange(0, 4).Draw(t, "keys") {
			d.Set(awkwardText().Draw(t, "key"), drawValue(t, depth+1))
		}
		return d
	case kind == 2:
		return rapid.Int().Draw(t, "int")
	case kind == 3:
		return rapid.Float64().Draw(t, "float")
	case kind == 4:
		return rapid.SampledFrom([]value.Value{nil, true, false, value.Bytes("\xff\x00")}).Draw(t, "other")
	}
	return awkwardText().Draw(t, "text")
}

func TestDumpThenLoadIsTheIdentity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := drawValue(t, 0)
		text, err := yaml.Dump(v, yaml.Style{Layout: yaml.Layout(rapid.IntRange(0, 2).Draw(t, "layout")), Width: 30})
		if err != nil {
			t.Fatal(err)
		}
		if loaded, err := yaml.Load(text); err != nil || value.Repr(loaded) != value.Repr(v) {
			t.Fatalf("%s was dumped as %q, which loads as %s, %v", value.Repr(v), text, value.Repr(loaded), err)
		}
	})
}

func checkFaultHasALine(t interface{ Fatalf(string, ...any) }, text string) {
	if _, err := yaml.LoadDocument(text, yaml.Options{}); err != nil {
		if fault, ok := errors.AsType[*yaml.Error](err); !ok || fault.Line < 1 {
			t.Fatalf("%q: %v", text, err)
		}
	}
}

func TestEveryFaultHasALine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { checkFaultHasALine(t, awkwardText().Draw(t, "text")) })
}

func FuzzLoad(f *testing.F) {
	f.Add("a: &x\n  - b: [1, {c: \"d\\n\"}]\n  - |+\n    e\n? f\n: !!str 'g'\n<<: {h: *x}\n")
	f.Add("a: !aggregate {b: !aggregate 1}\n!reset a: [1:30, 0x1f, -.5e+3, !!binary AA==, !!omap [c: >-\n  d]]\n")
	f.Fuzz(func(t *testing.T, text string) {
		checkFaultHasALine(t, text)
		yaml.Argument(text)
		if doc, err := yaml.LoadDocument(text, yaml.Options{Aggregates: merge.Aggregates{}}); err == nil {
			if _, err := yaml.Dump(doc.Value, yaml.Style{}); err != nil {
				t.Fatal(err)
			}
		}
		loaded, err := yaml.Load(text)
		if err != nil || strings.Contains(text, "!!omap") || strings.Contains(text, "!!pairs") { // their tuples come back as lists
			return
		}
		for _, style := range []yaml.Style{{}, {Layout: yaml.Flow, Width: 10, ASCII: true}, {Quote: '>', Width: 10}, {Quote: '\'', Indent: 4}} {
			dumped, _ := yaml.Dump(loaded, style)
			if again, err := yaml.Load(dumped); err != nil || value.Repr(again) != value.Repr(loaded) {
				t.Fatalf("%s was dumped as %q, which loads as %s, %v", value.Repr(loaded), dumped, value.Repr(again), err)
			}
		}
	})
}

func BenchmarkLoad5000States(b *testing.B) {
	var text strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&text, "/srv/site/file%d.conf:\n  file.managed:\n    - user: root\n    - mode: '0644'\n"+
			"    - contents: the text of file number %[1]d\n    - require:\n      - file: /srv/site/base%[1]d\n", i)
	}
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		if _, err := yaml.LoadDocument(text.String(), yaml.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAliasesAreCountedInBytes(t *testing.T) {
	text := func(aliases int) string {
		return "a: &a [" + strings.Repeat("x", 1<<20) + "]\nb: [" + strings.Repeat("*a,", aliases) + "]"
	}
	if _, err := yaml.Load(text(60)); err != nil {
		t.Error(err)
	}
	if _, err := yaml.Load(text(70)); err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Error("got", err)
	}
	if _, err := yaml.LoadDocument(text(2), yaml.Options{MaxAliased: 1 << 20}); err == nil {
		t.Error("a lower limit was not kept")
	}
}
