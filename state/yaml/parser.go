package yaml

import (
	"cmp"
	"fmt"
	"slices"

	"salt/state/value"
)

// parser builds values straight from tokens, with no tree in between.
type parser struct {
	scanner
	options Options
	doc     *Document // nil if lines are not kept

	// The members of every open collection, innermost last, and the line of each key or item.
	members []value.Value
	lines   []int32

	anchors map[string]anchored
	depth   int
	deepest int // since the innermost open anchor
	size    int // bytes so far, as if aliases were expanded
	aliased int

	// recent holds plain strings as Values, by a cheap hash. Keys repeat, and each new Value is an allocation.
	recent [128]value.Value
}

type anchored struct {
	value        value.Value
	size, height int
}

// mergeKey stands for a plain "<<" in a key's place.
type mergeKey struct{}

func load(text string, options Options, doc *Document) (v value.Value, err error) {
	defer func() {
		switch fault := recover().(type) {
		case nil:
		case *Error:
			fault.blameNoBreakSpace(text)
			err = fault
		default:
			panic(fault)
		}
	}()
	p := parser{scanner: newScanner(text), options: options, doc: doc}
	return p.document(), nil
}

func (p *parser) accept(kind tokenKind) bool {
	if p.peek().kind != kind {
		return false
	}
	p.next()
	return true
}

func (p *parser) document() value.Value {
	if first := *p.peek(); first.kind == directive {
		for p.accept(directive) {
		}
		if p.peek().kind != documentStart {
			fail(first.line, "a line that starts with '%%' is a directive, and needs '---' after it; quote the value")
		}
	}
	var v value.Value
	if p.accept(documentStart) {
		v = p.optionalNode(endOfText, documentStart, documentEnd, directive)
	} else {
		v = p.optionalNode(endOfText)
	}
	for p.accept(documentEnd) {
	}
	switch t := p.peek(); t.kind {
	case endOfText:
	case documentStart:
		fail(t.line, "expected a single document, but found another; remove this '---'")
	default:
		fail(t.line, "did not find expected end of the document; this does not continue what stands before it, so check its indentation")
	}
	return v
}

// optionalNode reads a node, or None if one of the tokens that may follow it comes first.
func (p *parser) optionalNode(followers ...tokenKind) value.Value {
	if slices.Contains(followers, p.peek().kind) {
		return nil
	}
	return p.node(false)
}

// node reads one value. In a block mapping, a list may stand flush with its key.
func (p *parser) node(flushList bool) value.Value {
	var anchor, tag string
	line := p.peek().line
	for {
		if kind := p.peek().kind; kind == anchorName && anchor == "" {
			anchor = p.next().text
		} else if kind == tagName && tag == "" {
			tag = p.next().text
		} else {
			break
		}
	}
	if anchor == "" {
		return p.content(tag, tag != "", flushList, line)
	}
	size, deepest := p.size, p.deepest
	p.deepest = p.depth
	v := p.content(tag, true, flushList, line)
	if p.anchors == nil {
		p.anchors = map[string]anchored{}
	}
	p.anchors[anchor] = anchored{value: v, size: p.size - size, height: p.deepest - p.depth}
	p.deepest = max(p.deepest, deepest)
	return v
}

func (p *parser) content(tag string, hasProperties, flushList bool, line int) value.Value {
	if p.options.Aggregates != nil && (tag == "!aggregate" || tag == "!reset") {
		return p.yamlex(tag, flushList, line)
	}
	p.size += valueSize + len(p.peek().text)
	var v value.Value
	switch t := p.peek(); {
	case t.kind == plainScalar && tag == "":
		return p.plain(p.next().text)
	case t.kind == plainScalar || t.kind == quotedScalar:
		return taggedScalar(tag, p.next().text, line)
	case t.kind == aliasName && !hasProperties:
		return p.alias(p.next())
	case t.kind == blockMapping:
		v = p.blockMapping()
	case t.kind == blockSequence || t.kind == blockEntry && flushList:
		v = p.blockSequence()
	case t.kind == flowSequence:
		v = p.flowSequence()
	case t.kind == flowMapping:
		v = p.flowMapping()
	case tag != "":
		return taggedScalar(tag, "", line)
	case hasProperties:
		return nil
	default:
		fail(t.line, "did not find expected node content; a value is missing, or needs quotes")
	}
	return taggedCollection(tag, v, line)
}

