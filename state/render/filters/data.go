package filters

import (
	"slices"
	"strings"

	"salt/state/jinja"
	"salt/state/jmespath"
	"salt/state/value"
)

func dataFilters() table {
	return table{
		"is_list":           isList,
		"is_iter":           func(c *jinja.Call) value.Value { return isNested(c.Arg("thing")) },
		"sequence":          sequence,
		"traverse":          traverse,
		"flatten":           flatten,
		"avg":               average,
		"sorted_ignorecase": sortedIgnoringCase,
		"method_call":       callMethod,
		"to_entries":        toEntries,
		"from_entries":      fromEntries,
		"mysql_to_dict":     mysqlTable,
		"json_query":        jsonQuery,
		"json_encode_dict":  encodeStrings,
		"json_encode_list":  encodeStrings,
		"json_decode_dict":  encodeStrings,
		"json_decode_list":  encodeStrings,

		"set_dict_key_value":    atPath("", nil),
		"update_dict_key_value": atPath("update", func() value.Value { return value.NewDict() }),
		"append_dict_key_value": atPath("append", func() value.Value { return value.NewList() }),
		"extend_dict_key_value": atPath("extend", func() value.Value { return value.NewList() }),
	}
}

func isList(c *jinja.Call) value.Value {
	_, ok := c.Arg("value").(*value.List)
	return ok
}

func isNested(v value.Value) bool {
	_, isText := v.(string)
	return !isText && jinja.Iterable(v)
}

func sequence(c *jinja.Call) value.Value {
	switch v := c.Arg("data").(type) {
	case *value.List, value.Tuple, *value.Dict:
		return v
	default:
		return value.NewList(v)
	}
}

func traverse(c *jinja.Call) value.Value {
	data, key, otherwise, delimiter := c.Defined("data"), c.Arg("key"), c.Optional("default", nil), c.OptionalText("delimiter", ":")
	path := jinja.Str(key)
	if parts, ok := value.Items(key); ok {
		path, delimiter = strings.Join(value.Texts(parts), "\x00"), "\x00"
	}
	if v, found := value.Traverse(data, path, delimiter); found {
		return v
	}
	return otherwise
}

func flatten(c *jinja.Call) value.Value {
	items, levels, keepNulls := c.Items("data"), c.OptionalInt("levels", value.MaxDepth+1), c.Flag("preserve_nulls", false)
	flat, visited := value.NewList(), 0
	var add func(items []value.Value, depth int)
	add = func(items []value.Value, depth int) {
		if visited += len(items); depth > value.MaxDepth {
			c.Check(value.ErrTooDeep)
		}
		c.CheckItems(visited)
		for _, item := range items {
			if isNested(item) && depth < levels {
				add(jinja.Items(item), depth+1)
			} else if keepNulls || item != nil && item != "None" && item != "null" {
				flat.Append(item)
			}
		}
	}
	add(items, 0)
	return flat
}

func average(c *jinja.Call) value.Value {
	v := c.Arg("lst")
	if f, ok := jinja.ParseFloat(v); ok {
		return f
	}
	items, total := jinja.Items(v), value.Value(0)
	for _, item := range items {
		total = jinja.Arithmetic("+", total, item)
	}
	return jinja.Arithmetic("/", total, len(items))
}

func sortedIgnoringCase(c *jinja.Call) value.Value {
	items := slices.Clone(c.Items("to_sort"))
	slices.SortStableFunc(items, func(a, b value.Value) int {
		return strings.Compare(strings.ToLower(jinja.Str(a)), strings.ToLower(jinja.Str(b)))
	})
	return value.NewList(items...)
}

func callMethod(c *jinja.Call) value.Value {
	result, _ := c.CallMethod(c.Defined("obj"), c.Text("f_name"), c.Rest(), c.Keywords())
	return result
}

