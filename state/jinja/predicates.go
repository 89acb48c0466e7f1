package jinja

import (
	"math/big"
	"strings"

	"salt/state/value"
)

// tests returns what may follow "is".
func tests() map[string]Func {
	table := map[string]Func{
		"defined":   is(func(v Value) bool { return !isUndefined(v) }),
		"undefined": is(isUndefined),
		"none":      is(func(v Value) bool { return v == nil }),
		"boolean":   is(hasType[bool]),
		"true":      is(func(v Value) bool { return hasType[bool](v) && Truthy(v) }),
		"false":     is(func(v Value) bool { return hasType[bool](v) && !Truthy(v) }),
		"integer":   is(func(v Value) bool { return hasType[int](v) || hasType[*big.Int](v) }),
		"float":     is(hasType[float64]),
		"number":    is(func(v Value) bool { _, ok := value.Float(v); return ok }),
		"string":    is(hasType[string]),
		"mapping":   is(hasType[*value.Dict]),
		"iterable":  is(Iterable),
		"sequence":  is(isSequence),
		"callable":  is(func(v Value) bool { return hasType[callable](v) || isUndefined(v) }),
		"escaped":   func(c *Call) Value { return hasType[markup](c.marked("value")) },
		"lower":     inCase(strings.ToLower),
		"upper":     inCase(upper),
		"odd":       is(func(v Value) bool { return equal(Arithmetic("%", v, 2), 1) }),
		"even":      is(func(v Value) bool { return equal(Arithmetic("%", v, 2), 0) }),
		"sameas":    func(c *Call) Value { return identical(c.Arg("value"), c.Arg("other")) },
		"filter":    func(c *Call) Value { return c.render.Library.Filters[c.Str("value")] != nil },
		"test":      func(c *Call) Value { return c.render.Library.Tests[c.Str("value")] != nil },
		"in":        func(c *Call) Value { return compare("in", c.Arg("value"), c.Arg("seq")) },

		"divisibleby": func(c *Call) Value { return equal(Arithmetic("%", c.Arg("value"), c.Arg("num")), 0) },
	}
	for _, spellings := range []string{"== eq equalto", "!= ne", "< lt lessthan", "<= le", "> gt greaterthan", ">= ge"} {
		names := strings.Fields(spellings)
		for _, name := range names {
			table[name] = func(c *Call) Value { return compare(names[0], c.Arg("value"), c.Arg("other")) }
		}
	}
	return table
}

func is(holds func(Value) bool) Func { return func(c *Call) Value { return holds(c.Arg("value")) } }

func hasType[T any](v Value) bool {
	_, ok := v.(T)
	return ok
}

func isSequence(v Value) bool {
	if v, ok := v.(*view); ok {
		return v.bounds != nil
	}
	_, sized := length(v)
	return sized && !hasType[*loop](v)
}

// identical is Python's "is", taking equal immutable values of one type for the same object.
func identical(x, y Value) bool {
	if hasType[value.Tuple](x) || hasType[value.Tuple](y) {
		return value.Equal(x, y)
	}
	return x == y
}
