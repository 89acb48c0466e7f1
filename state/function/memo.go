package function

import "sync"

// Memo remembers values by key for as long as its owner lives. The zero value
// is ready, and it is safe for concurrent use. Keys are values of a package's own
// unexported type, as for a context.
type Memo struct{ cells sync.Map }

type cell struct {
	mu     sync.Mutex
	filled bool
	value  any
}

// Remember returns key's value, calling compute if there is none. A failure is not remembered.
func Remember[T any](m *Memo, key any, compute func() (T, error)) (T, error) {
	stored, ok := m.cells.Load(key)
	if !ok {
		stored, _ = m.cells.LoadOrStore(key, &cell{})
	}
	c := stored.(*cell)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.filled {
		v, err := compute()
		if err != nil {
			return v, err
		}
		c.value, c.filled = v, true
	}
	v, _ := c.value.(T)
	return v, nil
}

// Instance returns the one *T that m holds, which starts as T's zero value.
func Instance[T any](m *Memo) *T {
	instance, _ := Remember(m, (*T)(nil), func() (*T, error) { return new(T), nil })
	return instance
}

// Forget drops key's value.
func (m *Memo) Forget(key any) { m.cells.Delete(key) }

// Releaser is a remembered value that holds something besides memory, such as idle processes.
type Releaser interface{ Release() }

// Release tells each Releaser in m that its owner's work is done. They stay usable.
func (m *Memo) Release() {
	for _, stored := range m.cells.Range {
		c := stored.(*cell)
		if !c.mu.TryLock() { // still being computed, so it holds nothing yet
			continue
		}
		releaser, ok := c.value.(Releaser)
		if c.mu.Unlock(); ok {
			releaser.Release()
		}
	}
}
