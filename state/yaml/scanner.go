package yaml

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"salt/state/value"
)

type tokenKind uint8

const (
	endOfText tokenKind = iota
	directive
	documentStart
	documentEnd
	blockSequence
	blockMapping
	blockEnd
	blockEntry
	flowSequence
	flowSequenceEnd
	flowMapping
	flowMappingEnd
	flowEntry
	keyMark
	valueMark
	aliasName
	anchorName
	tagName
	plainScalar
	quotedScalar // or a block scalar: text whatever it looks like
)

type token struct {
	text string
	line int
	kind tokenKind
}

// keyCandidate is a token that becomes a key if a ':' follows on its line.
type keyCandidate struct {
	possible bool
	required bool // it stands where a block mapping's next key must
	number   int
	line     int
	column   int
}

// scanner turns text into tokens, making indentation explicit. It reports a fault by panicking with an *Error.
type scanner struct {
	text      string
	pos       int
	line      int
	lineStart int

	queue   []token
	head    int
	taken   int
	settled bool

	indent     int
	indents    []int
	keyAllowed bool
	swept      int            // the line at which stale candidates were last dropped
	candidates []keyCandidate // one for the block context, and one for each open flow collection
}

func newScanner(text string) scanner {
	return scanner{text: normalize(text), line: 1, indent: -1, keyAllowed: true, candidates: make([]keyCandidate, 1, 4)}
}

func fail(line int, format string, args ...any) {
	panic(&Error{Line: line, Problem: fmt.Sprintf(format, args...)})
}

func failRelated(line int, problem, related string, relatedLine int) {
	if relatedLine == line {
		relatedLine = 0
	}
	panic(&Error{Line: line, Problem: problem, Related: related, RelatedLine: relatedLine})
}

