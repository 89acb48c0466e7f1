package sls

import (
	"slices"
	"strings"

	"salt/state/regex"
	"salt/state/source"
	"salt/state/value"
)

// rewriter applies what one declaration says about another: extend, the _in requisites, use and exclude.
type rewriter struct {
	*High
	faults   Faults
	disabled []string

	excludedIDs  map[string]bool
	excludedSLS  []string
	byArgument   map[[2]string][]*declaration // by module and a name; built on first use
	byAnyText    map[[2]string][]*declaration // by module and the text of any other argument
	bySLS        map[string][]*declaration
	grown        map[*value.List]bool // the requisite lists that are ours to append to
	excludedFile map[string]bool
}

func (r *rewriter) rewrite() {
	r.readExclusions()
	r.grown = map[*value.List]bool{}
	for _, extension := range r.extensions {
		if !r.excludesSLS(extension.sls) {
			r.applyExtension(extension)
		}
	}
	r.byArgument = nil
	// Nothing is handed over until all is read, so that "use" does not chain.
	var gifts []gift
	for _, b := range r.blocks {
		for _, d := range b.declarations {
			gifts = r.appendGifts(gifts, d)
		}
	}
	for _, g := range gifts {
		r.extend(g.to, g.argument)
	}
	r.blocks = slices.DeleteFunc(r.blocks, r.excludes)
}

func (r *rewriter) readExclusions() {
	r.excludedIDs = map[string]bool{}
	for _, entry := range r.exclusions {
		switch pair, isPair := entry.(*value.Dict); {
		case !isPair:
			r.excludedSLS = append(r.excludedSLS, value.Str(entry))
		case pair.Has("sls"):
			r.excludedSLS = append(r.excludedSLS, pair.Text("sls"))
		case pair.Has("id"):
			r.excludedIDs[pair.Text("id")] = true
		}
	}
}

func (r *rewriter) excludesSLS(name string) bool {
	excluded, known := r.excludedFile[name]
	if !known {
		excluded = slices.ContainsFunc(r.excludedSLS, func(pattern string) bool { return regex.Glob(pattern, name) })
		r.excludedFile[name] = excluded
	}
	return excluded
}

func (r *rewriter) excludes(b *block) bool { return r.excludedIDs[b.id] || r.excludesSLS(b.sls) }

func (r *rewriter) applyExtension(extension *block) {
	if len(extension.declarations) == 0 {
		return
	}
	target := r.byID[extension.id]
	if target == nil {
		named := r.named(extension.declarations[0].module, extension.id)
		if len(named) != 1 {
			r.faults.add(extension.at, "Cannot extend ID '%s' in '%s:%s'. It is not part of the high state; include the SLS that declares it.%s",
				extension.id, extension.saltenv, extension.sls, r.suggestion(extension.id))
			r.faults.lacking(anyModule, extension.id)
			return
		}
		target = named[0].block
	}
	for _, addition := range extension.declarations {
		d := target.declaration(addition.module)
		if d == nil {
			addition.block, target.declarations = target, append(target.declarations, addition)
			continue
		}
		if addition.function != "" {
			d.function, d.at = addition.function, addition.at
		}
		for _, a := range addition.arguments {
			r.extend(d, a)
		}
	}
}

// extend replaces one of d's arguments, or adds to it if it is a requisite.
func (r *rewriter) extend(d *declaration, a Argument) {
	if a.Key == "name" {
		d.arguments = slices.DeleteFunc(d.arguments, func(a Argument) bool { return a.Key == "names" })
	}
	present := find(d.arguments, a.Key)
	if present == nil || !isForward(a.Key) {
		d.arguments = put(d.arguments, a)
		return
	}
	list, _ := present.Value.(*value.List)
	if !r.grown[list] {
		// A YAML alias or "use" may share the written list with other states.
		list = value.NewList(slices.Clone(value.Listify(present.Value))...)
		present.Value, present.references, r.grown[list] = list, slices.Clone(present.references), true
	}
	list.Append(value.Listify(a.Value)...)
	present.references = append(present.references, a.references...)
}

// gift is an argument that one declaration hands to another.
type gift struct {
	to       *declaration
	argument Argument
}

