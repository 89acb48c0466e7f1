package jinja

import (
	"strings"

	"salt/state/jinja/syntax"
	"salt/state/value"
)

func (r *render) eval(s *scope, x syntax.Expr) Value {
	switch n := x.(type) {
	case *syntax.Const:
		return n.Value
	case *syntax.Name:
		return r.lookup(s, n.Name)
	case *syntax.Attr:
		owner := r.eval(s, n.X)
		r.place.Line = n.Line
		return r.attribute(owner, n.Name)
	case *syntax.Index:
		owner, key := r.eval(s, n.X), r.eval(s, n.Key)
		r.place.Line = n.Line
		return r.item(owner, key)
	case *syntax.Slice:
		return r.made(slice(r.eval(s, n.X), r.eval(s, n.Start), r.eval(s, n.Stop), r.eval(s, n.Step)))
	case *syntax.Call:
		return r.evalCall(s, n)
	case *syntax.Apply:
		c := r.newCall(s, n.Name, n.Args, n.X)
		r.place.Line = n.Line
		return c.apply(n.Test)
	case *syntax.Unary:
		if n.Op == "not" {
			return !r.holds(s, n.X)
		}
		return signed(n.Op, r.eval(s, n.X))
	case *syntax.Binary:
		return r.evalBinary(s, n)
	case *syntax.Compare:
		return r.evalCompare(s, n)
	case *syntax.Concat:
		return r.evalConcat(s, n)
	case *syntax.Choice:
		if r.holds(s, n.Cond) {
			return r.eval(s, n.Then)
		} else if n.Else != nil {
			return r.eval(s, n.Else)
		}
		return &Undefined{problem: "an inline 'if' was false and has no 'else'", lenient: true}
	case *syntax.Tuple:
		return value.Tuple(r.evalAll(s, n.Items))
	case *syntax.List:
		return value.NewList(r.evalAll(s, n.Items)...)
	case *syntax.Dict:
		pairs := r.evalAll(s, n.Pairs)
		for i := 0; i < len(pairs); i += 2 {
			pairs[i] = dictKey(pairs[i])
		}
		return value.NewDict(pairs...)
	case *syntax.Capture:
		text := r.capture(func() { r.run(s.detached(), n.Body) }).Text
		r.place.Line = n.Line
		return r.safe(text)
	case *syntax.Macro:
		return &macro{n, r.place.Template, s}
	case *syntax.Module:
		return r.importModule(s, n)
	}
	return nil // an omitted bound of a slice
}

func (r *render) evalAll(s *scope, xs []syntax.Expr) []Value {
	r.charge(bytesPerItem * len(xs))
	values := make([]Value, len(xs))
	for i, x := range xs {
		values[i] = r.eval(s, x)
	}
	return values
}

func (r *render) evalBinary(s *scope, n *syntax.Binary) Value {
	x := r.eval(s, n.X)
	if n.Op == "and" || n.Op == "or" {
		if r.place.Line = n.X.Pos(); Truthy(x) == (n.Op == "or") {
			return x
		}
		return r.eval(s, n.Y)
	}
	y := r.eval(s, n.Y)
	r.place.Line = n.Line
	return r.made(Arithmetic(n.Op, x, y))
}

func (r *render) evalCompare(s *scope, n *syntax.Compare) bool {
	x := r.eval(s, n.Operands[0])
	for i, op := range n.Ops {
		y := r.eval(s, n.Operands[i+1])
		r.place.Line = n.Line
		r.poll()
		if !compare(op, x, y) {
			return false
		}
		x = y
	}
	return true
}

func (r *render) evalConcat(s *scope, n *syntax.Concat) Value {
	var joined strings.Builder
	for _, part := range n.Parts {
		v := r.eval(s, part)
		if r.place.Line = part.Pos(); r.Autoescape {
			v = escaped(v)
		}
		text := Str(v)
		checkText(joined.Len()+len(text), 1)
		joined.WriteString(text)
	}
	r.charge(joined.Len())
	return r.safe(joined.String())
}

func (r *render) evalCall(s *scope, n *syntax.Call) Value {
	callee := r.eval(s, n.Callee)
	c := r.newCall(s, "", n.Args, nil)
	r.place.Line = n.Line
	return c.invoke(callee)
}

// newCall evaluates a call's arguments, after the subject of a filter or test if there is one.
func (r *render) newCall(s *scope, name string, args []syntax.Arg, subject syntax.Expr) *Call {
	c := &Call{render: r, scope: s, name: name}
	c.args = c.room[:0]
	if subject != nil {
		c.args = append(c.args, r.eval(s, subject))
	}
	for _, arg := range args {
		switch v := r.eval(s, arg.X); arg.Name {
		case "":
			c.args = append(c.args, v)
		case "*":
			c.args = append(c.args, Items(v)...)
		case "**":
			for key, item := range dictOf(v).All() {
				c.addKeyword(key, item)
			}
		default:
			c.addKeyword(arg.Name, v)
		}
	}
	return c
}
