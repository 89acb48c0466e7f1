package jinja

import (
	"fmt"
	"strings"

	"salt/state/jinja/syntax"
	"salt/state/value"
)

// loop is a running "for", and its "loop" variable. As in Python, it sees items that are
// appended to its list meanwhile, and tests an item against its condition as late as it can.
type loop struct {
	render   *render
	node     *syntax.For
	template *Template
	outer    *scope
	depth    int

	source   *value.List
	paired   bool    // source holds keys and values in turn, and each two are one item
	taken    int     // from source
	accepted []Value // those that met the condition, if there is one
	index    int
	seen     Value // the last arguments of changed()
}

// dictPairs stands for dict.items() in "for key, value in", so that no tuple need be made for each.
type dictPairs struct{ *value.List }

func (r *render) forStatement(s *scope, n *syntax.For) {
	names, _ := n.Target.(*syntax.Tuple)
	call, _ := n.Items.(*syntax.Call)
	var method *syntax.Attr
	if call != nil && len(call.Args) == 0 {
		method, _ = call.Callee.(*syntax.Attr)
	}
	if method == nil || method.Name != "items" || names == nil || len(names.Items) != 2 || n.Cond != nil {
		r.loop(s, n, r.eval(s, n.Items), 0)
		return
	}
	owner := r.eval(s, method.X)
	if d, ok := owner.(*value.Dict); ok {
		r.charge(2 * bytesPerItem * d.Len())
		flat := make([]Value, 2*d.Len())
		for i := range d.Len() {
			flat[2*i], flat[2*i+1] = d.At(i)
		}
		r.loop(s, n, dictPairs{value.NewList(flat...)}, 0)
		return
	}
	r.place.Line = method.Line
	r.loop(s, n, r.newCall(s, "", nil, nil).invoke(r.attribute(owner, method.Name)), 0)
}

func (r *render) loop(s *scope, n *syntax.For, iterable Value, depth int) {
	r.place.Line = n.Line
	source, ok := iterable.(*value.List)
	pairs, paired := iterable.(dictPairs)
	if paired {
		source = pairs.List
	} else if !ok {
		source = value.NewList(Items(iterable)...)
	}
	l := &loop{render: r, node: n, template: r.place.Template, outer: s, depth: depth, source: source, paired: paired}
	body := s.inner()
	body.bindings = append(make([]binding, 0, 4), binding{name: "loop", value: l})
	completed := false
	for ; l.has(l.index); l.index++ {
		r.place.Line = n.Line
		r.step()
		body.bindings = body.bindings[:1]
		l.assign(body)
		r.run(body, n.Body)
		jump := r.jump
		// Jinja runs "else" unless some iteration reached the end of the body.
		if r.jump = nil; jump == nil {
			completed = true
		} else if jump.Break {
			break
		}
	}
	if !completed && n.Else != nil {
		r.run(s.inner(), n.Else)
	}
}

func (l *loop) has(i int) bool {
	if l.paired {
		return i >= 0 && i < l.length()
	}
	_, ok := l.item(i)
	return ok
}

// assign gives the loop's names the current item.
func (l *loop) assign(body *scope) {
	if l.paired {
		for i, name := range l.node.Target.(*syntax.Tuple).Items {
			l.render.assign(body, name, l.source.Items[2*l.index+i])
		}
		return
	}
	item, _ := l.item(l.index)
	l.render.assign(body, l.node.Target, item)
}

// item returns the loop's i-th item, if it has one.
func (l *loop) item(i int) (Value, bool) {
	items := l.source.Items
	if l.paired {
		if !l.has(i) {
			return nil, false
		}
		return value.Tuple{items[2*i], items[2*i+1]}, true
	}
	if l.node.Cond != nil {
		for ; len(l.accepted) <= i && l.taken < len(l.source.Items); l.taken++ {
			candidate, s := l.source.Items[l.taken], l.outer.inner()
			l.render.step()
			if l.render.assign(s, l.node.Target, candidate); l.render.holds(s, l.node.Cond) {
				l.accepted = append(l.accepted, candidate)
			}
		}
		items = l.accepted
	}
	if i < 0 || i >= len(items) {
		return nil, false
	}
	return items[i], true
}

func (l *loop) length() int {
	if l.paired {
		return len(l.source.Items) / 2
	} else if l.node.Cond == nil {
		return len(l.source.Items)
	}
	l.item(maxSteps)
	return len(l.accepted)
}

func (l *loop) Attribute(name string) (Value, bool) {
	switch name {
	case "index":
		return l.index + 1, true
	case "index0":
		return l.index, true
	case "revindex":
		return l.length() - l.index, true
	case "revindex0":
		return l.length() - l.index - 1, true
	case "first":
		return l.index == 0, true
	case "last":
		return !l.has(l.index + 1), true
	case "length":
		return l.length(), true
	case "depth":
		return l.depth + 1, true
	case "depth0":
		return l.depth, true
	case "previtem":
		return l.item(l.index - 1)
	case "nextitem":
		return l.item(l.index + 1)
	case "cycle":
		return NewFunction(name, l.cycle), true
	case "changed":
		return NewFunction(name, l.changed), true
	}
	return nil, false
}

func (l *loop) Names() []string {
	return strings.Fields("index index0 revindex revindex0 first last length depth depth0 cycle changed")
}
func (l *loop) TypeName() string { return "loop" }
func (l *loop) Repr() string     { return fmt.Sprintf("<LoopContext %d>", l.index+1) }

func (l *loop) cycle(c *Call) Value {
	choices := c.Rest()
	if len(choices) == 0 {
		c.Failf("needs items to cycle through")
	}
	return choices[l.index%len(choices)]
}

func (l *loop) changed(c *Call) Value {
	previous := l.seen
	l.seen = value.Tuple(c.Rest())
	return !value.Equal(previous, l.seen)
}

func (l *loop) call(c *Call) Value {
	if !l.node.Recursive {
		fail("only a loop that is marked 'recursive' can be called")
	}
	r, items := c.render, c.Arg("iterable")
	return r.safe(r.capture(func() {
		r.enter(l.template, "called", func() { r.loop(l.outer.detached(), l.node, items, l.depth+1) })
	}).Text)
}
