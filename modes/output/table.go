package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"salt/state/bind"
	"salt/state/value"
)

const (
	darkGray  color = "\x1b[0;1;30m"
	lightGray color = "\x1b[0;37m"
	white     color = "\x1b[0;1;37m"
)

// table draws the lists in some data as tables.
type table struct {
	Indent    int    `arg:"out.table.nested_indent"`
	RowsKey   string `arg:"out.table.rows_key"`
	LabelsKey string `arg:"out.table.labels_key"`
	HasHeader bool   `arg:"out.table.has_header" default:"true"`
	Rule      string `arg:"out.table.row_delimiter" default:"-"`
	Between   string `arg:"out.table.delim" default:" | "`
	Justify   string `arg:"out.table.justify" default:"center"`
	Separate  bool   `arg:"out.table.separate_rows" default:"true"`
	Prefix    string `arg:"out.table.prefix" default:"| "`
	Suffix    string `arg:"out.table.suffix" default:" |"`
	Width     int    `arg:"out.table.width" default:"50"`

	options Options
	lines   []string
}

func newTable(o Options) (*table, error) {
	t := &table{options: o}
	if err := bind.Settings(t, o.Settings); err != nil {
		return nil, fmt.Errorf("in the config: %w", err)
	}
	t.Indent = min(t.Indent, 80)
	return t, nil
}

func tableText(data value.Value, o Options) (string, error) {
	t, err := newTable(o)
	if err != nil {
		return "", err
	}
	t.show(data, t.Indent, 0)
	return strings.Join(t.lines, "\n"), nil
}

func (t *table) add(indent int, c color, text, after string) {
	t.lines = append(t.lines, spaces(indent)+t.options.paint(c, text)+after)
}

func (t *table) show(data value.Value, indent, depth int) {
	d, isDict := data.(*value.Dict)
	rows, isList := value.Items(data)
	switch {
	case depth > value.MaxDepth:
	case isDict && t.RowsKey == "":
		for _, key := range d.SortedKeys() {
			t.add(indent, darkGray, t.options.stripped(value.Str(key)), ":")
			t.add(indent, darkGray, "----------", "")
			if rows, isList := value.Items(d.Get(key)); isList {
				t.showRows(rows, d.Get(t.LabelsKey), indent)
			} else {
				t.show(d.Get(key), indent+4, depth+1)
			}
		}
	case isDict && d.Has(t.RowsKey):
		t.showRows(value.Listify(d.Get(t.RowsKey)), d.Get(t.LabelsKey), indent)
	case isDict:
		for _, key := range d.SortedKeys() {
			t.show(d.Get(key), indent, depth+1)
		}
	case t.RowsKey != "":
	case isList:
		t.showRows(rows, nil, indent)
	default:
		// Salt prints nothing for these, which would hide a minion's error.
		for line := range value.Lines(t.options.stripped(value.Str(data)), false) {
			t.add(indent, white, line, "")
		}
	}
}

// showRows takes rows that are dicts, lists or single values.
func (t *table) showRows(rows []value.Value, labels value.Value, indent int) {
	keys := value.NewDict()
	for _, row := range rows {
		fields, _ := row.(*value.Dict)
		keys.Update(fields)
	}
	columns := keys.SortedKeys()
	header := value.Texts(value.Listify(labels))
	if named, isDict := labels.(*value.Dict); isDict {
		header = cellsOf(named, named.SortedKeys())
	}
	for i := len(header); i < len(columns); i++ {
		header = append(header, titled(value.Str(columns[i])))
	}
	var cells [][]string
	for _, row := range rows {
		if fields, isDict := row.(*value.Dict); isDict {
			cells = append(cells, cellsOf(fields, columns))
		} else {
			cells = append(cells, value.Texts(value.Listify(row)))
		}
	}
	t.draw(header, cells, indent+4)
}

func cellsOf(row *value.Dict, columns []value.Value) []string {
	cells := make([]string, len(columns))
	for i, key := range columns {
		if v, present := row.Lookup(key); present {
			cells[i] = value.Str(v)
		}
	}
	return cells
}

