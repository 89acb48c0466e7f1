package render

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"salt/state/function"
	"salt/state/regex"
	"salt/state/sls"
	"salt/state/value"
)

// stateconf is the renderer that gives an SLS its own namespace: an ID such as .vim
// becomes editors::vim, and a goal state requires all the others.
type stateconf struct {
	EndMarker string `arg:"stateconf_end_marker" default:"#\\s*-+\\s*end of state config\\s*-+"`
	Start     string `arg:"stateconf_start_state" default:".start"`
	Goal      string `arg:"stateconf_goal_state" default:".goal"`
	Function  string `arg:"stateconf_state_func" default:"stateconf.set"`

	sls   string
	flags string
}

// stateconf takes its shebang's words: flags, then perhaps "DATA . TEMPLATE".
func (r *rendering) stateconf(words []string) error {
	s, err := function.Settings[stateconf](r.env.Host)
	if err != nil {
		return err
	}
	s.sls = r.SLS
	for len(words) > 0 && strings.HasPrefix(words[0], "-") {
		s.flags, words = s.flags+words[0][1:], words[1:]
	}
	if strings.Trim(s.flags, "Gosp") != "" {
		return r.faultf("the renderer 'stateconf' takes the flags -G, -o, -s and -p, not -%s", s.flags)
	}
	if !strings.Contains(s.flags, "p") {
		if err := r.renderConfigured(s, words); err != nil {
			return err
		}
	}
	high, isDict := r.doc.Value.(*value.Dict)
	if !isDict {
		return r.faultf("the renderer 'stateconf' needs a dict of states, not a %s", value.TypeName(r.doc.Value))
	}
	if r.doc.Value, err = s.rewrite(high); err != nil {
		return r.faultf("%w", err)
	}
	return nil
}

// renderConfigured renders what stands above the end marker first, to make variables of its stateconf.set states.
func (r *rendering) renderConfigured(s stateconf, words []string) error {
	names := []string{"jinja", "yaml"}
	if dot := slices.Index(words, "."); dot > 0 && dot < len(words)-1 {
		names = []string{words[dot+1], words[0]}
	} else if len(words) > 0 {
		return r.faultf("write the renderer 'stateconf' as: #!stateconf [-Gosp] yaml . jinja")
	}
	stages, err := r.stages(names)
	if err != nil {
		return err
	}
	text, err := r.input("stateconf")
	if err != nil {
		return err
	}
	render := func(text string) (err error) {
		r.doc.Value = text
		for i := 0; err == nil && i < len(stages); i++ {
			err = stages[i]()
		}
		return err
	}
	r.Context = r.Context.Copy()
	r.Context.Set("sls_dir", r.SLS)
	if strings.Contains(r.SLS, ".") {
		r.Context.Set("sls_dir", path.Dir(strings.ReplaceAll(r.SLS, ".", "/")))
	}
	marker, err := regex.Compile(s.EndMarker, 0)
	if err != nil {
		return fmt.Errorf("in the config's stateconf_end_marker: %w", err)
	}
	end, err := marker.Search(text)
	if err != nil {
		return err
	}
	if end != nil {
		if err := render(text[:end.Start()]); err != nil {
			return err
		}
		head, _ := r.doc.Value.(*value.Dict)
		r.Context.Update(s.variables(head, function.Instance[stateconfExtensions](r.env.Memo)))
	}
	if err := render(text); err != nil {
		return err
	}
	whole, _ := r.doc.Value.(*value.Dict)
	function.Instance[stateconfExtensions](r.env.Memo).note(s, whole.Dict("extend"))
	return nil
}

// stateconfExtensions holds the settings that a job's files have so far given, with extend, to the files
// that they include.
type stateconfExtensions struct{ byID sync.Map }

func (x *stateconfExtensions) note(s stateconf, extend *value.Dict) {
	for id := range extend.All() {
		if settings := s.settings(extend.Dict(id)); settings != nil {
			x.byID.Store(s.absolute(value.Str(id)), settings.Clone())
		}
	}
}

// settings returns the arguments of an ID's stateconf.set, or nil.
func (s stateconf) settings(states *value.Dict) *value.Dict {
	var settings *value.Dict
	for key, arguments := range states.All() {
		if moduleOf(key) != moduleOf(s.Function) {
			continue
		}
		settings = value.NewDict()
		for _, argument := range value.Listify(arguments) {
			pair, _ := argument.(*value.Dict)
			settings.Update(pair)
		}
	}
	return settings
}

func (s stateconf) variables(high *value.Dict, extensions *stateconfExtensions) *value.Dict {
	variables := value.NewDict()
	for id := range high.All() {
		settings := s.settings(high.Dict(id))
		if settings == nil {
			continue
		}
		full := s.absolute(value.Str(id))
		if extension, extended := extensions.byID.Load(full); extended {
			settings.Update(extension.(*value.Dict).Clone())
		}
		variables.Set(strings.TrimPrefix(full, s.sls+"::"), settings)
	}
	return variables
}

func moduleOf(key value.Value) string {
	module, _, _ := strings.Cut(value.Str(key), ".")
	return module
}

