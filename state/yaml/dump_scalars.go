package yaml

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"salt/state/value"
)

// DoubleQuoted writes text in double quotes, on one line and in ASCII.
func DoubleQuoted(text string) string {
	e := newEmitter(Style{Width: -1, ASCII: true})
	e.doubleQuoted(text, false)
	return string(e.out)
}

// SingleQuoted writes text in single quotes.
func SingleQuoted(text string) string {
	e := newEmitter(Style{Width: -1})
	e.singleQuoted(text, false)
	return string(e.out)
}

// Scalar writes a value that is no collection so that it can stand anywhere in a document.
func Scalar(v value.Value) (string, error) {
	if isCollection(v) {
		return "", fmt.Errorf("only a scalar can be encoded, not a %s", value.TypeName(v))
	}
	s := represent(v)
	if s.tag == "" {
		return DoubleQuoted(s.text), nil
	}
	return s.text, nil
}

func isBreak(r rune) bool { return r == '\n' || r == '\r' || r == 0x85 || r == 0x2028 || r == 0x2029 }

// printable leaves out Unicode's own line breaks, since readers disagree on whether they end a line.
func (e *emitter) printable(r rune) bool {
	return r == '\n' || r >= ' ' && r < 0x7f || !e.ASCII && r >= 0xa0 && r <= 0xfffd && r != 0xfeff && !isBreak(r)
}

var timestamp = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\d{4}-(\d\d-\d\d|\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)$`)
})

// readsAsText reports whether any YAML 1.1 reader would take text, unquoted, for a string.
func readsAsText(text string) bool {
	if _, ok := resolve(text).(string); !ok || text == "<<" || text == "=" {
		return false
	}
	return len(text) < 10 || text[4] != '-' || !timestamp().MatchString(text)
}

// permitted says which styles can carry a text.
type permitted struct{ plain, single, block bool }

func (e *emitter) analyze(text string) permitted {
	if text == "" {
		return permitted{single: true}
	}
	flow := e.flowDepth > 0
	p := permitted{plain: !strings.HasPrefix(text, "---") && !strings.HasPrefix(text, "..."), single: true, block: true}
	previous := rune(0)
	for i, r := range text {
		wordEnds := i+1 == len(text) || isBlank(text[i+1])
		switch {
		case !e.printable(r), isBreak(r) && previous == ' ':
			return permitted{}
		case r == ' ' && isBreak(previous):
			p.plain, p.single = false, false
		case isBreak(r),
			i == 0 && (strings.ContainsRune(" #,[]{}&*!|>'\"%@`", r) || (r == '?' || r == '-') && wordEnds),
			flow && strings.ContainsRune(",?[]{}:", r),
			r == ':' && wordEnds,
			r == '#' && previous == ' ':
			p.plain = false
		}
		previous = r
	}
	if previous == ' ' {
		p.plain, p.block = false, false
	}
	return p
}

func (e *emitter) scalar(s scalar, simpleKey bool) {
	style, allowed := e.Quote, e.analyze(s.text)
	if s.tag == "!!binary" {
		style = '|'
	}
	if style == 0 && (!allowed.plain || s.tag == "" && !readsAsText(s.text)) {
		style = '\''
	}
	if style == '\'' && !allowed.single || (style == '|' || style == '>') && (!allowed.block || e.flowDepth > 0 || simpleKey) {
		style = '"'
	}
	if s.tag == "!!binary" {
		e.indicator(s.tag, true)
	} else if s.tag != "" && style != 0 {
		e.indicator("!", true)
	}
	outer := e.indent
	e.deepen(true)
	switch style {
	case 0:
		e.indicator("", true)
		e.foldable(s.text, !simpleKey)
	case '\'':
		e.singleQuoted(s.text, !simpleKey)
	case '"':
		e.doubleQuoted(s.text, !simpleKey)
	default:
		e.blockScalar(s.text, style)
	}
	e.indent = outer
}

// foldsAt reports whether the space at text[i] may become a line break.
func (e *emitter) foldsAt(text string, i int) bool {
	return e.column > e.Width && i > 0 && i+1 < len(text) && text[i-1] != ' '
}

// foldable writes the body of a plain or single-quoted scalar.
func (e *emitter) foldable(text string, fold bool) {
	inBreaks := false
	for i, r := range text {
		switch {
		case r == ' ' && fold && e.foldsAt(text, i) && text[i+1] != ' ':
			e.newLine()
		case isBreak(r):
			if !inBreaks && r == '\n' {
				e.lineBreak('\n')
			}
			e.lineBreak(r)
			inBreaks = true
		default:
			if inBreaks && r != ' ' {
				e.afterSpace, inBreaks = true, false
				e.newLine()
			}
			e.writeRune(r)
		}
	}
	if inBreaks {
		e.afterSpace = true
		e.newLine()
	}
}

func (e *emitter) writeRune(r rune) {
	e.out = utf8.AppendRune(e.out, r)
	e.column++
	e.afterSpace, e.indenting = false, false
}

func (e *emitter) singleQuoted(text string, fold bool) {
	e.indicator("'", true)
	e.foldable(strings.ReplaceAll(text, "'", "''"), fold)
	e.write("'")
}

func (e *emitter) doubleQuoted(text string, fold bool) {
	e.indicator(`"`, true)
	for i, r := range text {
		switch {
		case !e.printable(r) || isBreak(r) || r == '"' || r == '\\':
			e.write(escape(r))
		case r == ' ' && fold && e.foldsAt(text, i):
			if e.newLine(); text[i+1] == ' ' {
				e.write(`\`)
			}
		default:
			e.writeRune(r)
		}
	}
	e.write(`"`)
}

func escape(r rune) string {
	switch i := slices.Index([]rune(escapedRunes), r); {
	case i >= 0:
		return `\` + escapeLetters[i:i+1]
	case r <= 0xff:
		return fmt.Sprintf(`\x%02X`, r)
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04X`, r)
	}
	return fmt.Sprintf(`\U%08X`, r)
}

func (e *emitter) blockScalar(text string, style byte) {
	header := string(style)
	if first, _ := utf8.DecodeRuneInString(text); first == ' ' || isBreak(first) {
		header += strconv.Itoa(e.Indent)
	}
	body := strings.TrimRightFunc(text, isBreak)
	keep := body == "" || utf8.RuneCountInString(text[len(body):]) > 1
	if keep {
		header += "+"
	} else if body == text {
		header += "-"
	}
	e.indicator(header, true)
	e.lineBreak('\n')
	inBreaks, indented := true, true
	for i, r := range text {
		if isBreak(r) {
			if style == '>' && !inBreaks && !indented && r == '\n' {
				if rest := strings.TrimLeftFunc(text[i:], isBreak); rest != "" && rest[0] != ' ' {
					e.lineBreak('\n')
				}
			}
			e.lineBreak(r)
			inBreaks = true
			continue
		}
		if inBreaks {
			e.afterSpace, indented = true, r == ' '
			e.newLine()
		}
		if style == '>' && !inBreaks && !indented && r == ' ' && e.column > e.Width && text[i+1] != ' ' {
			e.newLine()
		} else {
			e.writeRune(r)
		}
		inBreaks = false
	}
	e.afterSpace, e.openEnded = inBreaks, keep
}
