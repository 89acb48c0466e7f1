package yaml

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"salt/state/value"
)

// Layout is PyYAML's default_flow_style.
type Layout uint8

// The layouts, for default_flow_style False, True and None.
const (
	Block      Layout = iota
	Flow              // brackets and braces throughout
	FlowLeaves        // flow style for collections that hold only scalars
)

// Style holds the options of PyYAML's dump. The zero value is block style in insertion order.
type Style struct {
	Layout Layout
	// SortKeys sorts each dict that is not marked KeepOrder, if its keys can be compared.
	SortKeys      bool
	Indent        int  // 2 to 9; otherwise 2
	Width         int  // where long lines fold; 0 means 80, and a negative number never
	ASCII         bool // escape all else
	ExplicitStart bool
	ExplicitEnd   bool
	// Quote is default_style: 0, or one of ' " | > to write every scalar that way.
	Quote byte
}

// Dump writes v as one document that ends in a newline. A list or dict that appears twice gets an anchor.
func Dump(v value.Value, style Style) (string, error) {
	e := newEmitter(style)
	if err := e.findShared(v, 0); err != nil {
		return "", err
	}
	if style.ExplicitStart {
		e.indicator("---", true)
	}
	e.node(v, place{})
	e.newLine()
	if style.ExplicitEnd || e.openEnded {
		e.out = append(e.out, "...\n"...)
	}
	if len(e.out) > value.MaxText {
		return "", value.ErrTooLarge
	}
	return string(e.out), nil
}

type emitter struct {
	Style
	out        []byte
	column     int
	indent     int
	flowDepth  int
	afterSpace bool
	indenting  bool // the line so far holds only indentation, '-', '?' or ':'
	openEnded  bool

	anchors map[value.Value]*anchor // nil for a container seen once
	shared  int
}

type anchor struct {
	name    string
	written bool
}

// place is where a node stands.
type place struct{ inMapping, simpleKey bool }

func newEmitter(style Style) *emitter {
	if style.Indent < 2 || style.Indent > 9 {
		style.Indent = 2
	}
	if style.Width < 0 {
		style.Width = math.MaxInt
	} else if style.Width <= 2*style.Indent {
		style.Width = 80
	}
	return &emitter{Style: style, indent: -1, afterSpace: true, indenting: true, anchors: map[value.Value]*anchor{}}
}

