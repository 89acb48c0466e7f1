package ini

import (
	"cmp"
	"context"

	"salt/state/function"
	"salt/state/value"
)

type named struct {
	File string `arg:"file_name,required" doc:"The file."`
}

type inSection struct {
	named
	Section string `arg:"section,required" doc:"The section, or None for above all sections."`
}

type sectionArgs struct {
	inSection
	separated
}

type optionArgs struct {
	inSection
	Option string `arg:"option,required" doc:"The key."`
	separated
}

func getAll(_ context.Context, _ *function.Env, a struct {
	named
	separated
},
) (*value.Dict, error) {
	d, err := load(a.File, a.separated)
	if err != nil {
		return nil, err
	}
	all := d.options("").Copy()
	for _, s := range d.sections[1:] {
		all.Set(s.name, d.options(s.name))
	}
	return all, nil
}

func getSection(_ context.Context, _ *function.Env, a sectionArgs) (*value.Dict, error) {
	d, err := load(a.File, a.separated)
	if err != nil {
		return nil, err
	}
	return d.options(a.Section), nil
}

func getOption(ctx context.Context, env *function.Env, a optionArgs) (value.Value, error) {
	options, err := getSection(ctx, env, sectionArgs{a.inSection, a.separated})
	return options.Get(a.Option), err
}

func setOptions(ctx context.Context, env *function.Env, a struct {
	named
	Sections *value.Dict `arg:"sections" doc:"Each section's options; a plain value is an option above all sections."`
	separated
},
) (*value.Dict, error) {
	d, err := load(a.File, a.separated)
	if err = cmp.Or(err, checkOptions(a.Sections, a.Separator)); err != nil {
		return nil, err
	}
	changes := d.update(a.Sections)
	if changes.Len() == 0 {
		return changes, nil
	}
	if err := d.check(); err != nil {
		return nil, err
	}
	return changes, d.save(ctx, env)
}

func removeOption(ctx context.Context, env *function.Env, a optionArgs) (value.Value, error) {
	d, err := load(a.File, a.separated)
	if err != nil || !d.options(a.Section).Has(a.Option) {
		return nil, err
	}
	before := d.options(a.Section).Get(a.Option)
	d.remove(a.Section, a.Option)
	return before, d.save(ctx, env)
}

func removeSection(ctx context.Context, env *function.Env, a sectionArgs) (value.Value, error) {
	d, err := load(a.File, a.separated)
	if err != nil || a.Section == "" || d.options(a.Section) == nil {
		return nil, err
	}
	before := d.options(a.Section)
	d.removeSection(a.Section)
	return before, d.save(ctx, env)
}
