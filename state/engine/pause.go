package engine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/store"
)

// EveryState stands for a state ID in a Pause that applies to whichever state is next.
const EveryState = "__all__"

// pollInterval is how often a paused or queued run looks again. Another process may be the one to release it.
const pollInterval = 50 * time.Millisecond

// Pause tells a run to wait, or to end, before the state with an ID. Each is a
// file of its own, so that jobs which set them at once lose none.
type Pause struct {
	ID       string  `json:"id"`
	Duration float64 `json:"duration,omitempty" salt:"duration,omitempty"` // seconds; 0 waits for Resume
	Kill     bool    `json:"kill,omitempty" salt:"kill,omitempty"`
}

func pauseRoot(h *function.Host) string { return filepath.Join(h.CacheDir, "state_pause") }

// pauseDir is "" for a text that is no job id.
func pauseDir(h *function.Host, jid string) string {
	if jid == "" || strings.Trim(jid, "0123456789_") != "" {
		return ""
	}
	return filepath.Join(pauseRoot(h), jid)
}

func pauseFile(dir, id string) string {
	sum := sha256.Sum256([]byte(id))
	return filepath.Join(dir, hex.EncodeToString(sum[:16])+".json")
}

func notAJob(jid string) error { return fmt.Errorf("'%s' is not a job id", jid) }

// SetPause makes a job's run obey p.
func SetPause(h *function.Host, jid string, p Pause) error {
	dir := pauseDir(h, jid)
	if dir == "" {
		return notAJob(jid)
	}
	note, err := json.Marshal(p)
	if err = errors.Join(err, store.OwnDir(pauseRoot(h), 0o700), store.OwnDir(dir, 0o700)); err != nil {
		return err
	}
	return store.WriteFile(pauseFile(dir, p.ID), note, 0o600)
}

// Resume lifts a job's pause before one state, or with EveryState all of its pauses.
func Resume(h *function.Host, jid, id string) error {
	dir := pauseDir(h, jid)
	if dir == "" {
		return notAJob(jid)
	} else if id == EveryState {
		return os.RemoveAll(dir)
	}
	return os.RemoveAll(pauseFile(dir, id))
}

// Pauses lists the pauses of each job that has any.
func Pauses(h *function.Host) (map[string][]Pause, error) {
	jobs, err := os.ReadDir(pauseRoot(h))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	pauses := map[string][]Pause{}
	for _, job := range jobs {
		dir := filepath.Join(pauseRoot(h), job.Name())
		// The job may have just ended, and taken its folder with it.
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if p, ok := readPause(filepath.Join(dir, entry.Name())); ok && filepath.Ext(entry.Name()) == ".json" {
				pauses[job.Name()] = append(pauses[job.Name()], p)
			}
		}
	}
	return pauses, nil
}

func readPause(path string) (p Pause, ok bool) {
	note, err := os.ReadFile(path)
	return p, err == nil && json.Unmarshal(note, &p) == nil
}

// mayProceed waits out any pause before a state, and reports whether the run goes on.
func (r *run) mayProceed(ctx context.Context, id string) bool {
	// Setting a pause takes longer than this, and looking costs as much as a state with nothing to do.
	const trusted = 500 * time.Microsecond
	dir := r.pauses
	if time.Since(r.unpaused) < trusted {
		return ctx.Err() == nil
	} else if _, err := os.Lstat(dir); err != nil {
		r.unpaused = time.Now()
		return ctx.Err() == nil
	}
	for since := time.Now(); ; {
		own, pausedHere := readPause(pauseFile(dir, id))
		p, paused := readPause(pauseFile(dir, EveryState))
		if pausedHere && !p.Kill {
			p, paused = own, true
		}
		if p.Kill || !paused || p.Duration > 0 && time.Since(since).Seconds() > p.Duration {
			return !p.Kill && ctx.Err() == nil
		}
		if function.Sleep(ctx, pollInterval) != nil {
			return false
		}
	}
}
