// Package secret masks the values of secret pillar keys in data that is about
// to be shown or recorded. It never changes what it is given, so templates,
// modules and managed files keep the real values.
package secret

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"salt/state/regex"
	"salt/state/value"
)

// Mask stands in for a secret.
const Mask = "**********"

// shortest keeps words such as "true" and "admin" from being masked wherever they stand.
const shortest = 6

// Masker remembers secrets and hides them. The zero value knows none. It is safe for concurrent use.
type Masker struct {
	mu       sync.Mutex
	globs    []string
	secrets  map[string]bool
	replacer *strings.Replacer // nil when out of date
}

// Watch adds globs for the keys whose values are secret.
func (m *Masker) Watch(globs []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, glob := range globs {
		if glob = strings.ToLower(glob); !slices.Contains(m.globs, glob) {
			m.globs = append(m.globs, glob)
		}
	}
}

// Active reports whether there is anything to look for.
func (m *Masker) Active() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.globs)+len(m.secrets) > 0
}

// Learn remembers everything under a secret key of data. A glob matches a key or its whole path, such as "db:pass".
func (m *Masker) Learn(data value.Value) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.globs) > 0 {
		m.learnLocked(data, "", false, 0)
	}
}

func (m *Masker) learnLocked(v value.Value, path string, secret bool, depth int) {
	if depth > value.MaxDepth {
		return
	}
	if d, ok := v.(*value.Dict); ok {
		for key, child := range d.All() {
			name := strings.ToLower(value.Str(key))
			matches := func(glob string) bool { return regex.Glob(glob, name) || regex.Glob(glob, path+name) }
			m.learnLocked(child, path+name+":", secret || slices.ContainsFunc(m.globs, matches), depth+1)
		}
	} else if items, ok := value.Items(v); ok {
		for _, item := range items {
			m.learnLocked(item, path, secret, depth+1)
		}
	} else if data, ok := v.(value.Bytes); ok && secret {
		m.addLocked(string(data))
	} else if secret {
		m.addLocked(value.Str(v))
	}
}

// Add remembers texts as secrets.
func (m *Masker) Add(texts ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, text := range texts {
		m.addLocked(text)
	}
}

// addLocked also keeps the forms that a secret takes on its way out: line by line in a diff, and escaped in a quotation.
func (m *Masker) addLocked(text string) {
	if m.secrets[text] {
		return
	}
	quoted, encoded := value.Repr(text), ""
	encoded, _ = value.JSON(text, value.JSONStyle{ASCII: true}) // text always encodes
	for _, form := range append(strings.Split(text, "\n"), text, quoted[1:len(quoted)-1], encoded[1:len(encoded)-1]) {
		form = strings.TrimSpace(form)
		if utf8.RuneCountInString(strings.TrimSpace(text)) >= shortest && utf8.RuneCountInString(form) >= shortest && !m.secrets[form] {
			if m.secrets == nil {
				m.secrets = map[string]bool{}
			}
			m.secrets[form], m.replacer = true, nil
		}
	}
}

func (m *Masker) current() *strings.Replacer {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.replacer == nil && len(m.secrets) > 0 {
		var pairs []string
		longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
		for _, text := range slices.SortedFunc(maps.Keys(m.secrets), longestFirst) {
			pairs = append(pairs, text, Mask)
		}
		m.replacer = strings.NewReplacer(pairs...)
	}
	return m.replacer
}

// Text returns text with every secret masked.
func (m *Masker) Text(text string) string {
	if replacer := m.current(); replacer != nil {
		return replacer.Replace(text)
	}
	return text
}

// Value returns v with every secret masked, in keys too.
func (m *Masker) Value(v value.Value) value.Value {
	if replacer := m.current(); replacer != nil {
		return Rewrite(v, replacer.Replace)
	}
	return v
}

// Rewrite returns a copy of v in which every text and long integer has gone through change.
// Keys that become alike are numbered, so that no entry is lost.
func Rewrite(v value.Value, change func(string) string) value.Value { return rewrite(v, change, 0) }

func rewrite(v value.Value, change func(string) string, depth int) value.Value {
	if depth > value.MaxDepth {
		return Mask
	}
	switch v := v.(type) {
	case string:
		return change(v)
	case value.Bytes:
		return value.Bytes(change(string(v)))
	case int:
		if text := value.Str(v); len(text) >= shortest && change(text) != text {
			return change(text)
		}
	case *value.List, value.Tuple:
		items, _ := value.Items(v)
		changed := value.NewList()
		for _, item := range items {
			changed.Append(rewrite(item, change, depth+1))
		}
		return changed
	case *value.Dict:
		changed := value.NewDict()
		for key, item := range v.All() {
			if text, ok := key.(string); ok {
				for key = change(text); changed.Has(key); {
					key = key.(string) + "#" + value.Str(changed.Len())
				}
			}
			changed.Set(key, rewrite(item, change, depth+1))
		}
		return changed
	}
	return v
}
