package filters

import (
	"slices"

	"salt/state/jinja"
	"salt/state/value"
)

// setFilters treat lists as sets that keep the order of first appearance.
func setFilters() table {
	return table{
		"union":      setOperation(func(a, b []value.Value) []value.Value { return slices.Concat(a, b) }),
		"intersect":  setOperation(func(a, b []value.Value) []value.Value { return sift(a, b, true) }),
		"difference": setOperation(func(a, b []value.Value) []value.Value { return sift(a, b, false) }),
		"symmetric_difference": setOperation(func(a, b []value.Value) []value.Value {
			return slices.Concat(sift(a, b, false), sift(b, a, false))
		}),
		"compare_lists":    compareLists,
		"compare_dicts":    compareDicts,
		"exactly_one_true": func(c *jinja.Call) value.Value { return countTrue(c.Items("iterable")) == 1 },
		"exactly_n_true":   func(c *jinja.Call) value.Value { return countTrue(c.Items("iterable")) == c.OptionalInt("amount", 1) },
		"substring_in_list": func(c *jinja.Call) value.Value {
			part := c.Arg("string_to_search_for")
			return slices.ContainsFunc(c.Items("list_to_search"), func(item value.Value) bool { return jinja.Contains(item, part) })
		},
	}
}

func setOperation(combine func(a, b []value.Value) []value.Value) jinja.Func {
	return func(c *jinja.Call) value.Value {
		return value.NewList(jinja.Distinct(combine(c.Items("lst1"), c.Items("lst2")), func(v value.Value) value.Value { return v })...)
	}
}

// sift returns the items that are, or are not, among others.
func sift(items, others []value.Value, among bool) []value.Value {
	index := value.SetOf(others)
	return slices.DeleteFunc(slices.Clone(items), func(item value.Value) bool { return index.Has(item) != among })
}

func countTrue(items []value.Value) int {
	count := 0
	for _, item := range items {
		if jinja.Truthy(item) {
			count++
		}
	}
	return count
}

func compareLists(c *jinja.Call) value.Value {
	before, after, changes := c.Items("old"), c.Items("new"), value.NewDict()
	if added := sift(after, before, false); len(added) > 0 {
		changes.Set("new", value.NewList(added...))
	}
	if removed := sift(before, after, false); len(removed) > 0 {
		changes.Set("old", value.NewList(removed...))
	}
	return changes
}

func compareDicts(c *jinja.Call) value.Value {
	before, after, changes := c.Dict("old"), c.Dict("new"), value.NewDict()
	for key, v := range after.All() {
		if old, had := before.Lookup(key); !had {
			changes.Set(key, value.NewDict("old", "", "new", v))
		} else if !value.Equal(old, v) {
			changes.Set(key, value.NewDict("old", old, "new", v))
		}
	}
	for key, old := range before.All() {
		if !after.Has(key) {
			changes.Set(key, value.NewDict("new", "", "old", old))
		}
	}
	return changes
}
