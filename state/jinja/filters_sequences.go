package jinja

import (
	"math/rand/v2"
	"slices"

	"salt/state/value"
)

func sequenceFilters() map[string]Func {
	return map[string]Func{
		"length":  lengthFilter,
		"count":   lengthFilter,
		"list":    func(c *Call) Value { return value.NewList(slices.Clone(c.Items("value"))...) },
		"first":   first,
		"last":    pick(func(n int) int { return n - 1 }),
		"random":  pick(rand.IntN),
		"reverse": reverse,
		"join":    join,
		"batch":   batch,
		"slice":   columns,
		"sum":     sum,
		"items": func(c *Call) Value {
			if len(c.args) == 1 && isUndefined(c.args[0]) {
				c.Rest()
				return Generator(nil)
			}
			return Generator(pairsOf(c.Dict("value")))
		},
	}
}

func lengthFilter(c *Call) Value {
	v := c.Arg("obj")
	n, ok := length(v)
	if !ok {
		requireDefined(v)
		fail("object of type '%s' has no length", value.TypeName(v))
	}
	return n
}

func (c *Call) emptySequence() Value {
	return &Undefined{problem: c.name + "() was given an empty sequence", lenient: c.render.AllowUndefined}
}

// first takes only one item from a generator.
func first(c *Call) Value {
	v := c.Arg("seq")
	items := Items(v)
	if len(items) == 0 {
		return c.emptySequence()
	}
	if generator, ok := v.(*view); ok && generator.kind == generatorKind {
		generator.items = items[1:]
	}
	return items[0]
}

func pick(index func(n int) int) Func {
	return func(c *Call) Value {
		items := c.Items("seq")
		if len(items) == 0 {
			return c.emptySequence()
		}
		return items[index(len(items))]
	}
}

func reverse(c *Call) Value {
	v := c.Arg("value")
	if hasType[string](v) {
		return slice(v, nil, nil, -1)
	}
	items := slices.Clone(Items(v))
	slices.Reverse(items)
	if generator, ok := v.(*view); ok && generator.kind == generatorKind {
		return value.NewList(items...)
	}
	return Generator(items)
}

func join(c *Call) Value {
	items, separator, get := c.Items("value"), c.Optional("d", ""), c.getter(c.Optional("attribute", nil), nil)
	text := Str
	if c.render.Autoescape {
		text = escaped
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(get(item))
		c.render.charge(len(texts[i]))
	}
	return c.Safe(joinTexts(texts, text(separator)))
}

func (c *Call) positive(name string) int {
	n := c.Int(name)
	if n < 1 {
		c.Failf("needs at least 1 for '%s'", name)
	}
	checkItems(n, 1)
	return n
}

func batch(c *Call) Value {
	items, size, filler := c.Items("value"), c.positive("linecount"), c.Optional("fill_with", nil)
	var rows []Value
	for chunk := range slices.Chunk(items, size) {
		row := value.NewList(slices.Clone(chunk)...)
		for filler != nil && len(row.Items) < size {
			row.Append(filler)
		}
		rows = append(rows, c.render.made(row))
	}
	return Generator(rows)
}

func columns(c *Call) Value {
	items, count, filler := c.Items("value"), c.positive("slices"), c.Optional("fill_with", nil)
	size, longer := len(items)/count, len(items)%count
	all := make([]Value, count)
	for i := range all {
		column := value.NewList(slices.Clone(items[i*size+min(i, longer) : (i+1)*size+min(i+1, longer)])...)
		if filler != nil && i >= longer {
			column.Append(filler)
		}
		all[i] = c.render.made(column)
	}
	return Generator(all)
}

func sum(c *Call) Value {
	items, get, total := c.Items("iterable"), c.getter(c.Optional("attribute", nil), nil), c.Optional("start", 0)
	for _, item := range items {
		total = c.render.made(Arithmetic("+", total, get(item)))
	}
	return total
}
