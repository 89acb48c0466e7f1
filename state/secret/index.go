package secret

import (
	"slices"
	"strings"
)

// index finds many texts in one pass. Adding or removing one costs only its own length.
// Every text has at least shortest bytes.
type index struct {
	// owners counts, for each text, the secrets that it is a form of.
	owners map[string]int
	// sizes lists, by their first bytes, the lengths that the texts have, longest first.
	sizes map[string][]size
	// pairs has a bit for the first two bytes of every text that was ever added. Most places fail there.
	pairs *[1 << 10]uint64
}

type size struct{ length, texts int }

func longestFirst(s size, length int) int { return length - s.length }

// span is a part of a text.
type span struct{ from, to int }

func (x *index) add(text string) {
	if x.owners == nil {
		x.owners, x.sizes, x.pairs = map[string]int{}, map[string][]size{}, new([1 << 10]uint64)
	}
	x.owners[text]++
	if x.owners[text] > 1 {
		return
	}
	word, bit := pairBit(text)
	x.pairs[word] |= bit

	head := strings.Clone(text[:shortest]) // a part would keep the whole in memory once it is forgotten
	sizes := x.sizes[head]
	i, found := slices.BinarySearchFunc(sizes, len(text), longestFirst)
	if !found {
		sizes = slices.Insert(sizes, i, size{length: len(text)})
	}
	sizes[i].texts++
	x.sizes[head] = sizes
}

func (x *index) remove(text string) {
	x.owners[text]--
	if x.owners[text] > 0 {
		return
	}
	delete(x.owners, text)

	head := strings.Clone(text[:shortest])
	sizes := x.sizes[head]
	i, _ := slices.BinarySearchFunc(sizes, len(text), longestFirst)
	sizes[i].texts--
	if sizes[i].texts == 0 {
		sizes = slices.Delete(sizes, i, i+1)
	}
	x.sizes[head] = sizes
	if len(sizes) == 0 {
		delete(x.sizes, head)
	}
}

func pairBit(text string) (word int, bit uint64) {
	pair := int(text[0])<<8 | int(text[1])
	return pair >> 6, 1 << (pair & 63)
}

// longestOverlap bounds what is looked for inside a match, so that a long, repetitive secret costs linear time.
const longestOverlap = 128

// find returns where the texts stand, in the order of their starts. They may overlap.
func (x *index) find(text string) (found []span) {
	if len(x.owners) == 0 {
		return nil
	}
	covered := 0
	for at := 0; at+shortest <= len(text); at++ {
		word, bit := pairBit(text[at:])
		if x.pairs[word]&bit == 0 {
			continue
		}
		for _, s := range x.sizes[text[at:at+shortest]] {
			end := at + s.length
			if end <= covered {
				break
			}
			if end > len(text) || at < covered && s.length > longestOverlap {
				continue
			}
			if x.owners[text[at:end]] > 0 {
				found, covered = append(found, span{at, end}), end
				break
			}
		}
	}
	return found
}
