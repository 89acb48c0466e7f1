// Package secret masks the values of secret pillar keys in data that is about
// to be shown or recorded. It never changes what it is given, so templates,
// modules and managed files keep the real values.
//
// Learning a secret costs only its own length, and masking only the length of the text, however many are known.
package secret

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"salt/state/regex"
	"salt/state/value"
)

// Mask stands in for a secret.
const Mask = "**********"

// shortest keeps words such as "true" and "admin" from being masked wherever they stand.
const shortest = 6

// Masker remembers secrets and hides them. The zero value knows none. It is safe for concurrent use.
type Masker struct {
	mu      sync.RWMutex
	globs   []string
	secrets map[string]*known
	held    map[string][]*known // by holder
	numbers int                 // how many of the secrets are integers

	exact, skeletons index
}

// known is one secret.
type known struct {
	text    string
	holders int
	seen    time.Time // when it was last learnt or let go of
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
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.globs)+len(m.secrets) > 0
}

// Learn remembers everything under a secret key of data. A glob matches a key or its whole path, such as "db:pass".
func (m *Masker) Learn(data value.Value) { m.Add(m.Under(data)...) }

// Under returns the texts that Learn would remember.
func (m *Masker) Under(data value.Value) []string {
	m.mu.RLock()
	c := collector{globs: m.globs} // it only grows, so this part of it stays as it is
	m.mu.RUnlock()
	if len(c.globs) > 0 {
		c.collect(data, "", false, 0)
	}
	return c.texts
}

// Texts returns every scalar in v as a text, for a value that is secret as a whole.
func Texts(v value.Value) []string {
	var c collector
	c.collect(v, "", true, 0)
	return c.texts
}

type collector struct{ globs, texts []string }

func (c *collector) collect(v value.Value, path string, secret bool, depth int) {
	if depth > value.MaxDepth {
		return
	}
	if d, ok := v.(*value.Dict); ok {
		for key, child := range d.All() {
			name := strings.ToLower(value.Str(key))
			below := path + name + ":"
			matches := func(glob string) bool { return regex.Glob(glob, name) || regex.Glob(glob, below[:len(below)-1]) }
			c.collect(child, below, secret || slices.ContainsFunc(c.globs, matches), depth+1)
		}
	} else if items, ok := value.Items(v); ok {
		for _, item := range items {
			c.collect(item, path, secret, depth+1)
		}
	} else if data, ok := v.(value.Bytes); ok && secret {
		c.texts = append(c.texts, string(data))
	} else if secret {
		c.texts = append(c.texts, value.Str(v))
	}
}

// Add remembers texts as secrets.
func (m *Masker) Add(texts ...string) {
	if len(texts) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.addLocked(texts)
}

func (m *Masker) addLocked(texts []string) (added []*known) {
	now := time.Now()
	for _, text := range texts {
		if !longEnough(strings.TrimSpace(text)) || text == Mask {
			continue
		}
		k := m.secrets[text]
		if k == nil {
			k = &known{text: strings.Clone(text)}
			if m.secrets == nil {
				m.secrets = map[string]*known{}
			}
			m.secrets[k.text] = k
			m.indexLocked(k.text, 1, (*index).add)
		}
		k.seen = now
		added = append(added, k)
	}
	return added
}

func (m *Masker) indexLocked(text string, count int, change func(*index, string)) {
	exact, skeletons := formsOf(text)
	for _, form := range exact {
		change(&m.exact, form)
	}
	for _, form := range skeletons {
		change(&m.skeletons, form)
	}
	if strings.Trim(text, "-0123456789") == "" {
		m.numbers += count
	}
}

// Hold remembers texts for as long as holder has them. Those that it had before are from now on as if just added.
func (m *Masker) Hold(holder string, texts ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	for _, k := range m.held[holder] {
		k.holders--
		k.seen = now
	}
	delete(m.held, holder)
	for _, k := range m.addLocked(texts) {
		if m.held == nil {
			m.held = map[string][]*known{}
		}
		k.holders++
		m.held[holder] = append(m.held[holder], k)
	}
}

