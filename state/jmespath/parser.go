package jmespath

import "salt/state/value"

// parser compiles by operator precedence, and afterwards counts the search's steps.
type parser struct {
	tokens []token
	steps  int
}

// How tightly each operator binds. One below stopsProjection ends a projection.
const (
	bindsPipe = iota + 1
	bindsOr
	bindsAnd
	bindsComparison
	bindsFlatten
	stopsProjection
	bindsStar
	bindsFilter
	bindsDot
	bindsNot
	bindsBracket
)

func binding(kind string) int {
	switch kind {
	case "|":
		return bindsPipe
	case "||":
		return bindsOr
	case "&&":
		return bindsAnd
	case "==", "!=", "<", "<=", ">", ">=":
		return bindsComparison
	case "[]":
		return bindsFlatten
	case "[?":
		return bindsFilter
	case ".":
		return bindsDot
	case "[":
		return bindsBracket
	}
	return 0
}

func (p *parser) at(kind string) bool { return p.tokens[0].kind == kind }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != end {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) accept(kind string) bool { return p.at(kind) && p.next().kind == kind }

func (p *parser) expect(kind string) token {
	if !p.at(kind) {
		fail("expected %s, but found %s", kind, p.tokens[0].kind)
	}
	return p.next()
}

func (p *parser) expression(floor int) node {
	left := p.prefix(p.next())
	for binding(p.tokens[0].kind) > floor {
		left = p.infix(p.next().kind, left)
	}
	return left
}

func then(first, second node) node {
	return func(v value.Value) value.Value { return second(first(v)) }
}

func (p *parser) prefix(t token) node {
	switch t.kind {
	case literal:
		return func(value.Value) value.Value { return t.value }
	case name:
		if p.accept("(") {
			return p.call(value.Str(t.value), p.list(")", p.argument))
		}
		return func(v value.Value) value.Value { d, _ := v.(*value.Dict); return d.Get(t.value) }
	case "@":
		return identity
	case "*":
		return p.project(valuesOf, p.projected(bindsStar))
	case "!":
		return then(p.expression(bindsNot), func(v value.Value) value.Value { return !isTrue(v) })
	case "(":
		inner := p.expression(0)
		p.expect(")")
		return inner
	case "{":
		return p.selectDict()
	case "[":
		if !p.at(number) && !p.at(":") && (!p.at("*") || p.tokens[1].kind != "]") {
			return p.selectList()
		}
		fallthrough
	case "[]", "[?":
		return p.infix(t.kind, identity)
	}
	fail("did not expect %s", t.kind)
	return nil
}

func (p *parser) infix(op string, left node) node {
	switch op {
	case ".":
		if p.accept("*") {
			return p.project(then(left, valuesOf), p.projected(bindsDot))
		}
		return then(left, p.afterDot(bindsDot))
	case "[":
		return p.subscript(left)
	case "[]":
		return p.project(then(left, p.flatten), p.projected(bindsFlatten))
	case "[?":
		condition := p.expression(0)
		p.expect("]")
		each := p.projected(bindsFilter)
		return p.project(left, func(v value.Value) value.Value {
			if isTrue(condition(v)) {
				return each(v)
			}
			return nil
		})
	}
	right := p.expression(binding(op))
	switch op {
	case "|":
		return then(left, right)
	case "||", "&&":
		return func(v value.Value) value.Value {
			if first := left(v); isTrue(first) == (op == "||") {
				return first
			}
			return right(v)
		}
	}
	return func(v value.Value) value.Value { return compare(op, left(v), right(v)) }
}

// projected parses what a projection applies to each item.
func (p *parser) projected(floor int) node {
	if binding(p.tokens[0].kind) < stopsProjection {
		return identity
	} else if p.accept(".") {
		return p.afterDot(floor)
	}
	return p.expression(floor)
}

func (p *parser) afterDot(floor int) node {
	switch {
	case p.accept("["):
		return p.selectList()
	case p.accept("{"):
		return p.selectDict()
	case !p.at(name) && !p.at("*"):
		p.expect(name)
	}
	return p.expression(floor)
}

func (p *parser) subscript(left node) node {
	if p.accept("*") {
		p.expect("]")
		return p.project(left, p.projected(bindsStar))
	}
	var bounds [3]*int
	colons := 0
	for ; ; colons++ {
		if p.at(number) {
			bounds[colons] = new(p.next().value.(int))
		}
		if colons == 2 || !p.accept(":") {
			break
		}
	}
	if colons == 0 && bounds[0] == nil {
		p.expect(number)
	}
	if p.expect("]"); colons > 0 {
		return p.project(then(left, func(v value.Value) value.Value {
			if items, ok := value.Items(v); ok {
				return slice(items, bounds)
			}
			return nil
		}), p.projected(bindsStar))
	}
	return then(left, func(v value.Value) value.Value {
		items, _ := value.Items(v)
		if i := *bounds[0]; i >= -len(items) && i < len(items) {
			return items[(i+len(items))%len(items)]
		}
		return nil
	})
}

// argument parses the one place where "&expression" may stand, so that no result holds one.
func (p *parser) argument(floor int) node {
	if !p.accept("&") {
		return p.expression(floor)
	}
	referred := p.expression(floor)
	return func(value.Value) value.Value { return &referred }
}

func (p *parser) list(closer string, item func(floor int) node) []node {
	var items []node
	for more := !p.at(closer); more; more = p.accept(",") {
		items = append(items, item(0))
	}
	p.expect(closer)
	return items
}

func (p *parser) evaluateAll(nodes []node, v value.Value) []value.Value {
	p.spend(len(nodes))
	results := make([]value.Value, len(nodes))
	for i, n := range nodes {
		results[i] = n(v)
	}
	return results
}

func (p *parser) selection(parts []node, build func(...value.Value) value.Value) node {
	return func(v value.Value) value.Value {
		if v == nil {
			return nil
		}
		return build(p.evaluateAll(parts, v)...)
	}
}

func (p *parser) selectList() node {
	return p.selection(p.list("]", p.expression), func(items ...value.Value) value.Value { return value.NewList(items...) })
}

func (p *parser) selectDict() node {
	var pairs []node
	for more := true; more; more = p.accept(",") {
		key := p.expect(name).value
		p.expect(":")
		pairs = append(pairs, func(value.Value) value.Value { return key }, p.expression(0))
	}
	p.expect("}")
	return p.selection(pairs, func(pairs ...value.Value) value.Value { return value.NewDict(pairs...) })
}
