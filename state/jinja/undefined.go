package jinja

import (
	"fmt"

	"salt/state/source"
	"salt/state/value"
)

// Undefined stands for a name, key or attribute that does not exist. It can be passed
// around, tested and defaulted; any other use fails with the Undefined as the error.
type Undefined struct {
	key     Value
	scope   *scope // where a variable was sought
	owner   Value  // or what lacked the key
	problem string // or the whole story

	lenient     bool // it is false, empty and prints as nothing
	placeholder bool
}

// Placeholder returns a stand-in for a result that is not known. It is empty, prints
// as a plain word, and whatever is done with it gives another placeholder.
func Placeholder() Value {
	return &Undefined{problem: "this value is not known until the template really runs", lenient: true, placeholder: true}
}

// IsPlaceholder reports whether v came from Placeholder.
func IsPlaceholder(v Value) bool {
	u, ok := v.(*Undefined)
	return ok && u.placeholder
}

func (u *Undefined) Error() string {
	name, isName := u.key.(string)
	var message string
	var candidates []string
	switch owner := u.owner.(type) {
	case *module:
		message, candidates = fmt.Sprintf("the template %s does not export '%s'", owner.template.name, name), owner.Names()
	case Collection:
		return owner.Missing(value.Str(u.key))
	default:
		if u.problem != "" {
			return u.problem
		} else if u.scope != nil {
			message, candidates = fmt.Sprintf("'%s' is undefined", name), u.scope.names()
		} else if isName {
			message, candidates = fmt.Sprintf("'%s object' has no attribute '%s'", value.TypeName(owner), name), attributeNames(owner)
		} else {
			return fmt.Sprintf("%s object has no element %.80s", value.TypeName(owner), value.Repr(u.key))
		}
	}
	if hint := source.Suggestion(name, candidates); hint != "" {
		return message + "." + hint
	}
	return message
}

// Repr implements value.Reprer.
func (u *Undefined) Repr() string {
	if u.placeholder {
		return "unknown"
	}
	return "Undefined"
}

// TypeName names the type in messages.
func (u *Undefined) TypeName() string { return "Undefined" }

// use fails unless u may pass for an empty value.
func (u *Undefined) use() {
	if !u.lenient {
		check(u)
	}
}

func isUndefined(v Value) bool {
	u, ok := v.(*Undefined)
	return ok && !u.placeholder
}

// requireDefined fails for an undefined value, however lenient.
func requireDefined(v Value) {
	if u, ok := v.(*Undefined); ok && !u.placeholder {
		check(u)
	}
}

// requireUsable fails for an undefined value that is strict.
func requireUsable(v Value) {
	if u, ok := v.(*Undefined); ok {
		u.use()
	}
}
