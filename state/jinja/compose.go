package jinja

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"salt/state/jinja/syntax"
	"salt/state/value"
)

// runTemplate runs t, and then the template that it extends.
func (r *render) runTemplate(t *Template, in *instance) {
	for name, block := range t.file.Blocks {
		if in.blocks == nil {
			in.blocks = map[string][]definedBlock{}
		}
		in.blocks[name] = append(in.blocks[name], definedBlock{block, t})
	}
	in.parent, in.top.silenced = nil, new(bool)
	r.run(&in.top, t.file.Body)
	if parent := in.parent; parent != nil {
		r.enter(parent, "extended", func() { r.runTemplate(parent, in) })
	}
}

// load returns the first that exists of the templates that x names.
func (r *render) load(s *scope, x syntax.Expr) (*Template, Variables, error) {
	named := r.eval(s, x)
	requireDefined(named)
	err := ErrNotFound
	for _, name := range value.Listify(named) {
		if isUndefined(name) || r.Loader == nil {
			continue
		}
		t, variables, fault := r.Loader.Load(Str(name), r.place.Template)
		if err = fault; !errors.Is(err, ErrNotFound) {
			return t, variables, err
		}
	}
	return nil, nil, err
}

func (r *render) include(s *scope, n *syntax.Include) {
	t, variables, err := r.load(s, n.Template)
	if n.IgnoreMissing && errors.Is(err, ErrNotFound) {
		return
	}
	if check(err); n.WithContext {
		r.enter(t, "included", func() { r.runTemplate(t, newInstance(nil, s)) })
		return
	}
	r.captured = r.module(t, variables, nil).output
	r.write(r.captured.Text, false)
}

// module is an imported template: its top-level names and its text.
type module struct {
	template *Template
	top      *scope
	output   *Output
}

func (r *render) importModule(s *scope, n *syntax.Module) *module {
	t, variables, err := r.load(s, n.Template)
	if check(err); n.WithContext {
		return r.module(t, variables, s)
	}
	return r.module(t, variables, nil)
}

// module runs t for import. Without a context that is done once, so importers share what it holds.
func (r *render) module(t *Template, variables Variables, context *scope) *module {
	if m := r.modules[t]; m != nil && context == nil {
		return m
	}
	in := newInstance(variables, context)
	m := &module{template: t, top: &in.top}
	m.output = r.capture(func() { r.enter(t, "imported", func() { r.runTemplate(t, in) }) })
	if context == nil {
		if r.modules == nil {
			r.modules = map[*Template]*module{}
		}
		r.modules[t] = m
	}
	return m
}

func (r *render) importNames(s *scope, n *syntax.Import) {
	m := r.importModule(s, n.Module)
	for _, name := range n.Names {
		var v Value = m
		if name.Name != "" {
			v = r.attribute(m, name.Name)
		}
		s.bind(binding{name: name.As, value: v, imported: true})
	}
}

func (b *binding) exported() bool { return !b.imported && !strings.HasPrefix(b.name, "_") }

func (m *module) Attribute(name string) (Value, bool) {
	if b := m.top.find(name); b != nil && b.exported() {
		return b.value, true
	}
	return nil, false
}

func (m *module) Names() []string {
	var names []string
	for _, b := range m.top.bindings {
		if b.exported() {
			names = append(names, b.name)
		}
	}
	return names
}
func (m *module) TypeName() string { return "module" }
func (m *module) Repr() string     { return "<TemplateModule '" + m.template.name + "'>" }
func (m *module) String() string   { return m.output.Text }

func (r *render) extend(s *scope, n *syntax.Extends) {
	if s.silenced == nil {
		fail("'extends' belongs at the top level of a template")
	}
	if s.parent != nil {
		fail("a template can extend only one other")
	}
	t, _, err := r.load(s, n.Template)
	check(err)
	s.parent, *s.silenced = t, true
}

func (r *render) block(s *scope, n *syntax.Block) {
	if s.silent() {
		return
	}
	reference := blockReference{s.blocks[n.Name], &s.top}
	if n.Scoped {
		reference.context = s
	}
	if n.Required && len(reference.versions) == 1 {
		fail("the block '%s' is required, but no template that extends this one defines it", n.Name)
	}
	reference.run(r)
}

// blockReference is a block to run, followed by the versions of it that super() reaches.
type blockReference struct {
	versions []definedBlock
	context  *scope
}

func (b *blockReference) run(r *render) {
	s := b.context.detached()
	s.set("super", r.attribute(b, "super"))
	r.enter(b.versions[0].template, "placed", func() { r.run(s, b.versions[0].Body) })
}

func (b *blockReference) call(c *Call) Value {
	return c.render.safe(c.render.capture(func() { b.run(c.render) }).Text)
}

func (b *blockReference) Attribute(name string) (Value, bool) {
	return &blockReference{b.versions[1:], b.context}, name == "super" && len(b.versions) > 1
}
func (b *blockReference) Names() []string  { return nil }
func (b *blockReference) TypeName() string { return "block" }
func (b *blockReference) Repr() string     { return "<Block '" + b.versions[0].Name + "'>" }

// templateSelf is the variable "self".
type templateSelf struct{ *instance }

func (t *templateSelf) Attribute(name string) (Value, bool) {
	return &blockReference{t.blocks[name], &t.top}, t.blocks[name] != nil
}
func (t *templateSelf) Names() []string  { return slices.Sorted(maps.Keys(t.blocks)) }
func (t *templateSelf) TypeName() string { return "template" }
func (t *templateSelf) Repr() string     { return "<TemplateReference>" }
