package check

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"salt/state/extension"
	"salt/state/files"
	"salt/state/function"
	"salt/state/source"
	"salt/state/upstream"
	"salt/state/value"
)

// saltFunctions lists the functions of one of Salt's state modules, or nil.
func saltFunctions(module string) []string {
	functions, _ := upstream.States().Module(module)
	return functions
}

// unknownFunction tells a misspelt execution function from one of Salt's that we lack.
func (c *checker) unknownFunction(name string) (severity, string) {
	module, _, _ := strings.Cut(name, ".")
	nearest := source.Nearest(name, c.env.Registry.FunctionNames())
	_, inSalt := upstream.Functions().Module(module)
	if upstream.Functions().Has(name) || inSalt && !isSlip(name, nearest) {
		return unsupported, fmt.Sprintf("the function %s is not supported", name)
	}
	return fault, (&function.UnknownError{Name: name, Nearest: nearest}).Error()
}

// reportBorrowed notes a function or a state that comes from Python Salt, and reports whether it does.
func (c *checker) reportBorrowed(name string, state bool, saltenv string, at source.Position) bool {
	registry := c.env.Registry
	if !registry.MayBorrow(name, state) {
		return false
	}
	module, _, _ := strings.Cut(name, ".")
	what, excuse := "function", registry.FunctionFault(name)
	if state {
		what, excuse = "state", registry.StateFault(name)
	}
	switch {
	case slices.Contains(registry.Borrowed(module, state), name):
		c.found(note, saltenv, at, "the %s %s is borrowed from Python Salt", what, name)
	case strings.Contains(excuse, "__virtual__"):
		c.found(note, saltenv, at, "the %s %s is borrowed from Python Salt, but does not load on this machine: %s", what, name, excuse)
	case excuse != "":
		c.found(unsupported, saltenv, at, "the %s %s is not available. %s", what, name, excuse)
	default:
		return false
	}
	return true
}

// isSlip reports that two names differ by one letter or by a swap of two, as real functions seldom do.
func isSlip(name, nearest string) bool {
	for name != "" && nearest != "" && name[0] == nearest[0] {
		name, nearest = name[1:], nearest[1:]
	}
	for name != "" && nearest != "" && name[len(name)-1] == nearest[len(nearest)-1] {
		name, nearest = name[:len(name)-1], nearest[:len(nearest)-1]
	}
	return max(len(name), len(nearest)) == 1 || len(name) == 2 && nearest == name[1:]+name[:1]
}

type anyArguments struct {
	Positional []value.Value `arg:"*"`
	Keywords   *value.Dict   `arg:"**"`
}

var errNotLoaded = errors.New("a Python module is not loaded by salt check")

// customModules stands in for the tree's Python modules. Their names are read from their text, since loading one runs it.
func (c *checker) customModules(host *function.Host) (modules []function.Module) {
	client, inspector := files.NewClient(host.FileSource, host.CacheDir), host.NewEnv(function.Job{})
	defer inspector.Memo.Release()
	for _, saltenv := range value.Texts(c.roots.Keys()) {
		// A root that cannot be listed is reported when its SLS files are.
		entries, _ := client.List(c.ctx, saltenv, "_", false)
		for _, entry := range entries {
			folder, file := path.Split(entry.Path)
			name, isPython := strings.CutSuffix(file, ".py")
			if !isPython {
				continue
			}
			text, _ := client.Read(c.ctx, saltenv, entry.Path)
			name, defined := pythonNames(name, string(text))
			if slices.Contains([]string{"_modules/", "_states/", "_grains/", "_runners/", "_pillar/", "_utils/"}, folder) ||
				slices.Contains(extension.PluginKinds(), extension.Kind(strings.Trim(folder, "_/"))) && folder[0] == '_' {
				c.checkPython(inspector, saltenv, entry.Path, string(text))
			}
			switch folder {
			case "_states/":
				c.custom[name] = true
			case "_modules/":
				module := function.Module{Name: name}
				for _, f := range defined {
					module.Functions = append(module.Functions, function.Define(f, "", func(context.Context, *function.Env, anyArguments) (value.Value, error) {
						return nil, errNotLoaded
					}))
				}
				modules = append(modules, module)
			case "_matchers/", "_proxy/":
				c.found(unsupported, saltenv, source.Position{File: entry.Path}, "Python modules in %s are not loaded", folder)
			}
		}
	}
	return modules
}

// checkPython reports a module's bad syntax, and the imports that it would not find.
func (c *checker) checkPython(env *function.Env, saltenv, path, text string) {
	faults, err := extension.Inspect(c.ctx, env, path, text)
	if failed, ok := errors.AsType[source.Positioned](err); ok {
		c.found(unsupported, saltenv, failed.Position(), "%s", failed.Summary())
	}
	for _, f := range faults {
		if f.Library != "" && c.hasNeighbour(env, saltenv, path, f.Library) {
			continue
		}
		s := unsupported
		if f.Local {
			s = note
		} else if f.Syntax {
			s = fault
		}
		c.found(s, saltenv, source.Position{File: path, Line: f.Line}, "%s", f.Message)
	}
}

// hasNeighbour reports whether a module can import a library from the tree: from its own folder, or from _utils.
func (c *checker) hasNeighbour(env *function.Env, saltenv, module, library string) bool {
	return slices.ContainsFunc([]string{path.Dir(module), "_utils"}, func(folder string) bool {
		_, err := env.Files.Stat(c.ctx, saltenv, path.Join(folder, library+".py"))
		return err == nil
	})
}

// pythonNames returns the name under which Salt loads a module, and its functions.
func pythonNames(file, text string) (module string, functions []string) {
	module = file
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, "__virtualname__"); ok {
			module = strings.Trim(rest, "= '\"\r\n")
		} else if rest, ok := strings.CutPrefix(line, "def "); ok {
			name, _, _ := strings.Cut(rest, "(")
			functions = append(functions, name, strings.TrimSuffix(name, "_"))
		}
	}
	return module, functions
}

// systemOf names the other system whose binary alone has a state, or is "".
func systemOf(state string) string {
	const onWindows = upstream.Names(`chocolatey installed uninstalled upgraded
reg absent key_absent present
system shutdown
task absent present
win_firewall add_rule disabled enabled
win_path absent exists
win_pki import_cert remove_cert
win_servermanager installed removed
`)
	switch {
	case onWindows.Has(state):
		return "Windows"
	case strings.HasPrefix(state, "sysrc."):
		return "FreeBSD"
	case state == "macpackage.installed":
		return "macOS"
	}
	return ""
}
