package file

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/cmd"
	"salt/state/proc"
	"salt/state/regex"
	"salt/state/value"
)

func editFunctions() []function.Function {
	toggle := func(comment bool) func(context.Context, *function.Env, commentArgs) (value.Value, error) {
		return func(ctx context.Context, env *function.Env, a commentArgs) (value.Value, error) {
			return a.perform(ctx, env, comment)
		}
	}
	return []function.Function{
		function.Define("write", "Replace a file's content with lines.", write),
		function.Define("append", "Add lines to the end of a file.", appendLines),
		function.Define("prepend", "Add lines to the start of a file.", prependLines),
		function.Define("replace", "Replace what a regex matches in a file, and return a diff.", replace),
		function.Define("line", "Insert, replace or delete one line of a file.", line),
		function.Define("blockreplace", "Replace the text between two markers in a file.", blockReplace),
		function.Define("comment", "Comment out the lines that match a regex.", toggle(true)),
		function.Define("uncomment", "Uncomment the lines that match a regex.", toggle(false)),
		function.Query("search", "Report whether a regex is found in a file.", search),
		function.Query("contains", "Report whether a file holds a text.", containsText),
		function.Query("contains_regex", "Report whether a regex is found in any line of a file.", containsRegex),
		function.Query("grep", "Run grep on a file or a glob, and return as cmd.run_all does.", grep),
	}
}

type linesArgs struct {
	onePath
	Lines []value.Value `arg:"*" doc:"The lines."`
	Args  []value.Value `arg:"args" doc:"The lines as a list, for those that look like key=value."`
}

func (a linesArgs) lines() []string {
	if a.Args != nil {
		return value.Texts(a.Args)
	}
	return value.Texts(a.Lines)
}

func (a linesArgs) report(verb string) string {
	return fmt.Sprintf(`%s %d lines to "%s"`, verb, len(a.lines()), a.Path)
}

// isKernelFile reports a path that can be written to, but not replaced.
func isKernelFile(path string) bool {
	return contains("/proc", path) || contains("/sys", path) || localfs.Exists(path) && !localfs.IsFile(path)
}

func writeInPlace(path string, flag int, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|flag, 0)
	if err != nil {
		return err
	}
	n, err := file.WriteString(text)
	if err != nil && n > 0 && flag == os.O_APPEND {
		takeBack(file, n)
	}
	return cmp.Or(err, file.Close())
}

// takeBack removes the n bytes that a full disk let through, unless another writer has added more since.
func takeBack(file *os.File, n int) {
	end, seekErr := file.Seek(0, io.SeekCurrent)
	info, statErr := file.Stat()
	if seekErr == nil && statErr == nil && info.Size() == end {
		_ = file.Truncate(end - int64(n)) // the write's own error is the one to report
	}
}

func write(ctx context.Context, env *function.Env, a linesArgs) (string, error) {
	path, text := localfs.RealPath(string(a.Path)), joinLines(a.lines(), "\n")
	if isKernelFile(path) {
		return a.report("Wrote"), writeInPlace(path, os.O_TRUNC, text)
	}
	return a.report("Wrote"), localfs.Rewrite(ctx, env, path, text)
}

// appendLines writes in place, so that a log's other writers lose nothing.
func appendLines(_ context.Context, _ *function.Env, a linesArgs) (string, error) {
	file, err := os.Open(string(a.Path))
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, last := joinLines(a.lines(), "\n"), make([]byte, 1)
	if info, err := file.Stat(); err == nil && info.Size() > 0 {
		if _, err := file.ReadAt(last, info.Size()-1); err == nil && last[0] != '\n' {
			text = "\n" + text
		}
	}
	return a.report("Wrote"), writeInPlace(string(a.Path), os.O_APPEND, text)
}

func prependLines(ctx context.Context, env *function.Env, a linesArgs) (string, error) {
	d, err := openDocument(string(a.Path))
	if err != nil && !notFound(err) {
		return "", err
	}
	return a.report("Prepended"), d.save(ctx, env, joinLines(a.lines(), localfs.LineEnd(d.text))+d.text, "")
}

func readIfThere(path localfs.Path) (string, bool, error) {
	if !localfs.IsFile(string(path)) {
		return "", false, nil
	}
	text, err := localfs.ReadText(string(path))
	return text, true, err
}

func containsText(_ context.Context, _ *function.Env, a struct {
	onePath
	Text string `arg:"text,required" doc:"The text; white space at its ends is ignored."`
},
) (bool, error) {
	text, there, err := readIfThere(a.Path)
	return there && strings.Contains(text, strings.TrimSpace(a.Text)), err
}

func containsRegex(ctx context.Context, _ *function.Env, a struct {
	onePath
	Regex string `arg:"regex,required" doc:"A Python regex."`
	Strip string `arg:"lchar" doc:"Characters to strip from the start of each line."`
},
) (bool, error) {
	pattern, badRegex := regex.Compile(a.Regex, 0)
	text, _, err := readIfThere(a.Path)
	if err = cmp.Or(badRegex, err); err != nil {
		return false, err
	}
	pattern = pattern.Within(ctx)
	for line := range strings.Lines(text) {
		if match, err := pattern.Search(strings.TrimLeft(chomp(line), a.Strip) + "\n"); match != nil || err != nil {
			return match != nil, err
		}
	}
	return false, nil
}

func grep(ctx context.Context, env *function.Env, a struct {
	onePath
	Pattern string   `arg:"pattern,required" doc:"What to look for."`
	Options []string `arg:"*" doc:"Options for grep, one each."`
},
) (function.Result, error) {
	argv := []string{"grep"}
	for _, option := range a.Options {
		words, err := proc.Split(option)
		if argv = append(argv, words...); err != nil || len(words) > 1 {
			return function.Result{}, fmt.Errorf("Passing multiple command line arguments in a single string is not supported, please pass the following arguments separately: %s", option)
		}
	}
	paths := glob(string(a.Path))
	if paths == nil {
		paths = []string{string(a.Path)}
	}
	report, err := cmd.Tool(ctx, env, slices.Concat(argv, []string{"-e", a.Pattern, "--"}, paths)...)
	return function.Result{Value: report.Dict(), Retcode: report.Retcode}, err
}
