// Package value is the one data model that YAML, JSON, msgpack, templates,
// modules and outputters share. It follows Python, because Salt trees do.
//
// A Value is nil, bool, int, *big.Int (only beyond int's range), float64,
// string, Bytes, *List, Tuple or *Dict. Lists and dicts are references: whoever
// shares one across jobs must Clone it. Concurrent reads are safe. No function
// here overflows the stack, even on a value that contains itself, and none
// works through a shared part again and again without a limit.
package value

import (
	"fmt"
	"math/big"
	"slices"
)

// Value is any of the types that the package comment lists.
type Value = any

// Bytes is binary data, immutable like Python's bytes.
type Bytes string

// Tuple is an immutable sequence.
type Tuple []Value

// List is a mutable sequence.
type List struct{ Items []Value }

// MaxDepth is the deepest nesting that is copied, compared, encoded or decoded.
const MaxDepth = 500

// ErrTooDeep reports nesting beyond MaxDepth.
var ErrTooDeep = fmt.Errorf("data is nested more than %d deep, or contains itself", MaxDepth)

// NewList returns a list of items, which it keeps.
func NewList(items ...Value) *List { return &List{Items: items} }

// Append adds items to the end of the list.
func (l *List) Append(items ...Value) { l.Items = append(l.Items, items...) }

// Strings returns texts as a list.
func Strings[S ~string](texts []S) *List {
	items := make([]Value, len(texts))
	for i, text := range texts {
		items[i] = string(text)
	}
	return NewList(items...)
}

// Items returns the elements of a list or tuple, and whether v is one.
func Items(v Value) ([]Value, bool) {
	switch v := v.(type) {
	case *List:
		return v.Items, true
	case Tuple:
		return v, true
	}
	return nil, false
}

// Listify returns a sequence's elements, nothing for None, and any other value alone.
func Listify(v Value) []Value {
	if items, ok := Items(v); ok || v == nil {
		return items
	}
	return []Value{v}
}

// Truthy is Python's bool(v).
func Truthy(v Value) bool {
	switch v := v.(type) {
	case nil:
		return false
	case bool:
		return v
	case int:
		return v != 0
	case float64:
		return v != 0
	case string:
		return v != ""
	case Bytes:
		return v != ""
	case *List:
		return len(v.Items) > 0
	case Tuple:
		return len(v) > 0
	case *Dict:
		return v.Len() > 0
	}
	return true
}

// TypeName is the name that Python gives to v's type.
func TypeName(v Value) string {
	switch v.(type) {
	case nil:
		return "NoneType"
	case bool:
		return "bool"
	case int, *big.Int:
		return "int"
	case float64:
		return "float"
	case string:
		return "str"
	case Bytes:
		return "bytes"
	case *List:
		return "list"
	case Tuple:
		return "tuple"
	case *Dict:
		return "dict"
	}
	if named, ok := v.(interface{ TypeName() string }); ok {
		return named.TypeName()
	}
	return fmt.Sprintf("%T", v)
}

// Integer returns n as an int where it fits, which is the model's only form for such numbers.
func Integer(n *big.Int) Value {
	if n.IsInt64() {
		return int(n.Int64())
	}
	return n
}

// Clone returns a deep copy of v. Like Python's deepcopy, it keeps shared parts shared.
func Clone(v Value) Value {
	if d, ok := v.(*Dict); ok && d.isFlat() {
		return d.Copy()
	} else if !isContainer(v) {
		return v
	}
	return cloner{}.clone(v, 0)
}

func isContainer(v Value) bool {
	switch v.(type) {
	case *List, Tuple, *Dict:
		return true
	}
	return false
}

func (d *Dict) isFlat() bool {
	return d == nil || !slices.ContainsFunc(d.entries, func(e entry) bool { return isContainer(e.value) })
}

type cloner map[Value]Value

func (seen cloner) clone(v Value, depth int) Value {
	if depth > MaxDepth {
		return v
	}
	switch v := v.(type) {
	case *List:
		if copied, ok := seen[v]; ok {
			return copied
		}
		copied := &List{}
		seen[v] = copied
		copied.Items = seen.cloneAll(v.Items, depth)
		return copied
	case Tuple:
		if !slices.ContainsFunc(v, isContainer) {
			return v
		}
		id, _ := identify(v)
		if _, ok := seen[id]; !ok {
			seen[id] = Tuple(seen.cloneAll(v, depth))
		}
		return seen[id]
	case *Dict:
		if copied, ok := seen[v]; ok {
			return copied
		}
		copied := v.Copy()
		seen[v] = copied
		for i := range copied.entries {
			copied.entries[i].value = seen.clone(copied.entries[i].value, depth+1)
		}
		return copied
	}
	return v
}

func (seen cloner) cloneAll(items []Value, depth int) []Value {
	copied := make([]Value, len(items))
	for i, item := range items {
		copied[i] = seen.clone(item, depth+1)
	}
	return copied
}
