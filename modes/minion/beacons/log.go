package beacons

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"salt/state/regex"
	"salt/state/value"
)

// mostLogBytes is how much of a log one pass reads; the rest waits for the next.
const mostLogBytes = 4 << 20

type logPattern struct {
	tag     string
	pattern *regex.Pattern
}

// logFile follows a log from its end, through rotation and truncation.
type logFile struct {
	path     string
	patterns []logPattern

	begun  bool
	seen   fs.FileInfo
	offset int64
}

func newLog(settings *value.Dict) (sensor, error) {
	l := &logFile{path: settings.Text("file")}
	if l.path == "" {
		return nil, errors.New("it needs 'file', the log to follow")
	}
	for tag := range settings.Dict("tags").All() {
		written := settings.Dict("tags").Dict(tag).Text("regex")
		pattern, err := regex.Compile(written, 0)
		if written == "" {
			err = errors.New("it needs a 'regex'")
		}
		if err != nil {
			return nil, fmt.Errorf("the tag '%s' is wrong: %w", value.Str(tag), err)
		}
		l.patterns = append(l.patterns, logPattern{value.Str(tag), pattern})
	}
	return l, nil
}

func (l *logFile) sense(context.Context, *beacon) (events []*value.Dict, err error) {
	text, err := l.newLines()
	for line := range strings.Lines(string(text)) {
		line = strings.TrimRight(line, "\r\n")
		for _, p := range l.patterns {
			matched, tooSlow := p.pattern.Match(line)
			if tooSlow != nil {
				return events, tooSlow
			} else if matched != nil {
				events = append(events, value.NewDict("tag", p.tag, "match", "yes", "raw", line, "error", ""))
			}
		}
	}
	return events, err
}

func (l *logFile) newLines() ([]byte, error) {
	first := !l.begun
	l.begun = true
	file, err := os.Open(l.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if first {
		l.offset = info.Size()
	} else if l.seen == nil || !os.SameFile(l.seen, info) || info.Size() < l.offset {
		l.offset = 0
	}
	l.seen = info
	text, err := io.ReadAll(io.NewSectionReader(file, l.offset, mostLogBytes))
	// A line that is still being written waits, unless it alone fills a pass.
	if end := bytes.LastIndexByte(text, '\n'); end >= 0 || len(text) < mostLogBytes {
		text = text[:end+1]
	}
	l.offset += int64(len(text))
	return text, err
}
