package render

import (
	"salt/state/extension"
	"salt/state/value"
)

// python runs the file's run(). Its faults are positioned as they come.
func (r *rendering) python() error {
	text, err := r.input("py")
	if err != nil {
		return err
	}
	given := value.NewDict("saltenv", r.Saltenv, "__env__", r.Saltenv, "sls", r.SLS, "__sls__", r.SLS, "tmplpath", r.variables().localPath())
	given.Update(r.Context)
	if !given.Has("context") {
		given.Set("context", r.Context.Copy())
	}
	r.doc.Value, err = extension.Render(r.ctx, r.env, r.Name, text, given)
	return err
}
