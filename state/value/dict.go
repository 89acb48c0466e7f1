package value

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
)

// Dict is a mapping that keeps insertion order. As in Python, 1, 1.0 and True
// are one key. A nil *Dict reads as empty.
type Dict struct {
	entries []entry
	index   map[any]int // nil while a scan of entries is quicker
	gaps    *gaps       // nil unless entries has some, which only a dict with an index does
	ordered bool
}

type entry struct{ key, value Value }

const indexFrom = 20

// NewDict returns a dict of alternating keys and values.
func NewDict(pairs ...Value) *Dict {
	d := SizedDict(len(pairs) / 2)
	for i := 0; i+1 < len(pairs); i += 2 {
		d.Set(pairs[i], pairs[i+1])
	}
	return d
}

// SizedDict returns an empty dict with room for n keys.
func SizedDict(n int) *Dict {
	if n == 1 { // as each argument of a state is: one allocation serves
		single := &struct {
			Dict
			room [1]entry
		}{}
		single.entries = single.room[:0]
		return &single.Dict
	}
	return &Dict{entries: make([]entry, 0, n)}
}

// Hashable returns an error unless v may be a dict key.
func Hashable(v Value) error {
	if _, compound := v.(Tuple); compound {
		// A key is spelt out to be hashed, so a part that it shares counts each time.
		if remaining(v, maxKey, 0) < 0 {
			return fmt.Errorf("a tuple of more than %d MiB cannot be a key", maxKey>>20)
		}
	}
	return hashable(v, 0)
}

const maxKey = 1 << 20

