// Package linefile edits the line-based files that the system shares with people and other programs.
//
// A line that an edit leaves alone keeps its bytes, and a new one gets the
// file's line end. A file is replaced atomically, with its owner and mode, and
// not at all if nothing changed. Edits in one folder take turns, also across processes.
package linefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"salt/state/platform"
	"salt/state/store"
)

const (
	maxSize       = 256 << 20
	byteOrderMark = "\uFEFF"
)

// Change turns a file's lines, which have no line ends, into what they should be. It may reuse the slice.
type Change func(lines []string) ([]string, error)

// Split returns text's lines without their ends.
func Split(text string) []string {
	var lines []string
	for line := range strings.Lines(strings.TrimPrefix(text, byteOrderMark)) {
		lines = append(lines, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	return lines
}

// Join ends each line with a newline.
func Join(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}

// OneLine refuses a value that would spill onto a line of its own.
func OneLine(values ...string) error {
	for _, v := range values {
		if strings.ContainsAny(v, "\r\n\x00") {
			return fmt.Errorf("%.80q must be a single line", v)
		}
	}
	return nil
}

// Read returns a file's lines; a missing file has none.
func Read(path string) ([]string, error) {
	text, err := readText(path)
	return Split(text), err
}

func readText(path string) (string, error) {
	// Without O_NONBLOCK, a named pipe in the file's place would hold the job for ever.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return "", fmt.Errorf("%s is not a regular file of at most %d MiB", path, maxSize>>20)
	}
	data, err := io.ReadAll(io.LimitReader(f, maxSize))
	return string(data), err
}

// Edit changes the file at path, or the one that it links to. mode is for a new file, whose folder is made if missing.
func Edit(path string, mode fs.FileMode, change Change) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return edit(path, change, func(text string) error {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		err := store.WriteFile(path, []byte(text), mode)
		if errors.Is(err, syscall.EBUSY) {
			// A mount point, such as a container's /etc/hosts, cannot be replaced.
			return os.WriteFile(path, []byte(text), mode)
		}
		return err
	})
}

// Lock waits for its turn to edit files in dir, and returns what ends the turn.
// Anyone who can read a folder can lock it, so the wait is bounded.
func Lock(dir string) (unlock func()) { return platform.LockFolder(dir, 15*time.Second) }

func edit(path string, change Change, write func(text string) error) error {
	defer Lock(filepath.Dir(path))()
	before, err := readText(path)
	if err != nil {
		return err
	}
	old := Split(before)
	lines, err := change(slices.Clone(old))
	if err != nil || slices.Equal(lines, old) {
		return err
	}
	return write(rejoin(before, lines))
}

// rejoin joins lines in the manner of the text that they came from.
func rejoin(before string, lines []string) string {
	var out strings.Builder
	before, marked := strings.CutPrefix(before, byteOrderMark)
	if marked {
		out.WriteString(byteOrderMark)
	}
	if !strings.Contains(before, "\r\n") {
		return out.String() + Join(lines)
	}
	plain := map[string]bool{}
	for line := range strings.Lines(before) {
		if text, ended := strings.CutSuffix(line, "\n"); ended {
			plain[text] = true
		}
	}
	mixed := strings.Count(before, "\r\n") < strings.Count(before, "\n")
	for _, line := range lines {
		if out.WriteString(line); !mixed || plain[line+"\r"] {
			out.WriteByte('\r')
		}
		out.WriteByte('\n')
	}
	return out.String()
}
