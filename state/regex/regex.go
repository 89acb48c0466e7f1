// Package regex is Python's re and fnmatch.
//
// Offsets are in bytes, and text that is not valid UTF-8 passes through
// unchanged. No search runs for much longer than TimeLimit. A Pattern is safe
// for concurrent use.
package regex

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// TimeLimit is how long the search for one match may take.
const TimeLimit = 10 * time.Second

const (
	maxPattern   = 1 << 20
	maxBacktrack = 32 << 20 // integer slots
	maxCached    = 256
)

// ErrTooSlow reports a search that was given up.
var ErrTooSlow = errors.New("backtracks too much on this text; make its repetitions less ambiguous")

// The engine only searches, so the other operations are searches for a wrapped expression.
type form int

const (
	anywhere form = iota
	atStart
	whole
	advancing // not empty at the starting point
	formCount
)

// Pattern is a compiled expression.
type Pattern struct {
	source string
	groups int
	names  []GroupName
	limit  time.Duration
	forms  [formCount]func() (*regexp2.Regexp, error)
	ctx    context.Context // nil unless Within made this copy
}

// Within returns a copy that tries no further match once ctx has ended. One match is bounded by the time limit alone.
func (p *Pattern) Within(ctx context.Context) *Pattern {
	if p == nil {
		return nil
	}
	bound := *p
	bound.ctx = ctx
	return &bound
}

// GroupName ties a named group to its number.
type GroupName struct {
	Name   string
	Number int
}

type cacheKey struct {
	pattern string
	flags   Flags
}

// cache spares a template's loop from compiling one pattern again and again.
var cache struct {
	sync.Mutex
	patterns map[cacheKey]*Pattern
}

// Compile is re.compile.
func Compile(pattern string, flags Flags) (*Pattern, error) {
	key := cacheKey{pattern, flags}
	cache.Lock()
	p := cache.patterns[key]
	cache.Unlock()
	if p != nil {
		return p, nil
	}
	p, err := compile(pattern, flags, TimeLimit)
	if err != nil {
		return nil, fmt.Errorf("invalid regular expression '%.200s': %w", pattern, err)
	}
	if len(pattern) <= 4096 {
		cache.Lock()
		defer cache.Unlock()
		if cache.patterns == nil || len(cache.patterns) >= maxCached {
			cache.patterns = map[cacheKey]*Pattern{}
		}
		cache.patterns[key] = p
	}
	return p, nil
}

func compile(pattern string, flags Flags, limit time.Duration) (*Pattern, error) {
	if len(pattern) > maxPattern {
		return nil, fmt.Errorf("it is longer than %d bytes", maxPattern)
	}
	t := translator{in: decode(pattern).runes, flags: flags}
	if err := t.translate(); err != nil {
		return nil, err
	}
	p := &Pattern{source: pattern, groups: t.groups, names: t.names, limit: limit}
	var options regexp2.RegexOptions
	if t.flags&IgnoreCase != 0 {
		options |= regexp2.IgnoreCase
	}
	if t.flags&Multiline != 0 {
		options |= regexp2.Multiline
	}
	if t.flags&DotAll != 0 {
		options |= regexp2.Singleline
	}
	body := string(t.out)
	for f, wrapper := range [formCount]string{`%s`, `\A(?:%s)`, `\A(?:%s)\z`, `(?:%s)(?!\G)`} {
		p.forms[f] = sync.OnceValues(func() (*regexp2.Regexp, error) {
			re, err := regexp2.Compile(fmt.Sprintf(wrapper, body), options, regexp2.OptionMaxBacktrackingStackSize(maxBacktrack))
			if err == nil {
				re.MatchTimeout = limit
			}
			return re, err
		})
	}
	_, err := p.forms[anywhere]()
	return p, err
}

// String returns the pattern as it was written.
func (p *Pattern) String() string { return p.source }

// Groups is the number of capturing groups.
func (p *Pattern) Groups() int { return p.groups }