func (r *rewriter) appendGifts(gifts []gift, d *declaration) []gift {
	for _, a := range d.arguments {
		reverse := isReverse(a.Key)
		if !reverse && a.Key != "use" && a.Key != "use_in" || slices.Contains(r.disabled, a.Key) || reverse && r.excludes(d.block) {
			continue
		}
		for _, ref := range a.references {
			others := r.resolve(ref)
			// Salt passes over these when they name nothing, and trees count on it.
			if len(others) == 0 && reverse && ref.module != anyModule && ref.module != "sls" {
				r.faults.add(ref.at, "Cannot extend ID '%s' in '%s:%s' for requisite [%s: (%s: %s)] of state '%s'. It is not part of the high state; include the SLS that declares it.%s",
					ref.target, d.block.saltenv, d.block.sls, a.Key, ref.module, ref.target, d.block.id, r.suggestion(ref.target))
				r.faults.lacking(ref.module, ref.target)
			}
			for _, other := range others {
				switch a.Key {
				case "use":
					gifts = appendUsed(gifts, other, d)
				case "use_in":
					gifts = appendUsed(gifts, d, other)
				default:
					gifts = append(gifts, gift{other, Argument{
						Key: strings.TrimSuffix(a.Key, "_in"), Value: value.NewList(value.NewDict(d.module, d.block.id)),
						at: a.at, references: []reference{{d.module, d.block.id, ref.at}},
					}})
				}
			}
		}
	}
	return gifts
}

func appendUsed(gifts []gift, from, to *declaration) []gift {
	for _, a := range from.arguments {
		switch a.Key {
		case "name", "names", "require", "watch", "prereq", "onfail", "onfail_stop", "onchanges", "use", "use_in":
		default:
			if !isReverse(a.Key) && find(to.arguments, a.Key) == nil {
				a.Value, a.references = shallowCopy(a.Value), slices.Clone(a.references)
				gifts = append(gifts, gift{to, a})
			}
		}
	}
	return gifts
}

func shallowCopy(v value.Value) value.Value {
	if list, ok := v.(*value.List); ok {
		return value.NewList(slices.Clone(list.Items)...)
	}
	return v
}

// resolve finds the declarations that a "use" or an _in requisite names.
func (r *rewriter) resolve(ref reference) []*declaration {
	b := r.byID[ref.target]
	switch {
	case ref.module == "sls":
		r.index()
		return r.bySLS[ref.target]
	case b != nil && ref.module == anyModule && len(b.declarations) > 0:
		return b.declarations[:1]
	case b != nil && b.declaration(ref.module) != nil:
		return []*declaration{b.declaration(ref.module)}
	}
	return r.named(ref.module, ref.target)
}

// named finds declarations by their name or, as Salt also does, by the value of any one argument.
func (r *rewriter) named(module, name string) []*declaration {
	r.index()
	key := [2]string{module, name}
	if found := r.byArgument[key]; len(found) > 0 || len(r.byAnyText[key]) != 1 {
		return found
	}
	return r.byAnyText[key]
}

func (r *rewriter) index() {
	if r.byArgument != nil {
		return
	}
	r.byArgument, r.byAnyText, r.bySLS = map[[2]string][]*declaration{}, map[[2]string][]*declaration{}, map[string][]*declaration{}
	note := func(index map[[2]string][]*declaration, module string, v value.Value, d *declaration) {
		if text, ok := v.(string); ok {
			index[[2]string{module, text}] = append(index[[2]string{module, text}], d)
		}
	}
	for _, b := range r.blocks {
		r.bySLS[b.sls] = append(r.bySLS[b.sls], b.declarations...)
		for _, d := range b.declarations {
			for _, a := range d.arguments {
				if a.Key != "name" && a.Key != "names" {
					note(r.byAnyText, d.module, a.Value, d)
					continue
				}
				for _, name := range value.Listify(a.Value) {
					note(r.byArgument, d.module, name, d)
					note(r.byArgument, anyModule, name, d)
				}
			}
		}
	}
}

// maxHints bounds the search for nearest names, which scans every ID.
const maxHints = 20

func (r *rewriter) suggestion(id string) string {
	if len(r.faults) >= maxHints {
		return ""
	}
	ids := make([]string, len(r.blocks))
	for i, b := range r.blocks {
		ids[i] = b.id
	}
	return source.Suggestion(id, ids)
}
