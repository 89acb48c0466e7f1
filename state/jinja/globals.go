package jinja

import (
	"math/rand/v2"
	"strings"

	"salt/state/value"
)

func globals() map[string]Value {
	table := map[string]Value{}
	for name, f := range map[string]Func{
		"range":     newRange,
		"dict":      func(c *Call) Value { return NewDict(c) },
		"namespace": func(c *Call) Value { return &namespace{NewDict(c)} },
		"cycler":    newCycler,
		"joiner":    newJoiner,
		"lipsum":    loremIpsum,
	} {
		table[name] = NewFunction(name, f)
	}
	return table
}

// NewDict reads the rest of c's arguments as Python's dict() does.
func NewDict(c *Call) *value.Dict {
	d := value.NewDict()
	if len(c.args) > 0 {
		d.Update(dictOf(c.Arg("mapping")))
	}
	d.Update(c.Keywords())
	return d
}

func newRange(c *Call) Value {
	start, stop := 0, c.Int("stop")
	if len(c.args) > 0 {
		start, stop = stop, c.Int("stop")
	}
	step, bounds := c.OptionalInt("step", 1), value.Tuple{start, stop}
	if step == 0 {
		c.Failf("cannot step by zero")
	} else if step != 1 {
		bounds = append(bounds, step)
	}
	count := 0
	if step > 0 && start < stop || step < 0 && start > stop {
		// In unsigned arithmetic the distance cannot overflow.
		distance, stride := uint(max(start, stop)-min(start, stop)), uint(max(step, -step))
		count = int(min((distance-1)/stride, maxItems)) + 1
	}
	checkItems(count, 1)
	items := make([]Value, count)
	for i := range items {
		items[i] = start + i*step
	}
	return &view{kind: "range", items: items, bounds: bounds}
}

type cycler struct {
	items []Value
	index int
}

func newCycler(c *Call) Value {
	items := c.Rest()
	if len(items) == 0 {
		c.Failf("needs at least one item")
	}
	return &cycler{items: items}
}

func (y *cycler) Attribute(name string) (Value, bool) {
	switch name {
	case "current":
		return y.items[y.index], true
	case "items":
		return value.Tuple(y.items), true
	case "reset":
		return NewFunction(name, func(*Call) Value { y.index = 0; return nil }), true
	case "next":
		return NewFunction(name, func(*Call) Value {
			current := y.items[y.index]
			y.index = (y.index + 1) % len(y.items)
			return current
		}), true
	}
	return nil, false
}
func (y *cycler) Names() []string  { return []string{"current", "items", "reset", "next"} }
func (y *cycler) TypeName() string { return "cycler" }
func (y *cycler) Repr() string     { return "<Cycler>" }

func newJoiner(c *Call) Value {
	separator, next := c.Optional("sep", ", "), Value("")
	return NewFunction("joiner", func(*Call) Value {
		current := next
		next = separator
		return current
	})
}

func loremIpsum(c *Call) Value {
	count, html := c.OptionalInt("n", 5), c.Flag("html", true)
	fewest, most := max(c.OptionalInt("min", 20), 1), c.OptionalInt("max", 100)
	most = max(most, fewest)
	checkItems(most, count)
	words := strings.Fields("lorem ipsum dolor sit amet consectetur adipiscing elit sed do eiusmod tempor incididunt ut labore et magna aliqua")
	before, after, between := "", ".", "\n\n"
	if html {
		before, after, between = "<p>", ".</p>", "\n"
	}
	paragraphs := make([]string, max(count, 0))
	for i := range paragraphs {
		chosen := make([]string, fewest+rand.IntN(max(most-fewest, 1)))
		for j := range chosen {
			chosen[j] = words[rand.IntN(len(words))]
		}
		paragraphs[i] = before + Capitalize(strings.Join(chosen, " ")) + after
	}
	return c.render.safe(strings.Join(paragraphs, between))
}
