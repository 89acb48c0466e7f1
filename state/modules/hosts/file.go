package hosts

import (
	"slices"
	"strings"
)

// file is the lines of a hosts file.
type file []string

// entry is one line; its address is "" if that is blank or a comment.
type entry struct {
	address string
	names   []string
	comment string
}

func parse(line string) entry {
	line, comment, _ := strings.Cut(line, "#")
	fields := strings.Fields(line)
	if len(fields) == 0 {
		return entry{}
	}
	return entry{fields[0], fields[1:], strings.TrimSpace(comment)}
}

func (e entry) String() string {
	line := e.address + "\t\t" + strings.Join(e.names, " ")
	if e.comment != "" {
		line += "\t\t# " + strings.Join(strings.FieldsFunc(e.comment, func(c rune) bool { return c == '\n' || c == '\r' }), " ")
	}
	return line
}

func (f file) find(address string) int {
	return slices.IndexFunc(f, func(line string) bool { return parse(line).address == address })
}

func (f file) namesOf(address string) (names []string) {
	for _, line := range f {
		if e := parse(line); e.address == address {
			names = append(names, e.names...)
		}
	}
	return names
}

func (e entry) hasAny(names []string) bool {
	return slices.ContainsFunc(e.names, func(name string) bool { return slices.Contains(names, name) })
}

func (f file) addressesOf(names ...string) (addresses []string) {
	for _, line := range f {
		if e := parse(line); e.hasAny(names) && !slices.Contains(addresses, e.address) {
			addresses = append(addresses, e.address)
		}
	}
	return addresses
}

func (f file) has(address, name string) bool { return slices.Contains(f.namesOf(address), name) }

func (f file) commentOf(address string) string {
	if at := f.find(address); at >= 0 {
		return parse(f[at]).comment
	}
	return ""
}

// rewrite passes each entry through change, which says whether it changed. An entry left without names goes.
func (f file) rewrite(change func(*entry) bool) (result file) {
	for _, line := range f {
		if e := parse(line); e.address == "" || !change(&e) {
			result = append(result, line)
		} else if len(e.names) > 0 {
			result = append(result, e.String())
		}
	}
	return result
}

// amend changes the address's first line, which it adds if need be.
func (f file) amend(address string, change func(*entry)) file {
	f = f.rewrite(func(e *entry) bool { return len(e.names) > 0 })
	at := f.find(address)
	if at < 0 {
		f, at = append(f, address), len(f)
	}
	e := parse(f[at])
	change(&e)
	f[at] = e.String()
	return f
}

func (f file) add(address, name string) file {
	if f.has(address, name) {
		return f
	}
	return f.amend(address, func(e *entry) { e.names = append(e.names, name) })
}

func (f file) remove(address string, names ...string) file {
	return f.rewrite(func(e *entry) bool {
		if e.address != address || !e.hasAny(names) {
			return false
		}
		e.names = slices.DeleteFunc(e.names, func(name string) bool { return slices.Contains(names, name) })
		return true
	})
}

// replace makes wanted the one line of its address.
func (f file) replace(wanted entry) file {
	if f.find(wanted.address) < 0 {
		f = append(f, wanted.address)
	}
	return f.rewrite(func(e *entry) bool {
		if e.address != wanted.address {
			return false
		}
		if wanted.comment == "" {
			wanted.comment = e.comment
		}
		*e, wanted.names = wanted, nil
		return true
	})
}
