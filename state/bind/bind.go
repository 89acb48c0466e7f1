// Package bind fills a Go struct from Salt-style arguments or settings. The
// struct is the one declaration: it also feeds the documentation and the checker.
//
//	type args struct {
//		Name    string        `arg:"name,required" doc:"The file to manage."`
//		Mode    *string       `arg:"mode" doc:"Its permissions."`
//		Create  bool          `arg:"create" default:"true" doc:"Create it if missing."`
//		Changes bool          `arg:"show_changes,alias=show_diff" default:"true" doc:"…"`
//		Owner   value.Value   `arg:"win_owner,unsupported"`
//		Rest    []value.Value `arg:"*" doc:"…"`
//		Extra   *value.Dict   `arg:"**" doc:"…"`
//	}
//
// Fields take positional arguments in order, up to "*". The option "keyword"
// makes one keyword-only, and "unsupported" refuses any true value but the
// default, saying so. Embedded structs are flattened, so arguments can be grouped.
//
// A field is a string, bool, int, float64, time.Duration (given in seconds),
// *value.Dict, value.Value, a Binder, a struct with such tags (given as a dict),
// or a pointer to or slice of these. A pointer is nil unless given. A slice also
// takes a single item. None means "not given", but a value.Value, a Binder and a
// bool receive it. A default is JSON, or else the text itself.
package bind

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"

	"salt/state/source"
	"salt/state/value"
)

// Param describes one declared argument. Name is "*" or "**" for the collectors.
type Param struct {
	Name        string
	Aliases     []string
	Doc         string
	Default     string // as declared; "" if none
	Required    bool
	Keyword     bool
	Unsupported bool

	index    []int
	scalar   bool // a plain string, bool or int
	fallback value.Value
}

// Signature is a struct's declaration. It is immutable.
type Signature struct {
	Params []Param

	byName      map[string]int
	positional  []int
	implicit    []int // those that have an effect even if they are not given
	rest, extra *Param
}

// signatures only saves repeating the reflection; it holds nothing of any job's.
var signatures sync.Map

// Of returns the declaration of a struct type.
func Of(t reflect.Type) *Signature {
	if s, ok := signatures.Load(t); ok {
		return s.(*Signature)
	}
	s := NewSignature(declared(t, nil))
	signatures.Store(t, s)
	return s
}

// NewSignature describes arguments that no struct declares, such as a Python function's. It keeps params.
func NewSignature(params []Param) *Signature {
	s := &Signature{Params: params, byName: map[string]int{}}
	for i := range s.Params {
		switch p := &s.Params[i]; p.Name {
		case "*":
			s.rest = p
		case "**":
			s.extra = p
		default:
			if p.Keyword = p.Keyword || s.rest != nil; !p.Keyword {
				s.positional = append(s.positional, i)
			}
			if p.Required || p.Default != "" {
				s.implicit = append(s.implicit, i)
			}
			for _, name := range append([]string{p.Name}, p.Aliases...) {
				s.byName[name] = i
			}
		}
	}
	return s
}

func declared(t reflect.Type, path []int) []Param {
	var params []Param
	for i := range t.NumField() {
		field, index := t.Field(i), append(slices.Clone(path), i)
		tag, tagged := field.Tag.Lookup("arg")
		if !tagged {
			if field.Anonymous && field.Type.Kind() == reflect.Struct {
				params = append(params, declared(field.Type, index)...)
			}
			continue
		}
		options := strings.Split(tag, ",")
		p := Param{
			Name: options[0], Doc: field.Tag.Get("doc"), index: index, scalar: isScalar(field.Type),
			Required:    slices.Contains(options[1:], "required"),
			Keyword:     slices.Contains(options[1:], "keyword"),
			Unsupported: slices.Contains(options[1:], "unsupported"),
		}
		for _, option := range options[1:] {
			if alias, ok := strings.CutPrefix(option, "alias="); ok {
				p.Aliases = append(p.Aliases, alias)
			}
		}
		if text, ok := field.Tag.Lookup("default"); ok {
			p.Default, p.fallback = text, text
			if parsed, err := value.ParseJSON([]byte(text)); err == nil && field.Type.Kind() != reflect.String {
				p.fallback = parsed
			}
			if text == "" {
				p.Default = `""`
			}
		}
		params = append(params, p)
	}
	return params
}

// Names lists the keywords that the signature declares.
func (s *Signature) Names() []string {
	var names []string
	for _, p := range s.Params {
		if p.Name != "*" && p.Name != "**" {
			names = append(append(names, p.Name), p.Aliases...)
		}
	}
	return names
}

// Required lists the arguments that must be given.
func (s *Signature) Required() iter.Seq[*Param] {
	return func(yield func(*Param) bool) {
		for _, i := range s.implicit {
			if p := &s.Params[i]; p.Required && !yield(p) {
				return
			}
		}
	}
}

