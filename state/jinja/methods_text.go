package jinja

import (
	"encoding/hex"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"salt/state/value"
)

func textMethods() map[string]Func {
	return map[string]Func{
		"lower":      mapText(strings.ToLower),
		"upper":      mapText(upper),
		"casefold":   mapText(func(s string) string { return strings.ToLower(upper(s)) }),
		"capitalize": mapText(Capitalize),
		"title":      mapText(func(s string) string { return titleAfter(s, func(r rune) bool { return !isCased(r) }) }),
		"swapcase":   mapText(func(s string) string { return strings.Map(swapCase, s) }),

		"strip":        stripper(strings.TrimFunc),
		"lstrip":       stripper(strings.TrimLeftFunc),
		"rstrip":       stripper(strings.TrimRightFunc),
		"removeprefix": func(c *Call) Value { return strings.TrimPrefix(c.Text("self"), c.Text("prefix")) },
		"removesuffix": func(c *Call) Value { return strings.TrimSuffix(c.Text("self"), c.Text("suffix")) },
		"replace": func(c *Call) Value {
			return replace(c.Text("self"), c.Text("old"), c.Text("new"), c.OptionalInt("count", -1))
		},
		"translate": translate,
		"maketrans": makeTranslation,

		"split":      splitter(false),
		"rsplit":     splitter(true),
		"splitlines": func(c *Call) Value { return value.Strings(splitLines(c.Text("self"), c.Flag("keepends", false))) },
		"partition":  partitioner(false),
		"rpartition": partitioner(true),
		"join":       joinMethod,

		"startswith": affixTest(strings.HasPrefix),
		"endswith":   affixTest(strings.HasSuffix),
		"find":       finder(strings.Index, false),
		"rfind":      finder(strings.LastIndex, false),
		"index":      finder(strings.Index, true),
		"rindex":     finder(strings.LastIndex, true),
		"count": func(c *Call) Value {
			text, part := c.Text("self"), c.Text("sub")
			text, _ = window(c, text)
			return strings.Count(text, part)
		},

		"ljust":      justifier(func(int, int) int { return 0 }),
		"rjust":      justifier(func(missing, _ int) int { return missing }),
		"center":     justifier(centered),
		"zfill":      zeroFill,
		"expandtabs": expandTabs,
		"format": func(c *Call) Value {
			text := c.Text("self")
			return (&braceFormatter{render: c.render, args: c.Rest(), keywords: c.Keywords()}).format(text, 0)
		},
		"format_map": func(c *Call) Value {
			text := c.Text("self")
			return (&braceFormatter{render: c.render, keywords: c.Dict("mapping")}).format(text, 0)
		},
		"encode": encode,

		"isdigit":      everyRune(unicode.IsDigit, false),
		"isdecimal":    everyRune(unicode.IsDigit, false),
		"isnumeric":    everyRune(unicode.IsNumber, false),
		"isalpha":      everyRune(unicode.IsLetter, false),
		"isalnum":      everyRune(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }, false),
		"isspace":      everyRune(isSpace, false),
		"isascii":      everyRune(func(r rune) bool { return r < utf8.RuneSelf }, true),
		"isprintable":  everyRune(unicode.IsPrint, true),
		"islower":      inCase(strings.ToLower),
		"isupper":      inCase(upper),
		"istitle":      inCase(func(s string) string { return titleAfter(s, func(r rune) bool { return !isCased(r) }) }),
		"isidentifier": isIdentifier,
	}
}

func bytesMethods() map[string]Func {
	return map[string]Func{
		"decode": decode,
		"hex":    func(c *Call) Value { return hex.EncodeToString([]byte(c.Text("self"))) },
	}
}

func mapText(change func(string) string) Func {
	return func(c *Call) Value { return change(c.Str("s")) }
}

func upper(text string) string { return strings.ToUpper(strings.ReplaceAll(text, "ß", "SS")) }
func isCased(r rune) bool      { return unicode.IsLower(r) || unicode.IsUpper(r) || unicode.IsTitle(r) }
func isSpace(r rune) bool      { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }
func isWordRune(r rune) bool   { return r == '_' || unicode.IsLetter(r) || unicode.IsNumber(r) }

func swapCase(r rune) rune {
	if unicode.IsUpper(r) {
		return unicode.ToLower(r)
	}
	return unicode.ToUpper(r)
}

// Capitalize is Python's str.capitalize.
func Capitalize(text string) string { return titleAfter(text, func(rune) bool { return false }) }

// titleAfter raises the first letter and each that follows a boundary, and lowers the rest.
func titleAfter(text string, boundary func(rune) bool) string {
	starts := true
	return strings.Map(func(r rune) rune {
		raise := starts
		if starts = boundary(r); raise {
			return unicode.ToTitle(r)
		}
		return unicode.ToLower(r)
	}, text)
}

