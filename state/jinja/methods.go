package jinja

import (
	"math"
	"slices"
	"sync"

	"salt/state/value"
)

type methodTables struct{ text, bytes, list, tuple, dict, integer, float map[string]Func }

// methods is filled on first use. It cannot be a sync.OnceValue, since some methods look up methods.
var methods struct {
	once sync.Once
	methodTables
}

// methodsOf returns the Python methods of v's type.
func methodsOf(v Value) map[string]Func {
	methods.once.Do(func() {
		methods.methodTables = methodTables{
			text: textMethods(), bytes: bytesMethods(), list: listMethods(), dict: dictMethods(),
			tuple:   map[string]Func{"index": indexOf, "count": countOf},
			integer: map[string]Func{"bit_length": func(c *Call) Value { n, _ := bigInt(c.Arg("self")); return n.BitLen() }},
			float:   map[string]Func{"is_integer": func(c *Call) Value { return math.Mod(c.Arg("self").(float64), 1) == 0 }},
		}
	})
	switch v.(type) {
	case *value.Dict:
		return methods.dict
	case string:
		return methods.text
	case *value.List:
		return methods.list
	case value.Tuple:
		return methods.tuple
	case value.Bytes:
		return methods.bytes
	case int:
		return methods.integer
	case float64:
		return methods.float
	}
	return nil
}

// changeList makes a method that changes its list and returns None.
func changeList(change func(c *Call, l *value.List)) Func {
	return func(c *Call) Value {
		l := c.Arg("self").(*value.List)
		before := len(l.Items)
		change(c, l)
		checkItems(len(l.Items), 1)
		c.render.charge(bytesPerItem * max(len(l.Items)-before, 0))
		return nil
	}
}

func listMethods() map[string]Func {
	return map[string]Func{
		"append":  changeList(func(c *Call, l *value.List) { l.Append(c.Arg("object")) }),
		"extend":  changeList(func(c *Call, l *value.List) { l.Append(c.Items("iterable")...) }),
		"clear":   changeList(func(_ *Call, l *value.List) { l.Items = nil }),
		"reverse": changeList(func(_ *Call, l *value.List) { slices.Reverse(l.Items) }),
		"insert": changeList(func(c *Call, l *value.List) {
			l.Items = slices.Insert(l.Items, sliceBound(c.Int("index"), len(l.Items), 0, 0), c.Arg("object"))
		}),
		"remove": changeList(func(c *Call, l *value.List) {
			i := position(c, l.Items, c.Arg("value"))
			l.Items = slices.Delete(l.Items, i, i+1)
		}),
		"sort": changeList(func(c *Call, l *value.List) {
			key, reverse := c.Keyword("key", nil), Truthy(c.Keyword("reverse", false))
			l.Items = c.sortedBy(l.Items, reverse, func(item Value) Value {
				if key == nil {
					return item
				}
				return c.derive("key", nil, item).invoke(key)
			})
		}),
		"pop":   popItem,
		"copy":  func(c *Call) Value { return value.NewList(slices.Clone(c.Items("self"))...) },
		"index": indexOf,
		"count": countOf,
	}
}

func position(c *Call, items []Value, wanted Value) int {
	i := slices.IndexFunc(items, func(item Value) bool {
		c.render.poll()
		return equal(item, wanted)
	})
	if i < 0 {
		c.Failf("did not find %.80s", value.Repr(wanted))
	}
	return i
}

func indexOf(c *Call) Value {
	items, wanted := c.Items("self"), c.Arg("value")
	start := sliceBound(c.Optional("start", nil), len(items), 0, 0)
	stop := sliceBound(c.Optional("stop", nil), len(items), len(items), 0)
	return start + position(c, items[start:max(start, stop)], wanted)
}

func countOf(c *Call) Value {
	items, wanted, count := c.Items("self"), c.Arg("value"), 0
	for _, item := range items {
		c.render.poll()
		if equal(item, wanted) {
			count++
		}
	}
	return count
}

func popItem(c *Call) Value {
	l, i := c.Arg("self").(*value.List), c.OptionalInt("index", -1)
	item, ok := ownItem(l, i)
	if !ok {
		c.Failf("has no item %d in a list of %d", i, len(l.Items))
	}
	i = sliceBound(i, len(l.Items), 0, 0)
	l.Items = slices.Delete(l.Items, i, i+1)
	return item
}

func dictMethods() map[string]Func {
	return map[string]Func{
		"get": func(c *Call) Value {
			d, key, otherwise := c.Dict("self"), dictKey(c.Arg("key")), c.Optional("default", nil)
			if v, ok := d.Lookup(key); ok {
				return v
			}
			return otherwise
		},
		"keys":   func(c *Call) Value { return &view{kind: "dict_keys", items: c.Dict("self").Keys()} },
		"values": func(c *Call) Value { return &view{kind: "dict_values", items: valuesOf(c.Dict("self"))} },
		"items":  func(c *Call) Value { return &view{kind: "dict_items", items: pairsOf(c.Dict("self"))} },
		"copy":   func(c *Call) Value { return c.Dict("self").Copy() },
		"clear":  func(c *Call) Value { c.Dict("self").Clear(); return nil },
		"update": func(c *Call) Value {
			d := c.Dict("self")
			d.Update(c.render.made(NewDict(c)).(*value.Dict))
			return nil
		},
		"setdefault": func(c *Call) Value {
			d, key, otherwise := c.Dict("self"), dictKey(c.Arg("key")), c.Optional("default", nil)
			if !d.Has(key) {
				d.Set(key, otherwise)
			}
			return d.Get(key)
		},
		"pop":     popKey,
		"popitem": popPair,
		"fromkeys": func(c *Call) Value {
			c.Arg("self")
			keys, v, d := c.Items("iterable"), c.Optional("value", nil), value.NewDict()
			for _, key := range keys {
				d.Set(dictKey(key), v)
			}
			return d
		},
	}
}

func valuesOf(d *value.Dict) []Value {
	values := make([]Value, d.Len())
	for i := range values {
		_, values[i] = d.At(i)
	}
	return values
}

func pairsOf(d *value.Dict) []Value {
	pairs := make([]Value, d.Len())
	for i := range pairs {
		key, v := d.At(i)
		pairs[i] = value.Tuple{key, v}
	}
	return pairs
}

func popKey(c *Call) Value {
	d, key := c.Dict("self"), dictKey(c.Arg("key"))
	otherwise, hasDefault := c.take("default")
	if v, ok := d.Delete(key); ok {
		return v
	} else if !hasDefault {
		c.Failf("did not find the key %.80s", value.Repr(key))
	}
	return otherwise
}

func popPair(c *Call) Value {
	d, i := c.Dict("self"), 0
	if c.Flag("last", true) {
		i = d.Len() - 1
	}
	if d.Len() == 0 {
		c.Failf("found the dict empty")
	}
	key, v := d.At(i)
	d.Delete(key)
	return value.Tuple{key, v}
}
