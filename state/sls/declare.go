package sls

import (
	"slices"
	"strings"

	"salt/state/source"
	"salt/state/value"
)

// block is one ID with all that is declared under it.
type block struct {
	id, sls, saltenv string
	includedFrom     []string // nearest first
	declarations     []*declaration
	at               place
}

// declaration is one state module's entry under an ID.
type declaration struct {
	block            *block
	module, function string
	arguments        []Argument
	written          []value.Value // the items of its list
	dotted           string        // the function of a "module.function" key, which show_sls adds to them
	numbered         int           // the order that state_auto_order gave it, or 0
	at               place
}

// Argument is one argument of a state.
type Argument struct {
	Key   string
	Value value.Value

	at         place
	references []reference
}

// Position is the line that wrote the argument.
func (a Argument) Position() source.Position { return a.at.position() }

func (b *block) declaration(module string) *declaration {
	for _, d := range b.declarations {
		if d.module == module {
			return d
		}
	}
	return nil
}

func find(arguments []Argument, key string) *Argument {
	for i := range arguments {
		if arguments[i].Key == key {
			return &arguments[i]
		}
	}
	return nil
}

// put adds a to arguments, in place of one with its key.
func put(arguments []Argument, a Argument) []Argument {
	if present := find(arguments, a.Key); present != nil {
		*present = a
		return arguments
	}
	return append(arguments, a)
}

// parseBlock reads the body of an ID. It returns nil if that is no mapping.
func parseBlock(id, body value.Value, at place, faults *Faults) *block {
	b := &block{id: value.Str(id), sls: at.file.SLS, saltenv: at.file.Saltenv, at: at}
	if _, ok := id.(string); !ok {
		faults.add(at, "ID '%s' in SLS '%s' is not formed as a string, but is type %s. It may need to be quoted.", b.id, b.sls, value.TypeName(id))
	}
	if short, ok := body.(string); ok && strings.Contains(short, ".") {
		b.declare(short, value.Tuple{}, at, faults)
		return b
	}
	entries, ok := body.(*value.Dict)
	if !ok {
		faults.add(at, "ID %s in SLS %s is not a dictionary", b.id, b.sls)
		return nil
	}
	if entries.Has("__sls__") {
		b.sls = entries.Text("__sls__")
	}
	if entries.Has("__env__") {
		b.saltenv = entries.Text("__env__")
	}
	// Salt moves each "module.function" behind the plain "module" keys, and numbers them so.
	for _, dotted := range []bool{false, true} {
		for i := range entries.Len() {
			key, items := entries.At(i)
			if name := value.Str(key); strings.Contains(name, ".") == dotted && !strings.HasPrefix(name, "__") {
				b.declare(name, items, at.within(entries, i), faults)
			}
		}
	}
	return b
}

func (b *block) declare(name string, list value.Value, at place, faults *Faults) {
	module, function, dotted := strings.Cut(name, ".")
	items, isList := value.Items(list)
	switch {
	case list == nil:
		faults.add(at, "ID '%s' in SLS '%s' contains a short declaration (%s) with a trailing colon. When not passing any arguments to a state, the colon must be omitted.", b.id, b.sls, name)
		return
	case !isList:
		faults.add(at, "State '%s' in SLS '%s' is not formed as a list", b.id, b.sls)
		return
	case b.declaration(module) != nil:
		faults.add(at, "ID '%s' in SLS '%s' contains multiple state declarations of the same type", b.id, b.sls)
		return
	}
	d := &declaration{block: b, module: module, at: at, written: items, arguments: make([]Argument, 0, len(items)+1)}
	b.declarations = append(b.declarations, d)
	functions := make([]string, 0, 1)
	for i, item := range items {
		switch item := item.(type) {
		case string:
			if functions = append(functions, item); strings.Contains(strings.TrimSpace(item), " ") {
				faults.add(at.within(list, i), `The function "%s" in state "%s" in SLS "%s" has whitespace, a function with whitespace is not supported, perhaps this is an argument that is missing a ":"`, item, b.id, b.sls)
			}
		case *value.Dict:
			d.arguments = d.parseArguments(d.arguments, item, at, faults)
		}
	}
	if dotted {
		functions, d.dotted = append(functions, function), function
	}
	if len(functions) > 1 {
		faults.add(at, "Too many functions declared in state '%s' in SLS '%s'. Please choose one of the following: %s", b.id, b.sls, strings.Join(functions, ", "))
	} else if len(functions) == 1 {
		d.function = functions[0]
	}
}

// parseArguments lays the keys of one list item over arguments.
func (d *declaration) parseArguments(arguments []Argument, item *value.Dict, at place, faults *Faults) []Argument {
	for i := range item.Len() {
		key, v := item.At(i)
		a := Argument{Key: value.Str(key), Value: v, at: at.within(item, i)}
		if IsRequisite(a.Key) {
			a.references = d.references(a, faults)
		}
		if i == 0 && item.Len() > 1 && isForward(a.Key) {
			faults.add(a.at, "Multiple dictionaries defined in argument of state '%s' in SLS '%s'", d.block.id, d.block.sls)
		}
		if a.Key == "names" {
			names, isList := value.Items(v)
			if !isList {
				faults.add(a.at, "The 'names' argument in state '%s' in SLS '%s' needs to be formed as a list", d.block.id, d.block.sls)
				continue
			}
			if earlier := find(arguments, "names"); earlier != nil {
				a.Value = value.NewList(slices.Concat(value.Listify(earlier.Value), names)...)
			}
		}
		arguments = put(arguments, a)
	}
	return arguments
}

func (b *block) value() *value.Dict {
	body := value.NewDict()
	for _, d := range b.declarations {
		items := value.NewList(slices.Clone(d.written)...)
		if d.dotted != "" {
			items.Append(d.dotted)
		}
		if d.numbered != 0 {
			items.Append(value.NewDict("order", d.numbered))
		}
		body.Set(d.module, items)
	}
	body.Set("__sls__", b.sls)
	body.Set("__env__", b.saltenv)
	if len(b.includedFrom) > 0 {
		body.Set("__sls_included_from__", value.Strings(b.includedFrom))
	}
	return body
}
