package syntax

import (
	"slices"
	"strings"
)

// statement parses a tag whose name has been passed, up to its last delimiter. It returns nil for an unknown name.
func (p *parser) statement(tag token) Stmt {
	at := At{tag.line}
	switch tag.text {
	case "if":
		return p.ifTag(tag)
	case "for":
		return p.forTag(tag)
	case "set":
		return p.setTag(tag)
	case "do":
		return &Do{at, p.tuple(p.expression)}
	case "print":
		return &Print{At: at, X: &Concat{at, p.list(p.expression)}}
	case "with":
		return p.withTag(tag)
	case "macro":
		macro := &Macro{At: at, Name: p.name()}
		macro.Params = p.parameters()
		p.macroBody(macro, tag)
		return &Set{at, &Name{at, macro.Name}, macro}
	case "call":
		return p.callTag(tag)
	case "filter":
		captured := &Capture{At: at}
		filtered := p.filters(p.filter(captured))
		captured.Body, _ = p.block(tag, "endfilter")
		return &Print{at, filtered, true}
	case "include":
		return p.includeTag(at)
	case "import":
		module, name := p.moduleAs(at)
		return &Import{at, module, []ImportedName{{As: name}}}
	case "from":
		return p.fromTag(at)
	case "extends":
		return &Extends{at, p.expression()}
	case "block":
		return p.blockTag(tag)
	case "break", "continue":
		if !p.inLoop {
			fail(tag.line, "'%s' is outside a loop", tag.text)
		}
		return &Jump{at, tag.text == "break"}
	case "autoescape":
		on := p.expression()
		body, _ := p.block(tag, "endautoescape")
		return &Autoescape{at, on, body}
	}
	return p.saltTag(tag)
}

// saltTag parses the tags that Salt adds, as the Jinja that they abbreviate.
func (p *parser) saltTag(tag token) Stmt {
	at := At{tag.line}
	switch tag.text {
	case "load_yaml", "load_json", "load_text":
		p.expect("as")
		target := p.target()
		body, _ := p.block(tag, "endload")
		return &Set{at, target, &Apply{At: at, X: &Capture{at, body}, Name: tag.text}}
	case "import_yaml", "import_json", "import_text":
		module, name := p.moduleAs(at)
		return &Set{at, &Name{at, name}, &Apply{At: at, X: module, Name: "load" + strings.TrimPrefix(tag.text, "import")}}
	case "profile":
		p.expect("as")
		p.expression()
		body, _ := p.block(tag, "endprofile")
		return &If{at, []Branch{{Body: body}}}
	}
	return nil
}

func (p *parser) ifTag(tag token) Stmt {
	p.conditions++
	defer func() { p.conditions-- }()
	statement := &If{At: At{tag.line}}
	for next := "elif"; next != "endif"; {
		var branch Branch
		if next == "else" {
			branch.Body, next = p.block(tag, "endif")
		} else {
			branch.Cond = p.tuple(p.or)
			branch.Body, next = p.block(tag, "elif", "else", "endif")
		}
		statement.Branches = append(statement.Branches, branch)
	}
	return statement
}

// loopBlock is block for a body in which "break" is, or is not, allowed.
func (p *parser) loopBlock(inLoop bool, opening token, closers ...string) ([]Stmt, string) {
	outer := p.inLoop
	defer func() { p.inLoop = outer }()
	p.inLoop = inLoop
	return p.block(opening, closers...)
}

func (p *parser) forTag(tag token) Stmt {
	loop := &For{At: At{tag.line}, Target: p.target()}
	p.expect("in")
	loop.Items = p.tuple(p.or)
	if p.accept("if") {
		loop.Cond = p.expression()
	}
	loop.Recursive = p.accept("recursive")
	var closer string
	if loop.Body, closer = p.loopBlock(true, tag, "else", "endfor"); closer == "else" {
		loop.Else, _ = p.loopBlock(p.inLoop && !loop.Recursive, tag, "endfor")
	}
	return loop
}

// target parses what can be assigned to.
func (p *parser) target() Expr {
	target := p.tuple(func() Expr {
		x := p.primary()
		if at := p.at(); p.accept(".") {
			return &Attr{at, x, p.name()}
		}
		return x
	})
	checkAssignable(target)
	return target
}

func checkAssignable(target Expr) {
	switch target := target.(type) {
	case *Name, *Attr:
	case *Tuple:
		for _, item := range target.Items {
			checkAssignable(item)
		}
	default:
		fail(target.Pos(), "only a name can be assigned to")
	}
}

