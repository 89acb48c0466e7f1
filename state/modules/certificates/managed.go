package certificates

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

// managedFile is the arguments that the x509 states hand on to file.managed.
type managedFile struct {
	Name           localfs.Path `arg:"name,required" doc:"The file."`
	User           value.Value  `arg:"user" doc:"Its owner."`
	Group          value.Value  `arg:"group" doc:"Its group."`
	Mode           value.Value  `arg:"mode" doc:"Its mode; a private key's is 0400 by default."`
	Attrs          value.Value  `arg:"attrs" doc:"The letters that lsattr should show."`
	MakeDirs       value.Value  `arg:"makedirs" doc:"Make missing parents."`
	DirMode        value.Value  `arg:"dir_mode" doc:"Their mode."`
	Backup         value.Value  `arg:"backup" doc:"With 'minion', keep the old content in the cache."`
	Create         value.Value  `arg:"create" doc:"If False, do nothing where there is no file."`
	FollowSymlinks value.Value  `arg:"follow_symlinks" doc:"If False, replace a symlink."`
	CheckCmd       value.Value  `arg:"check_cmd" doc:"A command that must accept the new content."`
	TmpDir         value.Value  `arg:"tmp_dir" doc:"The folder for check_cmd's temporary file."`
	TmpExt         value.Value  `arg:"tmp_ext" doc:"The ending of that file's name."`
	SELinux        value.Value  `arg:"selinux" doc:"Its SELinux context."`
}

// givenArguments turns a struct of arguments back into the dict of those that were given.
func givenArguments(arguments any) *value.Dict {
	given, all := value.NewDict(), reflect.ValueOf(arguments)
	for _, field := range reflect.VisibleFields(all.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("arg"), ",")
		if v := all.FieldByIndex(field.Index); name != "" && !v.IsZero() {
			given.Set(name, value.From(v.Interface()))
		}
	}
	return given
}

// planFile plans the file with this content, or with the content that it has if that is nil.
func (m managedFile) planFile(ctx context.Context, env *function.Env, content []byte) (function.Plan, error) {
	arguments := givenArguments(m)
	arguments.Update(value.NewDict("show_changes", false, "replace", content != nil))
	if content != nil {
		arguments.Set("contents", value.Bytes(content))
	}
	return env.Registry.State("file.managed").Plan(ctx, env, arguments)
}

// plan is what the x509 states share. inspect adds to changes how an existing file falls short, and remake makes
// the new content.
func (m managedFile) plan(ctx context.Context, env *function.Env, noun string,
	inspect func(present material, changes *value.Dict) error, remake func(context.Context) (encoded, error),
) (function.Plan, error) {
	path, changes, verb := string(m.Name), value.NewDict(), "recreated"
	file, err := m.planFile(ctx, env, nil)
	if err != nil || file.Verdict == function.Failure {
		return file, err
	}
	data, err := os.ReadFile(path)
	_, notLink := os.Readlink(path)
	switch {
	case localfs.Absent(err) && m.Create == false:
		return file, nil
	case localfs.Absent(err):
		changes, verb, err = value.NewDict("created", path), "created", nil
	case notLink == nil && m.FollowSymlinks == false:
		changes.Set("replaced", path)
	case err == nil:
		err = inspect(inline(data), changes)
	}
	if err != nil {
		return function.Plan{}, err
	}
	subject := "The " + noun
	if changes.Len() == 0 && file.Apply != nil {
		return file, nil
	}
	if changes.Len() == 0 {
		return function.Unchanged("%s is in the correct state", subject), nil
	}
	would := subject + " would have been " + verb
	return function.Pending(would, changes, func(ctx context.Context) (function.Outcome, error) {
		made, err := remake(ctx)
		if err == nil {
			err = m.write(ctx, env, made.data)
		}
		if err != nil {
			return function.Outcome{}, err
		}
		return function.Done(subject+" has been "+verb, changes), nil
	}), nil
}

func (m managedFile) write(ctx context.Context, env *function.Env, content []byte) error {
	file, err := m.planFile(ctx, env, content)
	if err == nil && file.Apply != nil {
		file.Outcome, err = file.Apply(ctx)
	}
	if err == nil && file.Verdict == function.Failure {
		err = errors.New(file.Comment)
	}
	if err != nil {
		return fmt.Errorf("Could not write %s: %w", m.Name, err)
	}
	return nil
}

func planPEM(ctx context.Context, env *function.Env, a struct {
	managedFile
	pemText
}) (function.Plan, error) {
	entry, err := a.Text.pemEntry("")
	if err != nil {
		return function.Plan{}, err
	}
	return a.planFile(ctx, env, entry)
}
