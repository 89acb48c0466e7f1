package jinja

import (
	"slices"
	"strings"
	"unicode/utf8"

	"salt/state/value"
)

// Object is a value with attributes, which also serve as its items. Implement it on a pointer.
type Object interface {
	Attribute(name string) (Value, bool)
	Names() []string
	TypeName() string
}

// Collection is an Object that, like a dict, can be looped over and asked what it contains.
type Collection interface {
	Object
	// Missing words the error for a name that it lacks.
	Missing(name string) string
}

// view is one of Python's iterables that are not lists: a range, a dict's view, or a generator.
type view struct {
	kind   string
	items  []Value
	bounds value.Tuple // of a range
}

const generatorKind = "generator"

// Generator returns items as a Python generator: it is always true, and can be looped over once.
func Generator(items []Value) Value { return &view{kind: generatorKind, items: items} }

func (v *view) TypeName() string { return v.kind }

// Wrapped implements value.Wrapper.
func (v *view) Wrapped() (before string, inner Value, after string) {
	switch {
	case v.bounds != nil:
		return v.kind, v.bounds, ""
	case v.kind == generatorKind: // Python would print an address, which is of no use to anyone
		return "", value.NewList(v.items...), ""
	}
	return v.kind + "(", value.NewList(v.items...), ")"
}

// Plain returns v as data of the shared model, if it is a view or marked text. It does not look inside v.
func Plain(v Value) Value {
	switch v := v.(type) {
	case *view:
		return value.NewList(slices.Clone(v.items)...)
	case markup, *module:
		return value.Str(v)
	}
	return v
}

// Str is what {{ v }} prints.
func Str(v Value) string {
	if u, ok := v.(*Undefined); ok && !u.placeholder {
		u.use()
		return ""
	}
	return value.Str(v)
}

// Truthy is Python's bool(v).
func Truthy(v Value) bool {
	switch v := v.(type) {
	case bool:
		return v
	case *Undefined:
		v.use()
		return false
	case *view:
		return v.kind == generatorKind || len(v.items) > 0
	case markup:
		return v != ""
	}
	return value.Truthy(v)
}

// heldItems returns the elements of a list, tuple or view, without using up a generator.
func heldItems(v Value) ([]Value, bool) {
	if v, ok := v.(*view); ok {
		return v.items, true
	}
	return value.Items(v)
}

// Iterable reports whether Items accepts v.
func Iterable(v Value) bool {
	switch v.(type) {
	case string, markup, value.Bytes, *value.List, value.Tuple, *value.Dict, *view:
		return true
	}
	requireUsable(v)
	_, undefined := v.(*Undefined)
	return undefined
}

// Items returns what a loop over v would see. The caller must not change the slice.
func Items(v Value) []Value {
	switch v := unmarked(v).(type) {
	case *value.List:
		return v.Items
	case value.Tuple:
		return v
	case *value.Dict:
		return v.Keys()
	case *view:
		items := v.items
		if v.kind == generatorKind {
			v.items = nil
		}
		return items
	case string:
		checkItems(utf8.RuneCountInString(v), 1)
		return value.Strings(strings.Split(v, "")).Items
	case value.Bytes:
		checkItems(len(v), 1)
		items := make([]Value, len(v))
		for i := range items {
			items[i] = int(v[i])
		}
		return items
	case *Undefined:
		v.use()
		return nil
	case Collection:
		return value.Strings(v.Names()).Items
	}
	fail("'%s' object is not iterable", value.TypeName(v))
	return nil
}

func length(v Value) (int, bool) {
	switch v := unmarked(v).(type) {
	case string:
		return utf8.RuneCountInString(v), true
	case value.Bytes:
		return len(v), true
	case *value.Dict:
		return v.Len(), true
	case *loop:
		return v.length(), true
	case *Undefined:
		return 0, v.lenient
	}
	items, ok := heldItems(v)
	return len(items), ok
}

func dictKey(key Value) Value {
	requireUsable(key)
	check(value.Hashable(key))
	return unmarked(key)
}

// dictOf is Python's dict(v), but returns a dict itself rather than a copy.
func dictOf(v Value) *value.Dict {
	if d, ok := v.(*value.Dict); ok {
		return d
	}
	d := value.NewDict()
	for i, item := range Items(v) {
		pair := Items(item)
		if len(pair) != 2 {
			fail("a dict is made of pairs, but item %d has %d parts", i, len(pair))
		}
		d.Set(dictKey(pair[0]), pair[1])
	}
	return d
}

// ownAttribute is Python's getattr.
func ownAttribute(owner Value, name string) (Value, bool) {
	if object, ok := owner.(Object); ok {
		return object.Attribute(name)
	}
	if method := methodsOf(owner)[name]; method != nil {
		return &function{name: name, run: method, receiver: owner}, true
	}
	// The pairs that groupby makes.
	if pair, ok := owner.(value.Tuple); ok && len(pair) == 2 {
		if i := slices.Index([]string{"grouper", "list"}, name); i >= 0 {
			return pair[i], true
		}
	}
	return nil, false
}

