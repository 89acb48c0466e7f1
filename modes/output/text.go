package output

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"salt/state/value"
)

type color string

const (
	red          color = "\x1b[0;31m"
	green        color = "\x1b[0;32m"
	blue         color = "\x1b[0;34m"
	magenta      color = "\x1b[0;35m"
	cyan         color = "\x1b[0;36m"
	lightRed     color = "\x1b[0;1;31m"
	lightGreen   color = "\x1b[0;1;32m"
	lightYellow  color = "\x1b[0;1;33m"
	lightBlue    color = "\x1b[0;1;34m"
	lightMagenta color = "\x1b[0;1;35m"
	plain        color = "\x1b[0;0m"
)

func (o Options) code(c color) string {
	if !o.Color {
		return ""
	}
	return string(c)
}

func (o Options) paint(c color, text string) string {
	if !o.Color {
		return text
	}
	return string(c) + text + string(plain)
}

// harmless replaces the control characters in text that is bound for a terminal.
func (o Options) harmless(text string) string {
	if !o.Terminal {
		return text
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return '?'
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// stripped is harmless for the places where Salt's strip_colors applies even in a pipe.
func (o Options) stripped(text string) string {
	if strings.IndexByte(text, 0x1b) >= 0 && o.enabled("strip_colors", true) {
		text = strings.ReplaceAll(text, "\x1b", "?")
	}
	return o.harmless(text)
}

// asText returns a string, or bytes that hold UTF-8, as text.
func asText(v value.Value) (string, bool) {
	if binary, ok := v.(value.Bytes); ok {
		return string(binary), utf8.ValidString(string(binary))
	}
	text, ok := v.(string)
	return text, ok
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

func width(text string) int { return utf8.RuneCountInString(text) }

// Finish makes the text of an outputter that is not ours fit to print: it may keep its colours, and ends in a newline.
func (o Options) Finish(text string) string {
	colour := regexp.MustCompile(`^\[[0-9;]*m`)
	parts := strings.Split(strings.TrimRightFunc(text, unicode.IsSpace), "\x1b")
	var out strings.Builder
	for i, part := range parts {
		if i > 0 && colour.MatchString(part) {
			out.WriteByte(0x1b)
		} else if i > 0 {
			part = "\x1b" + part
		}
		out.WriteString(o.harmless(part))
	}
	return out.String() + "\n"
}
