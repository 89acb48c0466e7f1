// Package view gives a job on a minion one version of its master's tree, in few round trips.
//
// The job holds a manifest, and the master holds nothing for it, so a view outlasts a
// restart or a change of master. All that a job is told was true of the tree at one
// time. When it needs what the manifest lacks, or content that the master no longer
// has, the view moves on only if nothing that the job was told has changed; otherwise
// that need fails with files.ErrGone. Content is checked against its hash. What a job
// costs depends on how much of the tree it uses, and not on the size of the tree.
package view

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"

	"salt/state/files"
	"salt/transport/wire"
)

// Master is the far end of a view.
type Master interface {
	Survey(ctx context.Context, survey wire.Survey) (wire.Manifest, error)
	// Read asks for what next returns, and after a lost link asks again for what it then returns.
	Read(ctx context.Context, next func() wire.TreeRead, receive func(wire.TreePart) error) error
}

// Options describe the job that a view is for.
type Options struct {
	CacheDir string
	// Function is the job's. What the last job like it used is asked for ahead; with "", nothing is.
	Function string
	// Broad is set for a job that is likely to use much of the tree.
	Broad bool
}

// View implements files.Snapshot.
type View struct {
	master  Master
	options Options
	id      uint64

	// turn guards the rest. It is held over requests, so waiting for it must end with the job.
	turn     chan struct{}
	held     manifest // nil before the first survey
	taken    wire.TreeMoment
	versions wire.TreeVersions
	surveys  int
	// told is what the job has been told, and used the answers that it came from.
	told, used map[question]bool
	habit      habit
	ahead      readAhead
}

// New returns a view that has asked nothing yet.
func New(master Master, options Options) *View {
	return &View{
		master: master, options: options, id: rand.Uint64(), turn: make(chan struct{}, 1),
		told: map[question]bool{}, used: map[question]bool{}, versions: wire.TreeVersions{},
	}
}

