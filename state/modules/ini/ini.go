// Package ini edits INI files. It keeps comments, repeated keys and lines that
// it does not understand, and leaves a file that needs no change untouched.
package ini

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

// Module returns the ini functions and states.
func Module() function.Module {
	return function.Module{
		Name: "ini",
		Functions: []function.Function{
			function.Query("get_ini", "Return all options and sections of a file.", getAll),
			function.Query("get_section", "Return the options of a section.", getSection),
			function.Query("get_option", "Return the value of an option, or None.", getOption),
			function.Define("set_option", "Set options, and return what changed.", setOptions),
			function.Define("remove_option", "Remove an option, and return its value.", removeOption),
			function.Define("remove_section", "Remove a section, and return its options.", removeSection),
		},
		States: []function.State{
			function.DefineState("options_present", "Set options, in sections or above them.", planOptionsPresent),
			function.DefineState("options_absent", "Remove options.", planOptionsAbsent),
			function.DefineState("sections_present", "Add empty sections that are missing.", planSectionsPresent),
			function.DefineState("sections_absent", "Remove sections.", planSectionsAbsent),
		},
	}
}

type separated struct {
	Separator string `arg:"separator" default:"=" doc:"What stands between a key and its value."`
	Encoding  string `arg:"encoding" doc:"The file's encoding, if not UTF-8."`
}

type stateFile struct {
	Name string `arg:"name,required" doc:"The file."`
	separated
}

// edit is a state's work on a document: the dry run's remarks, and the real run's changes.
type edit struct {
	*document
	remarks strings.Builder
	changes *value.Dict
}

func (e *edit) remark(format string, args ...any) { fmt.Fprintf(&e.remarks, format+".\n", args...) }

func (f stateFile) plan(env *function.Env, work func(*edit)) (function.Plan, error) {
	f.Separator = cmp.Or(f.Separator, "=")
	d, err := load(f.Name, f.separated)
	if err != nil {
		return function.Plan{}, err
	}
	e := &edit{document: d, changes: value.NewDict()}
	work(e)
	switch {
	case e.changes.Len() == 0 && env.Test:
		return function.Unchanged("%s", cmp.Or(e.remarks.String(), "No changes detected.")), nil
	case e.changes.Len() == 0:
		return function.Unchanged("No anomaly detected"), nil
	}
	if err := d.check(); err != nil {
		return function.Plan{}, err
	}
	return function.Pending(e.remarks.String(), nil, func(ctx context.Context) (function.Outcome, error) {
		if err := d.save(ctx, env); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("Changes take effect", e.changes), nil
	}), nil
}

func within(section string) string {
	if section == "" {
		return ""
	}
	return " in section " + section
}

// compare remarks on each wanted option, and with strict removes the others.
func (e *edit) compare(section string, wanted *value.Dict, strict bool) (removed *value.Dict) {
	current, names := e.options(section).Copy(), value.NewDict()
	for key := range wanted.All() {
		names.Set(value.Str(key), nil)
	}
	removed = value.NewDict()
	for key, before := range current.All() {
		if strict && !names.Has(key) {
			e.remark("Deleted key %s%s", key, within(section))
			e.remove(section, value.Str(key))
			removed.Set(key, change(before, nil))
		}
	}
	for key, v := range wanted.All() {
		if current.Get(value.Str(key)) == optionText(v) {
			e.remark("Unchanged key %s%s", value.Str(key), within(section))
		} else {
			e.remark("Changed key %s%s", value.Str(key), within(section))
		}
	}
	return removed
}

func planOptionsPresent(_ context.Context, env *function.Env, a struct {
	stateFile
	Sections *value.Dict `arg:"sections" doc:"Each section's options; a plain value is an option above all sections."`
	Strict   bool        `arg:"strict" doc:"Remove the other options of these sections, and above all sections."`
},
) (function.Plan, error) {
	if err := checkOptions(a.Sections, cmp.Or(a.Separator, "=")); err != nil {
		return function.Plan{}, err
	}
	return a.plan(env, func(e *edit) {
		top := value.NewDict()
		for key, v := range a.Sections.All() {
			if a.Sections.Dict(key) == nil {
				top.Set(key, v)
			}
		}
		removed := e.compare("", top, a.Strict && a.Sections.Len() > 0)
		for key := range a.Sections.All() {
			if options := a.Sections.Dict(key); options != nil {
				if gone := e.compare(value.Str(key), options, a.Strict); gone.Len() > 0 {
					removed.Set(value.Str(key), gone)
				}
			}
		}
		e.changes = value.Merge(removed, e.update(a.Sections), false)
	})
}

func planOptionsAbsent(_ context.Context, env *function.Env, a struct {
	stateFile
	Sections *value.Dict `arg:"sections" doc:"A list of keys for each section; a key without a list is an option above all sections."`
},
) (function.Plan, error) {
	return a.plan(env, func(e *edit) {
		for name, listed := range a.Sections.All() {
			section, removed := value.Str(name), value.NewDict()
			keys, isSection := value.Items(listed)
			if !isSection {
				section, keys, removed = "", []value.Value{name}, e.changes
			}
			for _, key := range value.Texts(keys) {
				if before, ok := e.options(section).Lookup(key); ok {
					e.remark("Deleted key %s%s", key, within(section))
					e.remove(section, key)
					removed.Set(key, before)
				} else {
					e.remark("Key %s%s does not exist", key, within(section))
				}
			}
			if isSection && removed.Len() > 0 {
				e.changes.Set(section, removed)
			}
		}
	})
}

// sectionNames is a list of names, or a dict whose keys they are.
type sectionNames []string

func (n *sectionNames) Bind(v value.Value) error {
	if *n = value.Texts(value.Listify(v)); value.TypeName(v) == "dict" {
		*n = value.Texts(v.(*value.Dict).Keys())
	}
	return nil
}

type sectionsArgs struct {
	stateFile
	Sections sectionNames `arg:"sections" doc:"The sections' names."`
}

func planSectionsPresent(_ context.Context, env *function.Env, a sectionsArgs) (function.Plan, error) {
	return a.plan(env, func(e *edit) {
		for _, name := range a.Sections {
			if e.options(name) != nil {
				e.remark("Section unchanged %s", name)
			} else {
				e.remark("Created new section %s", name)
				e.changes.Update(e.update(value.NewDict(name, value.NewDict())))
			}
		}
	})
}

func planSectionsAbsent(_ context.Context, env *function.Env, a sectionsArgs) (function.Plan, error) {
	return a.plan(env, func(e *edit) {
		for _, name := range a.Sections {
			if options := e.options(name); options == nil || name == "" {
				e.remark("Section %s does not exist", name)
			} else {
				e.remark("Deleted section %s", name)
				e.removeSection(name)
				e.changes.Set(name, options)
			}
		}
	})
}
