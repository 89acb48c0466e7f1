package views

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"salt/modes/master/internal/ledger"
	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/state/value"
	"salt/transport/wire"
)

const (
	groupsOnPage = 10
	namesInGroup = 12
	// longestShown bounds one group's result on a page.
	longestShown  = 256 << 10
	jobsCached    = 8
	returnsAtOnce = 100
	readingTime   = 300 * time.Millisecond
)

// digest stands for a return. Returns that differ only in times, process ids or their minion's id share one.
type digest struct {
	sum     string
	changed bool
}

// outcomeCache spares a page that refreshes itself from reading a fleet's returns again. A stored return never changes.
type outcomeCache struct {
	mu   sync.Mutex
	jobs []*jobDigests
}

type jobDigests struct {
	jid wire.JID

	mu       sync.Mutex
	byMinion map[wire.MinionID]digest
}

func (c *outcomeCache) entry(jid wire.JID) *jobDigests {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := &jobDigests{jid: jid, byMinion: map[wire.MinionID]digest{}}
	if i := slices.IndexFunc(c.jobs, func(known *jobDigests) bool { return known.jid == jid }); i >= 0 {
		entry = c.jobs[i]
		c.jobs = slices.Delete(c.jobs, i, i+1)
	}
	c.jobs = first(slices.Insert(c.jobs, 0, entry), jobsCached)
	return entry
}

// of reads new returns only for a moment, failures first, so that a page comes at once and fills as it refreshes.
func (c *outcomeCache) of(ctx context.Context, store storage.Jobs, stored *storage.Job) (map[wire.MinionID]digest, error) {
	entry := c.entry(stored.Job.JID)
	entry.mu.Lock()
	defer entry.mu.Unlock()
	var failed, others []wire.MinionID
	for _, target := range stored.Targets {
		switch {
		case !unread(target, entry.byMinion):
		case target.Failed():
			failed = append(failed, target.Minion)
		default:
			others = append(others, target.Minion)
		}
	}
	began := time.Now()
	for some := range slices.Chunk(append(failed, others...), returnsAtOnce) {
		err := store.Returns(ctx, entry.jid, some, func(id wire.MinionID, ret wire.Return) error {
			entry.byMinion[id] = digestOf(id, ret)
			return nil
		})
		if err != nil {
			return nil, err
		}
		if time.Since(began) > readingTime {
			break
		}
	}
	return maps.Clone(entry.byMinion), nil
}

func unread(target rollout.Target, digests map[wire.MinionID]digest) bool {
	return target.Status.Answered() && digests[target.Minion].sum == ""
}

func digestOf(id wire.MinionID, ret wire.Return) (d digest) {
	text := string(ret.Value)
	if states, total, ok := ledger.NotableIn(ret.Value); ok && total > 0 {
		text = ""
		for _, state := range states {
			changes := state.Changes.Dict()
			changes.Delete("pid")
			text += fmt.Sprintf("%q %q %q %q %s\n", state.ID, state.Function, state.Outcome, state.Comment, value.Repr(changes))
		}
		text, d.changed = withoutWord(text, string(id)), len(states) > 0
	}
	sum := sha256.Sum256(fmt.Append(nil, ret.Retcode, " ", text))
	d.sum = hex.EncodeToString(sum[:12])
	return d
}

// withoutWord blanks word wherever it is not part of a longer one.
func withoutWord(text, word string) string {
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	var out strings.Builder
	parts := strings.Split(text, word)
	for i, part := range parts {
		if i > 0 && (inWord(utf8.DecodeLastRuneInString(parts[i-1])) || inWord(utf8.DecodeRuneInString(part))) {
			out.WriteString(word)
		} else if i > 0 {
			out.WriteByte(0)
		}
		out.WriteString(part)
	}
	return out.String()
}

func groupKey(target rollout.Target, digests map[wire.MinionID]digest) string {
	return standingOf(target) + " " + digests[target.Minion].sum
}

