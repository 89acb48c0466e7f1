// Package syntax parses Jinja 3.1, with the do and loop-control extensions and
// Salt's tags, into a tree that is never changed afterwards. No tree is deeper
// than MaxDepth, so whatever walks one may recurse.
package syntax

import "salt/state/value"

// MaxDepth bounds the nesting of tags, brackets and operators, all counted together.
const MaxDepth = 500

// File is a parsed template.
type File struct {
	Body   []Stmt
	Blocks map[string]*Block
	// Needs lists the filters and tests used outside any condition, which must therefore exist.
	Needs []*Apply
}

// At is the line on which a node starts.
type At struct{ Line int }

// Pos returns the line.
func (a At) Pos() int { return a.Line }

// Stmt is a tag, or the text between tags.
type Stmt interface{ Pos() int }

// Expr is an expression.
type Expr interface{ Pos() int }

// The statements.
type (
	// Text is literal output.
	Text struct {
		At
		Text string
	}
	// Print is {{ X }}. Verbatim output, that of a filter or call block, is never escaped.
	Print struct {
		At
		X        Expr
		Verbatim bool
	}
	// If runs its first branch whose condition holds.
	If struct {
		At
		Branches []Branch
	}
	// Branch is a part of an If. Cond is nil for "else".
	Branch struct {
		Cond Expr
		Body []Stmt
	}
	// For is a loop. Cond may be nil.
	For struct {
		At
		Target, Items, Cond Expr
		Recursive           bool
		Body, Else          []Stmt
	}
	// Set assigns to a Name, an Attr of a namespace, or a Tuple of names. A macro definition is one too.
	Set struct {
		At
		Target, X Expr
	}
	// Do evaluates X for its effects.
	Do struct {
		At
		X Expr
	}
	// With runs Body in a scope of its own.
	With struct {
		At
		Sets []*Set
		Body []Stmt
	}
	// Include renders the first of the named templates that exists.
	Include struct {
		At
		Template                   Expr
		IgnoreMissing, WithContext bool
	}
	// Import binds a module, or names from it.
	Import struct {
		At
		Module *Module
		Names  []ImportedName
	}
	// ImportedName is one binding of an Import. Name is "" for the module itself.
	ImportedName struct{ Name, As string }
	// Extends hands the output over to a parent template.
	Extends struct {
		At
		Template Expr
	}
	// Block is a part that a child template may replace.
	Block struct {
		At
		Name             string
		Scoped, Required bool
		Body             []Stmt
	}
	// Jump is "break", or else "continue".
	Jump struct {
		At
		Break bool
	}
	// Autoescape turns HTML escaping on or off for Body.
	Autoescape struct {
		At
		On   Expr
		Body []Stmt
	}
)

// The expressions.
type (
	// Const is a literal scalar.
	Const struct {
		At
		Value value.Value
	}
	// Name is a variable.
	Name struct {
		At
		Name string
	}
	// Tuple is (a, b).
	Tuple struct {
		At
		Items []Expr
	}
	// List is [a, b].
	List struct {
		At
		Items []Expr
	}
	// Dict holds keys and values in turn.
	Dict struct {
		At
		Pairs []Expr
	}
	// Attr is X.Name.
	Attr struct {
		At
		X    Expr
		Name string
	}
	// Index is X[Key].
	Index struct {
		At
		X, Key Expr
	}
	// Slice is X[Start:Stop:Step], any of which three may be nil.
	Slice struct {
		At
		X, Start, Stop, Step Expr
	}
	// Call is Callee(Args).
	Call struct {
		At
		Callee Expr
		Args   []Arg
	}
	// Arg is an argument. Name is "" if it is positional, and "*" or "**" if it is spread.
	Arg struct {
		Name string
		X    Expr
	}
	// Apply is "X | Name(Args)", or "X is Name(Args)" if Test is set.
	Apply struct {
		At
		X    Expr
		Name string
		Args []Arg
		Test bool
	}
	// Unary is "not", "-" or "+" before X.
	Unary struct {
		At
		Op string
		X  Expr
	}
	// Binary is arithmetic, "and" or "or".
	Binary struct {
		At
		Op   string
		X, Y Expr
	}
	// Concat joins the text of its parts with "~".
	Concat struct {
		At
		Parts []Expr
	}
	// Compare is a chain such as a < b <= c; it has one more operand than operators.
	Compare struct {
		At
		Ops      []string
		Operands []Expr
	}
	// Choice is "Then if Cond else Else". Else may be nil.
	Choice struct {
		At
		Cond, Then, Else Expr
	}
	// Capture is the text that Body writes.
	Capture struct {
		At
		Body []Stmt
	}
	// Module is another template, run for its names and its text.
	Module struct {
		At
		Template    Expr
		WithContext bool
	}
	// Macro is a macro, or the body of a call block.
	Macro struct {
		At
		Name   string
		Params []Param
		Body   []Stmt
		// A macro takes these special arguments only if its body mentions them.
		Varargs, Kwargs, Caller bool
	}
	// Param is a macro's parameter. Default may be nil.
	Param struct {
		Name    string
		Default Expr
	}
)
