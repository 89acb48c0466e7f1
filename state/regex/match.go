package regex

// Match is one match. Group 0 is the whole of it.
type Match struct {
	pattern *Pattern
	text    string
	spans   [][2]int
}

// Start is the offset of the match's first byte.
func (m *Match) Start() int { return m.spans[0][0] }

// End is the offset just past the match.
func (m *Match) End() int { return m.spans[0][1] }

// Group returns a group's text, and whether it took part.
func (m *Match) Group(group int) (string, bool) {
	if group < 0 || group >= len(m.spans) || m.spans[group][0] < 0 {
		return "", false
	}
	return m.text[m.spans[group][0]:m.spans[group][1]], true
}

// Text returns a group's text, or "".
func (m *Match) Text(group int) string {
	text, _ := m.Group(group)
	return text
}

// Named is Group by name.
func (m *Match) Named(name string) (string, bool) { return m.Group(numberOf(m.pattern.names, name)) }

func numberOf(names []GroupName, name string) int {
	for _, n := range names {
		if n.Name == name {
			return n.Number
		}
	}
	return -1
}
