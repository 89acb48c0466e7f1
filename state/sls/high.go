package sls

import (
	"strings"

	"salt/state/value"
)

// High is Salt's high data: every ID of a run, with extend and exclude still to be applied.
// The zero value is empty. Compile uses it up.
type High struct {
	blocks     []*block
	byID       map[string]*block
	extensions []*block
	exclusions []value.Value
	includes   map[string][]string // by SLS name
	gathered   map[string]bool     // every SLS that was taken in
}

// Declare makes high data of one file that includes nothing, and leaves its states unnumbered.
func Declare(file File) (*High, Faults) {
	var faults Faults
	high := &High{}
	if _, includes := high.add(&file, nil, &faults); includes != nil {
		faults.add(includes.at, "The 'include' declaration found on '%s' is invalid when rendering single templates", file.Path)
	}
	return high, faults
}

// add takes in a file, and returns its blocks and its include declaration.
func (h *High) add(file *File, includedFrom []string, faults *Faults) (blocks []*block, includes *Argument) {
	top, ok := file.Value.(*value.Dict)
	if !ok && value.Truthy(file.Value) {
		faults.add(place{file: file}, "SLS %s does not render to a dictionary", file.SLS)
	}
	if h.byID == nil {
		h.byID, h.gathered = make(map[string]*block, top.Len()), map[string]bool{}
	}
	h.gathered[file.SLS] = true
	for i := range top.Len() {
		key, body := top.At(i)
		at := place{file, top, i}
		_, isList := value.Items(body)
		switch name := value.Str(key); {
		case name == "include" && isList:
			includes = &Argument{Value: body, at: at}
		case name == "include":
			faults.add(at, "Include Declaration in SLS %s is not formed as a list", file.SLS)
		case (name == "exclude" || name == "__exclude__") && isList:
			h.Exclude(value.Listify(body))
		case name == "exclude":
			faults.add(at, "Exclude Declaration in SLS %s is not formed as a list", file.SLS)
		case name == "extend":
			h.addExtensions(body, at, faults)
		case name == "__extend__":
			for _, extension := range value.Listify(body) {
				h.addExtensions(extension, at, faults)
			}
		case !strings.HasPrefix(name, "__"):
			if b := parseBlock(key, body, at, faults); b != nil && h.addBlock(b, faults) {
				b.includedFrom, blocks = includedFrom, append(blocks, b)
			}
		}
	}
	return blocks, includes
}

func (h *High) addBlock(b *block, faults *Faults) bool {
	if first := h.byID[b.id]; first != nil {
		faults.add(b.at, "Detected conflicting IDs, SLS IDs need to be globally unique.\n    The conflicting ID is '%s' and is found in SLS '%s:%s' and SLS '%s:%s'",
			b.id, first.saltenv, first.sls, b.saltenv, b.sls)
		return false
	}
	h.byID[b.id], h.blocks = b, append(h.blocks, b)
	return true
}

func (h *High) addExtensions(body value.Value, at place, faults *Faults) {
	extensions, ok := body.(*value.Dict)
	if !ok {
		faults.add(at, "Extension value in SLS '%s' is not a dictionary", at.file.SLS)
	}
	for i := range extensions.Len() {
		id, body := extensions.At(i)
		if _, ok := body.(*value.Dict); !ok {
			faults.add(at.within(extensions, i), "Extension name '%s' in SLS '%s' is not a dictionary", value.Str(id), at.file.SLS)
			continue
		}
		h.extensions = append(h.extensions, parseBlock(id, body, at.within(extensions, i), faults))
	}
}

// Exclude drops states from the run. An entry is an SLS glob, {sls: glob} or {id: ID}.
func (h *High) Exclude(entries []value.Value) { h.exclusions = append(h.exclusions, entries...) }

// Empty reports whether nothing at all was declared.
func (h *High) Empty() bool { return len(h.blocks)+len(h.extensions)+len(h.exclusions) == 0 }

// WithoutFunction reports each declaration that names no function.
func (h *High) WithoutFunction() Faults {
	var faults Faults
	for _, b := range h.blocks {
		for _, d := range b.declarations {
			if d.function == "" {
				faults.add(d.at, "No function declared in state '%s' in SLS '%s'", b.id, b.sls)
			}
		}
	}
	return faults
}

// Value is the data that state.show_sls returns.
func (h *High) Value() value.Value {
	data := value.NewDict()
	if len(h.extensions) > 0 {
		extensions := value.NewList()
		for _, b := range h.extensions {
			extensions.Append(value.NewDict(b.id, b.value()))
		}
		data.Set("__extend__", extensions)
	}
	if len(h.exclusions) > 0 {
		data.Set("__exclude__", value.NewList(h.exclusions...))
	}
	for _, b := range h.blocks {
		data.Set(b.id, b.value())
	}
	return data
}

// Declares reports whether an ID is declared.
func (h *High) Declares(id string) bool { return h.byID[id] != nil }
