package file

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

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
func (a *addition) lacking(has func(text, chunk string) bool) (lines []string) {
	for _, chunk := range a.chunks {
		if !has(a.text, chunk) {
			lines = append(lines, linesOf(chunk)...)
		}
	}
	return lines
}

// hasLoosely reports whether some run of whole lines of text is chunk, if white space between chunk's words is ignored.
func hasLoosely(text, chunk string) bool {
	words := strings.Fields(chunk)
	for rest := text; ; {
		remainder, matched := rest, true
		for _, word := range words {
			if remainder, matched = strings.CutPrefix(strings.TrimLeftFunc(remainder, unicode.IsSpace), word); !matched {
				break
			}
		}
		if remainder = strings.TrimLeft(remainder, " \t\r"); matched && (len(words) == 0 || remainder == "" || remainder[0] == '\n') {
			return true
		}
		var more bool
		if _, rest, more = strings.Cut(strings.TrimLeftFunc(rest, unicode.IsSpace), "\n"); !more {
			return false
		}
	}
}

func hasExactly(text, chunk string) bool {
	return strings.Contains(joinLines(linesOf(text), "\n"), strings.Join(linesOf(chunk), "\n"))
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
	has := hasExactly
	if a.Loose {
		has = hasLoosely
	}
	lines := add.lacking(has)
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
	lines := add.lacking(func(text, chunk string) bool { return !a.Header && hasLoosely(text, chunk) })
	if top := linesOf(add.text); a.Header && slices.Equal(top[:min(len(top), len(lines))], lines) {
		lines = nil
	}
	return add.plan(env, joinLines(lines, localfs.LineEnd(add.text))+add.text, "Prepended", len(lines)), nil
}
