package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/regex"
	"salt/state/value"
)

type block struct {
	Start   string `arg:"marker_start" default:"#-- start managed zone --" doc:"Text in the line that opens the block."`
	End     string `arg:"marker_end" default:"#-- end managed zone --" doc:"Text in the line that closes it."`
	Content string `arg:"content" doc:"What goes between them."`
	Append  bool   `arg:"append_if_not_found" doc:"Without markers, add the block at the end."`
	Prepend bool   `arg:"prepend_if_not_found" doc:"Without markers, add the block at the start."`
	reportArgs
	Newline *bool  `arg:"append_newline,keyword" doc:"Put a newline after the content; by default the state does if it lacks one."`
	Before  string `arg:"insert_before_match,keyword" doc:"Without markers, add the block before the first line that this regex finds."`
	After   string `arg:"insert_after_match,keyword" doc:"Without markers, add the block after that line."`
}

var errNoMarkers = errors.New("Cannot edit marked block. Markers were not found in file.")

func (b *block) apply(ctx context.Context, text string) (string, error) {
	if ways := slices.DeleteFunc([]bool{b.Append, b.Prepend, b.Before != "", b.After != ""}, func(set bool) bool { return !set }); len(ways) > 1 {
		return "", errors.New("Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match is permitted")
	}
	if b.Start == "" || b.End == "" {
		return "", errors.New("The markers must not be empty")
	}
	end := localfs.LineEnd(text)
	body := strings.ReplaceAll(strings.ReplaceAll(b.Content, "\r\n", "\n"), "\n", end)
	if *cmp.Or(b.Newline, new(!strings.HasSuffix(body, "\n"))) {
		body += end
	}
	var out strings.Builder
	inside, found := false, false
	for line := range strings.Lines(text) {
		if at := strings.Index(line, b.End); inside && at >= 0 && (b.Start == b.End || !strings.Contains(line, b.Start) || strings.Contains(b.End, b.Start)) {
			out.WriteString(body + line[at:])
			inside, found = false, true
		} else if !inside {
			out.WriteString(line)
			inside = strings.Contains(line, b.Start)
		} else if strings.Contains(line, b.Start) {
			return "", errors.New("Unterminated marked block. marker_start was found again before marker_end.")
		}
	}
	if inside {
		return "", errors.New("Unterminated marked block. End of file reached before marker_end.")
	}
	if found {
		return out.String(), nil
	}
	return b.insert(ctx, text, b.Start+end+body+b.End+end)
}

func (b *block) insert(ctx context.Context, text, whole string) (string, error) {
	switch {
	case b.Prepend:
		return whole + text, nil
	case b.Append:
		return localfs.Terminated(text) + whole, nil
	case b.Before+b.After == "":
		return "", errNoMarkers
	}
	pattern, err := regex.Compile(b.Before+b.After, 0)
	if err != nil {
		return "", err
	}
	pattern, offset := pattern.Within(ctx), 0
	for line := range strings.Lines(text) {
		match, err := pattern.Search(chomp(line) + "\n")
		if match == nil && err == nil || b.After != "" {
			offset += len(line)
		}
		if match != nil || err != nil {
			return localfs.Terminated(text[:offset]) + whole + text[offset:], err
		}
	}
	return "", errNoMarkers
}

func planBlock(ctx context.Context, env *function.Env, a struct {
	nameArg
	block
	textSources
},
) (function.Plan, error) {
	d, err := a.document()
	if err != nil {
		return function.Plan{}, err
	}
	lines := append([]string{a.Content}, accumulatedLines(env, string(a.Name))...)
	for len(lines) > 0 && lines[0] == "" {
		lines = lines[1:]
	}
	a.Content = strings.Join(lines, "\n")
	texts, err := a.texts(ctx, env)
	if err != nil {
		return function.Plan{}, err
	}
	a.Content += strings.Join(texts, "")
	text, err := a.apply(ctx, d.text)
	if err != nil {
		return function.Plan{}, fmt.Errorf("Encountered error managing block: %w", err)
	}
	return a.plan(env, d, text, "Changes would be made"), nil
}

func blockReplace(ctx context.Context, env *function.Env, a struct {
	onePath
	block
	DryRun bool `arg:"dry_run,keyword" doc:"Change nothing."`
},
) (value.Value, error) {
	d, err := openDocument(string(a.Path))
	if err != nil {
		return nil, err
	}
	a.Newline = cmp.Or(a.Newline, new(false))
	text, err := a.apply(ctx, d.text)
	if err != nil {
		return nil, err
	}
	return a.perform(ctx, env, d, text, a.DryRun)
}