func toEntries(c *jinja.Call) value.Value {
	entries := value.NewList()
	switch data := c.Arg("data").(type) {
	case *value.Dict:
		for key, v := range data.All() {
			entries.Append(value.NewDict("key", key, "value", v))
		}
	case *value.List:
		for i, v := range data.Items {
			entries.Append(value.NewDict("key", i, "value", v))
		}
	default:
		c.Mismatch("data", "a dict or a list", data)
	}
	return entries
}

func fromEntries(c *jinja.Call) value.Value {
	all := value.NewDict()
	for _, item := range c.Items("entries") {
		entry, ok := item.(*value.Dict)
		if !ok {
			c.Mismatch("an entry", "a dict", item)
		}
		fields := value.NewDict()
		for name, v := range entry.All() {
			fields.Set(strings.ToLower(value.Str(name)), v)
		}
		key := fields.Get("key")
		if !value.Truthy(key) {
			key = fields.Get("name")
		}
		if c.Check(value.Hashable(key)); value.Truthy(key) {
			all.Set(key, fields.Get("value"))
		}
	}
	return all
}

// mysqlTable reads the lines of a table that the mysql client drew.
func mysqlTable(c *jinja.Call) value.Value {
	lines, key, rows := value.Texts(c.Items("data")), c.Text("key"), value.NewDict()
	var headers []string
	for _, line := range lines {
		if !strings.HasPrefix(line, "|") {
			continue
		}
		cells := strings.Split(strings.TrimSuffix(strings.TrimSpace(line)[1:], "|"), "|")
		if headers == nil {
			headers = cells
			continue
		}
		row := value.NewDict()
		for i := range min(len(headers), len(cells)) {
			row.Set(strings.TrimSpace(headers[i]), toNumber(strings.TrimSpace(cells[i])))
		}
		if !row.Has(key) {
			c.Failf("found no column '%s'", key)
		}
		rows.Set(row.Get(key), row)
	}
	return rows
}

// encodeStrings turns every string into bytes.
func encodeStrings(c *jinja.Call) value.Value {
	visited := 0
	var encode func(v value.Value, depth int) value.Value
	encode = func(v value.Value, depth int) value.Value {
		if visited++; depth > value.MaxDepth {
			c.Check(value.ErrTooDeep)
		}
		switch c.CheckItems(visited); v := v.(type) {
		case string:
			return value.Bytes(v)
		case *value.Dict:
			d := value.NewDict()
			for key, item := range v.All() {
				if text, ok := key.(string); ok {
					key = value.Bytes(text)
				}
				d.Set(key, encode(item, depth+1))
			}
			return d
		case *value.List, value.Tuple:
			l := value.NewList()
			for _, item := range value.Listify(v) {
				l.Append(encode(item, depth+1))
			}
			return l
		}
		return v
	}
	return encode(c.Defined("data"), 0)
}

// atPath makes a filter that sets the value at a path, or else calls a method of it, making what is missing on the way.
func atPath(method string, empty func() value.Value) jinja.Func {
	return func(c *jinja.Call) value.Value {
		root, path, v := c.Dict("in_dict"), c.Text("keys"), c.Arg("value")
		keys, ordered := strings.Split(path, c.OptionalText("delimiter", ":")), c.Flag("ordered_dict", false)
		if len(keys) == 0 {
			c.Failf("needs a path")
		}
		d, last := root, keys[len(keys)-1]
		for _, key := range keys[:len(keys)-1] {
			if d.Dict(key) == nil {
				if d.Set(key, value.NewDict()); ordered {
					d.Dict(key).KeepOrder()
				}
			}
			d = d.Dict(key)
		}
		if method == "" {
			d.Set(last, v)
			return root
		}
		if d.Get(last) == nil {
			d.Set(last, empty())
		}
		if _, ok := c.CallMethod(d.Get(last), method, []value.Value{v}, nil); !ok {
			c.Failf("found a %s at '%s', which cannot %s", value.TypeName(d.Get(last)), path, method)
		}
		return root
	}
}

func jsonQuery(c *jinja.Call) value.Value {
	data := jinja.Plain(c.Defined("data"))
	return checked[value.Value](c)(jmespath.Search(c.Text("expr"), data))
}
