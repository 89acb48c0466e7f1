package augeas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/proc"
)

// script is commands as Salt takes them, each split as a shell would.
type script struct {
	scope
	loading
	commands []string
}

// edit is what the commands do to one file.
type edit struct {
	path, before, after string
	removed             bool
}

// quotePath leaves a path's own backslashes and brackets for Augeas to read.
func quotePath(path string) string { return `"` + path + `"` }

func quoteText(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}

func (s script) absolute(path string) string {
	context := strings.TrimRight(s.Context, "/")
	if context == "" || strings.HasPrefix(path+"/", context+"/") {
		return path
	}
	return strings.TrimRight(context+"/"+strings.TrimLeft(path, "/"), "/")
}

// translate returns a command in augtool's words, and the paths that it names.
func (s script) translate(command string) (line string, paths []string, _ error) {
	words, err := proc.Split(command)
	if err != nil || len(words) == 0 {
		return "", nil, fmt.Errorf("Invalid formatted command: %s", command)
	}
	verb := cmp.Or(map[string]string{"move": "mv", "insert": "ins", "remove": "rm"}[words[0]], words[0])
	// Each operand is a path, a path relative to the one before it, or a text.
	// The last of set and setm may be left out.
	kinds, known := map[string]string{"set": "pt", "setm": "prt", "mv": "pp", "ins": "ttp", "rm": "p"}[verb]
	operands := words[1:]
	switch lacking := len(kinds) - len(operands); {
	case !known:
		return "", nil, fmt.Errorf("Command %s is not supported (yet)", words[0])
	case lacking == 1 && strings.HasPrefix(verb, "set"):
		verb = strings.Replace(verb, "set", "clear", 1)
	case lacking != 0:
		return "", nil, fmt.Errorf("Invalid formatted command: %s", command)
	}
	line = verb
	for i, operand := range operands {
		switch kinds[i] {
		case 't':
			line += " " + quoteText(operand)
			continue
		case 'p':
			operand = s.absolute(operand)
			if !strings.HasPrefix(operand, "/files/") {
				return "", nil, fmt.Errorf("Without a context, a path must begin with /files: %s", command)
			}
			paths = append(paths, strings.TrimPrefix(operand, "/files"))
		}
		line += " " + quotePath(operand)
	}
	return line, paths, linefile.OneLine(line)
}

// filesOf returns the files that a path leads into, or else the one that it would make.
func filesOf(path string) (found []string, missing string) {
	pattern := ""
	for part := range strings.SplitSeq(strings.TrimLeft(path, "/"), "/") {
		part, _, _ = strings.Cut(part, "[")
		pattern += "/" + part
		matches, _ := filepath.Glob(pattern)
		if len(matches) == 0 && len(found) == 0 {
			return nil, pattern
		}
		for _, match := range matches {
			if localfs.IsFile(match) {
				found = append(found, filepath.Clean(match))
			}
		}
	}
	return found, ""
}

// sandbox is a folder that stands for the root, with copies of some files.
type sandbox struct {
	root   string
	copied map[string]string
}

func (b sandbox) take(path string) error {
	found, missing := filesOf(path)
	if missing != "" {
		return os.MkdirAll(filepath.Join(b.root, filepath.Dir(missing)), 0o700)
	}
	for _, file := range found {
		text, err := os.ReadFile(file)
		if err == nil {
			err = os.MkdirAll(filepath.Join(b.root, filepath.Dir(file)), 0o700)
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(b.root, file), text, 0o600)
		}
		if err != nil {
			return err
		}
		b.copied[file] = string(text)
	}
	return nil
}

func (b sandbox) edits() (edits []edit, _ error) {
	left := maps.Clone(b.copied)
	err := filepath.WalkDir(b.root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		path = strings.TrimPrefix(path, b.root)
		before, copied := b.copied[path]
		delete(left, path)
		if !copied && localfs.Exists(path) {
			return fmt.Errorf("%s would be replaced unread; name it in the path", path)
		}
		if !copied || before != string(text) {
			edits = append(edits, edit{path: path, before: before, after: string(text)})
		}
		return err
	})
	for _, path := range slices.Sorted(maps.Keys(left)) {
		edits = append(edits, edit{path: path, before: left[path], removed: true})
	}
	return edits, err
}

// try runs the commands on copies, and returns what they changed.
func (s script) try(ctx context.Context, env *function.Env) ([]edit, error) {
	root, err := os.MkdirTemp(env.CacheDir, "augeas-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(root)
	box := sandbox{root, map[string]string{}}
	how := invocation{root: root}
	var lines []string
	if s.Lens != "" && s.Context != "" {
		file := strings.TrimRight(strings.TrimPrefix(s.Context, "/files"), "/")
		lines = []string{"transform " + quoteText(s.Lens) + " incl " + quoteText(file), "load"}
		how.bare = true
	}
	for _, command := range s.commands {
		line, paths, err := s.translate(command)
		for _, path := range paths {
			err = cmp.Or(err, box.take(path))
		}
		if err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	out, err := s.run(ctx, env, how, append(lines, "save", "errors", "match /augeas/files//path"))
	if err := cmp.Or(err, box.checkLoaded(strings.ReplaceAll(out, root, ""))); err != nil {
		return nil, err
	}
	return box.edits()
}

// checkLoaded fails for a file that Augeas could not read, whose commands it would pass over without a word.
func (b sandbox) checkLoaded(out string) error {
	if at := strings.Index(out, "Error in "); at >= 0 {
		report, _, _ := strings.Cut(out[at:], "\n/augeas/")
		return errors.New(strings.TrimSpace(report))
	}
	if !strings.Contains(out, "/path = /files/") && len(b.copied) > 0 {
		file := slices.Sorted(maps.Keys(b.copied))[0]
		return fmt.Errorf("no lens covers %s; give its path as 'context', and a 'lens'", file)
	}
	return nil
}

func write(ctx context.Context, env *function.Env, edits []edit) (err error) {
	for _, e := range edits {
		if e.removed {
			err = cmp.Or(err, os.Remove(e.path))
		} else {
			err = cmp.Or(err, localfs.Rewrite(ctx, env, e.path, e.after))
		}
	}
	return err
}
