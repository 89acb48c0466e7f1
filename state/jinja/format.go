package jinja

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"salt/state/value"
)

// spec is a format specification, from str.format or from the % operator.
type spec struct {
	fill      string
	align     byte
	sign      byte
	alternate bool
	width     int
	grouping  byte
	precision int // -1 if not given
	verb      byte
}

// cutNumber takes the digits at the start of text; it returns -1 if there are none.
func cutNumber(text string) (int, string) {
	rest := strings.TrimLeft(text, "0123456789")
	if len(rest) == len(text) {
		return -1, rest
	}
	n, _ := strconv.Atoi(text[:len(text)-len(rest)]) // out of range gives the largest int
	checkText(n, 1)
	return n, rest
}

func parseSpec(text string, numeric bool) spec {
	s, rest := spec{precision: -1}, text
	take := func(set string) byte {
		if rest == "" || strings.IndexByte(set, rest[0]) < 0 {
			return 0
		}
		c := rest[0]
		rest = rest[1:]
		return c
	}
	if _, size := utf8.DecodeRuneInString(rest); size < len(rest) && strings.IndexByte("<>=^", rest[size]) >= 0 {
		s.fill, rest = rest[:size], rest[size:]
	}
	s.align, s.sign, s.alternate = take("<>=^"), take("+- "), take("#") != 0
	if s.fill == "" && take("0") != 0 {
		if s.fill = "0"; s.align == 0 && numeric {
			s.align = '='
		}
	}
	s.width, rest = cutNumber(rest)
	if s.grouping = take(",_"); take(".") != 0 {
		s.precision, rest = cutNumber(rest)
	}
	if s.verb = take("bcdeEfFgGnosxX%"); rest != "" {
		fail("invalid format specifier '%s'", text)
	}
	return s
}

// formatValue is Python's format(v, text).
func formatValue(v Value, text string) string {
	if text == "" || IsPlaceholder(v) {
		return Str(v)
	}
	f, numeric := value.Float(v)
	s := parseSpec(text, numeric)
	n, isInteger := bigInt(v)
	_, isText := unmarked(v).(string)
	switch {
	case isText && (s.verb == 0 || s.verb == 's'):
		return s.text(Str(v), '<')
	case isInteger && (s.verb == 0 || strings.IndexByte("bcdnoxX", s.verb) >= 0):
		return s.integer(n)
	case numeric && (s.verb == 0 || strings.IndexByte("eEfFgGn%", s.verb) >= 0):
		return s.float(f)
	}
	requireDefined(v)
	fail("the format '%s' does not suit a value of type %s", text, value.TypeName(v))
	return ""
}

func (s spec) text(text string, align byte) string {
	if s.precision >= 0 && s.precision < utf8.RuneCountInString(text) {
		text = string([]rune(text)[:s.precision])
	}
	return s.pad("", text, align)
}

func (s spec) pad(prefix, body string, align byte) string {
	missing := s.width - len(prefix) - utf8.RuneCountInString(body)
	if s.fill == "" {
		s.fill = " "
	}
	if s.align != 0 {
		align = s.align
	}
	switch align {
	case '<':
		return prefix + body + repeatText(s.fill, missing)
	case '^':
		return repeatText(s.fill, missing/2) + prefix + body + repeatText(s.fill, missing-missing/2)
	case '=':
		return prefix + repeatText(s.fill, missing) + body
	}
	return repeatText(s.fill, missing) + prefix + body
}

// number lays out a sign, a base's prefix, the digits that may be grouped, and what follows them.
func (s spec) number(negative bool, prefix, digits, tail string, groupSize int) string {
	if negative {
		prefix = "-" + prefix
	} else if s.sign == '+' || s.sign == ' ' {
		prefix = string(s.sign) + prefix
	}
	if s.grouping != 0 && digits != "" {
		if room := s.width - len(prefix) - len(tail); s.fill == "0" && s.align == '=' {
			digits = repeatText("0", room-(room-1)/(groupSize+1)-len(digits)) + digits
		}
		var grouped []byte
		for i := range len(digits) {
			if i > 0 && (len(digits)-i)%groupSize == 0 {
				grouped = append(grouped, s.grouping)
			}
			grouped = append(grouped, digits[i])
		}
		digits = string(grouped)
	}
	return s.pad(prefix, digits+tail, '>')
}

func (s spec) integer(n *big.Int) string {
	base, groupSize, prefix := 10, 3, ""
	if s.verb == 'c' {
		return s.pad("", string(rune(n.Int64())), '>')
	} else if i := strings.IndexByte("boxX", s.verb); i >= 0 {
		if base, groupSize = [...]int{2, 8, 16, 16}[i], 4; s.alternate {
			prefix = "0" + string(s.verb)
		}
	}
	digits := new(big.Int).Abs(n).Text(base)
	if s.verb == 'X' {
		digits = strings.ToUpper(digits)
	}
	return s.number(n.Sign() < 0, prefix, repeatText("0", s.precision-len(digits))+digits, "", groupSize)
}

func (s spec) float(f float64) string {
	text := s.floatDigits(math.Abs(f))
	if s.verb >= 'E' && s.verb <= 'G' {
		text = strings.ToUpper(text)
	}
	tail := strings.TrimLeft(text, "0123456789")
	return s.number(math.Signbit(f) && !math.IsNaN(f), "", text[:len(text)-len(tail)], tail, 3)
}

func (s spec) floatDigits(f float64) string {
	precision := s.precision
	if precision < 0 {
		precision = 6
	}
	switch {
	case math.IsInf(f, 0) || math.IsNaN(f) || s.verb == 0 && s.precision < 0:
		return value.FormatFloat(f)
	case s.verb == '%':
		return strconv.FormatFloat(f*100, 'f', precision, 64) + "%"
	case s.verb|0x20 == 'e' || s.verb|0x20 == 'f':
		return strconv.FormatFloat(f, s.verb|0x20, precision, 64)
	}
	precision = max(precision, 1)
	digits, power, _ := strings.Cut(strconv.FormatFloat(f, 'e', precision-1, 64), "e")
	exponent, _ := strconv.Atoi(power)
	power = "e" + power
	if exponent >= -4 && exponent < precision && (s.verb != 0 || exponent < precision-1) {
		digits, power = strconv.FormatFloat(f, 'f', precision-1-exponent, 64), ""
	}
	if !s.alternate && strings.Contains(digits, ".") {
		digits = strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")
	}
	if s.verb == 0 && power == "" && !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return digits + power
}

// convert applies !s, !r or !a.
func convert(v Value, conversion byte) string {
	switch conversion {
	case 's':
		return Str(v)
	case 'r':
		return value.Repr(v)
	case 'a':
		var ascii strings.Builder
		for _, r := range value.Repr(v) {
			if quoted := strconv.QuoteRuneToASCII(r); r < utf8.RuneSelf {
				ascii.WriteRune(r)
			} else {
				ascii.WriteString(strings.Replace(quoted[1:len(quoted)-1], `\u00`, `\x`, 1))
			}
		}
		return ascii.String()
	}
	fail("unknown conversion '!%c' in a format", conversion)
	return ""
}
