package jmespath_test

import (
	"testing"

	"salt/state/jmespath"
	"salt/state/value"
)

func FuzzSearch(f *testing.F) {
	const sample = `{"a": [{"b": 1, "c": "x"}, {"b": 2.5, "c": null}, [3, [4]]], "d": {"e": "é", "f": true}}`
	for _, expression := range []string{
		"a[?b > `1` || !c].{k: b, l: [c, 'x']} | [::-1]", "sort_by(a[:2], &b)[-1].b", "d.* | map(&to_string(@), @) | join(',', @)",
		`merge(d, {"g": sum(a[].b)}) | keys(@)`, "not_null(max(a[][] | [?type(@) == 'number']), ceil(avg(a[*].b)))",
		"[&a]", "not_null({k: &a})",
	} {
		f.Add(expression, sample)
	}
	f.Fuzz(func(t *testing.T, expression, document string) {
		data, err := value.ParseJSON([]byte(document))
		if err != nil {
			return
		}
		before := value.Repr(data)
		result, err := jmespath.Search(expression, data)
		if _, unfit := value.JSON(result, value.JSONStyle{}); err == nil && unfit != nil {
			t.Errorf("the result is not data: %v", unfit)
		}
		if value.Repr(data) != before {
			t.Error("the search changed its data")
		}
	})
}