// normalize leaves one kind of line break and no control characters, so that a zero byte can mean the end.
func normalize(text string) string {
	text = strings.TrimPrefix(text, "\ufeff")
	foreignBreaks := false
	for i := 0; i < len(text); i++ {
		if c := text[i]; c >= ' ' && c < 0x7f || c == '\n' || c == '\t' {
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		switch {
		case r == '\r' || r == 0x85:
			foreignBreaks = true
		case r == utf8.RuneError && size == 1:
			fail(1+strings.Count(text[:i], "\n"), "the byte 0x%02x is not UTF-8; save the file as UTF-8", text[i])
		case r == 0:
			fail(1+strings.Count(text[:i], "\n"), `control characters are not allowed; write "\u0000" in double quotes, or if this is UTF-16, save the file as UTF-8`)
		case r < 0xa0 || r == 0xfffe || r == 0xffff:
			fail(1+strings.Count(text[:i], "\n"), `control characters are not allowed; write "\u%04x" in double quotes`, r)
		}
		i += size - 1
	}
	if foreignBreaks {
		return strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n").Replace(text)
	}
	return text
}

func (s *scanner) at(offset int) byte {
	if i := s.pos + offset; i < len(s.text) {
		return s.text[i]
	}
	return 0
}

func (s *scanner) column() int  { return s.pos - s.lineStart }
func (s *scanner) inFlow() bool { return len(s.candidates) > 1 }

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// endsWord reports white space or the end of the text.
func endsWord(c byte) bool { return c <= ' ' }

func (s *scanner) takeBreak() {
	s.pos++
	s.line++
	s.lineStart = s.pos
}

func (s *scanner) skipToBreak() {
	if n := strings.IndexByte(s.text[s.pos:], '\n'); n >= 0 {
		s.pos += n
	} else {
		s.pos = len(s.text)
	}
}

func (s *scanner) atDocumentMark() bool {
	rest := s.text[s.pos:]
	return s.pos == s.lineStart && (strings.HasPrefix(rest, "---") || strings.HasPrefix(rest, "...")) && endsWord(s.at(3))
}

func (s *scanner) peek() *token {
	if !s.settled {
		s.settle()
	}
	return &s.queue[s.head]
}

// settle scans until nothing more can be put before the first queued token.
func (s *scanner) settle() {
	for s.head == len(s.queue) || s.headMayBeKey() {
		s.fetch()
	}
	s.settled = true
}

func (s *scanner) next() token {
	t := *s.peek()
	s.taken++
	s.settled = false
	if s.head++; s.head == len(s.queue) {
		s.queue, s.head = s.queue[:0], 0
	}
	return t
}

func (s *scanner) headMayBeKey() bool {
	s.dropStaleCandidates()
	for i := range s.candidates {
		if c := &s.candidates[i]; c.possible && c.number == s.taken {
			return true
		}
	}
	return false
}

func (s *scanner) dropStaleCandidates() {
	if s.swept == s.line {
		return
	}
	s.swept = s.line
	for i := range s.candidates {
		if c := &s.candidates[i]; c.possible && c.line < s.line {
			c.drop()
		}
	}
}

func (c *keyCandidate) drop() {
	if c.possible && c.required {
		fail(c.line, "could not find expected ':'; a key needs ': ' after it, and a value's further lines need more indentation")
	}
	c.possible = false
}

func (s *scanner) candidate() *keyCandidate { return &s.candidates[len(s.candidates)-1] }

func (s *scanner) noteCandidate() {
	if !s.keyAllowed {
		return
	}
	s.candidate().drop()
	*s.candidate() = keyCandidate{
		possible: true, required: !s.inFlow() && s.indent == s.column(),
		number: s.taken + len(s.queue) - s.head, line: s.line, column: s.column(),
	}
	s.keyAllowed = false
}

// emit queues a token of width characters.
func (s *scanner) emit(kind tokenKind, width int) {
	s.queue = append(s.queue, token{kind: kind, line: s.line})
	s.pos += width
}

// deepen opens a block collection if column is further in than the current one.
func (s *scanner) deepen(column int) bool {
	if s.inFlow() || s.indent >= column {
		return false
	}
	s.indents = append(s.indents, s.indent)
	s.indent = column
	return true
}

func (s *scanner) closeBlocks(column int) {
	for !s.inFlow() && s.indent > column {
		s.emit(blockEnd, 0)
		last := len(s.indents) - 1
		s.indent, s.indents = s.indents[last], s.indents[:last]
	}
}

func (s *scanner) skipSpace() {
	for {
		switch c := s.at(0); {
		case c == ' ' || c == '\t' && (s.inFlow() || !s.keyAllowed):
			s.pos++
		case c == '#':
			s.skipToBreak()
		case c == '\n':
			s.takeBreak()
			s.keyAllowed = s.keyAllowed || !s.inFlow()
		default:
			return
		}
	}
}

func (s *scanner) fetch() {
	s.skipSpace()
	s.dropStaleCandidates()
	s.closeBlocks(s.column())
	c := s.at(0)
	switch {
	case c == 0:
		s.fetchBoundary(endOfText, 0)
		for i := range s.candidates {
			s.candidates[i].drop()
		}
	case c == '%' && s.column() == 0:
		s.fetchBoundary(directive, 0)
		s.skipToBreak()
	case c == '-' && s.atDocumentMark():
		s.fetchBoundary(documentStart, 3)
	case c == '.' && s.atDocumentMark():
		s.fetchBoundary(documentEnd, 3)
	case c == '-' && endsWord(s.at(1)):
		s.fetchEntry(blockSequence, blockEntry, "block sequence entries are not allowed in this context; start the list on a line of its own")
		s.keyAllowed = true
	case c == '?' && (s.inFlow() || endsWord(s.at(1))):
		s.fetchEntry(blockMapping, keyMark, "mapping keys are not allowed in this context; quote a value that starts with '? '")
	case c == ':' && (s.inFlow() || endsWord(s.at(1))):
		s.fetchValueMark()
	default:
		s.fetchNode(c)
	}
}

func (s *scanner) fetchNode(c byte) {
	switch c {
	case '[':
		s.openFlow(flowSequence)
	case '{':
		s.openFlow(flowMapping)
	case ']':
		s.closeFlow(flowSequenceEnd)
	case '}':
		s.closeFlow(flowMappingEnd)
	case ',':
		s.candidate().drop()
		s.keyAllowed = true
		s.emit(flowEntry, 1)
	case '*':
		s.fetchName(aliasName)
	case '&':
		s.fetchName(anchorName)
	case '!':
		s.fetchTag()
	case '\'', '"':
		s.noteCandidate()
		s.queue = append(s.queue, s.scanQuoted(c))
	case '\t':
		fail(s.line, "found a tab character where indentation is expected; indent with spaces")
	case '|', '>':
		if !s.inFlow() {
			s.candidate().drop()
			s.keyAllowed = true
			s.queue = append(s.queue, s.scanBlock(c == '>'))
			return
		}
		fallthrough
	case '%', '@', '`':
		fail(s.line, "found character '%c' that cannot start any token; quote the value", c)
	default:
		s.noteCandidate()
		s.queue = append(s.queue, s.scanPlain())
	}
}

func (s *scanner) fetchBoundary(kind tokenKind, width int) {
	s.closeBlocks(-1)
	s.candidate().drop()
	s.keyAllowed = false
	s.emit(kind, width)
}

// fetchEntry takes a '-', '?' or ':' that may open a block collection.
func (s *scanner) fetchEntry(opens, kind tokenKind, misplaced string) {
	if !s.inFlow() && !s.keyAllowed {
		fail(s.line, "%s", misplaced)
	}
	if s.deepen(s.column()) {
		s.emit(opens, 0)
	}
	s.candidate().drop()
	s.keyAllowed = !s.inFlow()
	s.emit(kind, 1)
}

func (s *scanner) fetchValueMark() {
	c := s.candidate()
	if !c.possible {
		s.fetchEntry(blockMapping, valueMark, "mapping values are not allowed in this context; quote a value that holds ': ', or mend the indentation")
		return
	}
	at := s.head + c.number - s.taken
	if key := (token{kind: keyMark, line: c.line}); s.deepen(c.column) {
		s.queue = slices.Insert(s.queue, at, token{kind: blockMapping, line: c.line}, key)
	} else {
		s.queue = slices.Insert(s.queue, at, key)
	}
	c.possible, s.keyAllowed = false, false
	s.emit(valueMark, 1)
}

func (s *scanner) openFlow(kind tokenKind) {
	s.noteCandidate()
	if len(s.candidates) > value.MaxDepth {
		fail(s.line, "%v", value.ErrTooDeep)
	}
	s.candidates = append(s.candidates, keyCandidate{})
	s.keyAllowed = true
	s.emit(kind, 1)
}

func (s *scanner) closeFlow(kind tokenKind) {
	s.candidate().drop()
	if s.inFlow() {
		s.candidates = s.candidates[:len(s.candidates)-1]
	}
	s.keyAllowed = false
	s.emit(kind, 1)
}

func isNameByte(c byte) bool {
	return c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c == '-'
}

func (s *scanner) fetchName(kind tokenKind) {
	s.noteCandidate()
	start := s.pos
	for s.pos++; isNameByte(s.at(0)); s.pos++ {
	}
	if c := s.at(0); s.pos == start+1 || !endsWord(c) && !strings.ContainsRune("?:,]}%@`", rune(c)) {
		fail(s.line, "'%c' must be followed by an anchor's name; quote a value that starts with it", s.text[start])
	}
	s.queue = append(s.queue, token{kind: kind, line: s.line, text: s.text[start+1 : s.pos]})
}

func (s *scanner) fetchTag() {
	s.noteCandidate()
	start, verbatim := s.pos, s.at(1) == '<'
	for c := s.at(0); !endsWord(c) && (verbatim || c != ','); c = s.at(0) {
		s.pos++
	}
	text := s.text[start:s.pos]
	if name, ok := strings.CutPrefix(text, "!<tag:yaml.org,2002:"); ok {
		text = "!!" + strings.TrimSuffix(name, ">")
	}
	s.queue = append(s.queue, token{kind: tagName, line: s.line, text: text})
}
