package value

import "math/bits"

// gap stands in the place of a deleted key, so that a large dict need not move its later entries.
type gap struct{}

// gaps counts a dict's gaps in a Fenwick tree, which finds the i-th key in logarithmic time.
// It reaches as far as the last gap.
type gaps struct {
	count int
	tree  []int32 // tree[n-1] counts the gaps among the n&-n places that end with the n-th
}

// before counts the gaps among the first n places.
func (g *gaps) before(n int) int32 {
	var sum int32
	for ; n > 0; n &= n - 1 {
		sum += g.tree[n-1]
	}
	return sum
}

func (g *gaps) add(place int) {
	for len(g.tree) <= place {
		n := len(g.tree) + 1
		g.tree = append(g.tree, g.before(n-1)-g.before(n&(n-1)))
	}
	for n := place + 1; n <= len(g.tree); n += n & -n {
		g.tree[n-1]++
	}
	g.count++
}

// place returns where the i-th key is.
func (g *gaps) place(i int) int {
	passed := 0
	for width := 1 << bits.Len(uint(len(g.tree))); width > 0; width >>= 1 {
		if passed+width > len(g.tree) {
			continue
		}
		keys := width - int(g.tree[passed+width-1])
		if keys <= i {
			passed, i = passed+width, i-keys
		}
	}
	return passed + i
}

func (e entry) isGap() bool {
	_, is := e.key.(gap)
	return is
}