func (v *View) lock(ctx context.Context) error {
	select {
	case v.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (v *View) unlock() { <-v.turn }

// Envs implements files.Source.
func (v *View) Envs(ctx context.Context) ([]string, error) {
	found, err := v.find(ctx, question{Ask: wire.AskEnvs})
	return slices.Clone(found.envs), err
}

// List implements files.Source.
func (v *View) List(ctx context.Context, saltenv, prefix string, hashes bool) ([]files.Entry, error) {
	q := question{Ask: wire.AskList, Saltenv: saltenv, Path: prefix}
	if hashes {
		q.Ask = wire.AskHashedList
	}
	found, err := v.find(ctx, q)
	return found.entries, err
}

// Stat implements files.Source.
func (v *View) Stat(ctx context.Context, saltenv, name string) (files.Entry, error) {
	clean, ok := files.CleanPath(name)
	if !ok {
		return files.Entry{}, files.NotFound(saltenv, name)
	}
	found, err := v.find(ctx, question{Ask: wire.AskFile, Saltenv: saltenv, Path: clean})
	if err != nil {
		return files.Entry{}, err
	}
	if len(found.entries) == 0 {
		return files.Entry{}, files.NotFound(saltenv, name)
	}
	return found.entries[0], nil
}

// find answers one of the job's questions, from the manifest if it can.
func (v *View) find(ctx context.Context, q question) (finding, error) {
	if err := v.lock(ctx); err != nil {
		return finding{}, err
	}
	defer v.unlock()
	found := v.held.find(q)
	// Each round adds an answer, and a question needs at most three: a folder, a listing, its large files.
	for rounds := 0; len(found.lacking) > 0; found = v.held.find(q) {
		if rounds++; rounds > 8 {
			return finding{}, gone(q)
		}
		if err := v.extendLocked(ctx, q, found); err != nil {
			return finding{}, err
		}
	}
	v.told[q] = true
	for _, source := range found.sources {
		v.used[source] = true
	}
	if found.fault != "" {
		return finding{}, errors.New(found.fault)
	}
	return found, nil
}

func gone(q question) error {
	return fmt.Errorf("salt://%s (saltenv '%s'): %w", q.Path, q.Saltenv, files.ErrGone)
}

// extendLocked gets what the manifest lacks for q.
func (v *View) extendLocked(ctx context.Context, q question, found finding) error {
	if v.held == nil {
		return v.beginLocked(ctx, q, found.lacking)
	}
	// What has not changed since the manifest was taken belongs to it, whatever else has.
	fresh, _, err := v.surveyLocked(ctx, wire.Survey{Questions: found.lacking, Explore: v.around(q), Since: &v.taken}, nil)
	if err != nil {
		return err
	}
	maps.DeleteFunc(fresh, func(q question, a *answer) bool { return !a.Steady || v.held[q] != nil })
	maps.Copy(v.held, fresh)
	v.ahead.offer(fresh)
	if !slices.ContainsFunc(found.lacking, func(q question) bool { return v.held[q] == nil }) {
		return nil
	}
	moved, err := v.advanceLocked(ctx, q, slices.Concat(found.sources, found.lacking))
	if err == nil && !moved {
		err = gone(q)
	}
	return err
}

// around returns the folder to explore for q, unless this job seems to want only a file or two.
func (v *View) around(q question) *question {
	if !v.options.Broad && v.surveys < 2 {
		return nil
	}
	if q.Ask == wire.AskEnvs {
		return &question{Ask: wire.AskFolder, Saltenv: "base"}
	}
	return &question{Ask: wire.AskFolder, Saltenv: q.Saltenv, Path: folderOf(q.Path)}
}

func folderOf(name string) string {
	dir, _ := path.Split(name)
	return dir[:max(len(dir)-1, 0)]
}

// beginLocked takes the first manifest, which has all that the last such job used.
func (v *View) beginLocked(ctx context.Context, first question, lacking []question) error {
	v.habit = loadHabit(v.options, first)
	questions := slices.AppendSeq(lacking, maps.Keys(v.habit.held))
	fresh, at, err := v.surveyLocked(ctx, wire.Survey{Questions: questions, Explore: v.around(first)}, v.habit.held)
	if err != nil {
		return err
	}
	v.held, v.taken = fresh, at
	v.ahead.offer(fresh)
	// Without these the run still works, as it asks for each when it needs it.
	_ = v.fetchLocked(ctx, v.ahead.within(v.habit.changedIn(fresh)))
	return context.Cause(ctx)
}

// advanceLocked moves on to the master's present version, unless the job was told something,
// other than of wanted, that is not true there. The new manifest also answers the questions given.
func (v *View) advanceLocked(ctx context.Context, wanted question, questions []question) (moved bool, err error) {
	questions = slices.AppendSeq(questions, maps.Keys(v.used))
	fresh, at, err := v.surveyLocked(ctx, wire.Survey{Questions: questions, Explore: v.around(wanted)}, v.held)
	if err != nil {
		return false, err
	}
	if envs := (question{Ask: wire.AskEnvs}); v.told[envs] {
		fresh[envs] = v.held[envs] // a new branch is no reason to stop a run
	}
	var outdated []question
	for q := range v.told {
		if v.held.find(q).same(fresh.find(q), q) {
			continue
		}
		if q.Saltenv != wanted.Saltenv || path.Clean(q.Path) != path.Clean(wanted.Path) {
			return false, nil
		}
		outdated = append(outdated, q)
	}
	for _, q := range outdated {
		delete(v.told, q)
	}
	for q := range v.told {
		for _, source := range fresh.find(q).sources {
			v.used[source] = true
		}
	}
	v.held, v.taken = fresh, at
	v.ahead.offer(fresh)
	return true, nil
}

// Renew implements files.Snapshot. Commits stay as they are.
func (v *View) Renew(ctx context.Context, saltenv, name string) bool {
	if v.lock(ctx) != nil {
		return false
	}
	defer v.unlock()
	if v.held == nil {
		return false
	}
	moved, _ := v.advanceLocked(ctx, question{Ask: wire.AskFile, Saltenv: saltenv, Path: name}, nil)
	return moved
}

// surveyLocked asks the master, which need not repeat an answer that known has.
func (v *View) surveyLocked(ctx context.Context, survey wire.Survey, known manifest) (manifest, wire.TreeMoment, error) {
	byDigest := make(map[string]*answer, len(known))
	for _, a := range known {
		byDigest[a.Digest] = a
	}
	survey.Held, survey.Versions, survey.View = slices.Collect(maps.Keys(byDigest)), v.versions, v.id
	reply, err := v.master.Survey(ctx, survey)
	if err != nil {
		return nil, reply.At, err
	}
	v.surveys++
	fresh := make(manifest, len(reply.Answers))
	for _, given := range reply.Answers {
		if old := byDigest[given.Digest]; old != nil {
			given.Facts = old.Facts
			fresh[given.Question] = &answer{TreeAnswer: given, facts: old.facts}
		} else if fresh[given.Question], err = decode(given); err != nil {
			return nil, reply.At, err
		}
	}
	// The map is replaced, not changed, since a transfer under way may be reading it.
	versions := wire.TreeVersions{}
	maps.Copy(versions, reply.Versions)
	maps.Copy(versions, v.versions)
	v.versions = versions
	return fresh, reply.At, nil
}

// Close remembers what the job used, for the next job like it.
func (v *View) Close() {
	select {
	case v.turn <- struct{}{}:
		defer v.unlock()
	default:
		return // something that outlived the job is still asking
	}
	if v.held != nil {
		v.habit.save(v.held, v.used, v.told)
	}
}
