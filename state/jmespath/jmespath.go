// Package jmespath evaluates JMESPath over the shared value model.
//
// Unlike the Go libraries, it keeps the order of keys and tells integers from
// floats, so a template that uses it writes the same file every time. A search
// never changes its data, and ends within maxSteps.
package jmespath

import (
	"fmt"

	"salt/state/value"
)

// maxSteps bounds the nodes that one search evaluates and the items that it collects.
const maxSteps = 10_000_000

// maxLength bounds an expression, and with it the depth of every recursion here.
const maxLength = 8 << 10

// node is a compiled expression.
type node func(current value.Value) value.Value

type fault struct{ error }

func fail(format string, args ...any) { panic(fault{fmt.Errorf(format, args...)}) }

// Search evaluates expression against data.
func Search(expression string, data value.Value) (result value.Value, err error) {
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case fault:
			err = fmt.Errorf("in the query %.80q: %w", expression, caught.error)
		default:
			panic(caught)
		}
	}()
	if len(expression) > maxLength {
		fail("it is longer than %d bytes", maxLength)
	}
	p := parser{tokens: tokenize(expression)}
	root := p.expression(0)
	p.expect(end)
	return root(data), nil
}

func (p *parser) spend(steps int) {
	if p.steps += steps; p.steps > maxSteps {
		fail("it takes more than %d steps", maxSteps)
	}
}

func identity(v value.Value) value.Value { return v }

// isTrue differs from Python in that every number is true.
func isTrue(v value.Value) bool { return isNumber(v) || value.Truthy(v) }

func isNumber(v value.Value) bool { return typeOf(v) == "number" }

func typeOf(v value.Value) string {
	switch value.TypeName(v) {
	case "NoneType":
		return "null"
	case "bool":
		return "boolean"
	case "int", "float":
		return "number"
	case "list", "tuple":
		return "array"
	case "dict":
		return "object"
	}
	return "string"
}

func valuesOf(v value.Value) value.Value {
	d, ok := v.(*value.Dict)
	if !ok {
		return nil
	}
	values := value.NewList()
	for _, item := range d.All() {
		values.Append(item)
	}
	return values
}

// project applies each to the items of the list that source gives, and drops the nulls.
func (p *parser) project(source, each node) node {
	return func(v value.Value) value.Value {
		items, ok := value.Items(source(v))
		if !ok {
			return nil
		}
		p.spend(len(items))
		results := value.NewList()
		for _, item := range items {
			if result := each(item); result != nil {
				results.Append(result)
			}
		}
		return results
	}
}

func (p *parser) flatten(v value.Value) value.Value {
	items, ok := value.Items(v)
	if !ok {
		return nil
	}
	flat := value.NewList()
	for _, item := range items {
		p.spend(len(value.Listify(item)))
		flat.Append(value.Listify(item)...)
	}
	return flat
}

func compare(op string, a, b value.Value) value.Value {
	if op == "==" || op == "!=" {
		return (typeOf(a) == typeOf(b) && value.Equal(a, b)) == (op == "==")
	}
	if kind := typeOf(a); kind != typeOf(b) || kind != "number" && kind != "string" {
		return nil
	}
	sign, _ := value.Compare(a, b)
	return sign == 0 && len(op) == 2 || sign < 0 && op[0] == '<' || sign > 0 && op[0] == '>'
}

// slice is Python's, with nil for an omitted bound.
func slice(items []value.Value, bounds [3]*int) value.Value {
	step, n := 1, len(items)
	if bounds[2] != nil {
		step = max(-n-1, min(*bounds[2], n+1))
	}
	if step == 0 {
		fail("a slice's step cannot be 0")
	}
	ends, lowest := [2]int{0, n}, 0
	if step < 0 {
		ends, lowest = [2]int{n - 1, -1}, -1
	}
	for i, bound := range bounds[:2] {
		if bound != nil && *bound < 0 {
			ends[i] = max(*bound+n, lowest)
		} else if bound != nil {
			ends[i] = min(*bound, n+lowest)
		}
	}
	picked := value.NewList()
	for i := ends[0]; step > 0 && i < ends[1] || step < 0 && i > ends[1]; i += step {
		picked.Append(items[i])
	}
	return picked
}
