// Package charset converts text to and from the encodings that Python knows by
// these names: UTF-8, UTF-16, UTF-32, ASCII and the common one-byte code pages.
package charset

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const ascii = "ascii"

func normalize(name string) string {
	name = strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(name))
	return strings.NewReplacer("windows", "cp", "ibmcodepage", "cp", "codepage", "", "usascii", ascii,
		"latin1", "iso88591", "latin2", "iso88592", "latin9", "iso885915").Replace(name)
}

func lookup(name string) (encoding.Encoding, error) {
	wanted := normalize(name)
	switch wanted {
	case "", "utf8", ascii:
		return unicode.UTF8, nil
	case "utf8sig":
		return unicode.UTF8BOM, nil
	case "utf16":
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), nil
	case "utf16le":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), nil
	case "utf16be":
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), nil
	case "utf32":
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), nil
	case "utf32le":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), nil
	case "utf32be":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), nil
	}
	for _, candidate := range charmap.All {
		if page, ok := candidate.(*charmap.Charmap); ok && normalize(page.String()) == wanted {
			return page, nil
		}
	}
	return nil, fmt.Errorf("the encoding '%s' is not supported; use a UTF, an ISO 8859 or a one-byte code page", name)
}

// Decode returns data as UTF-8, with U+FFFD for what the encoding does not allow. No name means UTF-8.
func Decode(data, name string) (string, error) {
	if name == "" && utf8.ValidString(data) {
		return data, nil
	}
	found, err := lookup(name)
	if err != nil {
		return "", err
	}
	return found.NewDecoder().String(data)
}

// Encode returns text in the named encoding. policy is Python's "errors": what becomes of a character that it lacks.
func Encode(text, name, policy string) (string, error) {
	found, err := lookup(name)
	if err != nil {
		return "", err
	}
	page, limited := found.(*charmap.Charmap)
	if !limited && normalize(name) != ascii {
		return found.NewEncoder().String(text)
	}
	var out strings.Builder
	for _, r := range text {
		b, ok := byte(r), r < utf8.RuneSelf
		if limited {
			b, ok = page.EncodeRune(r)
		}
		if ok {
			out.WriteByte(b)
			continue
		}
		switch cmp.Or(policy, "strict") {
		case "ignore":
		case "replace":
			out.WriteByte('?')
		case "xmlcharrefreplace":
			fmt.Fprintf(&out, "&#%d;", r)
		case "backslashreplace":
			out.WriteString(escape(r))
		default:
			return "", fmt.Errorf("'%s' codec can't encode character '%s'", name, escape(r))
		}
	}
	return out.String(), nil
}

func escape(r rune) string {
	switch {
	case r < 0x100:
		return fmt.Sprintf(`\x%02x`, r)
	case r < 0x10000:
		return fmt.Sprintf(`\u%04x`, r)
	}
	return fmt.Sprintf(`\U%08x`, r)
}