func (p *parser) setTag(tag token) Stmt {
	set := &Set{At: At{tag.line}, Target: p.target()}
	if p.accept("=") {
		set.X = p.tuple(p.expression)
		return set
	}
	if p.token.is("[") {
		fail(tag.line, "'set' cannot assign to an item; use {%% do d.update({key: value}) %%}")
	}
	captured := &Capture{At: set.At}
	set.X = p.filters(captured)
	captured.Body, _ = p.block(tag, "endset")
	return set
}

func (p *parser) withTag(tag token) Stmt {
	with := &With{At: At{tag.line}}
	for p.token.kind != tagEnd {
		if with.Sets != nil {
			p.expect(",")
		}
		set := &Set{At: p.at(), Target: p.target()}
		p.expect("=")
		set.X = p.expression()
		with.Sets = append(with.Sets, set)
	}
	with.Body, _ = p.block(tag, "endwith")
	return with
}

func (p *parser) parameters() []Param {
	var params []Param
	p.expect("(")
	p.separated(")", func() {
		line, param := p.token.line, Param{Name: p.name()}
		if p.accept("=") {
			param.Default = p.expression()
		} else if len(params) > 0 && params[len(params)-1].Default != nil {
			fail(line, "the parameter '%s' needs a default, since the one before it has one", param.Name)
		}
		params = append(params, param)
	})
	return params
}

func (p *parser) macroBody(macro *Macro, tag token) {
	p.macros = append(p.macros, macro)
	macro.Body, _ = p.loopBlock(false, tag, "end"+tag.text)
	p.macros = p.macros[:len(p.macros)-1]
}

// mention notes a use of one of the names that give a macro special arguments.
func (p *parser) mention(name string) {
	if name != "varargs" && name != "kwargs" && name != "caller" {
		return
	}
	for _, macro := range p.macros {
		if !slices.ContainsFunc(macro.Params, func(param Param) bool { return param.Name == name }) {
			macro.Varargs = macro.Varargs || name == "varargs"
			macro.Kwargs = macro.Kwargs || name == "kwargs"
			macro.Caller = macro.Caller || name == "caller"
		}
	}
}

func (p *parser) callTag(tag token) Stmt {
	caller := &Macro{At: At{tag.line}, Name: "caller"}
	if p.token.is("(") {
		caller.Params = p.parameters()
	}
	call, ok := p.expression().(*Call)
	if !ok {
		fail(tag.line, "'call' must be followed by a call, such as name()")
	}
	p.macroBody(caller, tag)
	call.Args = append(call.Args, Arg{"caller", caller})
	return &Print{caller.At, call, true}
}

func (p *parser) atContext() bool {
	return (p.token.is("with") || p.token.is("without")) && p.peek().is("context")
}

// withContext parses an optional "with context" or "without context".
func (p *parser) withContext(otherwise bool) bool {
	if !p.atContext() {
		return otherwise
	}
	with := p.advance().is("with")
	p.advance()
	return with
}

func (p *parser) includeTag(at At) Stmt {
	include := &Include{At: at, Template: p.expression()}
	if include.IgnoreMissing = p.accept("ignore"); include.IgnoreMissing {
		p.expect("missing")
	}
	include.WithContext = p.withContext(true)
	return include
}

func (p *parser) moduleAs(at At) (*Module, string) {
	module := &Module{At: at, Template: p.expression()}
	p.expect("as")
	name := p.name()
	module.WithContext = p.withContext(false)
	return module, name
}

func (p *parser) fromTag(at At) Stmt {
	statement := &Import{At: at, Module: &Module{At: at, Template: p.expression()}}
	p.expect("import")
	for more := true; more && !p.atContext(); more = p.accept(",") {
		name := p.name()
		if strings.HasPrefix(name, "_") {
			fail(at.Line, "'%s' cannot be imported, since it starts with an underscore", name)
		}
		imported := ImportedName{Name: name, As: name}
		if p.accept("as") {
			imported.As = p.name()
		}
		statement.Names = append(statement.Names, imported)
	}
	statement.Module.WithContext = p.withContext(false)
	return statement
}

func (p *parser) blockTag(tag token) Stmt {
	block := &Block{At: At{tag.line}, Name: p.name(), Scoped: p.accept("scoped"), Required: p.accept("required")}
	if first := p.file.Blocks[block.Name]; first != nil {
		fail(tag.line, "the block '%s' is already defined on line %d", block.Name, first.Line)
	}
	if p.file.Blocks == nil {
		p.file.Blocks = map[string]*Block{}
	}
	p.file.Blocks[block.Name] = block
	block.Body, _ = p.loopBlock(false, tag, "endblock")
	p.accept(block.Name)
	return block
}
