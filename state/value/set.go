package value

import (
	"hash/maphash"
	"math"
	"math/big"
	"slices"
)

// Set finds equal values without comparing each with every other. Unlike a dict's keys, its
// members may be lists and dicts, which must not change while it is in use. The zero value is empty.
type Set struct {
	seed     maphash.Seed
	buckets  map[uint64][]Value
	hashes   map[identity]uint64
	comparer comparer
}

// SetOf returns a set of items.
func SetOf(items []Value) *Set {
	s := &Set{}
	for _, item := range items {
		s.Add(item)
	}
	return s
}

// Add puts v in the set, and reports whether it was new.
func (s *Set) Add(v Value) bool {
	if s.buckets == nil {
		s.seed, s.buckets, s.hashes = maphash.MakeSeed(), map[uint64][]Value{}, map[identity]uint64{}
	}
	hash := s.hash(v, 0)
	if s.holds(hash, v) {
		return false
	}
	s.buckets[hash] = append(s.buckets[hash], v)
	return true
}

// Has reports whether the set holds a value equal to v.
func (s *Set) Has(v Value) bool { return s.buckets != nil && s.holds(s.hash(v, 0), v) }

func (s *Set) holds(hash uint64, v Value) bool {
	return slices.ContainsFunc(s.buckets[hash], func(member Value) bool { return s.comparer.equal(member, v, 0) })
}

func (s *Set) hash(v Value, depth int) uint64 {
	id, shareable := identify(v)
	if !shareable {
		return s.hashContent(v, depth)
	}
	hash, known := s.hashes[id]
	if !known && depth <= MaxDepth {
		s.hashes[id] = 0 // for a value that contains itself
		hash = s.hashContent(v, depth)
		s.hashes[id] = hash
	}
	return hash
}

func (s *Set) hashContent(v Value, depth int) uint64 {
	mix := func(a, b uint64) uint64 { return maphash.Comparable(s.seed, [2]uint64{a, b}) }
	var hash uint64
	switch v := v.(type) {
	case string:
		return maphash.String(s.seed, v)
	case Bytes:
		return maphash.String(s.seed, string(v))
	case *big.Int, bool, int, float64:
		rounded, _ := Float(v)
		if n, small := v.(int); small && math.Abs(rounded) >= 1<<53 && !Equal(n, rounded) {
			return maphash.Comparable(s.seed, n) // neighbours that round to one float
		}
		return maphash.Comparable(s.seed, rounded)
	case *Dict:
		for key, item := range v.All() {
			hash += mix(s.hash(key, depth+1), s.hash(item, depth+1)) // a sum, as order does not count
		}
		return hash
	}
	items, _ := Items(v)
	for _, item := range items {
		hash = mix(hash, s.hash(item, depth+1))
	}
	return hash
}
