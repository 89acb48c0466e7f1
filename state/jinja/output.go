package jinja

import (
	"slices"
	"strings"
	"sync"
)

// Output is rendered text that can say which template line wrote each of its lines.
type Output struct {
	Text string

	marks      []mark
	placesOnce sync.Once
	places     []Place
}

// mark says who wrote the text from offset on.
type mark struct {
	Place
	offset  int32
	literal bool // each line break in it is one in the template
}

// Place returns what wrote the first visible character of a line, counted from 1, and whether that is known.
func (o *Output) Place(line int) (Place, bool) {
	o.placesOnce.Do(o.placeLines)
	if line < 1 || len(o.places) == 0 {
		return Place{}, false
	}
	return o.places[min(line, len(o.places))-1], true
}

func (o *Output) placeLines() {
	if len(o.marks) == 0 {
		return
	}
	next, start, counted := 0, 0, 0
	var current mark
	for line := range strings.Lines(o.Text) {
		visible := start + len(line) - len(strings.TrimLeft(line, " \t"))
		for ; next < len(o.marks) && int(o.marks[next].offset) <= visible; next++ {
			current = o.marks[next]
			counted = int(current.offset)
		}
		if current.literal {
			current.Line += strings.Count(o.Text[counted:visible], "\n")
			counted = visible
		}
		o.places = append(o.places, current.Place)
		start += len(line)
	}
}

type buffer struct {
	text  []byte
	marks []mark
}

func (b *buffer) finish() *Output { return &Output{Text: string(b.text), marks: b.marks} }

// withRoom doubles a full slice. Append would add a quarter, and so leave four times the result as garbage.
func withRoom[T any](s []T, n int) []T {
	if cap(s)-len(s) >= n {
		return s
	}
	return slices.Grow(s, max(n, len(s)))
}

func (r *render) write(text string, literal bool) {
	if text == "" {
		return
	}
	offset := len(r.out.text)
	if offset+len(text) > min(cap(r.out.text), maxText) {
		checkText(offset+len(text), 1)
		r.charge(offset + len(text))
		r.out.text = withRoom(r.out.text, len(text))
	}
	r.out.text = append(r.out.text, text...)
	switch {
	case !r.TrackLines:
	case !literal && r.captured != nil && r.captured.Text == text && len(r.captured.marks) > 0:
		// A macro's text, printed as it came, still belongs to the macro's lines.
		r.charge(bytesPerItem * len(r.captured.marks))
		for _, m := range r.captured.marks {
			m.offset += int32(offset)
			r.out.marks = append(r.out.marks, m)
		}
	default:
		r.charge(bytesPerItem)
		r.out.marks = append(withRoom(r.out.marks, 1), mark{r.place, int32(offset), literal})
	}
}

// capture returns what run writes, instead of letting it out.
func (r *render) capture(run func()) *Output {
	outer := r.out
	r.out = buffer{}
	run()
	r.captured, r.out = r.out.finish(), outer
	return r.captured
}
