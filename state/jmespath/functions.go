package jmespath

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"salt/state/value"
)

type arguments = []value.Value

// builtin is a function. takes lists each parameter's types, with "..." after one that repeats.
type builtin struct {
	takes string
	run   func(a arguments) value.Value
}

var builtins = sync.OnceValue(func() map[string]builtin {
	return map[string]builtin{
		"abs":   {"number", func(a arguments) value.Value { return like(a, math.Abs(float(a[0]))) }},
		"ceil":  {"number", func(a arguments) value.Value { return like(nil, math.Ceil(float(a[0]))) }},
		"floor": {"number", func(a arguments) value.Value { return like(nil, math.Floor(float(a[0]))) }},
		"sum":   {"array", sum},
		"avg":   {"array", average},

		"contains":    {"array|string any", contains},
		"starts_with": {"string string", func(a arguments) value.Value { return strings.HasPrefix(value.Str(a[0]), value.Str(a[1])) }},
		"ends_with":   {"string string", func(a arguments) value.Value { return strings.HasSuffix(value.Str(a[0]), value.Str(a[1])) }},
		"join":        {"string array", join},
		"length":      {"string|array|object", length},
		"reverse":     {"array|string", reverse},

		"keys":   {"object", func(a arguments) value.Value { return value.NewList(a[0].(*value.Dict).Keys()...) }},
		"values": {"object", func(a arguments) value.Value { return valuesOf(a[0]) }},
		"merge":  {"object ...", merge},
		"map":    {"expression array", mapItems},

		"sort":    {"array", func(a arguments) value.Value { return value.NewList(sorted(a, 1)...) }},
		"sort_by": {"array expression", func(a arguments) value.Value { return value.NewList(sorted(a, 1)...) }},
		"min":     {"array", func(a arguments) value.Value { return first(sorted(a, 1)) }},
		"min_by":  {"array expression", func(a arguments) value.Value { return first(sorted(a, 1)) }},
		"max":     {"array", func(a arguments) value.Value { return first(sorted(a, -1)) }},
		"max_by":  {"array expression", func(a arguments) value.Value { return first(sorted(a, -1)) }},

		"not_null": {"any ...", func(a arguments) value.Value {
			return first(slices.DeleteFunc(a, func(v value.Value) bool { return v == nil }))
		}},
		"type":      {"any", func(a arguments) value.Value { return typeOf(a[0]) }},
		"to_array":  {"any", toArray},
		"to_number": {"any", toNumber},
		"to_string": {"any", toString},
	}
})

func (p *parser) call(name string, args []node) node {
	f, known := builtins()[name]
	if !known {
		fail("there is no function %s()", name)
	}
	fixed, repeats := strings.CutSuffix(f.takes, " ...")
	takes := strings.Fields(fixed)
	if len(args) < len(takes) || len(args) > len(takes) && !repeats {
		fail("%s() takes %d argument(s), not %d", name, len(takes), len(args))
	}
	return func(v value.Value) value.Value {
		values := p.evaluateAll(args, v)
		for i, arg := range values {
			wanted, got := takes[min(i, len(takes)-1)], typeOf(arg)
			if _, ok := arg.(*node); ok {
				got = "expression"
			}
			if !strings.Contains(wanted, got) && (wanted != "any" || got == "expression") {
				fail("%s() needs %s, not %s", name, wanted, got)
			}
		}
		result := f.run(values)
		text, _ := result.(string)
		p.spend(len(items(result)) + len(text)/16)
		return result
	}
}

func items(v value.Value) []value.Value {
	all, _ := value.Items(v)
	return all
}

func first(all []value.Value) value.Value {
	if len(all) == 0 {
		return nil
	}
	return all[0]
}

func float(v value.Value) float64 {
	if !isNumber(v) {
		fail("expected a number, not %s", typeOf(v))
	}
	f, _ := value.Float(v)
	return f
}

// like returns f as an integer if it was made from integers alone.
func like(sources []value.Value, f float64) value.Value {
	if slices.ContainsFunc(sources, func(v value.Value) bool { return value.TypeName(v) == "float" }) || math.Abs(f) > 1<<53 || math.IsNaN(f) {
		return f
	}
	return int(f)
}

func total(numbers []value.Value) (sum float64) {
	for _, n := range numbers {
		sum += float(n)
	}
	return sum
}

// sum is exact for integers, however large.
func sum(a arguments) value.Value {
	exact := new(big.Int)
	for _, item := range items(a[0]) {
		switch n := item.(type) {
		case int:
			exact.Add(exact, big.NewInt(int64(n)))
		case *big.Int:
			exact.Add(exact, n)
		default:
			return total(items(a[0]))
		}
	}
	return value.Integer(exact)
}

func average(a arguments) value.Value {
	if numbers := items(a[0]); len(numbers) > 0 {
		return total(numbers) / float64(len(numbers))
	}
	return nil
}

func contains(a arguments) value.Value {
	if text, ok := a[0].(string); ok {
		part, ok := a[1].(string)
		return ok && strings.Contains(text, part)
	}
	return value.Contains(items(a[0]), a[1])
}

func join(a arguments) value.Value {
	size := 0
	for _, item := range items(a[1]) {
		if typeOf(item) != "string" {
			fail("join() needs strings, not %s", typeOf(item))
		} else if size += len(value.Str(a[0])) + len(value.Str(item)); size > value.MaxText {
			fail("%w", value.ErrTooLarge)
		}
	}
	return strings.Join(value.Texts(items(a[1])), value.Str(a[0]))
}

func length(a arguments) value.Value {
	switch v := a[0].(type) {
	case string:
		return utf8.RuneCountInString(v)
	case *value.Dict:
		return v.Len()
	}
	return len(items(a[0]))
}

func reverse(a arguments) value.Value {
	if text, ok := a[0].(string); ok {
		runes := []rune(text)
		slices.Reverse(runes)
		return string(runes)
	}
	return slice(items(a[0]), [3]*int{2: new(-1)})
}

func merge(a arguments) value.Value {
	merged := value.NewDict()
	for _, d := range a {
		merged.Update(d.(*value.Dict))
	}
	return merged
}

func mapItems(a arguments) value.Value {
	results := value.NewList()
	for _, item := range items(a[1]) {
		results.Append((*a[0].(*node))(item))
	}
	return results
}

// sorted orders the first argument, by the second if there is one.
func sorted(a arguments, direction int) []value.Value {
	key, all := node(identity), slices.Clone(items(a[0]))
	if len(a) > 1 {
		key = *a[1].(*node)
	}
	slices.SortStableFunc(all, func(x, y value.Value) int {
		x, y = key(x), key(y)
		if compare("<", x, y) == nil {
			fail("cannot order %s and %s", typeOf(x), typeOf(y))
		}
		sign, _ := value.Compare(x, y)
		return direction * sign
	})
	return all
}

func toArray(a arguments) value.Value {
	if typeOf(a[0]) == "array" {
		return a[0]
	}
	return value.NewList(a[0])
}

func toNumber(a arguments) value.Value {
	text, _ := a[0].(string)
	if n, err := strconv.Atoi(text); err == nil {
		return n
	} else if f, err := strconv.ParseFloat(text, 64); err == nil {
		return f
	} else if isNumber(a[0]) {
		return a[0]
	}
	return nil
}

func toString(a arguments) value.Value {
	if text, ok := a[0].(string); ok {
		return text
	}
	text, err := value.JSON(a[0], value.JSONStyle{ASCII: true, ItemSeparator: ",", KeySeparator: ":"})
	if err != nil {
		fail("%w", err)
	}
	return text
}
