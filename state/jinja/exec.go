package jinja

import (
	"context"

	"salt/state/jinja/syntax"
	"salt/state/value"
)

// render is the state of one call of Render.
type render struct {
	Environment
	budget
	ctx context.Context

	place    Place   // what is being run
	frames   []Frame // how it got there, outermost first
	jump     *syntax.Jump
	out      buffer
	captured *Output // the latest capture
	modules  map[*Template]*module
}

// enter runs a macro's body or another template, so that a fault in it can say how it was reached.
func (r *render) enter(t *Template, how string, run func()) {
	if r.step(); len(r.frames) >= maxCallDepth {
		fail("macros and templates call each other more than the limit of %d deep; does one call itself without end?", maxCallDepth)
	}
	caller := r.place
	r.frames = append(r.frames, Frame{caller, how})
	r.place = Place{t, 1}
	run()
	r.place, r.frames = caller, r.frames[:len(r.frames)-1]
}

func (r *render) run(s *scope, body []syntax.Stmt) {
	for _, statement := range body {
		if r.exec(s, statement); r.jump != nil {
			return
		}
	}
}

func (r *render) exec(s *scope, statement syntax.Stmt) {
	r.place.Line = statement.Pos()
	switch n := statement.(type) {
	case *syntax.Text:
		if !s.silent() {
			r.write(n.Text, true)
		}
	case *syntax.Print:
		if !s.silent() {
			r.print(s, n)
		}
	case *syntax.If:
		for _, branch := range n.Branches {
			if branch.Cond == nil || r.holds(s, branch.Cond) {
				r.run(s, branch.Body)
				break
			}
		}
	case *syntax.For:
		r.forStatement(s, n)
	case *syntax.Set:
		r.assign(s, n.Target, r.eval(s, n.X))
	case *syntax.Do:
		r.eval(s, n.X)
	case *syntax.With:
		inner := s.inner()
		for _, set := range n.Sets {
			r.assign(inner, set.Target, r.eval(s, set.X))
		}
		r.run(inner, n.Body)
	case *syntax.Jump:
		r.jump = n
	case *syntax.Autoescape:
		outer := r.Autoescape
		r.Autoescape = r.holds(s, n.On)
		r.run(s.inner(), n.Body)
		r.Autoescape = outer
	case *syntax.Include:
		r.include(s, n)
	case *syntax.Import:
		r.importNames(s, n)
	case *syntax.Extends:
		r.extend(s, n)
	case *syntax.Block:
		r.block(s, n)
	}
}

func (r *render) print(s *scope, n *syntax.Print) {
	v := r.eval(s, n.X)
	r.place.Line = n.Line
	if r.Autoescape && !n.Verbatim {
		v = escaped(v)
	}
	if r.jump != nil {
		return
	} else if text, ok := v.(string); ok {
		r.write(text, false)
	} else {
		r.write(Str(v), false)
	}
}

func (r *render) holds(s *scope, condition syntax.Expr) bool {
	v := r.eval(s, condition)
	r.place.Line = condition.Pos()
	return Truthy(v)
}

func (r *render) assign(s *scope, target syntax.Expr, v Value) {
	switch target := target.(type) {
	case *syntax.Name:
		s.set(target.Name, v)
	case *syntax.Attr:
		owner := r.eval(s, target.X)
		ns, ok := owner.(*namespace)
		if !ok {
			requireDefined(owner)
			fail("only a namespace() takes attributes, not a %s; for a dict, use {%% do d.update({'%s': value}) %%}", value.TypeName(owner), target.Name)
		}
		ns.attributes.Set(target.Name, v)
	case *syntax.Tuple:
		if IsPlaceholder(v) {
			for _, item := range target.Items {
				r.assign(s, item, v)
			}
			return
		}
		items := Items(v)
		if len(items) != len(target.Items) {
			fail("cannot unpack %d values into %d names", len(items), len(target.Items))
		}
		for i, item := range items {
			r.assign(s, target.Items[i], item)
		}
	}
}
