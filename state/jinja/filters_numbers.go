package jinja

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"salt/state/value"
)

func numberFilters() map[string]Func {
	return map[string]Func{
		"int":            toInt,
		"float":          toFloat,
		"abs":            absolute,
		"round":          round,
		"filesizeformat": fileSize,
	}
}

// withoutSeparators drops the underscores that Python allows between digits.
func withoutSeparators(text string) (string, bool) {
	valid := !strings.HasPrefix(text, "_") && !strings.HasSuffix(text, "_") && !strings.Contains(text, "__")
	return strings.ReplaceAll(text, "_", ""), valid
}

// ParseInt is Python's int(text, base).
func ParseInt(text string, base int) (Value, bool) {
	text = strings.ToLower(strings.TrimFunc(text, isSpace))
	unsigned := strings.TrimLeft(text, "+-")
	sign := text[:len(text)-len(unsigned)]
	for i, prefix := range []string{"0b", "0o", "0x"} {
		if implied := [...]int{2, 8, 16}[i]; (base == implied || base == 0) && strings.HasPrefix(unsigned, prefix) {
			base, unsigned = implied, strings.TrimPrefix(unsigned[2:], "_")
		}
	}
	if base == 0 {
		base = 10
	}
	digits, valid := withoutSeparators(unsigned)
	if !valid || base < 2 || base > 36 || len(digits) > maxIntegerBits/8 {
		return nil, false
	}
	if n, err := strconv.ParseInt(sign+digits, base, 0); err == nil {
		return int(n), true
	}
	return new(big.Int).SetString(sign+digits, base)
}

// ParseFloat is Python's float(v).
func ParseFloat(v Value) (float64, bool) {
	text, isText := v.(string)
	if !isText {
		requireDefined(v)
		return value.Float(v)
	}
	text, valid := withoutSeparators(strings.TrimFunc(text, isSpace))
	f, err := strconv.ParseFloat(text, 64)
	return f, valid && !strings.ContainsAny(text, "xX") && (err == nil || errors.Is(err, strconv.ErrRange))
}

// truncate is Python's int(f).
func truncate(f float64) Value {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		fail("%s cannot be made an integer", value.FormatFloat(f))
	}
	n, _ := big.NewFloat(f).Int(nil)
	return value.Integer(n)
}

func toInt(c *Call) Value {
	v, otherwise, base := c.Arg("value"), c.Optional("default", 0), c.OptionalInt("base", 10)
	if n, ok := bigInt(v); ok {
		return value.Integer(n)
	}
	if text, ok := v.(string); ok {
		if n, ok := ParseInt(text, base); ok {
			return n
		}
	}
	if f, ok := ParseFloat(v); ok && !math.IsNaN(f) && !math.IsInf(f, 0) {
		return truncate(f)
	}
	return otherwise
}

func toFloat(c *Call) Value {
	v, otherwise := c.Arg("value"), c.Optional("default", 0.0)
	if f, ok := ParseFloat(v); ok {
		return f
	}
	return otherwise
}

func (c *Call) number(name string) (Value, float64) {
	v := c.Arg(name)
	f, ok := value.Float(v)
	if !ok {
		c.Mismatch(name, "a number", v)
	}
	return v, f
}

func absolute(c *Call) Value {
	v, f := c.number("x")
	if math.Signbit(f) {
		return signed("-", v)
	}
	return signed("+", v)
}

func round(c *Call) Value {
	v, f := c.number("value")
	digits, method := max(-300, min(c.OptionalInt("precision", 0), 300)), c.OptionalText("method", "common")
	scale := math.Pow10(digits)
	switch isFloat := hasType[float64](v); {
	case method == "ceil":
		return math.Ceil(f*scale)/scale + 0
	case method == "floor":
		return math.Floor(f*scale) / scale
	case method != "common":
		c.Failf("takes the method common, ceil or floor, not '%s'", method)
	case digits < 0 && isFloat:
		return math.RoundToEven(f/math.Pow10(-digits)) * math.Pow10(-digits)
	case digits < 0:
		return Arithmetic("*", truncate(math.RoundToEven(f/math.Pow10(-digits))), Arithmetic("**", 10, -digits))
	case isFloat:
		// Rounding the decimal expansion is exact, where scaling would not be.
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'f', digits, 64), 64)
		return rounded
	}
	return signed("+", v)
}

func fileSize(c *Call) Value {
	v, binary := c.Arg("value"), c.Flag("binary", false)
	size, ok := ParseFloat(v)
	if !ok {
		c.Mismatch("value", "a number", v)
	}
	base, prefixes, unit := 1000.0, "kMGTPEZY", "B"
	if binary {
		base, prefixes, unit = 1024, "KMGTPEZY", "iB"
	}
	if size == 1 {
		return "1 Byte"
	} else if size < base {
		return Str(truncate(size)) + " Bytes"
	}
	for size /= base; size >= base && len(prefixes) > 1; size /= base {
		prefixes = prefixes[1:]
	}
	return fmt.Sprintf("%.1f %c%s", size, prefixes[0], unit)
}