func everyRune(holds func(rune) bool, ifEmpty bool) Func {
	return func(c *Call) Value {
		text := c.Text("self")
		return (text != "" || ifEmpty) && strings.TrimFunc(text, holds) == ""
	}
}

func inCase(change func(string) string) Func {
	return func(c *Call) Value {
		text := c.Str("value")
		return strings.ContainsFunc(text, isCased) && change(text) == text
	}
}

func isIdentifier(c *Call) Value {
	text := c.Text("self")
	first, _ := utf8.DecodeRuneInString(text)
	return text != "" && !unicode.IsNumber(first) && strings.TrimFunc(text, isWordRune) == ""
}

func stripper(trim func(string, func(rune) bool) string) Func {
	return func(c *Call) Value {
		text, chars := c.Str("value"), c.Optional("chars", nil)
		if chars == nil {
			return trim(text, isSpace)
		}
		set := c.asText("chars", chars)
		return trim(text, func(r rune) bool { return strings.ContainsRune(set, r) })
	}
}

func replace(text, old, replacement string, count int) string {
	found := strings.Count(text, old)
	if count >= 0 {
		found = min(found, count)
	}
	checkText(len(replacement)-len(old), found)
	return strings.Replace(text, old, replacement, count)
}

func makeTranslation(c *Call) Value {
	c.Arg("self")
	from, table := c.Arg("x"), value.NewDict()
	to, dropped := []rune(c.OptionalText("y", "")), c.OptionalText("z", "")
	if d, ok := from.(*value.Dict); ok {
		for key, v := range d.All() {
			if text, ok := key.(string); ok && text != "" {
				key = int([]rune(text)[0])
			}
			table.Set(key, v)
		}
		return table
	}
	runes := []rune(c.asText("x", from))
	if len(runes) != len(to) {
		c.Failf("needs two strings of equal length")
	}
	for i, r := range runes {
		table.Set(int(r), int(to[i]))
	}
	for _, r := range dropped {
		table.Set(int(r), nil)
	}
	return table
}

func translate(c *Call) Value {
	text, table := c.Text("self"), c.Dict("table")
	var out strings.Builder
	for _, r := range text {
		if to, listed := table.Lookup(int(r)); !listed {
			out.WriteRune(r)
		} else if code, ok := to.(int); ok {
			out.WriteRune(rune(code))
		} else if to != nil {
			out.WriteString(c.asText("table", to))
			checkText(out.Len(), 1)
		}
	}
	return out.String()
}

func splitter(fromRight bool) Func {
	return func(c *Call) Value {
		text, given, cuts := c.Text("self"), c.Optional("sep", nil), c.OptionalInt("maxsplit", -1)
		cut := func(text string) (string, string, bool) { return cutWord(text, fromRight) }
		if given != nil {
			separator := separatorArgument(c, given)
			cut = func(text string) (string, string, bool) { return cutAt(text, separator, fromRight) }
		} else if text = trimSide(text, fromRight); text == "" {
			return value.NewList()
		}
		parts := value.NewList()
		for more := true; more; cuts-- {
			part := text
			if more = cuts != 0; more {
				part, text, more = cut(text)
			}
			parts.Append(part)
			checkItems(len(parts.Items), 1)
		}
		if fromRight {
			slices.Reverse(parts.Items)
		}
		return parts
	}
}

func separatorArgument(c *Call, v Value) string {
	separator := c.asText("sep", v)
	if separator == "" {
		c.Failf("cannot take an empty separator")
	}
	return separator
}

func trimSide(text string, right bool) string {
	if right {
		return strings.TrimRightFunc(text, isSpace)
	}
	return strings.TrimLeftFunc(text, isSpace)
}

// cutWord takes the word at one end of text, and the space after it.
func cutWord(text string, fromRight bool) (word, rest string, more bool) {
	inWord := func(r rune) bool { return !isSpace(r) }
	if fromRight {
		rest = strings.TrimRightFunc(text, inWord)
		word = text[len(rest):]
	} else {
		rest = strings.TrimLeftFunc(text, inWord)
		word = text[:len(text)-len(rest)]
	}
	rest = trimSide(rest, fromRight)
	return word, rest, rest != ""
}

// cutAt takes the part at one end of text, up to the separator.
func cutAt(text, separator string, fromRight bool) (part, rest string, found bool) {
	if !fromRight {
		return strings.Cut(text, separator)
	}
	if i := strings.LastIndex(text, separator); i >= 0 {
		return text[i+len(separator):], text[:i], true
	}
	return text, "", false
}

func partitioner(fromRight bool) Func {
	return func(c *Call) Value {
		text, separator := c.Text("self"), separatorArgument(c, c.Arg("sep"))
		part, rest, found := cutAt(text, separator, fromRight)
		if !found {
			separator = ""
		}
		if fromRight {
			return value.Tuple{rest, separator, part}
		}
		return value.Tuple{part, separator, rest}
	}
}