func (p *parser) plain(text string) value.Value {
	if text == "" {
		return nil
	}
	slot := &p.recent[(len(text)+7*int(text[0])+31*int(text[len(text)/2]))%len(p.recent)]
	if known, ok := (*slot).(string); ok && known == text {
		return *slot
	}
	*slot = resolve(text)
	return *slot
}

// resetKey is a yamlex key that discards what an earlier use of it held.
type resetKey struct{ key value.Value }

func (p *parser) yamlex(tag string, flushList bool, line int) value.Value {
	v := p.content("", true, flushList, line)
	switch {
	case tag == "!aggregate":
		return p.options.Aggregates.Mark(v)
	case p.peek().kind == valueMark && value.Hashable(v) == nil:
		return resetKey{v}
	}
	return v
}

// closeYamlexDict merges the values of a repeated key. Where it does, it keeps no lines.
func (p *parser) closeYamlexDict(c collection) value.Value {
	d, pairs := value.NewDict().KeepOrder(), p.members[c.members:]
	for i := 0; i < len(pairs); i += 2 {
		if reset, ok := pairs[i].(resetKey); ok {
			d.Set(reset.key, pairs[i+1])
		} else {
			d.Set(pairs[i], p.options.Aggregates.Merge(d.Get(pairs[i]), pairs[i+1]))
		}
	}
	if d.Len() < len(pairs)/2 {
		p.lines = p.lines[:c.lines]
	}
	return p.close(c, d)
}

func (p *parser) alias(t token) value.Value {
	target, ok := p.anchors[t.text]
	if !ok {
		fail(t.line, "found undefined alias '%s'; quote a value that starts with '*', or define &%[1]s before it", t.text)
	}
	p.size += target.size
	p.aliased += target.size
	if limit := cmp.Or(p.options.MaxAliased, maxAliased); p.aliased > limit {
		fail(t.line, "aliases expand to more than the limit of %g MiB", float64(limit)/(1<<20))
	}
	p.reach(p.depth+target.height, t.line)
	return target.value
}

func (p *parser) reach(depth, line int) {
	if p.deepest = max(p.deepest, depth); depth >= value.MaxDepth {
		fail(line, "%v", value.ErrTooDeep)
	}
}

// collection marks where an open collection's members start.
type collection struct{ members, lines, line int }

func (p *parser) open() collection {
	line := p.peek().line
	p.depth++
	p.reach(p.depth, line)
	return collection{len(p.members), len(p.lines), line}
}

func (p *parser) close(c collection, container value.Value) value.Value {
	if p.doc != nil {
		start := len(p.doc.lines)
		p.doc.lines = append(p.doc.lines, p.lines[c.lines:]...)
		p.doc.containers = append(p.doc.containers, placed{container, int32(start), int32(len(p.doc.lines))})
	}
	p.members, p.lines = p.members[:c.members], p.lines[:c.lines]
	p.depth--
	return container
}

func (p *parser) add(line int, members ...value.Value) {
	p.members, p.lines = append(p.members, members...), append(p.lines, int32(line))
}

func (p *parser) closeList(c collection) value.Value {
	return p.close(c, value.NewList(slices.Clone(p.members[c.members:])...))
}

func (p *parser) blockSequence() value.Value {
	c := p.open()
	indented := p.accept(blockSequence)
	for p.peek().kind == blockEntry {
		line := p.next().line
		p.add(line, p.optionalNode(blockEntry, blockEnd, keyMark, valueMark))
	}
	if indented && !p.accept(blockEnd) {
		failRelated(p.peek().line, "did not find expected '-' indicator; check the indentation and quotes", "the list starts at", c.line)
	}
	return p.closeList(c)
}

func (p *parser) blockMapping() value.Value {
	c := p.open()
	p.next()
	for !p.accept(blockEnd) {
		t := p.next()
		if t.kind != keyMark {
			failRelated(t.line, "did not find expected key; check the indentation and quotes", "the mapping starts at", c.line)
		}
		key := p.mergeKey()
		if key == nil {
			key = p.blockMember()
		}
		var v value.Value
		if p.accept(valueMark) {
			v = p.blockMember()
		}
		p.add(t.line, key, v)
	}
	return p.closeDict(c)
}

func (p *parser) blockMember() value.Value {
	if kind := p.peek().kind; kind == keyMark || kind == valueMark || kind == blockEnd {
		return nil
	}
	return p.node(true)
}

