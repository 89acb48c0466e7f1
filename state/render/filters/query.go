package filters

import (
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/jmespath/go-jmespath"

	"salt/state/jinja"
	"salt/state/value"
)

// query carries data to the JMESPath library and back. The library knows only float64 and
// unordered maps, so each map remembers the dict that it came from, with its order and its integers.
type query struct {
	call    *jinja.Call
	dicts   map[uintptr]*value.Dict
	floats  map[float64]bool // whole numbers that were floats
	visited int
}

func jsonQuery(c *jinja.Call) value.Value {
	q := query{call: c, dicts: map[uintptr]*value.Dict{}, floats: map[float64]bool{}}
	data, expression := q.export(jinja.Plain(c.Defined("data")), 0), c.Text("expr")
	if len(expression) > 1<<16 {
		c.Failf("takes an expression of at most 64 KiB")
	}
	result := q.restore(checked[any](c)(jmespath.Search(expression, data)))
	return result
}

func (q *query) export(v value.Value, depth int) any {
	if q.visited++; depth > value.MaxDepth {
		q.call.Check(value.ErrTooDeep)
	}
	q.call.CheckItems(q.visited)
	switch v := v.(type) {
	case nil, bool, string:
		return v
	case float64:
		q.floats[v] = true
	case *value.Dict:
		m := make(map[string]any, v.Len())
		for key, item := range v.All() {
			m[value.Str(key)] = q.export(item, depth+1)
		}
		q.dicts[reflect.ValueOf(m).Pointer()] = v
		return m
	case *value.List, value.Tuple:
		items := []any{}
		for _, item := range value.Listify(v) {
			items = append(items, q.export(item, depth+1))
		}
		return items
	}
	if f, ok := value.Float(v); ok {
		return f
	}
	return jinja.Str(v)
}

func (q *query) restore(result any) value.Value {
	switch result := result.(type) {
	case float64:
		if result == math.Trunc(result) && !q.floats[result] && !math.IsInf(result, 0) {
			return wholePart(result)
		}
	case []any:
		l := value.NewList()
		for _, item := range result {
			l.Append(q.restore(item))
		}
		return l
	case map[string]any:
		if d := q.dicts[reflect.ValueOf(result).Pointer()]; d != nil {
			return d
		}
		d := value.NewDict()
		for _, key := range slices.Sorted(maps.Keys(result)) {
			d.Set(key, q.restore(result[key]))
		}
		return d
	}
	return result
}