// absolute spells out an ID that starts with a dot: .id is this file's, and .other::id is a neighbour's.
func (s stateconf) absolute(id string) string {
	if !strings.HasPrefix(id, ".") {
		return id
	}
	if strings.Contains(id, "::") {
		return relativeTo(s.sls, id)
	}
	full := relativeTo(s.sls+".", id)
	dot := strings.LastIndexByte(full, '.')
	return full[:max(dot, 0)] + "::" + full[dot+1:]
}

func relativeTo(sls, name string) string {
	rest, parts := strings.TrimLeft(name, "."), strings.Split(sls, ".")
	kept := max(len(parts)-(len(name)-len(rest)), 0)
	return strings.Join(append(parts[:kept], rest), ".")
}

func isStateID(id value.Value) bool {
	text := value.Str(id)
	return text != "include" && text != "exclude" && text != "extend" && !strings.HasPrefix(text, "__")
}

func (s stateconf) rewrite(high *value.Dict) (*value.Dict, error) {
	high = high.Copy()
	var declared []value.Value // as entries of a requisite
	for id, body := range high.All() {
		if !isStateID(id) {
			continue
		}
		if short, isShort := body.(string); isShort {
			high.Set(id, value.NewDict(short, value.NewList()))
		}
		states := high.Dict(id)
		for key := range states.All() {
			if !isStateID(key) {
				continue
			}
			if strings.Contains(s.flags, "o") && len(declared) > 0 {
				states.Set(key, requiring(states.Get(key), declared[len(declared)-1]))
			}
			declared = append(declared, value.NewDict(moduleOf(key), id))
		}
	}
	generate := func(id, requisite string, targets []value.Value) error {
		if high.Has(id) {
			return fmt.Errorf("the renderer 'stateconf' makes the ID '%s' itself; rename yours", id)
		}
		arguments := value.NewList(value.NewDict(requisite, value.Clone(value.NewList(targets...))))
		high.Set(id, value.NewDict(s.Function, arguments))
		return nil
	}
	if strings.Contains(s.flags, "s") && len(declared) > 0 {
		if err := generate(s.Start, "require_in", declared[:1]); err != nil {
			return nil, err
		}
		declared = append(declared, value.NewDict(moduleOf(s.Function), s.Start))
	}
	if !strings.Contains(s.flags, "G") {
		if err := generate(s.Goal, "require", declared); err != nil {
			return nil, err
		}
	}
	s.resolveFiles(high)
	if extend := high.Dict("extend"); extend != nil {
		if err := s.rename(extend); err != nil {
			return nil, err
		}
	}
	return high, s.rename(high)
}

// requiring returns a state's arguments with one more requisite.
func requiring(arguments, target value.Value) value.Value {
	items := slices.Clone(value.Listify(arguments))
	for i, item := range items {
		if pair, _ := item.(*value.Dict); pair.Has("require") {
			targets := slices.Concat([]value.Value{value.Clone(target)}, value.Listify(pair.Get("require")))
			items[i] = value.NewDict("require", value.NewList(targets...))
			return value.NewList(items...)
		}
	}
	return value.NewList(append(items, value.NewDict("require", value.NewList(value.Clone(target))))...)
}

func (s stateconf) resolveFiles(high *value.Dict) {
	includes := value.Listify(high.Get("include"))
	for i, entry := range includes {
		if name, isName := entry.(string); isName && strings.HasPrefix(name, ".") {
			includes[i] = relativeTo(s.sls, name)
		}
	}
	for _, entry := range value.Listify(high.Get("exclude")) {
		if pair, _ := entry.(*value.Dict); strings.HasPrefix(pair.Text("sls"), ".") {
			pair.Set("sls", relativeTo(s.sls, pair.Text("sls")))
		}
	}
}

// rename spells out the IDs that start with a dot, which as in Salt then come after the others, and the
// references to them.
func (s stateconf) rename(high *value.Dict) error {
	for _, id := range high.Keys() {
		states := high.Dict(id)
		if !isStateID(id) || states == nil {
			continue
		}
		name, local := strings.CutPrefix(value.Str(id), ".")
		for key, arguments := range states.All() {
			items, isList := value.Items(arguments)
			if named := s.renameReferences(items); isList && local && !named && moduleOf(key) != moduleOf(s.Function) {
				states.Set(key, value.NewList(slices.Concat([]value.Value{value.NewDict("name", name)}, items)...))
			}
		}
		if !local {
			continue
		}
		full := s.absolute(value.Str(id))
		if high.Has(full) {
			return fmt.Errorf("the ID '%s' stands for '%s', which is also declared", value.Str(id), full)
		}
		high.Delete(id)
		high.Set(full, states)
	}
	return nil
}

// renameReferences also reports whether the arguments give a name.
func (s stateconf) renameReferences(arguments []value.Value) (named bool) {
	for _, argument := range arguments {
		pair, _ := argument.(*value.Dict)
		named = named || pair.Has("name")
		for key, targets := range pair.All() {
			if !sls.IsRequisite(value.Str(key)) {
				continue
			}
			for _, target := range value.Listify(targets) {
				reference, _ := target.(*value.Dict)
				for module, id := range reference.All() {
					if text, isText := id.(string); isText {
						reference.Set(module, s.absolute(text))
					}
				}
			}
		}
	}
	return named
}
