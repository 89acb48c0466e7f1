package value

import (
	"math/big"
	"reflect"
	"slices"
	"strings"
)

// Valuer is implemented by Go types that choose their own form in the model.
type Valuer interface{ Value() Value }

// From converts typed Go data to the model, and leaves a model value as it is
// without looking inside it. A nil pointer is None, a nil slice an empty list,
// and a map a dict in key order. A struct is a dict of the fields that have a
// `salt:"name"` or `salt:"name,omitempty"` tag; embedded structs are flattened.
func From(data any) Value {
	switch data := data.(type) {
	case nil, bool, int, float64, string, Bytes, Tuple, *big.Int:
		return data
	case *List:
		if data == nil {
			return NewList()
		}
		return data
	case *Dict:
		if data == nil {
			return NewDict()
		}
		return data
	case []byte:
		return Bytes(data)
	}
	v := reflect.ValueOf(data)
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return nil
	}
	if valuer, ok := data.(Valuer); ok {
		return valuer.Value()
	}
	return fromReflected(v)
}

func fromReflected(v reflect.Value) Value {
	switch {
	case v.CanInt():
		return int(v.Int())
	case v.CanUint():
		return Integer(new(big.Int).SetUint64(v.Uint()))
	case v.CanFloat():
		return v.Float()
	}
	switch v.Kind() {
	case reflect.Bool:
		return v.Bool()
	case reflect.String:
		return v.String()
	case reflect.Pointer:
		return From(v.Elem().Interface())
	case reflect.Slice, reflect.Array:
		items := make([]Value, v.Len())
		for i := range items {
			items[i] = From(v.Index(i).Interface())
		}
		return NewList(items...)
	case reflect.Map:
		unsorted, sorted := NewDict(), NewDict()
		for key, item := range v.Seq2() {
			unsorted.Set(From(key.Interface()), From(item.Interface()))
		}
		for _, key := range unsorted.SortedKeys() {
			sorted.Set(key, unsorted.Get(key))
		}
		return sorted
	case reflect.Struct:
		d := NewDict()
		setFields(d, v)
		return d
	}
	return v.Interface()
}

// DictFrom is From for a struct or a map.
func DictFrom(data any) *Dict { return From(data).(*Dict) }

func setFields(d *Dict, v reflect.Value) {
	for i := range v.NumField() {
		field, content := v.Type().Field(i), v.Field(i)
		tag, tagged := field.Tag.Lookup("salt")
		if !tagged {
			if field.Anonymous && content.Kind() == reflect.Struct {
				setFields(d, content)
			}
			continue
		}
		if name, omit := strings.CutSuffix(tag, ",omitempty"); !omit || !isEmpty(content) {
			d.Set(name, From(content.Interface()))
		}
	}
}

func isEmpty(v reflect.Value) bool {
	return v.IsZero() || slices.Contains([]reflect.Kind{reflect.Slice, reflect.Map}, v.Kind()) && v.Len() == 0
}