// mergeKey takes a "<<", or returns nil.
func (p *parser) mergeKey() value.Value {
	if t := p.peek(); t.kind != plainScalar || t.text != "<<" {
		return nil
	}
	p.next()
	return mergeKey{}
}

// moreInFlow passes the comma before a flow collection's next member, or the closing bracket.
func (p *parser) moreInFlow(c collection, end tokenKind, bracket string) bool {
	if len(p.lines) > c.lines && p.peek().kind != end && !p.accept(flowEntry) {
		failRelated(p.peek().line, "did not find expected ',' or '"+bracket+"'", "the bracket opens at", c.line)
	}
	if p.peek().kind == endOfText {
		fail(c.line, "the bracket that opens here is never closed; add '%s'", bracket)
	}
	return !p.accept(end)
}

func (p *parser) flowSequence() value.Value {
	c := p.open()
	for p.next(); p.moreInFlow(c, flowSequenceEnd, "]"); {
		if t := *p.peek(); t.kind == keyMark {
			pair := p.open()
			p.flowPair(flowSequenceEnd)
			p.add(t.line, p.closeDict(pair))
		} else {
			p.add(t.line, p.node(false))
		}
	}
	return p.closeList(c)
}

func (p *parser) flowMapping() value.Value {
	c := p.open()
	for p.next(); p.moreInFlow(c, flowMappingEnd, "}"); {
		if t := *p.peek(); t.kind == keyMark {
			p.flowPair(flowMappingEnd)
		} else {
			p.add(t.line, p.node(false), nil)
		}
	}
	return p.closeDict(c)
}

func (p *parser) flowPair(end tokenKind) {
	line := p.next().line
	key := p.mergeKey()
	if key == nil {
		key = p.optionalNode(valueMark, flowEntry, end)
	}
	var v value.Value
	if p.accept(valueMark) {
		v = p.optionalNode(flowEntry, end)
	}
	p.add(line, key, v)
}

func (p *parser) closeDict(c collection) value.Value {
	pairs, lines := p.members[c.members:], p.lines[c.lines:]
	merges := false
	for i := range lines {
		switch pairs[2*i].(type) {
		case mergeKey:
			merges = true
		case *value.Dict, *value.List:
			fail(int(lines[i]), "found unacceptable key %.60s; a key cannot be a list or a mapping, so quote text that starts with '{' or '['", value.Repr(pairs[2*i]))
		}
	}
	if merges {
		p.expandMerges(c)
		pairs, lines = p.members[c.members:], p.lines[c.lines:]
	}
	if p.options.Aggregates != nil {
		return p.closeYamlexDict(c)
	}
	d := value.NewDict(pairs...)
	if d.Len() < len(lines) {
		failConflict(pairs, lines)
	}
	if p.options.KeepOrder {
		d.KeepOrder()
	}
	return p.close(c, d)
}

func failConflict(pairs []value.Value, lines []int32) {
	seen := value.NewDict()
	for i, line := range lines {
		key := pairs[2*i]
		if first, ok := seen.Lookup(key); ok {
			failRelated(int(line), fmt.Sprintf("found conflicting ID '%s'; rename or remove one", value.Str(key)), "it first appears at", first.(int))
		}
		seen.Set(key, int(line))
	}
}

// expandMerges replaces an open mapping's "<<" entries with the keys that they lend, which come first.
func (p *parser) expandMerges(c collection) {
	pairs, lines := slices.Clone(p.members[c.members:]), slices.Clone(p.lines[c.lines:])
	p.members, p.lines = p.members[:c.members], p.lines[:c.lines]
	own, lent, mergeLine := value.NewDict(pairs...), value.NewDict(), 0
	for i, line := range lines {
		if pairs[2*i] != (mergeKey{}) {
			continue
		}
		sources, isList := value.Items(pairs[2*i+1])
		if mergeLine = int(line); !isList {
			sources = []value.Value{pairs[2*i+1]}
		}
		for _, source := range slices.Backward(sources) {
			d, ok := source.(*value.Dict)
			if !ok {
				fail(mergeLine, "expected a mapping or list of mappings for merging, but found %.60s", value.Repr(source))
			}
			lent.Update(d)
		}
	}
	for key, v := range lent.All() {
		if !own.Has(key) {
			p.add(mergeLine, key, v)
		}
	}
	for i, line := range lines {
		if pairs[2*i] != (mergeKey{}) {
			p.add(int(line), pairs[2*i], pairs[2*i+1])
		}
	}
}