func titled(key string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		cased := unicode.ToUpper(r)
		if inWord {
			cased = unicode.ToLower(r)
		}
		inWord = unicode.IsLetter(r)
		return cased
	}, strings.ReplaceAll(key, "_", " "))
}

// wrap breaks a cell between words.
func (t *table) wrap(cell string) (lines []string) {
	for paragraph := range strings.SplitSeq(t.options.stripped(cell), "\n") {
		words := strings.Split(paragraph, " ")
		line := words[0]
		for _, word := range words[1:] {
			if width(line)+width(word) >= t.Width {
				lines, line = append(lines, line), word
			} else {
				line += " " + word
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func (t *table) draw(header []string, rows [][]string, indent int) {
	if len(rows) == 0 {
		return
	}
	if len(header) > 0 {
		rows = slices.Insert(rows, 0, header)
	}
	var widths []int
	wrapped := make([][][]string, len(rows))
	for i, row := range rows {
		for column, cell := range row {
			if column == len(widths) {
				widths = append(widths, 0)
			}
			wrapped[i] = append(wrapped[i], t.wrap(cell))
			for _, line := range wrapped[i][column] {
				// One endless word must not pad every other row to its length.
				const widest = 1000
				widths[column] = max(widths[column], min(width(line), widest))
			}
		}
	}
	rule := strings.Repeat(t.Rule, width(t.line(nil, 0, widths)))
	if t.Separate {
		t.add(indent, lightGray, rule, "")
	}
	for i, row := range wrapped {
		height := 1
		for _, cell := range row {
			height = max(height, len(cell))
		}
		for n := range height {
			t.add(indent, white, t.line(row, n, widths), "")
		}
		if t.Separate || i == 0 && t.HasHeader && len(header) > 0 {
			t.add(indent, lightGray, rule, "")
		}
	}
}

// line returns the n-th line of a row.
func (t *table) line(row [][]string, n int, widths []int) string {
	cells := make([]string, len(widths))
	for column, room := range widths {
		text := ""
		if column < len(row) && n < len(row[column]) {
			text = row[column][n]
		}
		spare := max(room-width(text), 0)
		before := spare/2 + spare&room&1 // as Python centres
		switch strings.ToLower(t.Justify) {
		case "left":
			before = 0
		case "right":
			before = spare
		}
		cells[column] = spaces(before) + text + spaces(spare-before)
	}
	return t.Prefix + strings.Join(cells, t.Between) + t.Suffix
}

// profile lists the states of a run by how long they took. What is not a run is printed as nested.
func profile(data value.Value, o Options) (string, error) {
	type timing struct {
		duration       float64
		name, function string
	}
	var timings []timing
	digits := len("duration (ms)")
	returns, _ := data.(*value.Dict)
	for _, returned := range returns.All() {
		states, _ := returned.(*value.Dict)
		if states.Len() == 0 {
			return nested(data, 0, o), nil
		}
		for tag := range states.All() {
			state, parts := states.Dict(tag), strings.Split(value.Str(tag), "_|-")
			if state == nil || len(parts) < 4 {
				return nested(data, 0, o), nil
			}
			const longest = 60
			name := []rune(cmp.Or(state.Text("name"), state.Text("__id__"), "<>"))
			if len(name) > longest {
				name = append(name[:longest-3], []rune("...")...)
			}
			duration, _ := value.Float(cmp.Or(state.Get("duration"), value.Value(-1)))
			timings = append(timings, timing{duration, string(name), parts[0] + "." + parts[len(parts)-1]})
			digits = max(digits, len(fmt.Sprintf("%.4f", duration)))
		}
	}
	t, err := newTable(o)
	if err != nil || len(timings) == 0 {
		return nested(data, 0, o), err
	}
	slices.SortFunc(timings, func(a, b timing) int {
		return cmp.Or(cmp.Compare(a.duration, b.duration), cmp.Compare(a.name, b.name), cmp.Compare(a.function, b.function))
	})
	var rows [][]string
	for _, one := range timings {
		rows = append(rows, []string{one.name, one.function, fmt.Sprintf("%*.4f", digits, one.duration)})
	}
	t.draw([]string{"name", "mod.fun", "duration (ms)"}, rows, t.Indent+4)
	return strings.Join(t.lines, "\n"), nil
}
