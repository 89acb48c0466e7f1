package value

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
)

// Equal is Python's a == b. Values nested beyond MaxDepth count as different.
func Equal(a, b Value) bool {
	var c comparer
	return c.equal(a, b, 0)
}

// comparer remembers its answers once it has worked for a while, so that shared parts are compared once.
type comparer struct {
	work  int
	known map[[2]identity]bool
}

func (c *comparer) equal(a, b Value, depth int) bool {
	const patience = 10_000
	if c.work++; c.work < patience {
		if text, ok := a.(string); ok {
			c.work += len(text) / longText
		}
		return c.equalContent(a, b, depth)
	}
	x, shareable := identify(a)
	y, alsoShareable := identify(b)
	if !shareable || !alsoShareable {
		return c.equalContent(a, b, depth)
	}
	pair := [2]identity{x, y}
	if same, known := c.known[pair]; known {
		return same
	}
	const worthKeeping = 64
	before := c.work
	same := c.equalContent(a, b, depth)
	if c.work-before+x.length >= worthKeeping {
		if c.known == nil {
			c.known = map[[2]identity]bool{}
		}
		c.known[pair] = same
	}
	return same
}

func (c *comparer) equalItems(a, b []Value, depth int) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		if !c.equal(a[i], b[i], depth+1) {
			return false
		}
	}
	return true
}

func (c *comparer) equalContent(a, b Value, depth int) bool {
	if depth > MaxDepth {
		return false
	}
	switch a := a.(type) {
	case string:
		b, ok := b.(string)
		return ok && a == b
	case bool, int, float64, *big.Int:
		order, ok := compareNumbers(a, b)
		return ok && order == 0 && !isNaN(a) && !isNaN(b)
	case *List:
		b, ok := b.(*List)
		return ok && (a == b || c.equalItems(a.Items, b.Items, depth))
	case Tuple:
		b, ok := b.(Tuple)
		return ok && c.equalItems(a, b, depth)
	case *Dict:
		b, ok := b.(*Dict)
		if !ok || a == b || a.Len() != b.Len() {
			return ok && a == b
		}
		for i := range a.Len() {
			key, v := a.At(i)
			if other, ok := b.Lookup(key); !ok || !c.equal(v, other, depth+1) {
				return false
			}
		}
		return true
	}
	return a == b
}

// Contains reports whether items holds a value equal to v.
func Contains(items []Value, v Value) bool {
	var c comparer
	return slices.ContainsFunc(items, func(item Value) bool { return c.equal(item, v, 0) })
}

// Compare orders a and b as Python does, and fails where Python does.
func Compare(a, b Value) (int, error) {
	var c comparer
	return c.compare(a, b, 0)
}

func (c *comparer) compare(a, b Value, depth int) (int, error) {
	if order, ok := compareNumbers(a, b); ok {
		return order, nil
	}
	switch a := a.(type) {
	case string:
		if b, ok := b.(string); ok {
			return cmp.Compare(a, b), nil
		}
	case Bytes:
		if b, ok := b.(Bytes); ok {
			return cmp.Compare(a, b), nil
		}
	case *List:
		if b, ok := b.(*List); ok {
			return c.compareItems(a.Items, b.Items, depth)
		}
	case Tuple:
		if b, ok := b.(Tuple); ok {
			return c.compareItems(a, b, depth)
		}
	}
	return 0, fmt.Errorf("'<' not supported between instances of '%s' and '%s'", TypeName(a), TypeName(b))
}

func (c *comparer) compareItems(a, b []Value, depth int) (int, error) {
	if depth > MaxDepth {
		return 0, ErrTooDeep
	}
	for i := range min(len(a), len(b)) {
		if !c.equal(a[i], b[i], 0) {
			return c.compare(a[i], b[i], depth+1)
		}
	}
	return cmp.Compare(len(a), len(b)), nil
}

func compareNumbers(a, b Value) (int, bool) {
	if x, ok := a.(int); ok {
		if y, ok := b.(int); ok {
			return cmp.Compare(x, y), true
		}
	}
	x, isNumber := Float(a)
	y, alsoNumber := Float(b)
	if !isNumber || !alsoNumber {
		return 0, false
	}
	if x != y {
		return cmp.Compare(x, y), true
	}
	// Large integers that differ can round to one float.
	return exact(a, x).Cmp(exact(b, y)), true
}

func exact(v Value, rounded float64) *big.Float {
	switch v := v.(type) {
	case int:
		return new(big.Float).SetInt64(int64(v))
	case *big.Int:
		return new(big.Float).SetInt(v)
	}
	return big.NewFloat(rounded)
}

// Float returns a bool, an integer or a float as a float, and whether v is one of those.
func Float(v Value) (float64, bool) {
	switch v := v.(type) {
	case bool:
		return float64(hashKey(v).(int)), true
	case int:
		return float64(v), true
	case float64:
		return v, true
	case *big.Int:
		f, _ := v.Float64()
		return f, true
	}
	return 0, false
}

func isNaN(v Value) bool {
	f, ok := v.(float64)
	return ok && math.IsNaN(f)
}
