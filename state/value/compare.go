package value

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
)

// Equal is Python's a == b. Values nested beyond MaxDepth count as different.
func Equal(a, b Value) bool { return equal(a, b, 0) }

func equal(a, b Value, depth int) bool {
	if depth > MaxDepth {
		return false
	}
	same := func(x, y Value) bool { return equal(x, y, depth+1) }
	switch a := a.(type) {
	case string:
		b, ok := b.(string)
		return ok && a == b
	case bool, int, float64, *big.Int:
		order, ok := compareNumbers(a, b)
		return ok && order == 0 && !isNaN(a) && !isNaN(b)
	case *List:
		b, ok := b.(*List)
		return ok && (a == b || slices.EqualFunc(a.Items, b.Items, same))
	case Tuple:
		b, ok := b.(Tuple)
		return ok && slices.EqualFunc(a, b, same)
	case *Dict:
		b, ok := b.(*Dict)
		if !ok || a == b || a.Len() != b.Len() {
			return ok && a == b
		}
		for key, v := range a.All() {
			if other, ok := b.Lookup(key); !ok || !same(v, other) {
				return false
			}
		}
		return true
	}
	return a == b
}

// Contains reports whether items holds a value equal to v.
func Contains(items []Value, v Value) bool {
	return slices.ContainsFunc(items, func(item Value) bool { return Equal(item, v) })
}

// Compare orders a and b as Python does, and fails where Python does.
func Compare(a, b Value) (int, error) { return compare(a, b, 0) }

func compare(a, b Value, depth int) (int, error) {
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
			return compareItems(a.Items, b.Items, depth)
		}
	case Tuple:
		if b, ok := b.(Tuple); ok {
			return compareItems(a, b, depth)
		}
	}
	return 0, fmt.Errorf("'<' not supported between instances of '%s' and '%s'", TypeName(a), TypeName(b))
}

func compareItems(a, b []Value, depth int) (int, error) {
	if depth > MaxDepth {
		return 0, ErrTooDeep
	}
	for i := range min(len(a), len(b)) {
		if !Equal(a[i], b[i]) {
			return compare(a[i], b[i], depth+1)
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
