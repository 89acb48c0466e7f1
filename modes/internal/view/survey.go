package view

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"sync"
	"time"

	"salt/state/files"
	"salt/transport/wire"
)

const (
	// largestFolder is the most names that a folder's answer has. In a larger one, each file is asked about.
	largestFolder = 10_000
	// Exploring passes over folders of more than largestExplored names, and stops after mostExplored in all.
	largestExplored, mostExplored = 500, 4000
	// unlistedCost is what passing over a folder counts for, in names.
	unlistedCost = 32
	mostManifest = wire.MaxReturn
)

// survey is one wire.Survey being answered.
type survey struct {
	saltenvs
	ctx      context.Context
	arrived  time.Time
	since    *time.Time // nil unless the answers must say whether they are steady
	held     map[string]bool
	answered map[question]*answer
	reply    wire.Manifest
	size     int
}

// Survey answers wire.SurveyTree for a minion.
func (s *Server) Survey(ctx context.Context, from wire.MinionID, request wire.Survey) (wire.Manifest, error) {
	sv := &survey{
		saltenvs: s.open(fmt.Sprint(from, " ", request.View), request.Versions), ctx: ctx, arrived: time.Now(),
		held: map[string]bool{}, answered: map[question]*answer{},
	}
	defer s.recent.join()()
	runtime.Gosched() // so that a fleet's requests all arrive, and can then share one look at the disk
	sv.reply.At = wire.TreeMoment{Clock: s.clock, Nanos: sv.arrived.UnixNano()}
	if request.Since != nil && request.Since.Clock == s.clock {
		sv.since = new(time.Unix(0, request.Since.Nanos))
	}
	for _, digest := range request.Held {
		sv.held[digest] = true
	}
	for _, q := range request.Questions {
		if err := sv.check(); err != nil {
			return wire.Manifest{}, err
		}
		if sv.answered[q] == nil {
			sv.add(q, sv.answer(q, largestFolder))
		}
	}
	if request.Explore != nil && sv.size > 0 {
		sv.explore(*request.Explore)
	}
	sv.reply.Versions = wire.TreeVersions{}
	for name, env := range sv.opened {
		if env.version != "" {
			sv.reply.Versions[name] = s.seal(name, env.version)
		}
	}
	return sv.reply, sv.check()
}

func (s *survey) check() error {
	if s.size > mostManifest {
		return fmt.Errorf("the part of the tree that this job uses has a manifest of over %d MiB", mostManifest>>20)
	}
	return context.Cause(s.ctx)
}

func (s *survey) add(q question, a *answer) {
	given := wire.TreeAnswer{Question: q, Digest: a.Digest, Steady: s.since != nil && s.steady(q, a)}
	if !s.held[a.Digest] {
		given.Facts = a.Facts
		s.size += len(a.Facts)
	}
	s.answered[q] = a
	s.reply.Answers = append(s.reply.Answers, given)
}

// steady looks after the answer was made, so that no change between the two is missed.
func (s *survey) steady(q question, a *answer) bool {
	if q.Ask == wire.AskEnvs || a.facts.Unlisted {
		return true
	}
	env := s.get(s.ctx, q.Saltenv)
	if env.fault != nil {
		return true
	}
	paths := []string{q.Path}
	if _, inside := files.CleanPath(q.Path); !inside {
		paths[0] = ""
	}
	for _, child := range a.facts.Children {
		if child.Kind == files.File {
			paths = append(paths, path.Join(q.Path, child.Name))
		}
	}
	for _, entry := range a.facts.Entries {
		paths = append(paths, entry.Path)
	}
	return !env.ChangedSince(q.Saltenv, paths, *s.since)
}

