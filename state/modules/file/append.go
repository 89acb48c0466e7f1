package file

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

type additionArgs struct {
	nameArg
	Text     value.Value `arg:"text" doc:"A text, or a list of them."`
	MakeDirs bool        `arg:"makedirs" doc:"Make missing parents."`
	textSources
}

// addition is a file, which may be missing, and the texts that it should have.
type addition struct {
	additionArgs
	document
	missing bool
	chunks  []string
}

func (a additionArgs) open(ctx context.Context, env *function.Env) (add addition, err error) {
	add.additionArgs = a
	if add.chunks, err = a.texts(ctx, env); err != nil {
		return add, err
	}
	if add.chunks == nil && a.Text == nil {
		return add, errors.New("No text found to add; give 'text', 'source' or 'sources'")
	} else if add.chunks == nil {
		add.chunks = value.Texts(value.Listify(a.Text))
	}
	add.document, err = a.nameArg.document()
	if add.missing = notFound(err); add.missing {
		err = nil
	}
	return add, err
}

// lacking returns the lines of the chunks that the file does not have.
func (a *addition) lacking(has func(chunk string) bool) (lines []string) {
	for _, chunk := range a.chunks {
		if !has(chunk) {
			lines = append(lines, linesOf(chunk)...)
		}
	}
	return lines
}

func (a *addition) plan(env *function.Env, text, verb string, count int) function.Plan {
	if count == 0 && !a.missing {
		return function.Unchanged("File %s is in correct state", a.Name)
	}
	done := function.Done(fmt.Sprintf("%s %d lines", verb, count), value.NewDict("diff", localfs.Diff(localfs.Terminated(a.text), localfs.Terminated(text))))
	if !a.missing {
		return a.document.plan(env, text, "", function.Done(fmt.Sprintf("File %s is set to be updated", a.Name), done.Changes), done)
	}
	return function.Pending(fmt.Sprintf("File %s is set to be created", a.Name), value.NewDict("new", string(a.Name)),
		func(ctx context.Context) (function.Outcome, error) {
			err := ensureParent(env, a.path, a.MakeDirs, localfs.Perms{}, notFoundError(a.Name).Error())
			if err == nil {
				err = a.save(ctx, env, text, "")
			}
			if err != nil {
				return function.Outcome{}, err
			}
			return done, nil
		})
}

func planAppend(ctx context.Context, env *function.Env, a struct {
	additionArgs
	Loose bool `arg:"ignore_whitespace" default:"true" doc:"Count the text as present whatever its white space."`
},
) (function.Plan, error) {
	add, err := a.open(ctx, env)
	if err != nil {
		return function.Plan{}, err
	}
	has := exactly
	if a.Loose {
		has = loosely
	}
	lines := add.lacking(has(add.text, len(add.chunks)))
	return add.plan(env, localfs.Terminated(add.text)+joinLines(lines, localfs.LineEnd(add.text)), "Appended", len(lines)), nil
}

func planPrepend(ctx context.Context, env *function.Env, a struct {
	additionArgs
	Header bool `arg:"header" doc:"The text must be at the very top, even if it is also elsewhere."`
},
) (function.Plan, error) {
	add, err := a.open(ctx, env)
	if err != nil {
		return function.Plan{}, err
	}
	has := loosely(add.text, len(add.chunks))
	lines := add.lacking(func(chunk string) bool { return !a.Header && has(chunk) })
	if top := linesOf(add.text); a.Header && slices.Equal(top[:min(len(top), len(lines))], lines) {
		lines = nil
	}
	return add.plan(env, joinLines(lines, localfs.LineEnd(add.text))+add.text, "Prepended", len(lines)), nil
}
