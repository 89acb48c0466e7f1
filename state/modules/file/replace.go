package file

import (
	"context"
	"errors"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/regex"
	"salt/state/value"
)

type substitution struct {
	Pattern  string      `arg:"pattern,required" doc:"A Python regex."`
	Repl     string      `arg:"repl,required" doc:"What replaces each match; \\1 and \\g<name> stand for groups."`
	Count    int         `arg:"count" doc:"The most matches to replace; 0 means all."`
	Flags    regex.Flags `arg:"flags" default:"8" doc:"A list of names such as IGNORECASE, or a number, in place of MULTILINE."`
	Bufsize  value.Value `arg:"bufsize" doc:"Has no effect: the whole file is always searched."`
	Append   bool        `arg:"append_if_not_found" doc:"Without a match, add a last line."`
	Prepend  bool        `arg:"prepend_if_not_found" doc:"Without a match, add a first line."`
	Fallback *string     `arg:"not_found_content" doc:"That line; by default repl."`
	reportArgs
	IgnoreMissing bool `arg:"ignore_if_missing,keyword" doc:"Succeed if there is no such file."`
	Literal       bool `arg:"backslash_literal,keyword" doc:"A backslash in repl is just a backslash."`
}

// compileForFile gives \w and the like their meaning on bytes, which is how Salt searches a file.
func compileForFile(pattern string, flags regex.Flags) (*regex.Pattern, error) {
	return regex.Compile(pattern, flags&^regex.Unicode|regex.ASCII)
}

func (s *substitution) apply(ctx context.Context, text string) (string, error) {
	if s.Append && s.Prepend {
		return "", errors.New("Only one of append and prepend_if_not_found is permitted")
	}
	pattern, err := compileForFile(s.Pattern, s.Flags)
	if err != nil {
		return "", err
	}
	template, line := s.Repl, s.Repl
	if s.Literal {
		template = strings.ReplaceAll(template, `\`, `\\`)
	}
	if s.Fallback != nil {
		line = *s.Fallback
	}
	replaced, count, err := pattern.Within(ctx).Sub(template, text, max(s.Count, 0))
	if err != nil || count > 0 || !s.Append && !s.Prepend {
		return replaced, err
	}
	end := localfs.LineEnd(text)
	if strings.Contains("\n"+joinLines(linesOf(text), "\n"), "\n"+joinLines(linesOf(line+"\n"), "\n")) {
		return text, nil
	}
	if s.Prepend {
		return line + end + text, nil
	}
	return localfs.Terminated(text) + line + end, nil
}

func planReplace(ctx context.Context, env *function.Env, a struct {
	nameArg
	substitution
},
) (function.Plan, error) {
	d, err := a.document()
	if notFound(err) && a.IgnoreMissing {
		return function.Unchanged("No changes needed to be made"), nil
	} else if err != nil {
		return function.Plan{}, err
	}
	text, err := a.apply(ctx, d.text)
	if err != nil {
		return function.Plan{}, err
	}
	return a.plan(env, d, text, "Changes would have been made"), nil
}

func replace(ctx context.Context, env *function.Env, a struct {
	onePath
	substitution
	DryRun        bool `arg:"dry_run,keyword" doc:"Change nothing."`
	SearchOnly    bool `arg:"search_only,keyword" doc:"Only report whether the pattern is found."`
	PreserveInode bool `arg:"preserve_inode,keyword" doc:"Has no effect: hard links always see the change."`
},
) (value.Value, error) {
	if a.SearchOnly {
		return search(ctx, env, searchArgs{onePath: a.onePath, Pattern: a.Pattern, Flags: a.Flags, IgnoreMissing: a.IgnoreMissing})
	}
	d, err := openDocument(string(a.Path))
	if notFound(err) && a.IgnoreMissing {
		return false, nil
	} else if err != nil {
		return nil, err
	}
	text, err := a.apply(ctx, d.text)
	if err != nil {
		return nil, err
	}
	return a.perform(ctx, env, d, text, a.DryRun)
}

type searchArgs struct {
	onePath
	Pattern       string      `arg:"pattern,required" doc:"A Python regex."`
	Flags         regex.Flags `arg:"flags" default:"8" doc:"As for file.replace."`
	Bufsize       value.Value `arg:"bufsize" doc:"Has no effect: the whole file is always searched."`
	IgnoreMissing bool        `arg:"ignore_if_missing" doc:"Return False if there is no such file."`
	Multiline     bool        `arg:"multiline" doc:"Add MULTILINE to the flags."`
}

func search(_ context.Context, _ *function.Env, a searchArgs) (bool, error) {
	d, err := openDocument(string(a.Path))
	if notFound(err) && a.IgnoreMissing {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if a.Multiline {
		a.Flags |= regex.Multiline
	}
	pattern, err := compileForFile(a.Pattern, a.Flags)
	if err != nil {
		return false, err
	}
	match, err := pattern.Search(d.text)
	return match != nil, err
}