// group is the targets that ended alike, with the result of the first.
type group struct {
	Key      string          `salt:"key"`
	Standing string          `salt:"standing"`
	Failed   bool            `salt:"failed"`
	Count    int             `salt:"count"`
	Minions  []wire.MinionID `salt:"minions"`
	// States are those that did not end unchanged, of Total. If it was no state run, Value is the return.
	States []ledger.State `salt:"states"`
	Total  int            `salt:"total"`
	Value  value.Value    `salt:"value"`
	// Answered says that there is a result, and TooLarge that it is not shown.
	Answered bool `salt:"answered"`
	TooLarge bool `salt:"too_large"`
	// Check is the job that holds the last answer of a check that did not pass.
	Check wire.JID `salt:"check"`

	rank int
}

type outcomesArgs struct {
	JID    wire.JID      `arg:"jid,required"`
	Minion wire.MinionID `arg:"minion"`
	paging
}

type outcomesPage struct {
	Place  place    `salt:"place"`
	Groups []*group `salt:"groups"`
	// Unread counts the returns that are in no group yet.
	Unread int `salt:"unread"`
}

func newGroup(key string, target rollout.Target, d digest) *group {
	g := &group{Key: key, Standing: standingOf(target), Failed: target.Failed(), Answered: target.Status.Answered()}
	g.rank = slices.Index([]bool{g.Failed && g.Answered, g.Failed, d.changed, true}, true)
	if target.Gate.Failed() {
		g.Check = target.LastCheck
	}
	return g
}

func (r reader) results(ctx context.Context, args outcomesArgs) (page outcomesPage, err error) {
	stored, err := r.load(ctx, args.JID)
	if err != nil {
		return page, err
	}
	stored.Targets = slices.DeleteFunc(stored.Targets, func(t rollout.Target) bool {
		return !t.Status.Ended() || args.Minion != "" && t.Minion != args.Minion
	})
	digests, err := r.outcomes.of(ctx, r.master.Store, stored)
	if err != nil {
		return page, err
	}
	byKey := map[string]*group{}
	for _, target := range stored.Targets {
		if unread(target, digests) {
			page.Unread++
			continue
		}
		key := groupKey(target, digests)
		if byKey[key] == nil {
			byKey[key] = newGroup(key, target, digests[target.Minion])
			page.Groups = append(page.Groups, byKey[key])
		}
		g := byKey[key]
		g.Minions, g.Count = first(append(g.Minions, target.Minion), namesInGroup), g.Count+1
	}
	slices.SortStableFunc(page.Groups, func(a, b *group) int { return cmp.Or(a.rank-b.rank, b.Count-a.Count) })
	page.Groups, page.Place = cut(page.Groups, args.paging, groupsOnPage)
	for _, g := range page.Groups {
		if g.Answered && err == nil {
			err = r.master.Store.Returns(ctx, args.JID, g.Minions[:1], func(_ wire.MinionID, ret wire.Return) error {
				g.show(ret.Value.Value(), len(ret.Value), stored.Origin)
				return nil
			})
		}
	}
	return page, err
}

func (g *group) show(returned value.Value, size int, origin storage.Origin) {
	results := returned
	// An orchestration gives its steps under "data" and the master's id.
	if wrapped, _ := returned.(*value.Dict); origin == storage.Runner && wrapped.Dict("data").Len() == 1 {
		_, results = wrapped.Dict("data").At(0)
	}
	states, total, isRun := ledger.Notable(results)
	if isRun && total > 0 {
		size = 0
		for i := range states {
			state := &states[i]
			if origin == storage.Runner && (state.Function == "salt.state" || state.Function == "salt.function") {
				state.Changes = nil // every minion's result, which the step's own job shows in groups
			}
			size += len(state.ID) + len(state.Name) + len(state.Comment) + len(state.Changes)
		}
	}
	switch {
	case size > longestShown:
		g.TooLarge = true
	case isRun && total > 0:
		g.States, g.Total = states, total
	default:
		g.Value = returned
	}
}