func hashable(v Value, depth int) error {
	switch v := v.(type) {
	case *List, *Dict:
		return fmt.Errorf("unhashable type: '%s'", TypeName(v))
	case Tuple:
		if depth > MaxDepth {
			return ErrTooDeep
		}
		for _, item := range v {
			if err := hashable(item, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

type compoundKey string

// hashKey maps keys that Python holds equal to one comparable Go value.
func hashKey(key Value) any {
	switch k := key.(type) {
	case bool:
		if k {
			return 1
		}
		return 0
	case float64:
		if k == math.Trunc(k) && math.Abs(k) < 1<<63 {
			return int(k)
		}
	case *big.Int:
		return compoundKey(k.String())
	case Tuple:
		var b strings.Builder
		spellKey(&b, k)
		return compoundKey(b.String())
	}
	return key
}

func spellKey(b *strings.Builder, key Tuple) {
	for _, item := range key {
		inner, nested := item.(Tuple)
		if !nested {
			fmt.Fprintf(b, "%T%#[1]v,", hashKey(item))
			continue
		}
		b.WriteByte('(')
		spellKey(b, inner)
		b.WriteByte(')')
	}
}

func (d *Dict) findText(key string) int {
	if d == nil {
		return -1
	} else if d.index != nil {
		if i, ok := d.index[key]; ok {
			return i
		}
		return -1
	}
	for i := range d.entries {
		if other, ok := d.entries[i].key.(string); ok && other == key {
			return i
		}
	}
	return -1
}

func (d *Dict) find(key Value) int {
	if text, ok := key.(string); ok || d == nil {
		return d.findText(text)
	}
	hashed := hashKey(key)
	if d.index == nil {
		return slices.IndexFunc(d.entries, func(e entry) bool { return hashKey(e.key) == hashed })
	}
	if i, ok := d.index[hashed]; ok {
		return i
	}
	return -1
}

// Len is the number of keys.
func (d *Dict) Len() int {
	if d == nil {
		return 0
	}
	if d.gaps != nil {
		return len(d.entries) - d.gaps.count
	}
	return len(d.entries)
}

// Lookup returns key's value, and whether key is present.
func (d *Dict) Lookup(key Value) (Value, bool) {
	if i := d.find(key); i >= 0 {
		return d.entries[i].value, true
	}
	return nil, false
}

// LookupText is Lookup without the cost of making a Value of the key.
func (d *Dict) LookupText(key string) (Value, bool) {
	if i := d.findText(key); i >= 0 {
		return d.entries[i].value, true
	}
	return nil, false
}

// Get returns key's value, or None.
func (d *Dict) Get(key Value) Value {
	v, _ := d.Lookup(key)
	return v
}

// Has reports whether key is present.
func (d *Dict) Has(key Value) bool { return d.find(key) >= 0 }

// Text returns key's value as Python would print it, or "" if that is None or absent.
func (d *Dict) Text(key Value) string {
	if v := d.Get(key); v != nil {
		return Str(v)
	}
	return ""
}

// Dict returns key's value if that is a dict, else nil.
func (d *Dict) Dict(key Value) *Dict {
	child, _ := d.Get(key).(*Dict)
	return child
}

// Set stores v under key, which keeps its place if present. Check a user's key with Hashable first.
func (d *Dict) Set(key, v Value) {
	if i := d.find(key); i >= 0 {
		d.entries[i].value = v
		return
	}
	d.entries = append(d.entries, entry{key, v})
	if d.index != nil {
		d.index[hashKey(key)] = len(d.entries) - 1
	} else if len(d.entries) >= indexFrom {
		d.reindex()
	}
}

func (d *Dict) reindex() {
	d.index = make(map[any]int, cap(d.entries))
	for i, e := range d.entries {
		d.index[hashKey(e.key)] = i
	}
}

// Delete removes key, and returns its value and whether it was present.
func (d *Dict) Delete(key Value) (Value, bool) {
	i := d.find(key)
	if i < 0 {
		return nil, false
	}
	v := d.entries[i].value
	if d.index == nil {
		d.entries = slices.Delete(d.entries, i, i+1)
		return v, true
	}
	delete(d.index, hashKey(key))
	d.entries[i] = entry{key: gap{}}
	if d.gaps == nil {
		d.gaps = &gaps{}
	}
	d.gaps.add(i)
	if d.gaps.count > len(d.entries)/2 {
		*d = *d.Copy()
	}
	return v, true
}

// Clear removes every key.
func (d *Dict) Clear() { *d = Dict{ordered: d.ordered} }

// KeepOrder marks d as Python's OrderedDict, which a YAML dump never sorts, and returns it.
func (d *Dict) KeepOrder() *Dict {
	d.ordered = true
	return d
}

// KeepsOrder reports whether KeepOrder marked d, or the dict that it is a copy of.
func (d *Dict) KeepsOrder() bool { return d != nil && d.ordered }

// At returns the i-th key and its value.
func (d *Dict) At(i int) (key, v Value) {
	if d.gaps != nil {
		i = d.gaps.place(i)
	}
	return d.entries[i].key, d.entries[i].value
}

// All yields the keys and values in order.
func (d *Dict) All() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for i := 0; i < d.Len() && yield(d.At(i)); i++ {
		}
	}
}

// Keys returns the keys in order, in a new slice.
func (d *Dict) Keys() []Value {
	keys := make([]Value, d.Len())
	for i := range keys {
		keys[i], _ = d.At(i)
	}
	return keys
}

// SortedKeys returns the keys in Python's order, or by their text where Python cannot compare them.
func (d *Dict) SortedKeys() []Value {
	keys := d.Keys()
	slices.SortStableFunc(keys, func(a, b Value) int {
		if order, err := Compare(a, b); err == nil {
			return order
		}
		return strings.Compare(Str(a), Str(b))
	})
	return keys
}

// Update sets each of other's keys, without looking inside their values.
func (d *Dict) Update(other *Dict) {
	for key, v := range other.All() {
		d.Set(key, v)
	}
}

// Copy returns a shallow copy, never nil.
func (d *Dict) Copy() *Dict {
	if d == nil {
		return &Dict{}
	}
	if d.gaps == nil {
		return &Dict{entries: slices.Clone(d.entries), index: maps.Clone(d.index), ordered: d.ordered}
	}
	dense := &Dict{entries: make([]entry, 0, d.Len()), ordered: d.ordered}
	for _, e := range d.entries {
		if !e.isGap() {
			dense.entries = append(dense.entries, e)
		}
	}
	if len(dense.entries) >= indexFrom {
		dense.reindex()
	}
	return dense
}

// Clone returns a deep copy, never nil.
func (d *Dict) Clone() *Dict { return Clone(d).(*Dict) }
