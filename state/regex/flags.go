package regex

import (
	"fmt"
	"strings"

	"salt/state/value"
)

// Flags are re's flags, with Python's numbers.
type Flags int

// The flags. Locale and Unicode change nothing.
const (
	IgnoreCase Flags = 2
	Locale     Flags = 4
	Multiline  Flags = 8
	DotAll     Flags = 16
	Unicode    Flags = 32
	Verbose    Flags = 64
	ASCII      Flags = 256
)

// flagNamed returns the flag with a name such as "MULTILINE", "m" or "re.M".
func flagNamed(name string) (Flags, bool) {
	switch strings.TrimPrefix(strings.ToUpper(name), "RE.") {
	case "I", "IGNORECASE":
		return IgnoreCase, true
	case "L", "LOCALE":
		return Locale, true
	case "M", "MULTILINE":
		return Multiline, true
	case "S", "DOTALL":
		return DotAll, true
	case "U", "UNICODE":
		return Unicode, true
	case "X", "VERBOSE":
		return Verbose, true
	case "A", "ASCII":
		return ASCII, true
	case "NOFLAG":
		return 0, true
	}
	return 0, false
}

// Bind reads flags from an argument: a number, a name, or a list of these.
func (f *Flags) Bind(v value.Value) error {
	*f = 0
	for _, item := range value.Listify(v) {
		flag, ok := flagNamed(value.Str(item))
		if number, isNumber := item.(int); isNumber {
			flag, ok = Flags(number), number >= 0
		}
		if !ok {
			return fmt.Errorf("must be a number or names such as MULTILINE and IGNORECASE, not %s", value.Repr(item))
		}
		*f |= flag
	}
	return nil
}
