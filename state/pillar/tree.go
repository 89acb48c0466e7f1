package pillar

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"salt/state/files"
	"salt/state/regex"
	"salt/state/render"
	"salt/state/value"
)

type fileKey struct{ saltenv, name string }

// tree is a top file and the pillar files beside it.
type tree struct {
	*Compilation
	files        *files.Client
	environments []string
	optional     map[fileKey]bool
	// rendered holds each file's own data, which a second include of it reuses.
	rendered map[fileKey]*value.Dict
}

func (k *Compilation) newTree(source files.Source, environments []string) *tree {
	return &tree{
		Compilation: k, files: files.NewClient(source, k.host.CacheDir), environments: environments,
		optional: map[fileKey]bool{}, rendered: map[fileKey]*value.Dict{},
	}
}

// Tree compiles what the top files of these environments of source give the minion. Its faults join the compilation's.
func (k *Compilation) Tree(source files.Source, environments []string) *value.Dict {
	t, data := k.newTree(source, environments), value.NewDict()
	for _, assigned := range t.assignments() {
		if !slices.Contains(environments, assigned.saltenv) {
			if assigned.saltenv != "base" && source == files.Source(k.roots) {
				k.report("No matching pillar environment for environment '%s' found", assigned.saltenv)
			}
			continue
		}
		for _, pattern := range assigned.names {
			for _, name := range t.expand(assigned.saltenv, pattern) {
				data = k.merge(data, t.compile(assigned.saltenv, name, nil))
			}
		}
	}
	return data
}

// globsByID reports whether a name's wildcards may have come from a minion's id, which is only ever text.
func globsByID(name, id string) bool {
	parts := strings.FieldsFunc(strings.ToLower(id), func(r rune) bool { return strings.ContainsRune("._-", r) })
	return slices.ContainsFunc(parts, func(part string) bool {
		return regex.IsGlob(part) && strings.Contains(strings.ToLower(name), part)
	})
}

// expand returns the files that a glob names; any other name, or a glob that names none, stands for itself.
func (t *tree) expand(saltenv, pattern string) []string {
	if !regex.IsGlob(pattern) || globsByID(pattern, t.Env.ID) {
		return []string{pattern}
	}
	names, err := t.files.SLSNames(t.ctx, saltenv)
	if err != nil {
		t.conceal("Listing the pillar files failed", err)
	}
	if names = slices.DeleteFunc(names, func(name string) bool { return !regex.Glob(pattern, name) }); len(names) == 0 {
		return []string{pattern}
	}
	return names
}

func (t *tree) render(saltenv, name, path string, text []byte, variables *value.Dict) (value.Value, error) {
	return t.data(render.Request{
		Name: path, Path: path, Text: text, Saltenv: saltenv, SLS: name, Context: variables, Files: t.files, Repeated: true,
	})
}

// data renders a file, and keeps what the compilation must know of it.
func (k *Compilation) data(request render.Request) (value.Value, error) {
	doc, err := render.Data(k.ctx, k.Env, request)
	if err != nil {
		return nil, err
	}
	k.decrypted = append(k.decrypted, doc.Decrypted...)
	maps.Copy(k.merger.Aggregates, doc.Aggregates)
	return doc.Value, nil
}

// compile returns a file's data with its includes merged in, or nil.
func (t *tree) compile(saltenv, name string, variables *value.Dict) *value.Dict {
	key := fileKey{saltenv, name}
	path, text, err := t.files.ReadSLS(t.ctx, saltenv, name)
	if errors.Is(err, files.ErrNotFound) {
		if !t.optional[key] {
			t.report("Specified SLS '%s' in environment '%s' is not available on the salt master", name, saltenv)
		}
		return nil
	}
	var rendered value.Value
	if err == nil {
		rendered, err = t.render(saltenv, name, path, text, variables)
	}
	own, isDict := rendered.(*value.Dict)
	if t.rendered[key] = own; err != nil {
		t.conceal(fmt.Sprintf("Rendering SLS '%s' failed", name), err)
	} else if !isDict && value.Truthy(rendered) {
		t.report("SLS '%s' does not render to a dictionary", name)
	}
	declared, ok := own.Delete("include")
	if !ok {
		return own
	}
	includes, ok := declared.(*value.List)
	if !ok {
		t.report("Include Declaration in SLS '%s' is not formed as a list", name)
		return own
	}
	data := value.NewDict()
	if t.IncludesOverride {
		data = t.merge(data, own)
	}
	for _, item := range includes.Items {
		for _, included := range t.include(saltenv, path, item, &variables) {
			data = t.merge(data, included)
		}
	}
	if t.IncludesOverride {
		return data
	}
	return t.merge(data, own)
}

// include returns the data of the files that one item of an include names. As in Salt, its defaults carry on to later items.
func (t *tree) include(saltenv, from string, item value.Value, variables **value.Dict) []*value.Dict {
	var under []string
	if spec, ok := item.(*value.Dict); ok && spec.Len() > 0 {
		item, _ = spec.At(0)
		options := spec.Dict(item)
		if *variables = options.Dict("defaults"); options.Text("key") != "" {
			under = strings.Split(options.Text("key"), ":")
		}
	}
	var all []*value.Dict
	for _, name := range t.expand(saltenv, t.resolve(saltenv, from, value.Str(item))) {
		data, seen := t.rendered[fileKey{saltenv, name}]
		if !seen {
			data = t.compile(saltenv, name, *variables)
		}
		if data.Len() == 0 {
			continue
		}
		for _, key := range slices.Backward(under) {
			data = value.NewDict(key, data)
		}
		all = append(all, data)
	}
	return all
}

// resolve makes a name that starts with dots relative to the including file. Like Salt, it falls back on the top of the tree.
func (t *tree) resolve(saltenv, from, name string) string {
	bare := strings.TrimLeft(name, ".")
	if bare == name {
		return strings.ReplaceAll(name, "/", ".")
	}
	folders := strings.Split(from, "/")
	relative := strings.Join(append(folders[:max(len(folders)-(len(name)-len(bare)), 0)], bare), ".")
	if _, _, err := t.files.ReadSLS(t.ctx, saltenv, relative); err != nil && !regex.IsGlob(name) {
		if _, _, err := t.files.ReadSLS(t.ctx, saltenv, bare); err == nil {
			return bare
		}
	}
	return relative
}
