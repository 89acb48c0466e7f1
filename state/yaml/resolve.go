package yaml

import (
	"encoding/base64"
	"math"
	"math/big"
	"strconv"
	"strings"

	"salt/state/value"
)

// maxDigits bounds an integer, as Python does; reading a longer one takes quadratic time, so it stays text.
const maxDigits = 4300

// resolve gives a plain scalar its type.
func resolve(text string) value.Value {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON":
		return true
	case "false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF":
		return false
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		return math.Inf(-1)
	case ".nan", ".NaN", ".NAN":
		return math.NaN()
	}
	if c := text[0]; (isDigit(c) || c == '-' || c == '+' || c == '.') && len(text) <= maxDigits {
		if n, ok := parseInteger(text); ok {
			return n
		}
		if f, ok := parseFloat(text); ok {
			return f
		}
	}
	return text
}

const decimalDigits = "0123456789_"

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func consistsOf(text, set string) bool { return strings.Trim(text, set) == "" }

func isDecimal(text string) bool {
	return text != "" && isDigit(text[0]) && consistsOf(text, decimalDigits)
}

func cutSign(text string) (sign, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[:1], text[1:]
	}
	return "", text
}

func withoutUnderscores(text string) string { return strings.ReplaceAll(text, "_", "") }

func parseInteger(text string) (value.Value, bool) {
	sign, digits := cutSign(text)
	base := 10
	switch {
	case digits == "" || !isDigit(digits[0]):
		return nil, false
	case strings.HasPrefix(digits, "0b") && consistsOf(digits[2:], "01_"):
		base, digits = 2, digits[2:]
	case strings.HasPrefix(digits, "0x") && consistsOf(digits[2:], decimalDigits+"abcdefABCDEF"):
		base, digits = 16, digits[2:]
	case digits[0] == '0':
		if !consistsOf(digits, "01234567_") {
			return nil, false
		}
		// Salt drops leading zeros so that file modes survive, but not after a sign.
		if sign != "" {
			base = 8
		}
	case strings.Contains(digits, ":"):
		n, ok := parseBase60(digits)
		if !ok {
			return nil, false
		}
		digits = n.String()
	case !isDecimal(digits):
		return nil, false
	}
	digits = sign + withoutUnderscores(digits)
	if n, err := strconv.ParseInt(digits, base, 0); err == nil {
		return int(n), true
	}
	return new(big.Int).SetString(digits, base)
}

func parseBase60(text string) (*big.Int, bool) {
	parts := strings.Split(text, ":")
	if !isDecimal(parts[0]) {
		return nil, false
	}
	n, _ := new(big.Int).SetString(withoutUnderscores(parts[0]), 10)
	for _, part := range parts[1:] {
		digit, err := strconv.ParseUint(part, 10, 8)
		if err != nil || len(part) > 2 || digit > 59 {
			return nil, false
		}
		n.Mul(n, big.NewInt(60)).Add(n, big.NewInt(int64(digit)))
	}
	return n, true
}

func parseFloat(text string) (float64, bool) {
	sign, rest := cutSign(text)
	whole, fraction, hasPoint := strings.Cut(rest, ".")
	exponent := ""
	if i := strings.IndexAny(fraction, "eE"); i >= 0 {
		fraction, exponent = fraction[:i], fraction[i:]
		if sign, digits := cutSign(exponent[1:]); sign == "" || digits == "" || !consistsOf(digits, "0123456789") {
			return 0, false
		}
	}
	switch {
	case !hasPoint || !consistsOf(fraction, decimalDigits):
		return 0, false
	case whole == "":
		if sign != "" || !isDecimal(fraction) {
			return 0, false
		}
	case !isDecimal(whole):
		n, ok := parseBase60(whole)
		if !ok || exponent != "" {
			return 0, false
		}
		whole = n.String()
	}
	f, _ := strconv.ParseFloat(withoutUnderscores(sign+whole+"."+fraction+exponent), 64) // out of range is infinity
	return f, true
}

func taggedScalar(tag, text string, line int) value.Value {
	switch tag {
	case "", "!!str", "!!python/unicode", "!!timestamp":
		return text
	case "!":
		return resolve(text)
	case "!!null":
		return nil
	case "!!bool":
		if b, ok := resolve(strings.ToLower(text)).(bool); ok {
			return b
		}
	case "!!int":
		if n, ok := parseInteger(text); ok && len(text) <= maxDigits {
			return n
		}
		if n, err := strconv.Atoi(text); err == nil {
			return n
		}
	case "!!float":
		if f, ok := resolve(text).(float64); ok {
			return f
		}
		if f, err := strconv.ParseFloat(withoutUnderscores(text), 64); err == nil {
			return f
		}
	case "!!binary":
		if data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), "")); err == nil {
			return value.Bytes(data)
		}
	default:
		failTag(tag, line)
	}
	fail(line, "%.60q is not a valid %s", text, tag)
	return nil
}

func failTag(tag string, line int) {
	fail(line, "could not determine a constructor for the tag '%s'; quote a value that starts with '!'", tag)
}

func taggedCollection(tag string, v value.Value, line int) value.Value {
	d, isDict := v.(*value.Dict)
	switch {
	case tag == "" || tag == "!" || tag == "!!map" && isDict || tag == "!!seq" && !isDict:
	case tag == "!!omap" && isDict:
		return d.KeepOrder()
	case tag == "!!set" && isDict:
		return value.NewList(d.Keys()...)
	case (tag == "!!omap" || tag == "!!pairs") && !isDict:
		pairs := value.NewList()
		for _, item := range value.Listify(v) {
			pair, _ := item.(*value.Dict)
			if pair.Len() != 1 {
				fail(line, "each item of %s must be a mapping with one key", tag)
			}
			key, member := pair.At(0)
			pairs.Append(value.Tuple{key, member})
		}
		return pairs
	default:
		failTag(tag, line)
	}
	return v
}
