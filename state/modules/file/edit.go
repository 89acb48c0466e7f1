package file

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"salt/state/bind"
	"salt/state/fetch"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/value"
)

const byteOrderMark = "\ufeff"

// document is a text file that is being edited.
type document struct {
	path string // with symlinks followed
	mark string // its byte order mark, which edits do not see
	text string
}

func openDocument(path string) (document, error) {
	d := document{path: localfs.RealPath(path)}
	text, err := localfs.ReadText(d.path)
	if localfs.Absent(err) {
		return d, &need.Error{Kind: need.Path, Name: path, Err: notFoundError(path)}
	} else if err == nil && !localfs.IsText(text) {
		return d, fmt.Errorf("Cannot perform string replacements on a binary file: %s", d.path)
	}
	if d.text = strings.TrimPrefix(text, byteOrderMark); len(d.text) != len(text) {
		d.mark = byteOrderMark
	}
	return d, err
}

type notFoundError string

func (e notFoundError) Error() string { return string(e) + ": file not found" }

func notFound(err error) bool {
	_, is := errors.AsType[notFoundError](err)
	return is
}

func (n nameArg) document() (document, error) {
	name, err := n.absolute()
	if err != nil {
		return document{}, err
	}
	return openDocument(name)
}

// save writes text, after copying the file to its name plus backupSuffix if there is one.
func (d document) save(ctx context.Context, env *function.Env, text string, backupSuffix bind.TextOrFalse) error {
	if backupSuffix != "" {
		if err := duplicate(ctx, env, d.path, d.path+string(backupSuffix)); err != nil {
			return fmt.Errorf("Unable to create the backup file of %s: %w", d.path, err)
		}
	}
	return localfs.Rewrite(ctx, env, d.path, d.mark+text)
}

// plan returns a plan that saves text and then reports done.
func (d document) plan(env *function.Env, text string, backupSuffix bind.TextOrFalse, predicted, done function.Outcome) function.Plan {
	return function.Pending(predicted.Comment, predicted.Changes, func(ctx context.Context) (function.Outcome, error) {
		if err := d.save(ctx, env, text, backupSuffix); err != nil {
			return function.Outcome{}, err
		}
		return done, nil
	})
}

// reportArgs is the arguments of an edit that keeps a backup and shows a diff.
type reportArgs struct {
	Backup      bind.TextOrFalse `arg:"backup,keyword" default:".bak" doc:"The ending of a copy of the old file, or False for none."`
	ShowChanges bool             `arg:"show_changes,keyword" default:"true" doc:"Report a diff."`
}

// shown is what an edit returns: its diff, or only whether there is one.
func (r reportArgs) shown(d document, text string) value.Value {
	if !r.ShowChanges {
		return text != d.text
	}
	return localfs.Diff(d.text, text)
}

func (r reportArgs) plan(env *function.Env, d document, text, pending string) function.Plan {
	if text == d.text {
		return function.Unchanged("No changes needed to be made")
	}
	changes := value.NewDict("diff", r.shown(d, text))
	return d.plan(env, text, r.Backup, function.Done(pending, changes), function.Done("Changes were made", changes))
}

// perform is plan for an execution function.
func (r reportArgs) perform(ctx context.Context, env *function.Env, d document, text string, dryRun bool) (value.Value, error) {
	if text == d.text || dryRun {
		return r.shown(d, text), nil
	}
	return r.shown(d, text), d.save(ctx, env, text, r.Backup)
}

// linesOf splits text into lines without their ends.
func linesOf(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, chomp(line))
	}
	return lines
}

func chomp(line string) string { return strings.TrimRight(line, "\r\n") }

// joinLines ends each of lines with end.
func joinLines(lines []string, end string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, end) + end
}

// textSources is the arguments that take an edit's text from templates.
type textSources struct {
	Source   bind.TextOrFalse `arg:"source" doc:"A file to take the text from."`
	Hash     bind.TextOrFalse `arg:"source_hash" doc:"Its hash, if it is not salt://."`
	Sources  []string         `arg:"sources" doc:"Several such files."`
	Hashes   []string         `arg:"source_hashes" doc:"Their hashes."`
	Template bind.TextOrFalse `arg:"template" default:"jinja" doc:"The engine to render them with."`
	fetch.Variables
}

func (s textSources) texts(ctx context.Context, env *function.Env) (texts []string, err error) {
	switch {
	case s.Source != "" && len(s.Sources) > 0:
		return nil, errors.New("source and sources are mutually exclusive")
	case s.Hash != "" && len(s.Hashes) > 0:
		return nil, errors.New("source_hash and source_hashes are mutually exclusive")
	case s.Source != "":
		s.Sources, s.Hashes = []string{string(s.Source)}, []string{string(s.Hash)}
	}
	for i, url := range s.Sources {
		choice := files.Choice{URL: url}
		if i < len(s.Hashes) {
			choice.Hash = s.Hashes[i]
		}
		verification := fetch.Verification{VerifySSL: true, UseETag: true} // these states have never needed a hash
		from, err := verification.Resolve(ctx, env, files.Choices{Sources: []files.Choice{choice}}, env.SaltenvOr(""), "")
		if err != nil {
			return nil, err
		}
		text, err := readSource(ctx, env, from, s.Template, s.Variables)
		if err != nil {
			return nil, fmt.Errorf("Failed to load template file %s: %w", from.Location, err)
		}
		texts = append(texts, text)
	}
	return texts, nil
}

func readSource(ctx context.Context, env *function.Env, from fetch.Source, engine bind.TextOrFalse, variables fetch.Variables) (string, error) {
	if err := errors.Join(variables.Check(), from.VerifyLocal()); err != nil {
		return "", from.Explain(err)
	}
	data, err := env.Files.FetchAll(ctx, from.Location, from.Download)
	if err != nil || engine == "" {
		return string(data), from.Explain(err)
	}
	return fetch.Render(ctx, env, from.Location, data, string(engine), variables.Over(nil))
}
