package syntax

import (
	"fmt"
	"strings"
	"unicode"
)

// Options are the settings of a Jinja environment that change how text is read.
// An empty delimiter means the usual one.
type Options struct {
	BlockStart          string `arg:"block_start_string"`
	BlockEnd            string `arg:"block_end_string"`
	VariableStart       string `arg:"variable_start_string"`
	VariableEnd         string `arg:"variable_end_string"`
	CommentStart        string `arg:"comment_start_string"`
	CommentEnd          string `arg:"comment_end_string"`
	LineStatement       string `arg:"line_statement_prefix"`
	LineComment         string `arg:"line_comment_prefix"`
	TrimBlocks          bool   `arg:"trim_blocks"`
	LstripBlocks        bool   `arg:"lstrip_blocks"`
	Newline             string `arg:"newline_sequence"`
	KeepTrailingNewline bool   `arg:"keep_trailing_newline"`
}

// Error is a fault in a template's syntax.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// fail abandons the parse; Parse turns the panic into its error.
func fail(line int, format string, args ...any) {
	panic(&Error{Line: line, Message: fmt.Sprintf(format, args...)})
}

type kind uint8

const (
	endOfTemplate kind = iota
	data
	printStart
	printEnd
	tagStart
	tagEnd
	word
	operator
	stringLiteral
	integerLiteral
	floatLiteral
)

type token struct {
	text string
	line int
	kind kind
}

func (t token) String() string {
	switch t.kind {
	case endOfTemplate:
		return "the end of the template"
	case printEnd:
		return "the end of the print statement"
	case tagEnd:
		return "the end of the tag"
	case stringLiteral:
		return "a string"
	}
	return "'" + t.text + "'"
}

type construct uint8

const (
	blockTag construct = iota
	printTag
	commentTag
	lineStatement
	lineComment
)

// opener is a delimiter that ends literal text.
type opener struct {
	construct
	mark, closer string
	// Its next occurrence, remembered so that no text is searched twice. start includes the blanks that it swallows.
	start, end int
}

// lexer yields tokens on demand, so a template that is refused early costs little.
type lexer struct {
	Options
	text      string
	pos, line int
	openers   []opener
	queued    []token

	inside   *opener // nil between tags
	opened   int     // the line of that tag
	brackets []byte  // the closing brackets that it still owes
}

func newLexer(text string, o Options) *lexer {
	if strings.Contains(text, "\r") {
		text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	}
	if !o.KeepTrailingNewline {
		text = strings.TrimSuffix(text, "\n")
	}
	or := func(given, usual string) string {
		if given == "" {
			return usual
		}
		return given
	}
	o.Newline = or(o.Newline, "\n")
	return &lexer{Options: o, text: text, line: 1, openers: []opener{
		{blockTag, or(o.BlockStart, "{%"), or(o.BlockEnd, "%}"), -1, -1},
		{printTag, or(o.VariableStart, "{{"), or(o.VariableEnd, "}}"), -1, -1},
		{commentTag, or(o.CommentStart, "{#"), or(o.CommentEnd, "#}"), -1, -1},
		{lineStatement, o.LineStatement, "", -1, -1},
		{lineComment, o.LineComment, "", -1, -1},
	}}
}

func (l *lexer) next() token {
	for len(l.queued) == 0 {
		switch {
		case l.inside != nil:
			return l.scanInsideTag()
		case l.pos == len(l.text):
			return token{kind: endOfTemplate, line: l.line}
		}
		l.scanToTag()
	}
	t := l.queued[0]
	l.queued = append(l.queued[:0], l.queued[1:]...)
	return t
}

func (l *lexer) moveTo(pos int) {
	l.line += strings.Count(l.text[l.pos:pos], "\n")
	l.pos = pos
}

func (l *lexer) rest() string { return l.text[l.pos:] }

func trimLeadingSpace(text string) string { return strings.TrimLeftFunc(text, unicode.IsSpace) }

func (l *lexer) skipSpace() { l.moveTo(len(l.text) - len(trimLeadingSpace(l.rest()))) }

func (l *lexer) atLineStart(pos int) bool { return pos == 0 || l.text[pos-1] == '\n' }

// locate finds o's next occurrence; start passes the end of the text if there is none.
func (l *lexer) locate(o *opener) {
	for from := l.pos; o.start < l.pos; {
		i := strings.Index(l.text[from:], o.mark)
		if i < 0 || o.mark == "" {
			o.start = len(l.text) + 1
			return
		}
		start := from + i
		o.end, from = start+len(o.mark), start+1
		if o.construct >= lineStatement {
			start = l.pos + len(strings.TrimRight(l.text[l.pos:start], " \t\v"))
		}
		if o.construct != lineStatement || l.atLineStart(start) {
			o.start = start
		}
	}
}

