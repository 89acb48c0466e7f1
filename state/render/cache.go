package render

import (
	"hash/crc32"
	"sync"

	"salt/state/function"
	"salt/state/jinja"
	"salt/state/jinja/syntax"
	"salt/state/render/filters"
	"salt/state/value"
	"salt/state/yaml"
)

// maxCached is how many bytes of source each cache holds before it starts afresh.
const maxCached = 8 << 20

// bounded is a map that is emptied when it is full. Its entries hold their whole source, so none goes stale.
type bounded[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]V
	size    int
}

func (b *bounded[K, V]) get(key K) (V, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	v, ok := b.entries[key]
	return v, ok
}

func (b *bounded[K, V]) put(key K, v V, size int) {
	const overhead = 256
	b.mu.Lock()
	defer b.mu.Unlock()
	if size += overhead; size > maxCached {
		return
	}
	if b.size += size; b.entries == nil || b.size > maxCached {
		b.entries, b.size = map[K]V{}, size
	}
	b.entries[key] = v
}

type templateKey struct {
	name, text string
	options    syntax.Options
}

// cache outlives jobs.
type cache struct {
	templates  bounded[templateKey, *jinja.Template]
	plaintexts bounded[string, plaintext]
	// documents are YAML texts that came twice, as loaded; sighted are the checksums of those that came once.
	documents bounded[string, value.Value]
	sighted   bounded[uint32, bool]
	// latest is what each read-only file last rendered to.
	latest bounded[fileKey, loadedText]
}

type fileKey struct{ saltenv, name string }

type loadedText struct {
	text     string
	document *yaml.Document
}

// loadShared reads YAML only if the file has rendered to another text than last time.
func (c *cache) loadShared(file fileKey, text string) (*yaml.Document, error) {
	const growth = 10 // from text to values and their lines
	if last, ok := c.latest.get(file); ok && last.text == text {
		return last.document, nil
	}
	document, err := yaml.LoadDocument(text, yaml.Options{KeepOrder: true})
	if err == nil {
		c.latest.put(file, loadedText{text, document}, growth*len(text))
	}
	return document, err
}

// offer keeps a loaded text at its second coming, so that what one minion alone gets pushes nothing out.
func (c *cache) offer(text string, loaded value.Value) {
	const growth = 4 // from text to values
	sum := crc32.ChecksumIEEE([]byte(text))
	if _, again := c.sighted.get(sum); again {
		c.documents.put(text, value.Clone(loaded), growth*len(text))
	} else {
		c.sighted.put(sum, true, 0)
	}
}

type cacheKey struct{}

func cacheOr(host *function.Host, fresh func() *cache) *cache {
	c, _ := function.Remember(&host.Shared, cacheKey{}, func() (*cache, error) { return fresh(), nil })
	return c
}

func cacheOf(host *function.Host) *cache { return cacheOr(host, func() *cache { return &cache{} }) }

// ShareCache makes a short-lived host use the compiled templates of a lasting one.
func ShareCache(lasting, passing *function.Host) {
	cacheOr(passing, func() *cache { return cacheOf(lasting) })
}

func (c *cache) template(name, text string, options syntax.Options) (*jinja.Template, error) {
	key := templateKey{name, text, options}
	if template, ok := c.templates.get(key); ok {
		return template, nil
	}
	template, err := filters.Library().Compile(name, text, options)
	if err == nil {
		c.templates.put(key, template, len(text))
	}
	return template, err
}
