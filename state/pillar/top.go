package pillar

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/files"
	"salt/state/match"
	"salt/state/merge"
	"salt/state/value"
)

// assignment is the files that a minion gets from one environment.
type assignment struct {
	saltenv string
	names   []string
}

// rule is one target of a top file.
type rule struct {
	Kind          string `arg:"match" default:"compound"`
	Order         int    `arg:"order"`
	IgnoreMissing bool   `arg:"ignore_missing"`

	target value.Value
	names  []string
}

const topFailed = "Rendering Primary Top file failed"

// assignments reads the top files and matches the minion against them.
func (t *tree) assignments() []assignment {
	merged := value.NewDict()
	for _, saltenv := range t.environments {
		if t.Pillarenv != "" && saltenv != t.Pillarenv ||
			t.Pillarenv == "" && t.strategy == merge.None && saltenv != cmp.Or(t.request.Saltenv, "base") {
			continue
		}
		if err := t.readTop(merged, saltenv); err != nil {
			t.conceal(topFailed, err)
		}
	}
	var all []assignment
	for key := range merged.All() {
		if saltenv := value.Str(key); t.Pillarenv == "" || saltenv == t.Pillarenv {
			names, err := t.matching(saltenv, merged.Dict(key))
			if err != nil {
				t.conceal(topFailed, err)
			} else if len(names) > 0 {
				all = append(all, assignment{saltenv, names})
			}
		}
	}
	return all
}

// readTop adds one environment's top file, and those that it includes, to merged.
func (t *tree) readTop(merged *value.Dict, saltenv string) error {
	path := strings.TrimLeft(strings.TrimPrefix(t.TopFile, "salt://"), "/")
	text, err := t.files.Read(t.ctx, saltenv, path)
	if errors.Is(err, files.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	includes, err := t.mergeTop(merged, saltenv, path, text)
	for i := 0; i < len(includes) && err == nil; i++ {
		if path, text, err = t.files.ReadSLS(t.ctx, saltenv, includes[i]); err == nil {
			_, err = t.mergeTop(merged, saltenv, path, text)
		} else if errors.Is(err, files.ErrNotFound) {
			err = nil
		}
	}
	return err
}

func (t *tree) mergeTop(merged *value.Dict, saltenv, path string, text []byte) (includes []string, err error) {
	rendered, err := t.render(saltenv, "", path, text, nil)
	if err != nil {
		return nil, err
	}
	top, ok := rendered.(*value.Dict)
	if !ok {
		return nil, fmt.Errorf("%s: a top file must map environments to targets", path)
	}
	for name, targets := range top.All() {
		if name == "include" {
			includes = value.Texts(value.Listify(targets))
			continue
		}
		if _, ok := targets.(*value.Dict); !ok && targets != nil {
			return nil, fmt.Errorf("%s: the environment '%s' must map targets to lists of files", path, value.Str(name))
		}
		if !merged.Has(name) {
			merged.Set(name, value.NewDict())
		}
		merged.Dict(name).Update(top.Dict(name))
	}
	return includes, nil
}

func readRule(target, body value.Value) (rule, error) {
	r, options := rule{target: target}, value.NewDict()
	for _, item := range value.Listify(body) {
		if option, ok := item.(*value.Dict); ok {
			options.Update(option)
		} else if name, ok := item.(string); ok {
			r.names = append(r.names, name)
		}
	}
	return r, bind.Settings(&r, options)
}

func (t *tree) matching(saltenv string, targets *value.Dict) ([]string, error) {
	visible, _ := t.Env.Pillar(t.ctx) // set when the compilation began
	minion := match.Minion{ID: t.Env.ID, Grains: t.Env.GrainSource.All, Pillar: func() *value.Dict { return visible }}
	var matched []rule
	for target, body := range targets.All() {
		r, err := readRule(value.Str(target), body)
		var compiled *match.Target
		if err == nil {
			compiled, err = match.Compile(r.Kind, r.target, match.Options{Nodegroups: t.Nodegroups, UnknownGroup: func(err error) {
				t.Env.Log.Warn(fmt.Sprintf("%s: in the target '%s': %v", t.TopFile, value.Str(target), err))
			}})
		}
		var matches bool
		if err == nil {
			matches, err = compiled.Test(minion)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: the target '%s': %w", t.TopFile, value.Str(target), err)
		}
		for _, name := range r.names {
			t.optional[fileKey{saltenv, name}] = r.IgnoreMissing || t.optional[fileKey{saltenv, name}]
		}
		if matches {
			matched = append(matched, r)
		}
	}
	slices.SortStableFunc(matched, func(a, b rule) int { return cmp.Compare(a.Order, b.Order) })
	var names []string
	for _, r := range matched {
		for _, name := range r.names {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}
