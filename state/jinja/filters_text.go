package jinja

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"salt/state/value"
)

func textFilters() map[string]Func {
	return map[string]Func{
		"string":     func(c *Call) Value { return c.Str("value") },
		"lower":      mapText(strings.ToLower),
		"upper":      mapText(upper),
		"capitalize": mapText(Capitalize),
		"title": mapText(func(s string) string {
			return titleAfter(s, func(r rune) bool { return isSpace(r) || strings.ContainsRune("-({[<", r) })
		}),
		"trim":   stripper(strings.TrimFunc),
		"center": func(c *Call) Value { return justify(c.Str("value"), c.OptionalInt("width", 80), " ", centered) },
		"replace": func(c *Call) Value {
			return replace(c.Str("s"), c.Str("old"), c.Str("new"), c.OptionalInt("count", -1))
		},
		"wordcount": func(c *Call) Value {
			return len(strings.FieldsFunc(c.Str("s"), func(r rune) bool { return !isWordRune(r) }))
		},
		"format":   formatFilter,
		"indent":   indent,
		"truncate": truncateText,
		"wordwrap": wordWrap,
		"pprint":   func(c *Call) Value { return value.Pretty(c.Arg("value"), 1) },
		"default":  defaultFilter,
		"d":        defaultFilter,
	}
}

func defaultFilter(c *Call) Value {
	v, otherwise, ifFalse := c.marked("value"), c.Optional("default_value", ""), c.Flag("boolean", false)
	if isUndefined(v) || ifFalse && !Truthy(v) {
		return otherwise
	}
	return v
}

func formatFilter(c *Call) Value {
	format, args, keywords := c.Str("value"), c.Rest(), c.Keywords()
	if keywords.Len() == 0 {
		return percentFormat(format, value.Tuple(args))
	} else if len(args) > 0 {
		c.Failf("cannot take positional and keyword arguments together")
	}
	return percentFormat(format, keywords)
}

func indent(c *Call) Value {
	text, width, first, blank := c.Text("s"), c.Optional("width", 4), c.Flag("first", false), c.Flag("blank", false)
	first = Truthy(c.Keyword("indentfirst", first))
	margin, ok := width.(string)
	if !ok {
		margin = repeatText(" ", c.asInt("width", width))
	}
	lines := splitLines(text+"\n", false)
	checkText(len(margin), len(lines))
	for i, line := range lines {
		if i == 0 && first || i > 0 && (blank || line != "") {
			lines[i] = margin + line
		}
	}
	return strings.Join(lines, "\n")
}

func truncateText(c *Call) Value {
	text, size, killWords := []rune(c.Text("s")), c.OptionalInt("length", 255), c.Flag("killwords", false)
	end, leeway := c.OptionalText("end", "..."), c.OptionalInt("leeway", 5)
	if size < utf8.RuneCountInString(end) || leeway < 0 {
		c.Failf("needs a length that has room for %s, and a leeway that is not negative", value.Repr(end))
	}
	if len(text)-leeway <= size {
		return string(text)
	}
	kept := string(text[:size-utf8.RuneCountInString(end)])
	if i := strings.LastIndexByte(kept, ' '); i >= 0 && !killWords {
		kept = kept[:i]
	}
	return kept + end
}

// wrapper breaks paragraphs into lines as Python's textwrap does.
type wrapper struct {
	width                    int
	breakWords, breakHyphens bool
}

func wordWrap(c *Call) Value {
	text, w := c.Text("s"), wrapper{width: c.OptionalInt("width", 79), breakWords: c.Flag("break_long_words", true)}
	separator := c.OptionalText("wrapstring", "\n")
	if w.breakHyphens = c.Flag("break_on_hyphens", true); w.width < 1 {
		c.Failf("needs a width of at least 1")
	}
	paragraphs := splitLines(text, false)
	for i, paragraph := range paragraphs {
		paragraphs[i] = joinTexts(w.lines(w.chunks([]rune(paragraph))), separator)
		c.render.charge(len(paragraphs[i]))
	}
	return joinTexts(paragraphs, separator)
}

// Wrap is Python's textwrap.wrap, for a positive width.
func Wrap(text string, width int) []string {
	w := wrapper{width: width, breakWords: true, breakHyphens: true}
	return w.lines(w.chunks([]rune(strings.ReplaceAll(text, "\n", " "))))
}

func isGap(r rune) bool { return r == ' ' || r == '\t' }

// chunks cuts text into runs of space, and words or their hyphenated parts.
func (w wrapper) chunks(text []rune) (chunks [][]rune) {
	letter := func(i int) bool { return i >= 0 && i < len(text) && (unicode.IsLetter(text[i]) || text[i] == '_') }
	hyphen := func(i int) bool { return i >= 0 && i < len(text) && text[i] == '-' }
	start := 0
	for i := 1; i <= len(text); i++ {
		hyphenated := w.breakHyphens && hyphen(i-1) && letter(i-2) && (letter(i-3) || hyphen(i-3) && letter(i-4)) &&
			letter(i) && (letter(i+1) || hyphen(i+1) && letter(i+2))
		if i == len(text) || isGap(text[i]) != isGap(text[i-1]) || hyphenated {
			chunks, start = append(chunks, text[start:i]), i
		}
	}
	return chunks
}

func (w wrapper) lines(chunks [][]rune) (lines []string) {
	for len(chunks) > 0 {
		if len(lines) > 0 && isGap(chunks[0][0]) {
			chunks = chunks[1:]
		}
		var line []rune
		last := 0 // where the line's last chunk starts
		for len(chunks) > 0 && len(line)+len(chunks[0]) <= w.width {
			last, line, chunks = len(line), append(line, chunks[0]...), chunks[1:]
		}
		if len(chunks) > 0 && len(chunks[0]) > w.width {
			if w.breakWords {
				end := w.cut(chunks[0], w.width-len(line))
				last, line, chunks[0] = len(line), append(line, chunks[0][:end]...), chunks[0][end:]
			} else if len(line) == 0 {
				line, chunks = chunks[0], chunks[1:]
			}
		}
		if last < len(line) && isGap(line[last]) {
			line = line[:last]
		}
		if len(line) > 0 {
			lines = append(lines, string(line))
		}
	}
	return lines
}

// cut says how much of an overlong word goes into the room that is left.
func (w wrapper) cut(word []rune, room int) int {
	for i := room - 1; w.breakHyphens && i > 0; i-- {
		if word[i] == '-' && strings.Trim(string(word[:i]), "-") != "" {
			return i + 1
		}
	}
	return room
}
