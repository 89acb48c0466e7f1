package view

import (
	"cmp"
	"slices"
	"strings"

	"salt/state/files"
)

const (
	// largestAhead is the largest file that waits in memory, and mostAhead bounds them all.
	largestAhead = 1 << 20
	mostAhead    = 16 << 20
	// Guesses fit a stream's window, so that they never cost a further round trip.
	guessBytes   = 200 << 10
	largestGuess = 32 << 10
	// A job starts with few guesses, and earns more with each that it uses.
	fewestGuesses, guessesPerHit, mostGuesses = 8, 4, 500
)

// readAhead holds small files that came before the job asked. They reach the disk only if it does.
type readAhead struct {
	contents map[string][]byte // by hash
	bytes    int
	hits     int
	// offered are manifests whose files are not yet among the candidates.
	offered []manifest
	// Candidates are sorted by path. A job compiles before it applies, so SLS files stand apart.
	sls, others []wanted
}

func (r *readAhead) offer(m manifest) { r.offered = append(r.offered, m) }

func (r *readAhead) take(hash string) ([]byte, bool) {
	data, ok := r.contents[hash]
	if ok {
		r.hits++
	}
	return data, ok
}

func (r *readAhead) makeRoom() {
	if r.contents == nil || r.bytes > mostAhead {
		r.contents, r.bytes = map[string][]byte{}, 0
	}
}

func (r *readAhead) keep(hash string, data []byte) {
	r.contents[hash] = data
	r.bytes += len(data)
}

// within returns as many of the files as may wait in memory, each content once.
func (r *readAhead) within(all []wanted) (kept []wanted) {
	room, seen := int64(mostAhead), map[string]bool{}
	for _, file := range all {
		if file.Size <= min(room, largestAhead) && !seen[file.Hash] {
			kept, room, seen[file.Hash] = append(kept, file), room-file.Size, true
		}
	}
	return kept
}

func compareWanted(a, b wanted) int {
	return cmp.Or(cmp.Compare(a.saltenv, b.saltenv), cmp.Compare(a.Path, b.Path))
}

func isSLS(file wanted) bool { return strings.HasSuffix(file.Path, ".sls") }

func (r *readAhead) gatherCandidates() {
	if len(r.offered) == 0 {
		return
	}
	add := func(file wanted) {
		switch {
		case file.Hash == "" || file.Size > largestGuess:
		case isSLS(file):
			r.sls = append(r.sls, file)
		default:
			r.others = append(r.others, file)
		}
	}
	for _, m := range r.offered {
		for q, a := range m {
			for _, child := range a.facts.Children {
				add(wanted{q.Saltenv, child.In(q.Path)})
			}
			for _, entry := range a.facts.Entries {
				add(wanted{q.Saltenv, entry})
			}
		}
	}
	r.offered = nil
	slices.SortFunc(r.sls, compareWanted)
	slices.SortFunc(r.others, compareWanted)
}

// guess chooses files that are near the needed one and that the cache lacks. None is chosen twice.
func (r *readAhead) guess(needed wanted, cache *files.Client) (guesses []wanted) {
	r.gatherCandidates()
	lists := []*[]wanted{&r.others, &r.sls}
	if isSLS(needed) {
		slices.Reverse(lists)
	}
	quota, room := min(fewestGuesses+guessesPerHit*r.hits, mostGuesses), guessBytes-needed.Size
	seen := map[string]bool{needed.Hash: true}
	start := wanted{needed.saltenv, files.Entry{Path: folderOf(needed.Path)}}
	for _, list := range lists {
		from, _ := slices.BinarySearchFunc(*list, start, compareWanted)
		near := slices.Concat((*list)[from:], (*list)[:from])
		for ; len(near) > 0 && quota > 0 && near[0].Size <= room; near, quota = near[1:], quota-1 {
			file := near[0]
			_, held := r.contents[file.Hash]
			if !held && !seen[file.Hash] && !cache.Holds(file.saltenv, file.Entry) {
				guesses, room, seen[file.Hash] = append(guesses, file), room-file.Size, true
			}
		}
		wrapped := max(len(near)-from, 0)
		*list = slices.Concat(near[wrapped:], near[:wrapped])
	}
	return guesses
}
