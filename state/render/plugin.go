package render

import (
	"errors"
	"fmt"
	"path"

	"salt/state/extension"
	"salt/state/function"
	"salt/state/value"
)

// plugin returns the stage of a tree's own renderer or of Python Salt's, or nil if a built-in one is to be used.
func (r *rendering) plugin(name, words string, builtIn bool) func() error {
	// Looking in the tree's folder for each of a run's thousands of templates would show.
	plugin, _ := function.Remember(r.env.Memo, pluginKey{name, r.env.Registry}, func() (*extension.Plugin, error) {
		return extension.Find(r.env.Host, extension.Renderers, name, builtIn), nil
	})
	if plugin == nil {
		return nil
	}
	return func() (err error) {
		if r.env.Inert {
			return r.faultf("the renderer '%s' is Python, so it is %w", name, function.ErrInert)
		}
		kwargs := r.Context.Copy()
		if r.isData {
			kwargs.Update(value.NewDict("tplfile", r.Path, "tpldir", path.Dir(r.Path)))
		} else {
			kwargs = value.NewDict("context", kwargs)
		}
		kwargs.Set("tmplpath", r.variables().localPath())
		if words != "" {
			kwargs.Set("argline", words)
		}
		r.doc.loaded = nil
		r.doc.Value, err = plugin.Call(r.ctx, r.env, "render", []value.Value{r.doc.Value, r.Saltenv, r.SLS}, kwargs)
		if errors.Is(err, extension.ErrNoModule) {
			err = fmt.Errorf("there is no renderer '%s', here or in Python Salt", name)
		}
		if err != nil {
			return r.faultf("%w", err)
		}
		return nil
	}
}

// pluginKey has the registry, since a sync in the middle of a job replaces that.
type pluginKey struct {
	name     string
	registry *function.Registry
}
