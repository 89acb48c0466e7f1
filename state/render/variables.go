package render

import (
	"path"
	"path/filepath"
	"strings"

	"salt/state/function"
	"salt/state/jinja"
	"salt/state/render/filters"
	"salt/state/value"
)

// variables are Salt's template variables, each made when first used.
type variables struct {
	*rendering
	// file is what tplfile and its kin describe: the rendered file, or one that it imports.
	file    string
	slsFile string
	opts    *struct{ copied *value.Dict } // shared with imports
}

func (r *rendering) variables() *variables {
	file := r.Path
	if r.isData && r.SLS == "" && file != "" {
		file = path.Base(file)
	}
	return &variables{rendering: r, file: file, slsFile: file, opts: &struct{ copied *value.Dict }{}}
}

func (v *variables) folder() string { return path.Dir(v.file) }

// folderJoined returns a file's folder with separator between its parts; the top one is "".
func folderJoined(file, separator string) string {
	folder, _ := path.Split(file)
	return strings.ReplaceAll(strings.TrimSuffix(folder, "/"), "/", separator)
}

func (v *variables) Lookup(name string) (value.Value, bool, error) {
	imported := v.file != v.slsFile && (name == "tpldir" || name == "tplfile" || name == "tpldot")
	if given, ok := v.Context.LookupText(name); ok && !imported {
		return given, true, nil
	}
	switch name {
	case "salt":
		return Functions(v.env), true, nil
	case "grains":
		return v.env.Grains(), true, nil
	case "pillar":
		pillar, err := v.env.Pillar(v.ctx)
		return pillar, true, err
	case "opts":
		return v.config(), true, nil
	case "saltenv":
		return v.Saltenv, true, nil
	case "proxy":
		return value.NewDict(), v.isData, nil
	case "sls":
		return v.SLS, v.isData, nil
	case "slspath":
		return folderJoined(v.slsFile, "/"), v.isData, nil
	case "sls_path":
		return folderJoined(v.slsFile, "_"), v.isData, nil
	case "slsdotpath":
		return folderJoined(v.slsFile, "."), v.isData, nil
	case "slscolonpath":
		return folderJoined(v.slsFile, ":"), v.isData, nil
	}
	located := v.isData || v.file != ""
	switch name {
	case "tpldir":
		return v.folder(), located, nil
	case "tpldot":
		return folderJoined(v.file, "."), located, nil
	case "tplfile":
		return v.file, located, nil
	case "tplpath":
		return v.localPath(), located, nil
	}
	return nil, false, nil
}

func (v *variables) Names() []string {
	names := append(value.Texts(v.Context.Keys()), "salt", "grains", "pillar", "opts", "saltenv")
	if v.isData {
		names = append(names, "sls", "slspath", "sls_path", "slsdotpath", "slscolonpath", "tpldir", "tpldot", "tplfile", "tplpath")
	}
	return names
}

func (v *variables) config() *value.Dict {
	if v.opts.copied == nil {
		if v.opts.copied = v.env.Opts.Clone(); v.env.Test {
			v.opts.copied.Set("test", true)
		}
	}
	return v.opts.copied
}

func (v *variables) localPath() string {
	if v.Path == "" {
		return v.Name
	}
	if entry, err := v.Files.Stat(v.ctx, v.Saltenv, v.Path); err == nil && entry.Local != "" && v.Files != v.env.Files {
		return entry.Local
	}
	return filepath.Join(v.env.CacheDir, "files", v.Saltenv, v.Path)
}

// functions is the variable "salt", or one module of it, as in salt.cmd.
type functions struct {
	registry *function.Registry
	prefix   string
}

// Functions returns the value of the variable "salt".
func Functions(env *function.Env) value.Value { return &functions{registry: env.Registry} }

func (f *functions) Attribute(name string) (value.Value, bool) {
	name = f.prefix + name
	switch {
	case f.registry.HasFunction(name):
		return jinja.NewFunction(name, filters.SaltFunction(name)), true
	case name == "get":
		return jinja.NewFunction(name, f.get), true
	case name == "keys":
		return jinja.NewFunction(name, func(*jinja.Call) value.Value { return value.Strings(f.Names()) }), true
	}
	return &functions{f.registry, name + "."}, !strings.Contains(name, ".") && f.registry.HasModule(name)
}

func (f *functions) get(c *jinja.Call) value.Value {
	name, otherwise := c.Text("key"), c.Optional("default", nil)
	if found, ok := f.Attribute(name); ok {
		return found
	}
	return otherwise
}

func (f *functions) Missing(name string) string {
	_, err := f.registry.Function(f.prefix + name)
	return "'salt' has no such function: " + err.Error()
}

func (f *functions) Names() []string  { return f.registry.FunctionNames() }
func (f *functions) TypeName() string { return "salt" }
func (f *functions) Repr() string     { return "<Salt functions>" }