// Names lists the named groups in order. The caller must not change it.
func (p *Pattern) Names() []GroupName { return p.names }

// Match returns the match at the start of text, or nil.
func (p *Pattern) Match(text string) (*Match, error) { return p.first(atStart, text) }

// FullMatch returns the match of the whole text, or nil.
func (p *Pattern) FullMatch(text string) (*Match, error) { return p.first(whole, text) }

// Search returns the first match, or nil.
func (p *Pattern) Search(text string) (*Match, error) { return p.first(anywhere, text) }

func (p *Pattern) first(f form, text string) (*Match, error) {
	m, _, err := p.find(f, decode(text), 0)
	return m, err
}

// find also returns the index of the rune at which the match ends.
func (p *Pattern) find(f form, s subject, from int) (*Match, int, error) {
	if p.ctx != nil && p.ctx.Err() != nil {
		return nil, 0, context.Cause(p.ctx)
	}
	re, err := p.forms[f]()
	if err != nil {
		return nil, 0, err
	}
	found, err := re.FindRunesMatchStartingAt(s.runes, from)
	if err != nil {
		// The engine's own message quotes the whole text, which may be secret.
		return nil, 0, fmt.Errorf("the regular expression '%.200s' %w", p.source, ErrTooSlow)
	}
	if found == nil {
		return nil, 0, nil
	}
	m := &Match{pattern: p, text: s.text, spans: make([][2]int, p.groups+1)}
	for n := range m.spans {
		m.spans[n] = [2]int{-1, -1}
		if g := found.GroupByNumber(n); g != nil && len(g.Captures) > 0 {
			m.spans[n] = [2]int{s.offset(g.RuneIndex), s.offset(g.RuneIndex + g.RuneLength)}
		}
	}
	return m, found.RuneIndex + found.RuneLength, nil
}

// All is re.finditer. An error ends the sequence.
func (p *Pattern) All(text string) iter.Seq2[*Match, error] {
	return func(yield func(*Match, error) bool) {
		s, f, from := decode(text), anywhere, 0
		for {
			m, end, err := p.find(f, s, from)
			if m == nil && err == nil || !yield(m, err) || err != nil {
				return
			}
			if f, from = anywhere, end; m.Start() == m.End() {
				f = advancing
			}
		}
	}
}

// Split is re.split, making at most limit cuts unless that is 0. A group that took no part gives "".
func (p *Pattern) Split(text string, limit int) ([]string, error) {
	var parts []string
	last, cuts := 0, 0
	for m, err := range p.All(text) {
		if err != nil {
			return nil, err
		}
		if limit != 0 && cuts >= limit {
			break
		}
		parts = append(parts, text[last:m.Start()])
		for n := 1; n <= p.groups; n++ {
			parts = append(parts, m.Text(n))
		}
		last, cuts = m.End(), cuts+1
	}
	return append(parts, text[last:]), nil
}

// subject is a text as the engine reads it.
type subject struct {
	text    string
	runes   []rune
	offsets []int // of each rune and of the end; nil if every rune is one byte
}

// strayByte plus a byte that is not UTF-8 is the rune that stands for it, as in Python's surrogateescape.
const strayByte = 0xDC00

func decode(text string) subject {
	s := subject{text: text, runes: make([]rune, 0, utf8.RuneCountInString(text))}
	if cap(s.runes) != len(text) {
		s.offsets = make([]int, 0, cap(s.runes)+1)
	}
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD") {
			r = strayByte + rune(text[i])
		}
		s.runes = append(s.runes, r)
		if s.offsets != nil {
			s.offsets = append(s.offsets, i)
		}
	}
	if s.offsets != nil {
		s.offsets = append(s.offsets, len(text))
	}
	return s
}

func (s subject) offset(index int) int {
	if s.offsets == nil {
		return index
	}
	return s.offsets[index]
}

// Escape is re.escape.
func Escape(text string) string {
	var out strings.Builder
	for i := range len(text) {
		if strings.IndexByte("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", text[i]) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(text[i])
	}
	return out.String()
}