func splitLines(text string, keepEnds bool) []string {
	var lines []string
	for line := range value.Lines(text, keepEnds) {
		lines = append(lines, line)
		checkItems(len(lines), 1)
	}
	return lines
}

func joinTexts(texts []string, separator string) string {
	checkText(len(separator), len(texts))
	size := len(separator) * len(texts)
	for _, text := range texts {
		size += len(text)
	}
	checkText(size, 1)
	return strings.Join(texts, separator)
}

func joinMethod(c *Call) Value {
	separator, items := c.Text("self"), c.Items("iterable")
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = c.asText("an item", item)
	}
	return joinTexts(texts, separator)
}

// window reads the optional start and end of a search, and returns that part of text and its offset in characters.
func window(c *Call, text string) (string, int) {
	start, end := c.Optional("start", nil), c.Optional("end", nil)
	if start == nil && end == nil {
		return text, 0
	}
	return Str(slice(text, start, end, nil)), sliceBound(start, utf8.RuneCountInString(text), 0, 0)
}

func affixTest(has func(string, string) bool) Func {
	return func(c *Call) Value {
		text, affix := c.Text("self"), c.Arg("affix")
		text, _ = window(c, text)
		affixes, ok := affix.(value.Tuple)
		if !ok {
			return has(text, c.asText("affix", affix))
		}
		return slices.ContainsFunc(affixes, func(affix Value) bool { return has(text, c.asText("affix", affix)) })
	}
}

func finder(index func(string, string) int, required bool) Func {
	return func(c *Call) Value {
		text, part := c.Text("self"), c.Text("sub")
		text, offset := window(c, text)
		if i := index(text, part); i >= 0 {
			return offset + utf8.RuneCountInString(text[:i])
		} else if required {
			c.Failf("did not find %s", value.Repr(part))
		}
		return -1
	}
}

func centered(missing, width int) int { return missing/2 + missing&width&1 }

func justify(text string, width int, fill string, leftShare func(missing, width int) int) string {
	missing := max(width, 0) - utf8.RuneCountInString(text)
	if missing <= 0 {
		return text
	}
	left := leftShare(missing, width)
	return repeatText(fill, left) + text + repeatText(fill, missing-left)
}

func justifier(leftShare func(missing, width int) int) Func {
	return func(c *Call) Value {
		text, width, fill := c.Text("self"), c.Int("width"), c.OptionalText("fillchar", " ")
		if utf8.RuneCountInString(fill) != 1 {
			c.Failf("needs exactly one character to fill with")
		}
		return justify(text, width, fill, leftShare)
	}
}

func zeroFill(c *Call) Value {
	text, sign := c.Text("self"), ""
	if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
		sign, text = text[:1], text[1:]
	}
	return spec{fill: "0", width: max(c.Int("width"), 0)}.pad(sign, text, '=')
}

func expandTabs(c *Call) Value {
	text, size := c.Text("self"), c.OptionalInt("tabsize", 8)
	checkText(size, strings.Count(text, "\t"))
	var out strings.Builder
	column := 0
	for _, r := range text {
		if r != '\t' {
			out.WriteRune(r)
			if column++; r == '\n' || r == '\r' {
				column = 0
			}
		} else if size > 0 {
			out.WriteString(strings.Repeat(" ", size-column%size))
			column = 0
		}
	}
	return out.String()
}

// codec reads the arguments of encode and decode. It returns the highest character
// that the encoding holds, and what to do with one that it does not.
func codec(c *Call) (highest rune, misfit func(replacement string) string) {
	name, errors := c.OptionalText("encoding", "utf-8"), c.OptionalText("errors", "strict")
	switch strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name)) {
	case "utf8":
		highest = unicode.MaxRune
	case "ascii", "usascii":
		highest = unicode.MaxASCII
	case "latin1", "iso88591":
		highest = unicode.MaxLatin1
	default:
		c.Failf("does not support the encoding '%s'; use utf-8, ascii or latin-1", name)
	}
	return highest, func(replacement string) string {
		if errors == "ignore" {
			return ""
		} else if errors != "replace" {
			c.Failf("found a character that is not %s", name)
		}
		return replacement
	}
}

func encode(c *Call) Value {
	text := c.Text("self")
	highest, misfit := codec(c)
	if highest == unicode.MaxRune {
		return value.Bytes(text)
	}
	var out []byte
	for _, r := range text {
		if r <= highest {
			out = append(out, byte(r))
		} else {
			out = append(out, misfit("?")...)
		}
	}
	return value.Bytes(out)
}

func decode(c *Call) Value {
	data := c.Text("self")
	highest, misfit := codec(c)
	if highest == unicode.MaxRune {
		if utf8.ValidString(data) {
			return data
		}
		return strings.ToValidUTF8(data, misfit("\ufffd"))
	}
	var out strings.Builder
	for _, b := range []byte(data) {
		if rune(b) <= highest {
			out.WriteRune(rune(b))
		} else {
			out.WriteString(misfit("\ufffd"))
		}
	}
	return out.String()
}
