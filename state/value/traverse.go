package value

import (
	"strconv"
	"strings"
)

// Traverse follows a path such as "site:hosts:0" as Salt does: a part is a dict
// key, a list index, or a key of the first dict in a list that has it.
func Traverse(v Value, path, delimiter string) (Value, bool) {
	if delimiter == "" {
		delimiter = ":"
	}
	for part := range strings.SplitSeq(path, delimiter) {
		var found bool
		if v, found = Child(v, part); !found {
			return nil, false
		}
	}
	return v, true
}

// Child takes one step of Traverse.
func Child(v Value, part string) (Value, bool) {
	if d, ok := v.(*Dict); ok {
		if child, ok := d.Lookup(part); ok {
			return child, true
		}
		if key, ok := typedKey(part); ok {
			return d.Lookup(key)
		}
		return nil, false
	}
	items, _ := Items(v)
	var key Value = part
	index, err := strconv.Atoi(part)
	if err == nil {
		key = index
	}
	for _, item := range items {
		if d, ok := item.(*Dict); ok && d.Has(key) {
			return d.Lookup(key)
		}
	}
	if index < 0 {
		index += len(items)
	}
	if err != nil || index < 0 || index >= len(items) {
		return nil, false
	}
	return items[index], true
}

// typedKey reads part as YAML would have read the key that it names.
func typedKey(part string) (Value, bool) {
	switch part {
	case "true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON":
		return true, true
	case "false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF":
		return false, true
	case "None", "null", "Null", "NULL", "~":
		return nil, true
	}
	if n, err := strconv.Atoi(part); err == nil {
		return n, true
	}
	f, err := strconv.ParseFloat(part, 64)
	return f, err == nil && strings.Contains(part, ".")
}

// Merge lays src over dst recursively and returns dst, as Salt's dictupdate.update does.
// With lists set, a list gains the items that it lacks instead of being replaced.
// What dst takes from src is shared, not copied.
func Merge(dst, src *Dict, lists bool) *Dict {
	merge(dst, src, lists, 0, map[[2]*Dict]bool{})
	return dst
}

func merge(dst, src *Dict, lists bool, depth int, done map[[2]*Dict]bool) {
	if dst == src || depth > MaxDepth {
		return
	}
	// Parts that both sides share would else be merged once for each path to them.
	const shallow = 8
	if depth > shallow {
		if done[[2]*Dict{dst, src}] {
			return
		}
		done[[2]*Dict{dst, src}] = true
	}
	for key, incoming := range src.All() {
		switch present := dst.Get(key).(type) {
		case *Dict:
			if incoming, ok := incoming.(*Dict); ok {
				merge(present, incoming, lists, depth+1, done)
				continue
			}
		case *List:
			if incoming, ok := incoming.(*List); ok && lists {
				merged, had := Clone(present).(*List), SetOf(present.Items)
				for _, item := range incoming.Items {
					if !had.Has(item) {
						merged.Append(item)
					}
				}
				dst.Set(key, merged)
				continue
			}
		}
		dst.Set(key, incoming)
	}
}
