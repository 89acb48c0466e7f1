package syntax

import "slices"

// The parsers below run from the loosest binding to the tightest. Each one that
// lengthens a chain descends, since evaluating the chain will recurse.

func (p *parser) restoreDepth(depth int) { p.depth = depth }

func (p *parser) atListEnd() bool {
	return p.token.kind == printEnd || p.token.kind == tagEnd || p.token.is(")")
}

// list parses items with commas between them.
func (p *parser) list(item func() Expr) []Expr {
	items := []Expr{item()}
	for p.accept(",") && !p.atListEnd() {
		items = append(items, item())
	}
	return items
}

// tuple parses one item, or a tuple without parentheses.
func (p *parser) tuple(item func() Expr) Expr {
	at, first := p.at(), item()
	if !p.accept(",") {
		return first
	}
	if p.atListEnd() {
		return &Tuple{at, []Expr{first}}
	}
	return &Tuple{at, append([]Expr{first}, p.list(item)...)}
}

// separated parses items up to a closing bracket, allowing a last comma.
func (p *parser) separated(closer string, item func()) {
	for !p.accept(closer) {
		if item(); !p.token.is(closer) && !p.accept(",") {
			p.unexpected("',' or '" + closer + "'")
		}
	}
}

func (p *parser) expression() Expr {
	defer p.restoreDepth(p.depth)
	p.descend()
	needs := len(p.file.Needs)
	x := p.or()
	for at := p.at(); p.accept("if"); p.descend() {
		choice := &Choice{At: at, Then: x, Cond: p.or()}
		if p.accept("else") {
			choice.Else = p.expression()
		}
		x, p.file.Needs = choice, p.file.Needs[:needs]
	}
	return x
}

func (p *parser) binary(operand func() Expr, operators ...string) Expr {
	defer p.restoreDepth(p.depth)
	x := operand()
	for slices.ContainsFunc(operators, p.token.is) {
		p.descend()
		t := p.advance()
		x = &Binary{At{t.line}, t.text, x, operand()}
	}
	return x
}

func (p *parser) or() Expr  { return p.binary(p.and, "or") }
func (p *parser) and() Expr { return p.binary(p.not, "and") }

func (p *parser) not() Expr {
	at := p.at()
	if !p.accept("not") {
		return p.comparison()
	}
	defer p.restoreDepth(p.depth)
	p.descend()
	return &Unary{at, "not", p.not()}
}

func (p *parser) comparison() Expr {
	at, x := p.at(), p.sum()
	op := p.comparator()
	if op == "" {
		return x
	}
	chain := &Compare{At: at, Operands: []Expr{x}}
	for ; op != ""; op = p.comparator() {
		chain.Ops, chain.Operands = append(chain.Ops, op), append(chain.Operands, p.sum())
	}
	return chain
}

func (p *parser) comparator() string {
	if p.token.is("not") && p.peek().is("in") {
		p.advance()
		p.advance()
		return "not in"
	}
	if slices.ContainsFunc([]string{"==", "!=", "<", "<=", ">", ">=", "in"}, p.token.is) {
		return p.advance().text
	}
	return ""
}

func (p *parser) sum() Expr { return p.binary(p.concatenation, "+", "-") }

func (p *parser) concatenation() Expr {
	at, x := p.at(), p.product()
	if !p.token.is("~") {
		return x
	}
	concat := &Concat{at, []Expr{x}}
	for p.accept("~") {
		concat.Parts = append(concat.Parts, p.product())
	}
	return concat
}

func (p *parser) product() Expr { return p.binary(p.power, "*", "/", "//", "%") }
func (p *parser) power() Expr   { return p.binary(p.filtered, "**") }

func (p *parser) filtered() Expr {
	defer p.restoreDepth(p.depth)
	for x := p.signed(); ; p.descend() {
		switch at := p.at(); {
		case p.accept("|"):
			x = p.filter(x)
		case p.accept("is"):
			x = p.test(x)
		case p.token.is("("):
			x = &Call{at, x, p.arguments()}
		default:
			return x
		}
	}
}

func (p *parser) signed() Expr {
	if !p.token.is("-") && !p.token.is("+") {
		return p.postfixed()
	}
	defer p.restoreDepth(p.depth)
	p.descend()
	t := p.advance()
	return &Unary{At{t.line}, t.text, p.signed()}
}