func (e *emitter) findShared(v value.Value, depth int) error {
	if depth > value.MaxDepth {
		return value.ErrTooDeep
	}
	switch v.(type) {
	case *value.List, *value.Dict:
		if a, seen := e.anchors[v]; seen {
			if a == nil {
				e.shared++
				e.anchors[v] = &anchor{name: fmt.Sprintf("id%03d", e.shared)}
			}
			return nil
		}
		e.anchors[v] = nil
	}
	members, _ := e.members(v)
	for _, member := range members {
		if err := e.findShared(member, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// members returns a sequence's items, or a dict's keys and values in turn, and whether v is a collection.
func (e *emitter) members(v value.Value) ([]value.Value, bool) {
	d, ok := v.(*value.Dict)
	if !ok {
		return value.Items(v)
	}
	keys, sorted := d.Keys(), false
	if e.SortKeys && !d.KeepsOrder() && len(keys) > 1 && !slices.ContainsFunc(keys, func(key value.Value) bool {
		_, err := value.Compare(keys[0], key)
		return err != nil
	}) {
		keys, sorted = d.SortedKeys(), true
	}
	pairs := make([]value.Value, 0, 2*len(keys))
	for i, key := range keys {
		_, item := d.At(i) // which also finds that of a NaN
		if sorted {
			item = d.Get(key)
		}
		pairs = append(pairs, key, item)
	}
	return pairs, true
}

func (e *emitter) anchorOf(v value.Value) *anchor {
	switch v.(type) {
	case *value.List, *value.Dict:
		return e.anchors[v]
	}
	return nil
}

func isCollection(v value.Value) bool {
	switch v.(type) {
	case *value.List, *value.Dict, value.Tuple:
		return true
	}
	return false
}

func (e *emitter) node(v value.Value, at place) {
	if len(e.out) > value.MaxText {
		return
	}
	if a := e.anchorOf(v); a != nil && a.written {
		e.indicator("*"+a.name, true)
		return
	} else if a != nil {
		e.indicator("&"+a.name, true)
		a.written = true
	}
	members, ok := e.members(v)
	if !ok {
		e.scalar(represent(v), at.simpleKey)
		return
	}
	_, isDict := v.(*value.Dict)
	flow := e.flowDepth > 0 || e.Layout == Flow || len(members) == 0 ||
		e.Layout == FlowLeaves && e.Quote == 0 && !slices.ContainsFunc(members, func(member value.Value) bool {
			_, binary := member.(value.Bytes)
			return binary || isCollection(member)
		})
	outer := e.indent
	switch {
	case flow:
		e.flowCollection(members, isDict)
	case isDict:
		e.blockMapping(members)
	default:
		e.blockSequence(members, at.inMapping && !e.indenting)
	}
	e.indent = outer
}

func (e *emitter) deepen(flow bool) {
	if e.indent < 0 && !flow {
		e.indent = 0
	} else {
		e.indent = max(e.indent, 0) + e.Indent
	}
}

func (e *emitter) flowCollection(members []value.Value, isDict bool) {
	brackets, step := "[]", 1
	if isDict {
		brackets, step = "{}", 2
	}
	e.indicator(brackets[:1], true)
	e.afterSpace = true
	e.deepen(true)
	e.flowDepth++
	for i := 0; i < len(members); i += step {
		if i > 0 {
			e.indicator(",", false)
		}
		e.wrap()
		switch {
		case !isDict:
			e.node(members[i], place{})
		case e.isSimpleKey(members[i]):
			e.simplePair(members[i], members[i+1])
		default:
			e.indicator("?", true)
			e.node(members[i], place{inMapping: true})
			e.wrap()
			e.indicator(":", true)
			e.node(members[i+1], place{inMapping: true})
		}
	}
	e.flowDepth--
	e.indicator(brackets[1:], false)
}

func (e *emitter) simplePair(key, v value.Value) {
	e.node(key, place{inMapping: true, simpleKey: true})
	e.indicator(":", false)
	e.node(v, place{inMapping: true})
}

func (e *emitter) blockSequence(items []value.Value, flush bool) {
	if !flush {
		e.deepen(false)
	}
	for _, item := range items {
		e.entry("-")
		e.node(item, place{})
	}
}

func (e *emitter) blockMapping(pairs []value.Value) {
	e.deepen(false)
	for i := 0; i < len(pairs); i += 2 {
		if e.isSimpleKey(pairs[i]) {
			e.newLine()
			e.simplePair(pairs[i], pairs[i+1])
			continue
		}
		e.entry("?")
		e.node(pairs[i], place{inMapping: true})
		e.entry(":")
		e.node(pairs[i+1], place{inMapping: true})
	}
}

func (e *emitter) isSimpleKey(key value.Value) bool {
	if items, ok := value.Items(key); ok {
		return len(items) == 0
	}
	text := represent(key).text
	return len(text) <= 128 && !strings.ContainsFunc(text, isBreak)
}

func (e *emitter) write(text string) {
	e.out = append(e.out, text...)
	e.column += utf8.RuneCountInString(text)
	e.afterSpace, e.indenting = false, false
}

func (e *emitter) indicator(text string, spaced bool) {
	if spaced && !e.afterSpace {
		e.write(" ")
	}
	e.write(text)
	e.openEnded = false
}

// entry starts a line with an indicator after which a nested block may follow at once.
func (e *emitter) entry(indicator string) {
	e.newLine()
	e.indicator(indicator, true)
	e.indenting = true
}

func (e *emitter) lineBreak(r rune) {
	e.out = utf8.AppendRune(e.out, r)
	e.column, e.indenting = 0, true
}

// newLine moves to the current indentation, on a fresh line unless this one has room.
func (e *emitter) newLine() {
	indent := max(e.indent, 0)
	if !e.indenting || e.column > indent || e.column == indent && !e.afterSpace {
		e.lineBreak('\n')
	}
	for ; e.column < indent; e.column++ {
		e.out = append(e.out, ' ')
	}
	e.afterSpace, e.indenting = true, true
}

func (e *emitter) wrap() {
	if e.column > e.Width {
		e.newLine()
	}
}

// scalar is a value's text, and its tag unless it is a string.
type scalar struct{ text, tag string }

func represent(v value.Value) scalar {
	switch v := v.(type) {
	case nil:
		return scalar{"null", "!!null"}
	case string:
		if !utf8.ValidString(v) {
			return represent(value.Bytes(v))
		}
		return scalar{text: v}
	case bool:
		return scalar{fmt.Sprint(v), "!!bool"}
	case int, *big.Int:
		return scalar{value.Str(v), "!!int"}
	case float64:
		text := strings.NewReplacer("inf", ".inf", "nan", ".nan").Replace(value.FormatFloat(v))
		if !strings.Contains(text, ".") {
			text = strings.Replace(text, "e", ".0e", 1)
		}
		return scalar{text, "!!float"}
	case value.Bytes:
		var lines strings.Builder
		for chunk := range slices.Chunk([]byte(v), 57) {
			lines.WriteString(base64.StdEncoding.EncodeToString(chunk) + "\n")
		}
		return scalar{lines.String(), "!!binary"}
	}
	return scalar{"NULL", "!!null"}
}

// LayoutOf reads PyYAML's default_flow_style.
func LayoutOf(flowStyle value.Value) Layout {
	if flowStyle == nil {
		return FlowLeaves
	} else if value.Truthy(flowStyle) {
		return Flow
	}
	return Block
}