func attributeNames(owner Value) []string {
	if object, ok := owner.(Object); ok {
		return object.Names()
	}
	var names []string
	if d, ok := owner.(*value.Dict); ok {
		names = value.Texts(d.Keys())
	}
	keys := len(names)
	for name := range methodsOf(owner) {
		names = append(names, name)
	}
	slices.Sort(names[keys:])
	return names
}

// attribute is owner.name: a method or attribute, or else an item.
func (r *render) attribute(owner Value, name string) Value {
	owner = unmarked(owner)
	if v, ok := ownAttribute(owner, name); ok {
		return v
	}
	if d, ok := owner.(*value.Dict); ok {
		if v, ok := d.LookupText(name); ok {
			return v
		}
	}
	return r.missing(owner, name)
}

// item is owner[key]: an item, or else a method or attribute.
func (r *render) item(owner, key Value) Value {
	owner, key = unmarked(owner), unmarked(key)
	requireDefined(owner)
	if requireUsable(key); IsPlaceholder(key) {
		return key
	}
	if v, ok := ownItem(owner, key); ok {
		return v
	}
	if name, ok := key.(string); ok {
		if v, ok := ownAttribute(owner, name); ok {
			return v
		}
	}
	return r.missing(owner, key)
}

func (r *render) missing(owner, key Value) Value {
	if requireDefined(owner); IsPlaceholder(owner) {
		return owner
	}
	return &Undefined{owner: owner, key: key, lenient: r.AllowUndefined}
}

func ownItem(owner, key Value) (Value, bool) {
	if d, ok := owner.(*value.Dict); ok {
		if value.Hashable(key) != nil {
			return nil, false
		}
		return d.Lookup(key)
	}
	i, isIndex := smallInt(key)
	size, hasSize := length(owner)
	if i < 0 {
		i += size
	}
	if !isIndex || !hasSize || i < 0 || i >= size {
		return nil, false
	}
	switch owner := owner.(type) {
	case string:
		if size == len(owner) {
			return owner[i : i+1], true
		}
		return string([]rune(owner)[i]), true
	case value.Bytes:
		return int(owner[i]), true
	}
	if items, ok := heldItems(owner); ok {
		return items[i], true
	}
	return nil, false
}

func slice(owner, start, stop, step Value) Value {
	if slices.ContainsFunc([]Value{owner, start, stop, step}, IsPlaceholder) {
		return Placeholder()
	}
	switch owner := unmarked(owner).(type) {
	case string:
		if utf8.RuneCountInString(owner) == len(owner) {
			return string(sliceOf([]byte(owner), start, stop, step))
		}
		return string(sliceOf([]rune(owner), start, stop, step))
	case value.Bytes:
		return value.Bytes(sliceOf([]byte(owner), start, stop, step))
	case value.Tuple:
		return value.Tuple(sliceOf(owner, start, stop, step))
	}
	items, ok := heldItems(owner)
	if !ok {
		requireDefined(owner)
		fail("'%s' object cannot be sliced", value.TypeName(owner))
	}
	return value.NewList(sliceOf(items, start, stop, step)...)
}

func sliceOf[T any](items []T, start, stop, step Value) []T {
	stride := sliceIndex(step, 1)
	if stride == 0 {
		fail("a slice's step cannot be zero")
	}
	n := len(items)
	stride = max(-n-1, min(stride, n+1))
	var picked []T
	if stride > 0 {
		for i, end := sliceBound(start, n, 0, 0), sliceBound(stop, n, n, 0); i < end; i += stride {
			picked = append(picked, items[i])
		}
	} else {
		for i, end := sliceBound(start, n, n-1, -1), sliceBound(stop, n, -1, -1); i > end; i += stride {
			picked = append(picked, items[i])
		}
	}
	return picked
}

func sliceIndex(v Value, otherwise int) int {
	if v == nil {
		return otherwise
	}
	i, ok := smallInt(v)
	if !ok {
		requireDefined(v)
		fail("a slice's bounds must be integers or None, not %s", value.TypeName(v))
	}
	return i
}

// sliceBound resolves a bound among n items to the range from lowest to n+lowest.
func sliceBound(v Value, n, otherwise, lowest int) int {
	if v == nil {
		return otherwise
	}
	i := sliceIndex(v, 0)
	if i < 0 {
		i += n
	}
	return max(lowest, min(i, n+lowest))
}

// namespace is what namespace() makes.
type namespace struct{ attributes *value.Dict }

func (n *namespace) Attribute(name string) (Value, bool) { return n.attributes.Lookup(name) }
func (n *namespace) Names() []string                     { return value.Texts(n.attributes.Keys()) }
func (n *namespace) TypeName() string                    { return "namespace" }
func (n *namespace) Wrapped() (string, Value, string)    { return "<Namespace ", n.attributes, ">" }
