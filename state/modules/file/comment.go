package file

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/regex"
	"salt/state/value"
)

type commenting struct {
	Regex  string           `arg:"regex,required" doc:"A regex for the start of the lines, without their comment character."`
	Char   string           `arg:"char" default:"#" doc:"What starts a comment."`
	Backup bind.TextOrFalse `arg:"backup" default:".bak" doc:"The ending of a copy of the old file, or False for none."`
}

// toggled is the result of commenting or uncommenting.
type toggled struct {
	text          string
	before, after []string // the lines that changed
	already       bool     // some line was as it should be
}

func (c commenting) toggle(ctx context.Context, text string, comment bool) (t toggled, err error) {
	if c.Char == "" {
		return t, errors.New("'char' must not be empty")
	}
	pattern, err := regex.Compile(c.Regex, 0)
	if err != nil {
		return t, err
	}
	pattern = pattern.Within(ctx)
	matches := func(line string) bool {
		if err != nil {
			return false // else each further line could take the whole time limit too
		}
		match, matchErr := pattern.Match(chomp(line) + "\n")
		err = cmp.Or(err, matchErr)
		return match != nil
	}
	loosely := func(line string) bool { return matches(line) || matches(strings.TrimLeft(line, " \t")) }
	var out strings.Builder
	for line := range strings.Lines(text) {
		trimmed := strings.TrimLeft(line, " \t")
		rest, commented := strings.CutPrefix(trimmed, c.Char)
		edited := line
		switch {
		case comment && commented:
			t.already = t.already || loosely(rest)
		case comment && matches(line):
			edited = c.Char + line
		case !comment && commented && loosely(rest):
			for strings.HasPrefix(rest, c.Char) {
				rest = rest[len(c.Char):]
			}
			edited = line[:len(line)-len(trimmed)] + rest
		case !comment && !commented:
			t.already = t.already || loosely(line)
		}
		if out.WriteString(edited); edited != line {
			t.before, t.after = append(t.before, line), append(t.after, edited)
		}
	}
	t.text = out.String()
	return t, err
}

func (c commenting) plan(ctx context.Context, env *function.Env, name nameArg, comment, ignoreMissing bool) (function.Plan, error) {
	d, err := name.document()
	if err != nil {
		return function.Plan{}, err
	}
	t, err := c.toggle(ctx, d.text, comment)
	already, done, shown := "Pattern already uncommented", "Uncommented lines successfully", c.Regex
	if comment {
		already, done, shown = "Pattern already commented", "Commented lines successfully", strings.TrimSuffix(strings.TrimPrefix(c.Regex, "^"), "$")
	}
	switch {
	case err != nil:
		return function.Plan{}, err
	case t.text != d.text:
		predicted := function.Done("File "+string(name.Name)+" is set to be updated", value.NewDict(string(name.Name), "updated"))
		return d.plan(env, t.text, c.Backup, predicted, function.Done(done, value.NewDict("diff", localfs.Diff(d.text, t.text)))), nil
	case t.already:
		return function.Unchanged("%s", already), nil
	case ignoreMissing:
		return function.Unchanged("Pattern not found and ignore_missing set to True"), nil
	}
	return function.Refused("%s: Pattern not found", shown), nil
}

func planComment(ctx context.Context, env *function.Env, a struct {
	nameArg
	commenting
	IgnoreMissing bool `arg:"ignore_missing" doc:"Succeed if no line matches."`
},
) (function.Plan, error) {
	return a.plan(ctx, env, a.nameArg, true, a.IgnoreMissing)
}

func planUncomment(ctx context.Context, env *function.Env, a struct {
	nameArg
	commenting
},
) (function.Plan, error) {
	return a.plan(ctx, env, a.nameArg, false, false)
}

type commentArgs struct {
	onePath
	commenting
}

// perform returns a diff of just the changed lines, or False.
func (a commentArgs) perform(ctx context.Context, env *function.Env, comment bool) (value.Value, error) {
	d, err := openDocument(string(a.Path))
	if err != nil {
		return nil, err
	}
	t, err := a.toggle(ctx, d.text, comment)
	if err != nil || t.text == d.text {
		return false, err
	}
	return localfs.Diff(strings.Join(t.before, ""), strings.Join(t.after, "")), d.save(ctx, env, t.text, a.Backup)
}
