// Package sys lists and documents the functions and states of the job's registry, from their own declarations.
package sys

import (
	"context"
	"slices"
	"strings"
	"time"

	"salt/state/extension"
	"salt/state/function"
	"salt/state/regex"
	"salt/state/value"
)

// Catalog is a set of declarations.
type Catalog struct {
	Names []string // sorted
	Find  func(name string) *function.Declaration

	borrowed func(module string) []string // may be nil
}

// Functions is the catalog of a registry's functions.
func Functions(r *function.Registry) Catalog {
	find := func(name string) *function.Declaration {
		if f, err := r.Function(name); err == nil {
			return &f.Declaration
		}
		return r.Declaration(name, false)
	}
	return Catalog{Names: r.FunctionNames(), Find: find, borrowed: func(module string) []string { return r.Borrowed(module, false) }}
}

// States is the catalog of a registry's states.
func States(r *function.Registry) Catalog {
	find := func(name string) *function.Declaration {
		if s := r.State(name); s != nil {
			return &s.Declaration
		}
		return r.Declaration(name, true)
	}
	return Catalog{Names: r.StateNames(), Find: find, borrowed: func(module string) []string { return r.Borrowed(module, true) }}
}

// Borrowing adds what can be borrowed of the modules that the patterns name outright.
func (c Catalog) Borrowing(patterns []string) Catalog {
	names := slices.Clone(c.Names)
	for _, pattern := range patterns {
		module, _, _ := strings.Cut(pattern, ".")
		_, ours := slices.BinarySearch(c.Names, pattern)
		if c.borrowed != nil && !ours && module != "" && !strings.ContainsAny(module, "*?[") {
			names = append(names, c.borrowed(module)...)
		}
	}
	slices.Sort(names)
	c.Names = slices.Compact(names)
	return c
}

// Selection is the arguments of a function that lists or documents.
type Selection struct {
	Patterns []string `arg:"*" doc:"Modules, functions or globs; all if none is given."`
}

// Module returns the sys functions.
func Module() function.Module {
	module := function.Module{Name: "sys"}
	add := func(name, doc string, catalog func(*function.Registry) Catalog, answer func(Catalog, []string) value.Value) {
		module.Functions = append(module.Functions, function.Query(name, doc,
			func(_ context.Context, env *function.Env, a Selection) (value.Value, error) {
				return answer(catalog(env.Registry).Borrowing(a.Patterns), a.Patterns), nil
			}))
	}
	add("doc", "Return the documentation of execution functions.", Functions, Catalog.Docs)
	add("state_doc", "Return the documentation of states.", States, Catalog.Docs)
	add("argspec", "Describe the arguments of execution functions.", Functions, Catalog.Argspecs)
	add("state_argspec", "Describe the arguments of states.", States, Catalog.Argspecs)
	add("list_functions", "List execution functions.", Functions, Catalog.List)
	add("list_state_functions", "List states.", States, Catalog.List)
	add("list_modules", "List the modules that have execution functions.", Functions, Catalog.Modules)
	add("list_state_modules", "List the modules that have states.", States, Catalog.Modules)
	module.Functions = append(module.Functions, function.Query("list_borrowed",
		"Return what this machine has borrowed from Python Salt, by kind, with the day on which it last did. If nothing, it can do without.",
		func(_ context.Context, env *function.Env, a struct {
			Days int `arg:"days" doc:"Leave out what was last used longer ago than this."`
		}) (*value.Dict, error) {
			return extension.Borrowed(env.Host, time.Duration(a.Days)*24*time.Hour)
		}))
	return module
}

// Select returns the names that are, lie in or match one of the patterns; all if there are none.
func (c Catalog) Select(patterns []string) []string {
	return slices.DeleteFunc(slices.Clone(c.Names), func(name string) bool {
		return len(patterns) > 0 && !slices.ContainsFunc(patterns, func(pattern string) bool {
			return pattern == "" || regex.Glob(pattern, name) || strings.HasPrefix(name, strings.TrimSuffix(pattern, ".")+".")
		})
	})
}

// List is Select as a value.
func (c Catalog) List(patterns []string) value.Value { return value.Strings(c.Select(patterns)) }

// Modules lists the modules of the selected names.
func (c Catalog) Modules(patterns []string) value.Value {
	names := c.Select(patterns)
	for i, name := range names {
		names[i], _, _ = strings.Cut(name, ".")
	}
	slices.Sort(names)
	return value.Strings(slices.Compact(names))
}

// Docs returns a dict of the documentation of each selected name.
func (c Catalog) Docs(patterns []string) value.Value {
	docs := value.NewDict()
	for _, name := range c.Select(patterns) {
		docs.Set(name, docstring(c.Find(name)))
	}
	return docs
}

// Argspecs returns a dict of each selected name's arguments, in Salt's shape.
func (c Catalog) Argspecs(patterns []string) value.Value {
	specs := value.NewDict()
	for _, name := range c.Select(patterns) {
		specs.Set(name, argspec(c.Find(name)))
	}
	return specs
}
