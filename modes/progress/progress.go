// Package progress shows how a job is getting on, on standard error alone. On a
// terminal it is a bar that leaves nothing behind; elsewhere, one line for each
// state that ends. No text from a minion can move the cursor or change a colour.
package progress

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"

	"salt/state/function"
	"salt/transport/wire"
)

const (
	redrawEvery = 100 * time.Millisecond
	maxRows     = 10
)

// Display is safe for concurrent use. A nil Display shows nothing.
type Display struct {
	out   io.Writer
	size  func() (columns, rows int) // nil unless out is a terminal
	color bool

	mu      sync.Mutex
	total   int
	ended   map[wire.MinionID]bool // true for a failure
	running map[wire.MinionID]function.Progress
	drawn   int // lines now on the screen
	timer   *time.Timer
	closed  bool
}

// New returns a bar if out is a terminal and live is set, a display of lines if only lines is, and else nil.
func New(out *os.File, live, lines, color bool) *Display {
	d := &Display{out: out, color: color, ended: map[wire.MinionID]bool{}, running: map[wire.MinionID]function.Progress{}}
	if (live || lines) && term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb" {
		d.size = func() (int, int) {
			if columns, rows, err := term.GetSize(int(out.Fd())); err == nil && columns > 0 && rows > 0 {
				return columns, rows
			}
			return 80, 24
		}
	} else if !lines {
		return nil
	}
	return d
}

// Take shows what is new.
func (d *Display) Take(news wire.Update) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.total += len(news.Targets)
	for _, result := range news.Results {
		d.ended[result.Minion] = result.Exit() != 0
		delete(d.running, result.Minion)
	}
	for _, minion := range news.Sent {
		if _, heard := d.running[minion]; !heard {
			d.running[minion] = function.Progress{}
		}
	}
	for _, p := range news.Progress {
		if _, ended := d.ended[p.Minion]; !ended {
			d.running[p.Minion] = p.Progress
		}
		if d.size == nil && p.Finished {
			fmt.Fprintln(d.out, harmless(fmt.Sprintf("%s: [%d/%d] %s (%s): %s", p.Minion, p.Done, p.Total, p.ID, p.Function, verdict(p.Progress))))
		}
	}
	d.scheduleLocked()
}

func verdict(p function.Progress) string {
	switch {
	case p.Verdict == function.Failure:
		return "failed"
	case p.Verdict == function.WouldChange:
		return "would change"
	case p.Changed:
		return "changed"
	}
	return "ok"
}

// harmless replaces what a terminal would act on rather than show.
func harmless(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' {
			return ' '
		}
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func (d *Display) scheduleLocked() {
	if d.size != nil && d.timer == nil {
		d.timer = time.AfterFunc(redrawEvery, d.redraw)
	}
}

// Aside takes the bar off the screen while print writes to it.
func (d *Display) Aside(print func() error) error {
	if d == nil {
		return print()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	_, _ = io.WriteString(d.out, d.erasureLocked())
	d.scheduleLocked()
	return print()
}

// Close removes the bar for good.
func (d *Display) Close() {
	if d != nil {
		_ = d.Aside(func() error { d.closed = true; return nil })
	}
}

func (d *Display) erasureLocked() (erasure string) {
	if d.drawn > 0 {
		erasure = fmt.Sprintf("\r\x1b[%dA\x1b[J", d.drawn)
	}
	d.drawn = 0
	return erasure
}

func (d *Display) redraw() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer = nil; d.closed || d.total+len(d.running) == 0 {
		return
	}
	columns, rows := d.size()
	lines := append([]string{d.barLocked(columns - 1)}, d.rowsLocked(columns-1, min(maxRows, rows-2))...)
	// Wrapping is off while drawing, so that wide characters cannot add lines that the erasure would miss.
	_, _ = io.WriteString(d.out, d.erasureLocked()+"\x1b[?7l"+strings.Join(lines, "\n")+"\n\x1b[?7h")
	d.drawn = len(lines)
}

func (d *Display) barLocked(width int) string {
	failed := 0
	for _, isFailure := range d.ended {
		if isFailure {
			failed++
		}
	}
	done, running := len(d.ended)-failed, len(d.running)
	total := max(d.total, len(d.ended)+running)
	waiting := total - len(d.ended) - running
	legend := fmt.Sprintf("%d done, %d running, %d failed, %d waiting", done, running, failed, waiting)
	if len(legend) > width {
		return cut(fmt.Sprintf("%d/%d, %d failed", len(d.ended), total, failed), width)
	}
	cells := min(width-len(legend)-3, 40)
	if cells < 4 {
		return legend
	}
	bar, counted, drawn := "[", 0, 0
	for _, part := range []struct {
		count       int
		mark, color string
	}{{done, "#", "32"}, {failed, "x", "31"}, {running, ">", "33"}, {waiting, ".", "2"}} {
		counted += part.count
		marks := strings.Repeat(part.mark, (counted*cells+total-1)/total-drawn)
		if drawn += len(marks); d.color {
			marks = "\x1b[" + part.color + "m" + marks + "\x1b[0m"
		}
		bar += marks
	}
	return bar + "] " + legend
}

func (d *Display) rowsLocked(width, limit int) (rows []string) {
	for _, minion := range slices.Sorted(maps.Keys(d.running)) {
		if len(rows) >= limit-1 && len(d.running) > limit {
			return append(rows, cut(fmt.Sprintf("  and %d more", len(d.running)-len(rows)), width))
		}
		row := "  " + string(minion)
		if p := d.running[minion]; p.Total > 0 {
			row += fmt.Sprintf("  %d/%d  %s (%s)", p.Done, p.Total, p.ID, p.Function)
		}
		rows = append(rows, cut(harmless(row), width))
	}
	return rows
}

func cut(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return text
}
