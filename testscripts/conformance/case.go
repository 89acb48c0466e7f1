// Package conformance plays cases: shell transcripts with the files that they need.
// docs/testing.md gives the format.
//
// Each case runs as root on a throwaway machine: its own mount, PID, network and
// host-name namespaces over a copy-on-write view of the host. Nothing that it does
// outlives it, and loopback is its only network.
package conformance

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

// step is one command or directive, with what is expected of it.
type step struct {
	head      []string // its comments, then its own lines
	command   string
	directive string
	stdout    []string
	patterns  []string
	status    string // a number, or "!" for any but 0
}

// script is a parsed case.
type script struct {
	steps []*step
	files []txtar.File
	tail  string // all that follows the last step, for writing the case back
}

func parse(text string) (*script, error) {
	archive := txtar.Parse([]byte(text))
	s := &script{files: archive.Files}
	var notes []string
	for line := range strings.Lines(string(archive.Comment)) {
		line = strings.TrimSuffix(line, "\n")
		if line == "" || line[0] == '#' {
			notes = append(notes, line)
			continue
		}
		if line[0] == '$' || line[0] == '@' {
			next := &step{head: append(notes, line), status: "0"}
			if body := strings.TrimSpace(line[1:]); line[0] == '$' {
				next.command = body
			} else {
				next.directive = body
			}
			s.steps, notes = append(s.steps, next), nil
			continue
		}
		if len(s.steps) == 0 || !s.steps[len(s.steps)-1].extend(line) {
			return nil, fmt.Errorf("not a script line: %q", line)
		}
	}
	s.tail = strings.Join(append(notes, ""), "\n") + text[min(len(archive.Comment), len(text)):]
	return s, nil
}

func (s *step) extend(line string) bool {
	body := line[min(2, len(line)):]
	switch {
	case line[0] == '>':
		s.head, s.command = append(s.head, line), s.command+"\n"+body
	case line[0] == '|':
		s.stdout = append(s.stdout, body)
	case line[0] == '~' || line[0] == '!':
		s.patterns = append(s.patterns, line)
	case regexp.MustCompile(`^\[(\d+|!)\]$`).MatchString(line):
		s.status = line[1 : len(line)-1]
	default:
		return false
	}
	return true
}

func (s *script) String() string {
	var text strings.Builder
	for _, step := range s.steps {
		for _, line := range step.head {
			fmt.Fprintln(&text, line)
		}
		for _, line := range step.stdout {
			fmt.Fprintln(&text, strings.TrimRight("| "+line, " "))
		}
		for _, line := range step.patterns {
			fmt.Fprintln(&text, line)
		}
		if step.status != "0" {
			fmt.Fprintf(&text, "[%s]\n", step.status)
		}
	}
	return text.String() + s.tail
}
