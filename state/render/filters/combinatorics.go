package filters

import (
	"slices"

	"salt/state/jinja"
	"salt/state/value"
)

// combinatoricFilters come from Python's itertools.
func combinatoricFilters() table {
	return table{
		"zip":         func(c *jinja.Call) value.Value { return zip(c, slices.Min[[]int], nil) },
		"zip_longest": func(c *jinja.Call) value.Value { return zip(c, slices.Max[[]int], c.Keyword("fillvalue", nil)) },
		"compress":    compress,
		"product":     product,

		"permutations": arrangements(func(chosen []int, i int) bool { return !slices.Contains(chosen, i) }),
		"combinations": arrangements(func(chosen []int, i int) bool { return len(chosen) == 0 || i > chosen[len(chosen)-1] }),
		"combinations_with_replacement": arrangements(func(chosen []int, i int) bool {
			return len(chosen) == 0 || i >= chosen[len(chosen)-1]
		}),
	}
}

func iterables(c *jinja.Call) [][]value.Value {
	all := [][]value.Value{c.Items("iterable")}
	for _, iterable := range c.Rest() {
		all = append(all, jinja.Items(iterable))
	}
	return all
}

func zip(c *jinja.Call, lengthOf func([]int) int, filler value.Value) value.Value {
	columns := iterables(c)
	lengths := make([]int, len(columns))
	for i, column := range columns {
		lengths[i] = len(column)
	}
	c.CheckItems(lengthOf(lengths) * len(columns))
	rows := make([]value.Value, lengthOf(lengths))
	for i := range rows {
		row := make(value.Tuple, len(columns))
		for j, column := range columns {
			if row[j] = filler; i < len(column) {
				row[j] = column[i]
			}
		}
		rows[i] = row
	}
	return jinja.Generator(rows)
}

func compress(c *jinja.Call) value.Value {
	items, selectors := c.Items("data"), c.Items("selectors")
	var kept []value.Value
	for i := range min(len(items), len(selectors)) {
		if jinja.Truthy(selectors[i]) {
			kept = append(kept, items[i])
		}
	}
	return jinja.Generator(kept)
}

func product(c *jinja.Call) value.Value {
	return tuples(c, iterables(c), c.OptionalInt("repeat", 1), func([]int, int) bool { return true })
}

func arrangements(fits func(chosen []int, i int) bool) jinja.Func {
	return func(c *jinja.Call) value.Value {
		items := c.Items("iterable")
		return tuples(c, [][]value.Value{items}, c.OptionalInt("r", len(items)), fits)
	}
}

// tuples lists every way to take one item from each of the pools, repeated, in which each index fits those before it.
func tuples(c *jinja.Call, pools [][]value.Value, repeat int, fits func(chosen []int, i int) bool) value.Value {
	if repeat < 0 || repeat > value.MaxDepth || len(pools) > value.MaxDepth {
		c.Failf("takes from 0 to %d items at a time", value.MaxDepth)
	}
	pools = slices.Repeat(pools, repeat)
	var all []value.Value
	var extend func(chosen []int)
	tried := 0
	extend = func(chosen []int) {
		tried++
		if c.CheckItems(max(tried, len(all)*len(pools))); len(chosen) == len(pools) {
			tuple := make(value.Tuple, len(pools))
			for i, pick := range chosen {
				tuple[i] = pools[i][pick]
			}
			all = append(all, tuple)
			return
		}
		for i := range pools[len(chosen)] {
			if fits(chosen, i) {
				extend(append(chosen, i))
			}
		}
	}
	extend(nil)
	return jinja.Generator(all)
}
