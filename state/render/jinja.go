package render

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/jinja"
	"salt/state/jinja/syntax"
	"salt/state/render/filters"
	"salt/state/source"
)

type jinjaEnvironment struct {
	syntax.Options
	Autoescape bool `arg:"autoescape"`
}

type jinjaSettings struct {
	Files        jinjaEnvironment `arg:"jinja_env"`
	SLS          jinjaEnvironment `arg:"jinja_sls_env"`
	TrimBlocks   bool             `arg:"jinja_trim_blocks"`
	LstripBlocks bool             `arg:"jinja_lstrip_blocks"`
}

// maxNesting bounds renders that start others through a function such as slsutil.renderer.
const maxNesting = 20

type nestingKey struct{}

func (r *rendering) jinja() error {
	text, err := r.input("jinja")
	if err != nil {
		return err
	}
	configured, err := function.Settings[jinjaSettings](r.env.Host)
	if err != nil {
		return err
	}
	chosen := configured.Files
	if r.SLS != "" {
		chosen = configured.SLS
	}
	chosen.TrimBlocks = chosen.TrimBlocks || configured.TrimBlocks
	chosen.LstripBlocks = chosen.LstripBlocks || configured.LstripBlocks
	nesting, _ := r.ctx.Value(nestingKey{}).(int)
	if nesting >= maxNesting {
		return r.faultf("templates render each other more than the limit of %d deep", maxNesting)
	}
	template, err := cacheOf(r.env.Host).template(r.Name, text, chosen.Options)
	if err != nil {
		return templateFault(err)
	}
	// Jinja drops a template's last newline, and Salt puts it back.
	ending := ""
	if strings.HasSuffix(text, "\n") || strings.HasSuffix(text, "\r") {
		ending = "\n"
	}
	variables := r.variables()
	r.doc.text, err = jinja.Environment{
		Library:        filters.Library(),
		Loader:         &loader{rendering: r, options: chosen.Options, main: variables, folder: variables.folder()},
		AllowUndefined: r.AllowUndefined || r.Lenient,
		Autoescape:     chosen.Autoescape,
		Ending:         ending,
		// Lines are needed to place a fault in data, which a plain file has only if it loads or imports some.
		TrackLines: r.isData || bytes.Contains(r.Text, []byte("load")) || bytes.Contains(r.Text, []byte("import")),
	}.Render(filters.WithEnv(context.WithValue(r.ctx, nestingKey{}, nesting+1), r.env), template, variables)
	if err != nil {
		return templateFault(err)
	}

	r.doc.Value = r.doc.text.Text
	return nil
}

// loader reads one render's imports from the file server.
type loader struct {
	*rendering
	options syntax.Options
	main    *variables
	// folder is where Salt looks for a relative name: that of the file last loaded by a full one.
	folder string
	loaded map[string]*jinja.Template
}

func (l *loader) Load(name string, from *jinja.Template) (*jinja.Template, jinja.Variables, error) {
	name = strings.TrimPrefix(name, "salt://")
	relative := strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../")
	candidates := []string{strings.TrimLeft(name, "/")}
	if relative {
		own := from.Name()
		if own == l.Name {
			own = cmp.Or(l.Path, own)
		}
		candidates = []string{path.Join(l.folder, name), path.Join(path.Dir(own), name)}
	}
	if path.IsAbs(name) {
		candidates = append(candidates, l.Files.ServedNames(l.Saltenv, name)...)
	}
	for _, candidate := range candidates {
		template, fresh, err := l.read(candidate)
		if errors.Is(err, files.ErrNotFound) {
			continue
		}
		imported := *l.main
		if imported.file = candidate; fresh && !relative {
			l.folder = path.Dir(candidate)
		}
		return template, &imported, err
	}
	return nil, nil, fmt.Errorf("%w: '%s' is not in the saltenv '%s'", jinja.ErrNotFound, name, l.Saltenv)
}

func (l *loader) read(name string) (template *jinja.Template, fresh bool, err error) {
	if template := l.loaded[name]; template != nil {
		return template, false, nil
	}
	if _, inside := files.CleanPath(name); !inside {
		return nil, false, files.ErrNotFound
	}
	data, err := l.Files.Read(l.ctx, l.Saltenv, name)
	if err != nil {
		return nil, false, err
	}
	if template, err = cacheOf(l.env.Host).template(name, source.Decode(data), l.options); err != nil {
		return nil, false, err
	}
	if l.loaded == nil {
		l.loaded = map[string]*jinja.Template{}
	}
	l.loaded[name] = template
	return template, true, nil
}
