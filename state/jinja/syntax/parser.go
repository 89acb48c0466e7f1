package syntax

import (
	"slices"
	"strings"

	"salt/state/source"
)

type parser struct {
	*lexer
	file       File
	token      token
	ahead      *token
	depth      int
	conditions int      // how many "if" tags enclose this place
	inLoop     bool     // "break" would have a loop to leave
	macros     []*Macro // those being parsed
}

// Parse reads a template. Its errors are *Error.
func Parse(text string, options Options) (file *File, err error) {
	defer func() {
		switch fault := recover().(type) {
		case nil:
		case *Error:
			err = fault
		default:
			panic(fault)
		}
	}()
	p := parser{lexer: newLexer(text, options)}
	p.advance()
	body, _ := p.body(token{})
	parsed := p.file
	parsed.Body = body
	return &parsed, nil
}

// advance returns the current token and moves past it.
func (p *parser) advance() token {
	current := p.token
	if p.ahead != nil {
		p.token, p.ahead = *p.ahead, nil
	} else {
		p.token = p.lexer.next()
	}
	return current
}

func (p *parser) peek() token {
	if p.ahead == nil {
		p.ahead = new(p.lexer.next())
	}
	return *p.ahead
}

func (p *parser) at() At { return At{p.token.line} }

// is reports whether t is this keyword or operator.
func (t token) is(text string) bool { return t.text == text && (t.kind == word || t.kind == operator) }

func (p *parser) accept(text string) bool {
	if !p.token.is(text) {
		return false
	}
	p.advance()
	return true
}

func (p *parser) unexpected(wanted string) {
	fail(p.token.line, "expected %s, but found %s", wanted, p.token)
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.unexpected("'" + text + "'")
	}
}

func (p *parser) expectEnd(end kind) {
	if p.token.kind != end {
		p.unexpected(token{kind: end}.String())
	}
	p.advance()
}

func (p *parser) name() string {
	if p.token.kind != word {
		p.unexpected("a name")
	}
	return p.advance().text
}

// descend counts one more level of the tree. The caller restores p.depth.
func (p *parser) descend() {
	if p.depth++; p.depth > MaxDepth {
		fail(p.token.line, "the template is nested more than the limit of %d deep", MaxDepth)
	}
}

// body parses up to one of the closing tags, and returns that tag's name, having passed it.
func (p *parser) body(opening token, closers ...string) ([]Stmt, string) {
	p.descend()
	defer func() { p.depth-- }()
	var body []Stmt
	for {
		switch t := p.advance(); t.kind {
		case data:
			body = append(body, &Text{At{t.line}, t.text})
		case printStart:
			body = append(body, &Print{At: At{t.line}, X: p.tuple(p.expression)})
			p.expectEnd(printEnd)
		case tagStart:
			tag := p.token
			if slices.Contains(closers, p.name()) {
				return body, tag.text
			}
			statement := p.statement(tag)
			if statement == nil {
				failUnknownTag(tag, opening, closers)
			}
			body = append(body, statement)
			p.expectEnd(tagEnd)
		default:
			if closers != nil {
				fail(opening.line, "the '%s' that opens here has no '%s'", opening.text, closers[len(closers)-1])
			}
			return body, ""
		}
	}
}

// block parses the rest of an opening tag and then its body.
func (p *parser) block(opening token, closers ...string) ([]Stmt, string) {
	p.accept(":")
	p.expectEnd(tagEnd)
	return p.body(opening, closers...)
}

const tagNames = "if for set do with macro call filter include import from extends block break continue print raw autoescape " +
	"load_yaml load_json load_text import_yaml import_json import_text profile"

func failUnknownTag(tag, opening token, closers []string) {
	hint := source.Suggestion(tag.text, append(closers, strings.Fields(tagNames)...))
	switch misplaced := strings.HasPrefix(tag.text, "end") || tag.text == "else" || tag.text == "elif"; {
	case misplaced && closers != nil:
		fail(tag.line, "unexpected tag '%s'; the '%s' of line %d needs its '%s' first", tag.text, opening.text, opening.line, closers[len(closers)-1])
	case misplaced:
		fail(tag.line, "unexpected tag '%s'; nothing is open here", tag.text)
	}
	fail(tag.line, "unknown tag '%s'.%s", tag.text, hint)
}