// Declares reports whether name is one of the signature's keywords.
func (s *Signature) Declares(name string) bool {
	_, ok := s.byName[name]
	return ok
}

// TakesAnyKeyword reports whether the signature has a "**" field.
func (s *Signature) TakesAnyKeyword() bool { return s.extra != nil }

// Error is a fault in the arguments, as opposed to a failure of the function.
type Error struct {
	Message string
	Missing string // the required argument that was not given, if that is the fault
}

func (e *Error) Error() string { return e.Message }

// Arguments fills the struct that target points to, and refuses a keyword that it does not declare.
func Arguments(target any, args []value.Value, kwargs *value.Dict) error {
	return fill(reflect.ValueOf(target).Elem(), args, kwargs, true)
}

// Settings fills the struct that target points to from a dict such as the
// config, and passes over the keys that it does not declare.
func Settings(target any, settings *value.Dict) error {
	err := fill(reflect.ValueOf(target).Elem(), nil, settings, false)
	if fault, ok := errors.AsType[*Error](err); ok && fault.Missing != "" {
		fault.Message = fmt.Sprintf("'%s' must be set", fault.Missing)
	}
	return err
}

type slot struct {
	value value.Value
	given bool
}

func fill(target reflect.Value, args []value.Value, kwargs *value.Dict, strict bool) error {
	s := Of(target.Type())
	var room [96]slot // on the stack, since a large run binds little else
	slots := slices.Grow(room[:0], len(s.Params))[:len(s.Params)]
	taken := min(len(args), len(s.positional))
	for i, arg := range args[:taken] {
		slots[s.positional[i]] = slot{arg, true}
	}
	if s.rest != nil {
		if err := assign(target.FieldByIndex(s.rest.index), value.Tuple(args[taken:])); err != nil {
			return &Error{Message: "an argument " + err.Error()}
		}
	} else if len(args) > taken {
		return &Error{Message: fmt.Sprintf("takes %d positional arguments but %d were given", taken, len(args))}
	}
	extra, err := s.place(slots, args[:taken], kwargs, strict)
	if err != nil {
		return err
	}
	if s.extra != nil {
		target.FieldByIndex(s.extra.index).Set(reflect.ValueOf(extra))
	}
	implicit := s.implicit
	for i, argument := range slots {
		if len(implicit) > 0 && implicit[0] == i {
			implicit = implicit[1:]
		} else if !argument.given {
			continue
		}
		if err := s.Params[i].set(target, argument); err != nil {
			return err
		}
	}
	return nil
}

// place puts keyword arguments in their slots and returns those that have none.
func (s *Signature) place(slots []slot, args []value.Value, kwargs *value.Dict, strict bool) (*value.Dict, error) {
	extra := value.NewDict()
	for key, v := range kwargs.All() {
		name := value.Str(key)
		i, known := s.byName[name]
		switch {
		case known && slices.Contains(s.positional[:len(args)], i):
			return nil, &Error{Message: fmt.Sprintf("got multiple values for argument '%s'", name)}
		case known && (name == s.Params[i].Name || !slots[i].given):
			slots[i] = slot{v, true}
		case !known && (strict || s.extra != nil):
			extra.Set(key, v)
		}
	}
	if s.extra != nil || extra.Len() == 0 {
		return extra, nil
	}
	var pairs []string
	for key, v := range extra.All() {
		pairs = append(pairs, value.Str(key)+"="+value.Str(v))
	}
	message := "The following keyword arguments are not valid: " + strings.Join(pairs, ", ")
	if hint := source.Suggestion(value.Str(extra.Keys()[0]), s.Names()); hint != "" {
		message += "." + hint
	}
	return nil, &Error{Message: message}
}

func (p *Param) set(target reflect.Value, argument slot) error {
	switch {
	case !argument.given && p.Required:
		return &Error{Message: fmt.Sprintf("missing 1 required positional argument: '%s'", p.Name), Missing: p.Name}
	case p.Unsupported && value.Truthy(argument.value) && !value.Equal(argument.value, p.fallback):
		return &Error{Message: fmt.Sprintf("'%s' is not supported; remove it", p.Name)}
	}
	field := target.FieldByIndex(p.index)
	if !argument.given || argument.value == nil && !takesNone(field) {
		if argument.value = value.Clone(p.fallback); argument.value == nil {
			return nil
		}
	}
	store := assign
	if _, undefined := argument.value.(error); p.scalar && !undefined {
		store = assignScalar
	}
	if err := store(field, argument.value); err != nil {
		return &Error{Message: fmt.Sprintf("'%s' %v", p.Name, err)}
	}
	return nil
}