// scanToTag queues the literal text up to the next delimiter, and passes that.
func (l *lexer) scanToTag() {
	first := &l.openers[0]
	for i := range l.openers {
		o := &l.openers[i]
		if l.locate(o); o.start < first.start || o.start == first.start && len(o.mark) > len(first.mark) {
			first = o
		}
	}
	if first.start > len(l.text) {
		l.queueText(l.rest())
		l.moveTo(len(l.text))
		return
	}
	l.passOpener(first.start, first.end, first.construct != printTag)
	l.opened = l.line
	switch {
	case first.construct == commentTag:
		l.skipComment(first.closer)
	case first.construct == lineComment:
		comment, _, _ := strings.Cut(l.rest(), "\n")
		l.pos += len(comment)
	case first.construct == printTag:
		l.inside, l.queued = first, append(l.queued, token{first.mark, l.line, printStart})
	case first.construct == blockTag && l.holdsOnly(l.pos, "raw"):
		l.scanRaw(first)
	default:
		l.inside, l.queued = first, append(l.queued, token{first.mark, l.line, tagStart})
	}
}

func (l *lexer) signAt(pos int) string {
	if pos < len(l.text) && (l.text[pos] == '-' || l.text[pos] == '+') {
		return l.text[pos : pos+1]
	}
	return ""
}

// passOpener queues the text before the delimiter at start:end, less the white space that it strips.
func (l *lexer) passOpener(start, end int, lstrips bool) {
	text, sign := l.text[l.pos:start], l.signAt(end)
	if sign == "-" {
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	} else if last := strings.LastIndexByte(text, '\n') + 1; sign == "" && lstrips && l.LstripBlocks &&
		l.atLineStart(l.pos+last) && trimLeadingSpace(text[last:]) == "" {
		text = text[:last]
	}
	l.queueText(text)
	l.moveTo(end + len(sign))
}

func (l *lexer) queueText(text string) {
	if text != "" {
		l.queued = append(l.queued, token{strings.ReplaceAll(text, "\n", l.Newline), l.line, data})
	}
}

// passCloser passes a closing delimiter, if one is next, and the white space that it strips.
func (l *lexer) passCloser(closer string, trims bool) bool {
	sign := l.signAt(l.pos)
	if !strings.HasPrefix(l.rest()[len(sign):], closer) {
		if sign = ""; !strings.HasPrefix(l.rest(), closer) {
			return false
		}
	}
	l.pos += len(sign) + len(closer)
	if sign == "-" {
		l.skipSpace()
	} else if sign == "" && trims && l.TrimBlocks && strings.HasPrefix(l.rest(), "\n") {
		l.moveTo(l.pos + 1)
	}
	return true
}

func (l *lexer) skipComment(closer string) {
	i := strings.Index(l.rest(), closer)
	if i < 0 {
		fail(l.line, "the comment that opens here has no '%s'", closer)
	}
	if i > 0 && l.signAt(l.pos+i-1) != "" {
		i--
	}
	l.moveTo(l.pos + i)
	l.passCloser(closer, true)
}

// holdsOnly reports whether the block tag whose content starts at pos is just this word.
func (l *lexer) holdsOnly(pos int, word string) bool {
	rest, ok := strings.CutPrefix(trimLeadingSpace(l.text[pos:]), word)
	if !ok {
		return false
	}
	rest = trimLeadingSpace(rest)
	rest = rest[len(l.signAt(len(l.text)-len(rest))):]
	return strings.HasPrefix(rest, l.openers[blockTag].closer)
}

func (l *lexer) scanRaw(block *opener) {
	passTag := func(word string, trims bool) {
		l.skipSpace()
		l.pos += len(word)
		l.skipSpace()
		l.passCloser(block.closer, trims)
	}
	passTag("raw", false)
	for from := l.pos; ; {
		i := strings.Index(l.text[from:], block.mark)
		if i < 0 {
			fail(l.opened, "the 'raw' that opens here has no 'endraw'")
		}
		start, end := from+i, from+i+len(block.mark)
		if l.holdsOnly(end+len(l.signAt(end)), "endraw") {
			l.passOpener(start, end, true)
			passTag("endraw", true)
			return
		}
		from = start + 1
	}
}

func (l *lexer) scanInsideTag() token {
	o, start, line := l.inside, l.pos, l.line
	l.skipSpace()
	if len(l.brackets) == 0 {
		if o.construct == lineStatement && (l.line > line || l.pos == len(l.text)) {
			if l.pos < len(l.text) { // the next line keeps its indentation
				l.pos = start + strings.LastIndexByte(l.text[start:l.pos], '\n') + 1
			}
			l.inside = nil
			return token{line: line, kind: tagEnd}
		}
		if line = l.line; o.closer != "" && l.passCloser(o.closer, o.construct == blockTag) {
			if l.inside = nil; o.construct == printTag {
				return token{line: line, kind: printEnd}
			}
			return token{line: line, kind: tagEnd}
		}
	}
	if l.pos == len(l.text) {
		fail(l.opened, "the '%s' that opens here is never closed", o.mark)
	}
	return l.scanToken()
}
