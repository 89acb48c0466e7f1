package sls

import (
	"cmp"
	"slices"

	"salt/state/source"
	"salt/state/value"
)

// Chunk is one call of one state function: a declaration, or one of its names.
type Chunk struct {
	Module, Function string // Function is "" if none was declared
	ID, Name         string
	SLS, Saltenv     string
	// Arguments holds "name" first, then all else that was written, global arguments included.
	Arguments []Argument

	includedFrom []string
	nameNumber   int // its place among "names", from 1
	at           place
}

// Single makes a chunk of low data, which has the keys state, fun and name.
func Single(low *value.Dict) *Chunk {
	c := &Chunk{
		Module: low.Text("state"), Function: low.Text("fun"), Name: low.Text("name"), ID: cmp.Or(low.Text("__id__"), low.Text("name")),
		SLS: low.Text("__sls__"), Saltenv: low.Text("__env__"), Arguments: []Argument{{Key: "name", Value: low.Get("name")}},
	}
	for key, v := range low.All() {
		if !slices.Contains([]value.Value{"state", "fun", "name", "__id__", "__sls__", "__env__"}, key) {
			c.Arguments = append(c.Arguments, Argument{Key: value.Str(key), Value: v})
		}
	}
	return c
}

// Position is the line that declared the state.
func (c *Chunk) Position() source.Position { return c.at.position() }

// FullName is "module.function".
func (c *Chunk) FullName() string { return c.Module + "." + c.Function }

// Tag is the key of the state's return.
func (c *Chunk) Tag() string { return c.Module + "_|-" + c.ID + "_|-" + c.Name + "_|-" + c.Function }

// Lookup returns an argument's value, and whether it was given.
func (c *Chunk) Lookup(key string) (value.Value, bool) {
	if a := find(c.Arguments, key); a != nil {
		return a.Value, true
	}
	return nil, false
}

// Get returns an argument's value, or None.
func (c *Chunk) Get(key string) value.Value {
	v, _ := c.Lookup(key)
	return v
}

// Text returns an argument as Python would print it, or "" if it is None or absent.
func (c *Chunk) Text(key string) string {
	if v := c.Get(key); v != nil {
		return value.Str(v)
	}
	return ""
}

// SourceSaltenv is the saltenv of the state's salt:// sources: that of its saltenv or __env__ argument, or of its SLS.
func (c *Chunk) SourceSaltenv() string {
	return cmp.Or(c.Text("saltenv"), c.Text("__env__"), c.Saltenv)
}

// Low is the chunk as Salt's low data. It shares the arguments' values.
func (c *Chunk) Low() *value.Dict {
	low := value.SizedDict(len(c.Arguments) + 6)
	low.Set("state", c.Module)
	low.Set("__id__", c.ID)
	low.Set("__sls__", c.SLS)
	low.Set("__env__", c.Saltenv)
	if len(c.includedFrom) > 0 {
		low.Set("__sls_included_from__", value.Strings(c.includedFrom))
	}
	for _, a := range c.Arguments {
		low.Set(a.Key, a.Value)
	}
	low.Set("fun", c.Function)
	return low
}

// appendChunks expands a declaration, whose arguments it takes over.
func (d *declaration) appendChunks(chunks []*Chunk, faults *Faults) []*Chunk {
	b := d.block
	shared := &Chunk{
		Module: d.module, Function: d.function, ID: b.id, Name: b.id, SLS: b.sls, Saltenv: b.saltenv,
		includedFrom: b.includedFrom, at: d.at,
	}
	var names Argument
	name, others := Argument{Key: "name", Value: b.id, at: b.at}, d.arguments[:0]
	for _, a := range d.arguments {
		switch a.Key {
		case "names":
			names = a
		case "name":
			if text, ok := a.Value.(string); ok {
				shared.Name, name = text, a
			}
		case "state", "fun":
		default:
			others = append(others, a)
		}
	}
	shared.Arguments, d.arguments = slices.Insert(others, 0, name), nil
	if !value.Truthy(names.Value) {
		return append(chunks, shared)
	}
	places := map[string]int{}
	for i, entry := range value.Listify(names.Value) {
		c := d.chunkNamed(*shared, entry, names.at.within(names.Value, i), faults)
		if earlier, repeated := places[c.Name]; repeated {
			c.nameNumber, chunks[earlier] = chunks[earlier].nameNumber, c
			continue
		}
		places[c.Name] = len(chunks)
		c.nameNumber, chunks = len(places), append(chunks, c)
	}
	return chunks
}

// chunkNamed makes the chunk for one entry of "names": a name, or a name with arguments of its own.
func (d *declaration) chunkNamed(c Chunk, entry value.Value, at place, faults *Faults) *Chunk {
	c.Arguments = slices.Clone(c.Arguments)
	var overrides value.Value
	if pair, _ := entry.(*value.Dict); pair.Len() > 0 {
		entry, overrides = pair.At(0)
	}
	c.Arguments[0] = Argument{Key: "name", Value: entry, at: at}
	for _, override := range value.Listify(overrides) {
		if item, ok := override.(*value.Dict); ok {
			c.Arguments = d.parseArguments(c.Arguments, item, at, faults)
		} else {
			faults.add(at, "The arguments of name '%s' in state '%s' in SLS '%s' must each be formed as 'key: value'", value.Str(entry), c.ID, c.SLS)
		}
	}
	c.Name = value.Str(c.Arguments[0].Value)
	return &c
}

// demote turns a watch into the require that it amounts to where nothing reacts to it.
func (c *Chunk) demote(from, to Kind) {
	watch := find(c.Arguments, from.String())
	if watch == nil {
		return
	}
	require := find(c.Arguments, to.String())
	if require == nil {
		watch.Key = to.String()
		return
	}
	require.Value = value.NewList(slices.Concat(value.Listify(require.Value), value.Listify(watch.Value))...)
	require.references = slices.Concat(require.references, watch.references)
	c.Arguments = slices.DeleteFunc(c.Arguments, func(a Argument) bool { return a.Key == from.String() })
}