// explore adds the folders beneath start, then those beneath its parent, and so on, the shallow ones first.
func (s *survey) explore(start question) {
	room, visited := mostExplored, map[string]bool{}
	for top := start.Path; room > 0 && s.check() == nil; top = folderOf(top) {
		for queue := []string{top}; len(queue) > 0 && room > 0; queue = queue[1:] {
			if visited[queue[0]] {
				continue
			}
			visited[queue[0]] = true
			q := folder(start.Saltenv, queue[0])
			a := s.answered[q]
			if a == nil {
				if a = s.answer(q, largestExplored); !a.listed() {
					room -= unlistedCost
					continue
				}
				s.add(q, a)
				room -= 1 + len(a.facts.Children)
			}
			for _, child := range a.facts.Children {
				if child.Kind == files.Dir && child.Name != ".git" {
					queue = append(queue, path.Join(q.Path, child.Name))
				}
			}
		}
		if top == "" {
			return
		}
	}
}

func (s *survey) answer(q question, limit int) *answer {
	var env saltenv
	if q.Ask != wire.AskEnvs {
		env = s.get(s.ctx, q.Saltenv)
	}
	look := func() *answer {
		a := &answer{}
		if err := s.gather(&a.facts, env, q, limit); err != nil {
			a.facts = wire.TreeFacts{Fault: err.Error()}
		}
		a.Facts, _ = wire.Marshal(a.facts) // it holds nothing that cannot be encoded
		a.Digest = digest(a.Facts)
		return a
	}
	if env.fault != nil {
		return look()
	}
	return s.recent.share(recentKey{q, env.version, limit}, s.arrived, look)
}

func (s *survey) gather(facts *wire.TreeFacts, env saltenv, q question, limit int) (err error) {
	if env.fault != nil {
		return env.fault
	}
	switch q.Ask {
	case wire.AskEnvs:
		facts.Envs, err = s.tree.Envs(s.ctx)
	case wire.AskFolder:
		if clean, inside := files.CleanPath(q.Path); q.Path == "" || inside && clean == q.Path {
			facts.Children, err = env.Children(s.ctx, q.Saltenv, q.Path, limit)
		}
		if facts.Unlisted = errors.Is(err, files.ErrUnlisted); facts.Unlisted {
			return nil
		}
	case wire.AskFile:
		entry, err := env.Stat(s.ctx, q.Saltenv, q.Path)
		if errors.Is(err, files.ErrNotFound) {
			return nil
		}
		facts.Entries = []files.Entry{entry}
		return err
	case wire.AskList, wire.AskHashedList:
		facts.Entries, err = env.List(s.ctx, q.Saltenv, q.Path, q.Ask == wire.AskHashedList)
	default:
		err = errors.New("this master's release does not know that question")
	}
	return err
}

// recentAnswers lets surveys share an answer that was begun after they arrived, and so misses no edit.
type recentAnswers struct {
	mu      sync.Mutex
	surveys int
	bytes   int
	cells   map[recentKey]*recentCell
}

type recentKey struct {
	question
	version string
	limit   int
}

type recentCell struct {
	mu     sync.Mutex
	begun  time.Time
	answer *answer
}

const mostRecentBytes = 16 << 20

// join counts a survey until leave. Without any, no answer could be shared again.
func (r *recentAnswers) join() (leave func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.surveys++
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.surveys--; r.surveys == 0 {
			r.cells = nil
		}
	}
}

func (r *recentAnswers) share(key recentKey, arrived time.Time, look func() *answer) *answer {
	r.mu.Lock()
	if r.cells == nil || r.bytes > mostRecentBytes {
		r.cells, r.bytes = map[recentKey]*recentCell{}, 0
	}
	cell := r.cells[key]
	if cell == nil {
		cell = &recentCell{}
		r.cells[key] = cell
	}
	r.mu.Unlock()

	cell.mu.Lock()
	defer cell.mu.Unlock()
	// A fault may be no more than the end of another survey's link.
	if cell.answer == nil || cell.answer.facts.Fault != "" || !cell.begun.After(arrived) {
		cell.begun = time.Now()
		cell.answer = look()
		r.mu.Lock()
		r.bytes += len(key.Path) + len(key.Saltenv) + len(cell.answer.Facts)
		r.mu.Unlock()
	}
	return cell.answer
}
