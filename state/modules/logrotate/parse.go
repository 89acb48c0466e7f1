package logrotate

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/value"
)

// closing is the name of the directive that stands for the end of a stanza.
const closing = "}"

type directive struct {
	file    string
	line    int
	stanzas []string // the logs of its stanza; nil for a global one
	name    string
	value   value.Value
}

func (d directive) within(stanza string) bool {
	return stanza == "" && d.stanzas == nil || slices.Contains(d.stanzas, stanza)
}

// typed returns a value as the parser would read it back.
func typed(v value.Value) value.Value {
	if flag, ok := v.(bool); ok || v == nil {
		return flag
	}
	text := strings.Join(strings.Fields(value.Str(v)), " ")
	if number, err := strconv.Atoi(text); err == nil {
		return number
	} else if text == "" {
		return true
	}
	return text
}

func parse(file string, lines []string) (all []directive) {
	var logs, stanzas []string
	inScript := false
	for i, line := range lines {
		line = strings.TrimSpace(line)
		name, _, _ := strings.Cut(strings.ReplaceAll(line, "\t", " "), " ")
		switch {
		case inScript:
			inScript = name != "endscript"
		case line == "" || line[0] == '#':
		case stanzas == nil && (strings.ContainsRune(`/~"'*`, rune(line[0])) || strings.HasSuffix(line, "{")):
			words, _ := proc.Split(strings.TrimSuffix(line, "{")) // logrotate will complain of a stray quote
			if logs = append(logs, words...); strings.HasSuffix(line, "{") {
				stanzas, logs = append([]string{}, logs...), nil
			}
		default:
			all = append(all, directive{file, i, stanzas, name, typed(line[len(name):])})
			if inScript = slices.Contains([]string{"prerotate", "postrotate", "firstaction", "lastaction", "preremove"}, name); name == closing {
				stanzas = nil
			}
		}
	}
	return all
}

func readAll(file string, depth int) (all []directive, err error) {
	if depth > 16 {
		return nil, errors.New(file + " includes itself")
	}
	if _, err := os.Stat(file); err != nil {
		return nil, err
	}
	lines, err := linefile.Read(file)
	for _, d := range parse(file, lines) {
		if all = append(all, d); d.name != "include" {
			continue
		}
		for _, included := range includedFiles(value.Str(d.value)) {
			more, err := readAll(included, depth+1)
			if all = append(all, more...); err != nil {
				return nil, err
			}
		}
	}
	return all, err
}

func includedFiles(path string) (paths []string) {
	if localfs.IsFile(path) {
		return []string{path}
	}
	entries, _ := os.ReadDir(path) // logrotate carries on without it too
	for _, entry := range entries {
		taboo := slices.ContainsFunc(strings.Fields("~ ,v .bak .disabled .dpkg-dist .dpkg-new .dpkg-old .rpmnew .rpmorig .rpmsave .swp .ucf-old"),
			func(ending string) bool { return strings.HasSuffix(entry.Name(), ending) })
		if file := filepath.Join(path, entry.Name()); !taboo && localfs.IsFile(file) {
			paths = append(paths, file)
		}
	}
	return paths
}
