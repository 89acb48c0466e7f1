package jinja

import (
	"math"
	"math/big"
	"slices"
	"strings"

	"salt/state/value"
)

// smallInt returns an int or a bool as an int.
func smallInt(v Value) (int, bool) {
	switch v := v.(type) {
	case int:
		return v, true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

func bigInt(v Value) (*big.Int, bool) {
	if n, ok := smallInt(v); ok {
		return big.NewInt(int64(n)), true
	}
	n, ok := v.(*big.Int)
	return n, ok
}

func signed(op string, v Value) Value {
	f, isNumber := value.Float(v)
	_, isFloat := v.(float64)
	switch {
	case !isNumber && !IsPlaceholder(v):
		requireDefined(v)
		fail("bad operand type for unary %s: '%s'", op, value.TypeName(v))
	case isFloat && op == "-":
		return -f
	}
	return Arithmetic(op, 0, v)
}

// Arithmetic is Python's x op y, for + - * / // % and **.
func Arithmetic(op string, x, y Value) Value {
	x, y = unmarked(x), unmarked(y)
	if result, ok := numeric(op, x, y); ok {
		return result
	}
	if IsPlaceholder(x) || IsPlaceholder(y) {
		return Placeholder()
	}
	var result Value
	switch op {
	case "+":
		result = concatenate(x, y)
	case "*":
		if count, ok := smallInt(y); ok {
			result = repeat(x, count)
		} else if count, ok := smallInt(x); ok {
			result = repeat(y, count)
		}
	case "%":
		if format, ok := x.(string); ok {
			result = percentFormat(format, y)
		}
	case "-":
		if keys, ok := x.(*view); ok && keys.kind == "dict_keys" {
			removed := value.SetOf(Items(y))
			result = value.NewList(slices.DeleteFunc(slices.Clone(keys.items), removed.Has)...)
		}
	}
	if result == nil {
		requireDefined(x)
		requireDefined(y)
		hint := ""
		if op == "+" && (value.TypeName(x) == "str" || value.TypeName(y) == "str") {
			hint = "; use ~ to join them as text"
		}
		fail("unsupported operand type(s) for %s: '%s' and '%s'%s", op, value.TypeName(x), value.TypeName(y), hint)
	}
	return result
}

func numeric(op string, x, y Value) (Value, bool) {
	a, isNumber := value.Float(x)
	b, alsoNumber := value.Float(y)
	if !isNumber || !alsoNumber {
		return nil, false
	}
	if b == 0 && (op == "/" || op == "//" || op == "%") || op == "**" && a == 0 && b < 0 {
		fail("division by zero")
	}
	_, isFloat := x.(float64)
	_, alsoFloat := y.(float64)
	if isFloat || alsoFloat || op == "/" || op == "**" && b < 0 {
		return floatArithmetic(op, a, b), true
	}
	if op != "**" && math.Abs(a) < 1<<31 && math.Abs(b) < 1<<31 {
		return smallArithmetic(op, int64(a), int64(b)), true
	}
	m, _ := bigInt(x)
	n, _ := bigInt(y)
	return value.Integer(bigArithmetic(op, m, n)), true
}

func smallArithmetic(op string, a, b int64) int {
	switch op {
	case "+":
		return int(a + b)
	case "-":
		return int(a - b)
	case "*":
		return int(a * b)
	}
	remainder := (a%b + b) % b
	if op == "%" {
		return int(remainder)
	}
	return int((a - remainder) / b)
}

func bigArithmetic(op string, a, b *big.Int) *big.Int {
	result := new(big.Int)
	tooLarge := false
	switch op {
	case "+":
		result.Add(a, b)
	case "-":
		result.Sub(a, b)
	case "*":
		result.Mul(a, b)
	case "**":
		if tooLarge = a.BitLen() > 1 && (b.BitLen() > 31 || int64(a.BitLen()-1)*b.Int64() > maxIntegerBits); !tooLarge {
			result.Exp(a, b, nil)
		}
	default:
		_, remainder := result.QuoRem(a, b, new(big.Int))
		if remainder.Sign() != 0 && remainder.Sign() != b.Sign() {
			result.Sub(result, big.NewInt(1))
			remainder.Add(remainder, b)
		}
		if op == "%" {
			return remainder
		}
	}
	if tooLarge || result.BitLen() > maxIntegerBits {
		fail("an integer would have more than the limit of %d bits", maxIntegerBits)
	}
	return result
}

func floatArithmetic(op string, a, b float64) float64 {
	switch op {
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	case "/":
		return a / b
	case "**":
		if a < 0 && b != math.Trunc(b) {
			fail("a negative number cannot be raised to a fractional power")
		}
		return math.Pow(a, b)
	}
	remainder := math.Mod(a, b)
	if remainder == 0 {
		remainder = math.Copysign(0, b)
	} else if remainder < 0 != (b < 0) {
		remainder += b
	}
	if op == "%" {
		return remainder
	}
	return math.Copysign(math.Round((a-remainder)/b), a/b)
}

// concatenate returns x + y, or nil if they are not sequences of one kind.
func concatenate(x, y Value) Value {
	switch x := x.(type) {
	case string:
		if y, ok := y.(string); ok {
			checkText(len(x)+len(y), 1)
			return x + y
		}
	case value.Bytes:
		if y, ok := y.(value.Bytes); ok {
			checkText(len(x)+len(y), 1)
			return x + y
		}
	case value.Tuple:
		if y, ok := y.(value.Tuple); ok {
			checkItems(len(x)+len(y), 1)
			return slices.Concat(x, y)
		}
	case *value.List:
		if y, ok := y.(*value.List); ok {
			checkItems(len(x.Items)+len(y.Items), 1)
			return value.NewList(slices.Concat(x.Items, y.Items)...)
		}
	}
	return nil
}

func repeatText(text string, count int) string {
	checkText(len(text), count)
	return strings.Repeat(text, max(count, 0))
}

// repeat returns v * count, or nil if v is no sequence.
func repeat(v Value, count int) Value {
	switch v := v.(type) {
	case string:
		return repeatText(v, count)
	case value.Bytes:
		return value.Bytes(repeatText(string(v), count))
	case value.Tuple:
		checkItems(len(v), count)
		return slices.Repeat(v, max(count, 0))
	case *value.List:
		checkItems(len(v.Items), count)
		return value.NewList(slices.Repeat(v.Items, max(count, 0))...)
	}
	return nil
}

// compare is one link of a chain of comparisons.
func compare(op string, x, y Value) bool {
	x, y = unmarked(x), unmarked(y)
	switch op {
	case "==":
		return equal(x, y)
	case "!=":
		return !equal(x, y)
	case "in":
		return Contains(y, x)
	case "not in":
		return !Contains(y, x)
	}
	if IsPlaceholder(x) || IsPlaceholder(y) || isNaN(x) || isNaN(y) {
		return false
	}
	requireDefined(x)
	requireDefined(y)
	sign, err := value.Compare(x, y)
	if err != nil {
		fail("%s", strings.Replace(err.Error(), "'<'", "'"+op+"'", 1))
	}
	return sign == 0 && len(op) == 2 || sign < 0 && op[0] == '<' || sign > 0 && op[0] == '>'
}

func isNaN(v Value) bool {
	f, ok := v.(float64)
	return ok && math.IsNaN(f)
}

// order is value.Compare, for sorting.
func order(x, y Value) int {
	requireDefined(x)
	requireDefined(y)
	sign, err := value.Compare(unmarked(x), unmarked(y))
	check(err)
	return sign
}

func equal(x, y Value) bool {
	requireUsable(x)
	requireUsable(y)
	if a, ok := x.(*view); ok {
		b, ok := y.(*view)
		if !ok || a.kind != b.kind || len(a.items) != len(b.items) {
			return false
		}
		if a.kind == "dict_keys" || a.kind == "dict_items" {
			others := value.SetOf(b.items)
			return !slices.ContainsFunc(a.items, func(item Value) bool { return !others.Has(item) })
		}
		return value.Equal(value.Tuple(a.items), value.Tuple(b.items))
	}
	return value.Equal(x, y) || isUndefined(x) && isUndefined(y)
}

// Contains is Python's "item in container".
func Contains(container, item Value) bool {
	switch container := container.(type) {
	case string:
		text, ok := item.(string)
		if !ok && !IsPlaceholder(item) {
			requireDefined(item)
			fail("'in <string>' requires string as left operand, not %s", value.TypeName(item))
		}
		return ok && strings.Contains(container, text)
	case value.Bytes:
		if part, ok := item.(value.Bytes); ok {
			return strings.Contains(string(container), string(part))
		}
	case *value.Dict:
		return container.Has(dictKey(item))
	case Collection:
		_, found := container.Attribute(Str(item))
		return found
	}
	items, ok := heldItems(container)
	if !ok {
		items = Items(container)
	}
	if len(items) > 0 {
		requireUsable(item)
	}
	return value.Contains(items, item)
}