func (p *parser) postfixed() Expr {
	defer p.restoreDepth(p.depth)
	for x := p.primary(); ; p.descend() {
		switch at := p.at(); {
		case p.accept("."):
			if p.token.kind == integerLiteral {
				x = &Index{at, x, p.primary()}
			} else {
				x = &Attr{at, x, p.name()}
			}
		case p.accept("["):
			x = p.subscript(at, x)
		case p.token.is("("):
			x = &Call{at, x, p.arguments()}
		default:
			return x
		}
	}
}

func (p *parser) subscript(at At, x Expr) Expr {
	bound := func() Expr {
		if p.token.is(":") || p.token.is("]") {
			return nil
		}
		return p.expression()
	}
	start := bound()
	if p.accept(":") {
		slice := &Slice{At: at, X: x, Start: start, Stop: bound()}
		if p.accept(":") {
			slice.Step = bound()
		}
		p.expect("]")
		return slice
	}
	if start == nil {
		start = &Tuple{At: at}
	} else if p.accept(",") {
		start = &Tuple{at, append([]Expr{start}, p.list(p.expression)...)}
	}
	p.expect("]")
	return &Index{at, x, start}
}

func (p *parser) primary() Expr {
	at := p.at()
	switch {
	case p.token.kind == word:
		return p.word(at, p.advance().text)
	case p.token.kind == stringLiteral:
		text := []byte(p.advance().text)
		for p.token.kind == stringLiteral {
			text = append(text, p.advance().text...)
		}
		return &Const{at, string(text)}
	case p.token.kind == integerLiteral || p.token.kind == floatLiteral:
		return &Const{at, number(p.advance())}
	case p.accept("("):
		if p.accept(")") {
			return &Tuple{At: at}
		}
		x := p.tuple(p.expression)
		p.expect(")")
		return x
	case p.accept("["):
		list := &List{At: at}
		p.separated("]", func() { list.Items = append(list.Items, p.expression()) })
		return list
	case p.accept("{"):
		dict := &Dict{At: at}
		p.separated("}", func() {
			key := p.expression()
			p.expect(":")
			dict.Pairs = append(dict.Pairs, key, p.expression())
		})
		return dict
	}
	p.unexpected("an expression")
	return nil
}

func (p *parser) word(at At, text string) Expr {
	switch text {
	case "true", "True":
		return &Const{at, true}
	case "false", "False":
		return &Const{at, false}
	case "none", "None":
		return &Const{at, nil}
	}
	p.mention(text)
	return &Name{at, text}
}

func (p *parser) arguments() []Arg {
	var args []Arg
	keywords := false
	p.expect("(")
	p.separated(")", func() {
		var arg Arg
		switch {
		case p.token.is("*") || p.token.is("**"):
			arg.Name = p.advance().text
		case p.token.kind == word && p.peek().is("="):
			arg.Name, keywords = p.advance().text, true
			p.advance()
		case keywords:
			fail(p.token.line, "a positional argument cannot follow a keyword argument")
		}
		arg.X = p.expression()
		args = append(args, arg)
	})
	return args
}

// application parses the name of a filter or test, and its arguments if they are in parentheses.
func (p *parser) application(x Expr, test bool) (apply *Apply, hasArguments bool) {
	apply = &Apply{At: p.at(), X: x, Name: p.name(), Test: test}
	for p.accept(".") {
		apply.Name += "." + p.name()
	}
	if p.conditions == 0 {
		p.file.Needs = append(p.file.Needs, apply)
	}
	if hasArguments = p.token.is("("); hasArguments {
		apply.Args = p.arguments()
	}
	return apply, hasArguments
}

func (p *parser) filter(x Expr) Expr {
	apply, _ := p.application(x, false)
	return apply
}

// filters parses any number of "| filter".
func (p *parser) filters(x Expr) Expr {
	defer p.restoreDepth(p.depth)
	for ; p.accept("|"); p.descend() {
		x = p.filter(x)
	}
	return x
}

func (p *parser) test(x Expr) Expr {
	negated := p.accept("not")
	apply, hasArguments := p.application(x, true)
	startsValue := p.token.kind >= stringLiteral || p.token.is("[") || p.token.is("{") ||
		p.token.kind == word && !slices.ContainsFunc([]string{"else", "or", "and", "if", "is"}, p.token.is)
	if !hasArguments && startsValue {
		apply.Args = []Arg{{X: p.postfixed()}}
	}
	if negated {
		return &Unary{apply.At, "not", apply}
	}
	return apply
}