// Forget drops the secrets that nobody holds: those last learnt before a time,
// and then the oldest until the rest take at most maxBytes.
func (m *Masker) Forget(before time.Time, maxBytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var loose []*known
	for _, k := range m.secrets {
		if k.holders == 0 {
			loose = append(loose, k)
		}
	}
	slices.SortFunc(loose, func(a, b *known) int { return b.seen.Compare(a.seen) })
	const overhead = 200
	for _, k := range loose {
		maxBytes -= len(k.text) + overhead
		if maxBytes < 0 || k.seen.Before(before) {
			delete(m.secrets, k.text)
			m.indexLocked(k.text, -1, (*index).remove)
		}
	}
}

// find returns where secrets stand in text, in order and apart from each other.
func (m *Masker) find(text string) []span {
	if len(text) < shortest {
		return nil
	}
	m.mu.RLock()
	found := m.exact.find(text)
	if len(m.skeletons.owners) > 0 {
		found = append(found, fromSkeleton(text, m.skeletons.find(skeleton(text)))...)
	}
	m.mu.RUnlock()

	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	joined := found[:0]
	for _, s := range found {
		if last := len(joined) - 1; last >= 0 && s.from < joined[last].to {
			joined[last].to = max(joined[last].to, s.to)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// Text returns text with every secret masked, and in a diff also what the lines with secrets replace.
func (m *Masker) Text(text string) string {
	found := m.find(text)
	if len(found) == 0 {
		return text
	}
	var masked strings.Builder
	done := 0
	for _, s := range found {
		masked.WriteString(text[done:s.from])
		masked.WriteString(Mask)
		done = s.to
	}
	masked.WriteString(text[done:])
	return maskReplacedLines(masked.String())
}

func (m *Masker) counts() (secrets, numbers int) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.secrets), m.numbers
}

// Value returns v with every secret masked, in keys too.
func (m *Masker) Value(v value.Value) value.Value {
	if secrets, _ := m.counts(); secrets == 0 {
		return v
	}
	return rewriter{change: m.Text, changed: maskReplacedValue}.rewrite(v, 0)
}

// In returns the secrets that stand in v, as they stand there, for another Masker to Add.
func (m *Masker) In(v value.Value) (secrets []string) {
	if count, _ := m.counts(); count == 0 {
		return nil
	}
	Rewrite(v, func(text string) string {
		for _, s := range m.find(text) {
			secrets = append(secrets, text[s.from:s.to])
		}
		return text
	})
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

// MayBeIn reports whether a value could hold a secret, given an encoding of it that leaves texts as they are.
func (m *Masker) MayBeIn(encoded []byte) bool {
	secrets, numbers := m.counts()
	return numbers > 0 || secrets > 0 && len(m.find(string(encoded))) > 0
}

// Rewrite returns a copy of v in which every text and long integer has gone through change.
// Keys that become alike are numbered, so that no entry is lost.
func Rewrite(v value.Value, change func(string) string) value.Value {
	return rewriter{change: change, changed: func(_, _ *value.Dict) {}}.rewrite(v, 0)
}

// isShape reports whether a key belongs to the shape of a return, which must hold even if a password is "changes".
func isShape(key string) bool {
	return slices.Contains([]string{
		"result", "changes", "comment", "return", "retcode", "success", "duration", "start_time", "outputter",
		"__id__", "__sls__", "__run_num__", "__kwarg__",
	}, key)
}

type rewriter struct {
	change func(string) string
	// changed may change each dict's copy further.
	changed func(before, after *value.Dict)
}

func (r rewriter) rewrite(v value.Value, depth int) value.Value {
	change := r.change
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
			changed.Append(r.rewrite(item, depth+1))
		}
		return changed
	case *value.Dict:
		changed := value.NewDict()
		for key, item := range v.All() {
			if text, ok := key.(string); ok && !isShape(text) {
				for key = change(text); changed.Has(key); {
					key = key.(string) + "#" + value.Str(changed.Len())
				}
			}
			changed.Set(key, r.rewrite(item, depth+1))
		}
		r.changed(v, changed)
		return changed
	}
	return v
}
