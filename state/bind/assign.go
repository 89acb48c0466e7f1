package bind

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"salt/state/value"
)

// Binder is implemented, on its pointer, by a type that reads itself from an argument.
// Its error continues a sentence that begins with the argument's name: "must be …".
type Binder interface{ Bind(v value.Value) error }

// Optional is an argument for which None differs from leaving it out.
type Optional struct {
	Value value.Value
	Given bool
}

// Bind implements Binder.
func (o *Optional) Bind(v value.Value) error {
	*o = Optional{Value: v, Given: true}
	return nil
}

// TextOrFalse is a text argument that False, None or nothing switches off, which leaves it "".
type TextOrFalse string

// Bind implements Binder.
func (t *TextOrFalse) Bind(v value.Value) error {
	if *t = ""; !value.Truthy(v) {
		return nil
	}
	return assignScalar(reflect.ValueOf(t).Elem(), v)
}

// Convert stores v in what target points to, by the rules for a field.
func Convert(target any, v value.Value) error { return assign(reflect.ValueOf(target).Elem(), v) }

func isScalar(t reflect.Type) bool {
	return t == reflect.TypeFor[string]() || t == reflect.TypeFor[bool]() || t == reflect.TypeFor[int]()
}

func takesNone(field reflect.Value) bool {
	_, binds := field.Addr().Interface().(Binder)
	return binds || field.Kind() == reflect.Interface || field.Kind() == reflect.Bool
}

func assign(field reflect.Value, v value.Value) error {
	// A template's undefined value is an error, and may only be passed through, as a default is.
	if undefined, ok := v.(error); ok && field.Kind() != reflect.Interface && field.Type() != reflect.TypeFor[Optional]() {
		return fmt.Errorf("has no value: %w", undefined)
	}
	switch target := field.Addr().Interface().(type) {
	case Binder:
		return target.Bind(v)
	case *value.Value:
		*target = v
		return nil
	case **value.Dict:
		d, ok := v.(*value.Dict)
		if *target = d; !ok {
			return mismatch("a dict", v)
		}
		return nil
	case *time.Duration:
		seconds, ok := number(v)
		if !ok || math.IsNaN(seconds) || math.Abs(seconds) > math.MaxInt64/float64(time.Second) {
			return mismatch("a number of seconds", v)
		}
		*target = time.Duration(seconds * float64(time.Second))
		return nil
	}
	switch field.Kind() {
	case reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
		return assign(field.Elem(), v)
	case reflect.Slice:
		items := value.Listify(v)
		field.Set(reflect.MakeSlice(field.Type(), len(items), len(items)))
		for i, item := range items {
			if err := assign(field.Index(i), item); err != nil {
				return err
			}
		}
		return nil
	case reflect.Struct:
		d, ok := v.(*value.Dict)
		if !ok {
			return mismatch("a dict", v)
		}
		if err := fill(field, nil, d, false); err != nil {
			return fmt.Errorf("is wrong: %w", err)
		}
		return nil
	}
	return assignScalar(field, v)
}

func assignScalar(field reflect.Value, v value.Value) error {
	switch field.Kind() {
	case reflect.String:
		switch v := v.(type) {
		case *value.List, value.Tuple, *value.Dict:
			return mismatch("text", v)
		case value.Bytes:
			field.SetString(string(v))
		default:
			field.SetString(value.Str(v))
		}
	case reflect.Bool:
		// A quoted "false" is true in Python, which is never what its author meant.
		text, _ := v.(string)
		field.SetBool(value.Truthy(v) && !strings.EqualFold(text, "false"))
	case reflect.Int, reflect.Int64:
		n, exact := v.(int)
		if f, ok := number(v); !exact && (!ok || f != math.Trunc(f) || math.Abs(f) > 1<<53) {
			return mismatch("a whole number", v)
		} else if !exact {
			n = int(f)
		}
		field.SetInt(int64(n))
	case reflect.Float64:
		f, ok := number(v)
		if !ok {
			return mismatch("a number", v)
		}
		field.SetFloat(f)
	default:
		return fmt.Errorf("is declared as %s, which cannot be bound", field.Type())
	}
	return nil
}

func number(v value.Value) (float64, bool) {
	if text, ok := v.(string); ok {
		f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		return f, err == nil
	}
	return value.Float(v)
}

func mismatch(want string, got value.Value) error {
	return fmt.Errorf("must be %s, not %.80s", want, value.Repr(got))
}
