package jinja

import (
	"slices"
	"strings"

	"salt/state/value"
)

// selectionFilters are those that look into items: to pick, order or group them.
func selectionFilters() map[string]Func {
	return map[string]Func{
		"attr":       attributeFilter,
		"map":        mapFilter,
		"select":     selector(true, false),
		"reject":     selector(false, false),
		"selectattr": selector(true, true),
		"rejectattr": selector(false, true),
		"sort":       sortFilter,
		"dictsort":   dictSort,
		"groupby":    groupBy,
		"unique":     unique,
		"min":        extreme(-1),
		"max":        extreme(1),
	}
}

// getter returns a function that follows a dotted path into an item. A nil path is the item itself.
func (c *Call) getter(path, otherwise Value) func(Value) Value {
	var keys []Value
	if text, ok := path.(string); ok {
		for part := range strings.SplitSeq(text, ".") {
			keys = append(keys, fieldKey(part))
		}
	} else if path != nil {
		keys = []Value{path}
	}
	return func(item Value) Value {
		for _, key := range keys {
			if item = c.render.item(item, key); otherwise != nil && isUndefined(item) {
				item = otherwise
			}
		}
		return item
	}
}

// folding makes a key function ignore case, unless caseSensitive is set.
func folding(key func(Value) Value, caseSensitive bool) func(Value) Value {
	return func(item Value) Value {
		v := key(item)
		if text, ok := v.(string); ok && !caseSensitive {
			return strings.ToLower(text)
		}
		return v
	}
}

func attributeFilter(c *Call) Value {
	owner, name := c.Arg("obj"), c.Str("name")
	if v, ok := ownAttribute(owner, name); ok {
		return v
	}
	return c.render.missing(owner, name)
}

// subjects reads the items to map or select; like Jinja, it takes any false value for none.
func (c *Call) subjects() []Value {
	if v := c.Arg("value"); Truthy(v) {
		return Items(v)
	}
	return nil
}

// applier reads a filter's or test's name and arguments, and returns a function that applies it.
func (c *Call) applier(test bool) func(Value) Value {
	name, args, keywords := c.Text("name"), c.Rest(), c.Keywords()
	return func(item Value) Value {
		return c.derive(name, keywords, append([]Value{item}, args...)...).apply(test)
	}
}

func mapFilter(c *Call) Value {
	items := slices.Clone(c.subjects())
	var change func(Value) Value
	if len(c.args) == 0 && c.keywords.Has("attribute") {
		change = c.getter(c.Arg("attribute"), c.Optional("default", nil))
	} else {
		change = c.applier(false)
	}
	for i, item := range items {
		items[i] = change(item)
	}
	return Generator(items)
}

func selector(keep, byAttribute bool) Func {
	return func(c *Call) Value {
		items, get, test := c.subjects(), c.getter(nil, nil), c.getter(nil, nil)
		if byAttribute {
			get = c.getter(c.Arg("attribute"), nil)
		}
		if len(c.args) > 0 {
			test = c.applier(true)
		}
		return Generator(slices.DeleteFunc(slices.Clone(items), func(item Value) bool { return Truthy(test(get(item))) != keep }))
	}
}

// sortedBy is Python's sorted: stable, also in reverse.
func (c *Call) sortedBy(items []Value, reverse bool, key func(Value) Value) []Value {
	type keyed struct{ key, item Value }
	sorted := make([]Value, len(items))
	all := make([]keyed, len(items))
	for i, item := range items {
		all[i] = keyed{key(item), item}
	}
	slices.SortStableFunc(all, func(a, b keyed) int {
		if reverse {
			a, b = b, a
		}
		c.render.poll()
		return order(a.key, b.key)
	})
	for i, k := range all {
		sorted[i] = k.item
	}
	return sorted
}

func sortFilter(c *Call) Value {
	items, reverse, caseSensitive := c.Items("value"), c.Flag("reverse", false), c.Flag("case_sensitive", false)
	paths := []Value{c.Optional("attribute", nil)}
	if text, ok := paths[0].(string); ok {
		paths = value.Strings(strings.Split(text, ",")).Items
	}
	getters := make([]func(Value) Value, len(paths))
	for i, path := range paths {
		getters[i] = folding(c.getter(path, nil), caseSensitive)
	}
	return value.NewList(c.sortedBy(items, reverse, func(item Value) Value {
		key := make(value.Tuple, len(getters))
		for i, get := range getters {
			if key[i] = get(item); len(items) > 1 {
				requireUsable(key[i])
			}
		}
		return key
	})...)
}

func dictSort(c *Call) Value {
	d, caseSensitive, by, reverse := c.Dict("value"), c.Flag("case_sensitive", false), c.OptionalText("by", "key"), c.Flag("reverse", false)
	side := slices.Index([]string{"key", "value"}, by)
	if side < 0 {
		c.Failf("sorts by 'key' or by 'value', not by '%s'", by)
	}
	return value.NewList(c.sortedBy(pairsOf(d), reverse, folding(c.getter(side, nil), caseSensitive))...)
}

func groupBy(c *Call) Value {
	items, get := c.Items("value"), c.getter(c.Arg("attribute"), c.Optional("default", nil))
	key := folding(get, c.Flag("case_sensitive", false))
	groups := value.NewList()
	var members *value.List
	for _, item := range c.sortedBy(items, false, key) {
		c.render.poll()
		if members == nil || !equal(key(members.Items[0]), key(item)) {
			members = value.NewList()
			groups.Append(value.Tuple{get(item), members})
		}
		members.Append(item)
	}
	return groups
}

// Distinct returns the first of each set of items whose keys are equal.
func Distinct(items []Value, key func(Value) Value) []Value {
	var kept []Value
	var seen value.Set
	for _, item := range items {
		isNew := seen.Add(key(item))
		if isNew {
			kept = append(kept, item)
		}
	}
	return kept
}

// The filters below compare case by default, as the versions that Salt puts in their place do.

func (c *Call) comparisonKey() func(Value) Value {
	caseSensitive := c.Flag("case_sensitive", true)
	return folding(c.getter(c.Optional("attribute", nil), nil), caseSensitive)
}

func unique(c *Call) Value { return value.NewList(Distinct(c.Items("value"), c.comparisonKey())...) }

func extreme(direction int) Func {
	return func(c *Call) Value {
		items, key := c.Items("value"), c.comparisonKey()
		if len(items) == 0 {
			return c.emptySequence()
		}
		return slices.MaxFunc(items, func(a, b Value) int {
			c.render.poll()
			return direction * order(key(a), key(b))
		})
	}
}
