// Package seeded draws the numbers that Python's random module draws from the same seed.
// Trees seed it with a minion's id to spread cron jobs, so any other generator would move them all.
// It is not for secrets.
package seeded

import (
	"crypto/sha512"
	"errors"
	"math"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"slices"

	"salt/state/digest"
	"salt/state/value"
)

const stateSize, shift = 624, 397

// Generator is the Mersenne Twister MT19937.
type Generator struct {
	state [stateSize]uint32
	next  int
}

// New is random.Random(seed). Any seed but an integer counts as its text, and None is unpredictable.
func New(seed value.Value) *Generator {
	n := new(big.Int)
	switch seed := seed.(type) {
	case nil:
		n.SetUint64(rand.Uint64())
	case int:
		n.SetInt64(int64(seed)).Abs(n)
	case *big.Int:
		n.Abs(seed)
	default:
		text := []byte(value.Str(seed))
		sum := sha512.Sum512(text)
		n.SetBytes(append(text, sum[:]...))
	}
	key := make([]uint32, max((n.BitLen()+31)/32, 1))
	for i, b := range slices.Backward(n.Bytes()) {
		place := (n.BitLen()+7)/8 - 1 - i
		key[place/4] |= uint32(b) << (8 * (place % 4))
	}
	return fromKey(key)
}

func fromKey(key []uint32) *Generator {
	g := &Generator{next: stateSize}
	s := &g.state
	s[0] = 19650218
	for i := 1; i < stateSize; i++ {
		s[i] = 1812433253*(s[i-1]^s[i-1]>>30) + uint32(i)
	}
	i := 1
	stir := func(factor, addend uint32) {
		s[i] = s[i] ^ (s[i-1]^s[i-1]>>30)*factor + addend
		if i++; i == stateSize {
			s[0], i = s[stateSize-1], 1
		}
	}
	for k := range max(stateSize, len(key)) {
		stir(1664525, key[k%len(key)]+uint32(k%len(key)))
	}
	for range stateSize - 1 {
		stir(1566083941, -uint32(i))
	}
	s[0] = 1 << 31
	return g
}

func (g *Generator) word() uint32 {
	if s := &g.state; g.next == stateSize {
		for i := range s {
			y := s[i]&(1<<31) | s[(i+1)%stateSize]&(1<<31-1)
			s[i] = s[(i+shift)%stateSize] ^ y>>1 ^ y&1*0x9908b0df
		}
		g.next = 0
	}
	y := g.state[g.next]
	g.next++
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

// Below is randrange(n), for a positive n.
func (g *Generator) Below(n int) int {
	for width := bits.Len(uint(n)); ; {
		drawn := uint64(g.word())
		if width <= 32 {
			drawn >>= 32 - width
		} else {
			drawn |= uint64(g.word()) >> (64 - width) << 32
		}
		if drawn < uint64(n) {
			return int(drawn)
		}
	}
}

// Sample picks size of the items, as Salt's random_sample does with that seed.
func Sample(items []value.Value, size int, seed value.Value) (*value.List, error) {
	if size < 0 || size > len(items) {
		return nil, errors.New("the sample's size is negative, or larger than the list")
	}
	if seed != nil {
		seed, _ = digest.Hex("sha512", value.Str(seed))
	}
	g, picked := New(seed), value.NewList()
	// Python chooses between two methods by which would need less memory.
	poolLimit := 21
	if size > 5 {
		poolLimit += 1 << (2 * int(math.Ceil(math.Log(float64(size*3))/math.Log(4))))
	}
	if len(items) <= poolLimit {
		for pool := slices.Clone(items); len(picked.Items) < size; pool = pool[:len(pool)-1] {
			i := g.Below(len(pool))
			picked.Append(pool[i])
			pool[i] = pool[len(pool)-1]
		}
	}
	for taken := map[int]bool{}; len(picked.Items) < size; {
		if i := g.Below(len(items)); !taken[i] {
			taken[i] = true
			picked.Append(items[i])
		}
	}
	return picked, nil
}
