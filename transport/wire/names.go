package wire

import (
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"
)

// MinionID names a minion. A valid one is safe as a file name, in an event tag and on a terminal.
type MinionID string

// Validate says what is wrong with the id.
func (id MinionID) Validate() error {
	unsafe := func(r rune) bool { return r == '/' || r == '\\' || !unicode.IsPrint(r) }
	if id == "" || len(id) > 255 || id[0] == '.' || !utf8.ValidString(string(id)) || strings.ContainsFunc(string(id), unsafe) {
		return fmt.Errorf("%.80q is not a valid minion id: use 1 to 255 printable characters, with no slash and no leading dot", string(id))
	}
	return nil
}

// CheckPlain refuses a valid id that a target, a top file or a line of YAML could take for more than a name.
func (id MinionID) CheckPlain() error {
	text := string(id)
	isWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || r == '_' }
	isOdd := func(r rune) bool { return !isWord(r) && !strings.ContainsRune("-.:@+=~", r) }
	first, _ := utf8.DecodeRuneInString(text)
	// A compound target has operators, and words such as G@os:Debian and G=@os=Debian.
	matcher := strings.ContainsRune("GPIJLSENR", first) &&
		(strings.HasPrefix(text[1:], "@") || len(text) > 2 && text[2] == '@' && strings.ContainsRune("GPIJ", first))
	if !isWord(first) || strings.ContainsFunc(text, isOdd) || strings.HasSuffix(text, ":") || matcher ||
		text == "and" || text == "or" || text == "not" {
		return Errorf(CodeInvalid, "the id %.80q could be taken for a pattern or a list; "+
			"use one that starts with a letter or a digit, and has only those and _ - . : @ + = ~", text)
	}
	return nil
}

// JID names a job: the UTC time of its start, to the microsecond, in 20 digits.
type JID string

const jidLayout = "20060102150405.000000"

// JIDAt returns the id of a job started at t.
func JIDAt(t time.Time) JID { return JID(strings.Replace(t.UTC().Format(jidLayout), ".", "", 1)) }

// Validate says what is wrong with the id.
func (j JID) Validate() error {
	if len(j) != 20 || strings.Trim(string(j), "0123456789") != "" {
		return fmt.Errorf("%.40q is not a job id, which has 20 digits", string(j))
	}
	return nil
}

// Time is when the job started; the zero time if the id is invalid.
func (j JID) Time() time.Time {
	if j.Validate() != nil {
		return time.Time{}
	}
	t, _ := time.Parse(jidLayout, string(j[:14]+"."+j[14:]))
	return t
}

// JIDSource makes ids that always increase, even when the clock steps back. The zero value is ready.
type JIDSource struct {
	mu   sync.Mutex
	last time.Time
}

// Next returns a new id.
func (s *JIDSource) Next() JID {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now().Truncate(time.Microsecond)
	if !now.After(s.last) {
		now = s.last.Add(time.Microsecond)
	}
	s.last = now
	return JIDAt(now)
}
