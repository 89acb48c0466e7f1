package sls

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"salt/state/value"
	"salt/state/yaml"
)

func compile(data value.Value) (*Plan, Faults) {
	high, faults := (&Gatherer{AutoOrder: true}).Local(File{SLS: "demo", Value: data})
	plan, more := Compile(high, Options{})
	return plan, append(faults, more...)
}

// Requisites are drawn along a hidden order, so there is never a cycle.
func TestEveryRequisiteIsHonoured(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := rapid.Permutation(strings.Fields("a b c d e f g h")).Draw(t, "hidden order")
		data := value.NewDict()
		for _, id := range slices.Sorted(slices.Values(ids)) {
			order := rapid.SampledFrom([]value.Value{nil, 1, -1, 2.5, "first", "last"}).Draw(t, "order")
			data.Set(id, value.NewDict("test.nop", value.NewList(value.NewDict("order", order))))
		}
		var pairs [][2]string
		for _, key := range rapid.SliceOfDistinct(rapid.SampledFrom(strings.Fields("require watch_any onfail onchanges require_in watch_in prereq prereq_in")), rapid.ID).Draw(t, "kinds") {
			i := rapid.IntRange(0, len(ids)-2).Draw(t, "first")
			first, second := ids[i], ids[rapid.IntRange(i+1, len(ids)-1).Draw(t, "second")]
			writer, named := second, first
			if strings.HasSuffix(key, "_in") != strings.HasPrefix(key, "prereq") {
				writer, named = first, second
			}
			data.Dict(writer).Get("test.nop").(*value.List).Append(value.NewDict(key, value.NewList(value.NewDict("test", named))))
			pairs = append(pairs, [2]string{first, second})
		}
		before := value.Clone(data)
		plan, faults := compile(data)
		if len(faults) > 0 || !value.Equal(before, data) {
			t.Fatalf("faults %v; the data became %s", faults, value.Repr(data))
		}
		var order []string
		for i, step := range plan.Steps {
			if slices.ContainsFunc(step.Requisites, func(r Requisite) bool { return r.Step >= i }) {
				t.Fatalf("%s comes before one of its requisites", step.ID)
			} else if !step.Probe {
				order = append(order, step.ID)
			}
		}
		for _, pair := range pairs {
			if slices.Index(order, pair[0]) > slices.Index(order, pair[1]) || len(order) != len(ids) {
				t.Fatalf("%s must come before %s in %v", pair[0], pair[1], order)
			}
		}
	})
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		"a: {test.nop: [require: [b]]}\nb: {test.nop: [watch: [a]]}":    "test: a [demo] -require-> test: b [demo] -watch-> test: a [demo]",
		"nginx: pkg.installed\nb: {test.nop: [require: [pkg: ngnix]]}":  "Did you mean 'nginx'?",
		"nginx: pkg.installed\nb: {test.nop: [require: [file: nginx]]}": "Did you mean 'pkg: nginx'?",
		"a: {test.nop: [require_in: [pkg: b]]}":                         "Cannot extend ID 'b'",
		"a: {test.nop: [require: [pkg: [b]]]}":                          "must be a string",
		"80: test.nop":                                                  "may need to be quoted",
	} {
		data, _ := yaml.Load(text)
		if _, faults := compile(data); len(faults) != 1 || !strings.Contains(faults[0].Summary, want) {
			t.Errorf("%s\ngot %v, want %q", text, faults, want)
		}
	}
}

func TestAliasedRequisitesStayApart(t *testing.T) {
	data, _ := yaml.Load("a: test.nop\nb: {test.nop: [require: &r [a]]}\nc: {test.nop: [require: *r]}\nd: {test.nop: [require_in: [b]]}")
	plan, _ := compile(data)
	for _, step := range plan.Steps {
		if want := map[string]int{"b": 2, "c": 1}[step.ID]; len(step.Requisites) != want {
			t.Errorf("%s has %d requisites, want %d", step.ID, len(step.Requisites), want)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, key := range append(RequisiteNames(), "names", "name", "order") {
		for _, v := range []string{"[a]", "[{}]", "[test: '*']", "{test: a}", "a", "~", "[[a], {a: [b]}]"} {
			f.Add(fmt.Sprintf("a: {test: [nop, {}]}\nb: {test.nop: [%s: %s]}\nextend: {a: {test: [%[1]s: %s]}}\nexclude: [{}]", key, v))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		data, err := yaml.Load(text)
		if err != nil {
			return
		}
		high, _ := Declare(File{Value: data})
		if plan, faults := Compile(high, Options{}); len(faults) == 0 {
			for i, step := range plan.Steps {
				if slices.ContainsFunc(step.Requisites, func(r Requisite) bool { return r.Step >= i }) {
					t.Fatalf("%s comes before one of its requisites", step.ID)
				}
			}
		}
	})
}
