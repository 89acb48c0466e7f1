package view

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"salt/state/store"
	"salt/transport/wire"
)

// mostHabits bounds the folder of habits.
const mostHabits = 64

// habit is what the last job of a kind used. It only saves requests, so any fault in keeping it is passed over.
type habit struct {
	file string // "" if none is kept
	held manifest
	told []question
}

type storedHabit struct {
	Answers []wire.TreeAnswer `msgpack:"answers"`
	Told    []question        `msgpack:"told"`
}

func digest(facts wire.Packed) string {
	sum := sha256.Sum256(facts)
	return fmt.Sprintf("%x", sum[:16])
}

// loadHabit tells kinds of job apart by their function and their first question, such as the first SLS.
func loadHabit(options Options, first question) habit {
	if options.Function == "" {
		return habit{}
	}
	name := digest(fmt.Append(nil, options.Function, first))
	h := habit{file: filepath.Join(options.CacheDir, "views", name), held: manifest{}}
	var stored storedHabit
	data, err := store.ReadSecret(h.file)
	if err != nil || wire.Adopt(data, &stored) != nil {
		return h
	}
	for _, given := range stored.Answers {
		a, err := decode(given)
		if err == nil && digest(given.Facts) == given.Digest {
			h.held[given.Question] = a
		}
	}
	h.told = stored.Told
	return h
}

// changedIn returns the files that the last job used, and that have another content now.
func (h habit) changedIn(now manifest) (changed []wanted) {
	unchanged := true
	for q, old := range h.held {
		unchanged = unchanged && now[q] != nil && now[q].Digest == old.Digest
	}
	if unchanged {
		return nil
	}
	for _, q := range h.told {
		hashes := map[string]string{}
		for _, entry := range h.held.find(q).entries {
			hashes[entry.Path] = entry.Hash
		}
		for _, entry := range now.find(q).entries {
			if entry.Hash != "" && entry.Hash != hashes[entry.Path] {
				changed = append(changed, wanted{q.Saltenv, entry})
			}
		}
	}
	return changed
}

func compareQuestions(a, b question) int {
	return cmp.Or(cmp.Compare(a.Saltenv, b.Saltenv), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Ask, b.Ask))
}

func (h habit) save(held manifest, used, told map[question]bool) {
	var stored storedHabit
	same := len(used) == len(h.held) && len(told) == len(h.told)
	for q := range used {
		if a := held[q]; a != nil {
			same = same && h.held[q] != nil && h.held[q].Digest == a.Digest
			stored.Answers = append(stored.Answers, a.TreeAnswer)
		}
	}
	if h.file == "" || same && !slices.ContainsFunc(h.told, func(q question) bool { return !told[q] }) {
		return
	}
	stored.Told = slices.SortedFunc(maps.Keys(told), compareQuestions)
	dir := filepath.Dir(h.file)
	data, err := wire.Marshal(stored)
	if err != nil || store.OwnDir(dir, 0o700) != nil {
		return
	}
	if len(h.held) == 0 {
		forgetOldest(dir)
	}
	draft, err := store.NewDraft(h.file, 0o600)
	if err != nil {
		return
	}
	defer draft.Discard()
	if _, err := draft.Write(data); err == nil {
		_ = draft.CommitUnsynced()
	}
}

func forgetOldest(dir string) {
	entries, _ := os.ReadDir(dir)
	if len(entries) < mostHabits {
		return
	}
	written := func(entry fs.DirEntry) time.Time {
		info, err := entry.Info()
		if err != nil {
			return time.Time{}
		}
		return info.ModTime()
	}
	oldest := slices.MinFunc(entries, func(a, b fs.DirEntry) int { return written(a).Compare(written(b)) })
	_ = os.Remove(filepath.Join(dir, oldest.Name()))
}
