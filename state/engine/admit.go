package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/store"
)

// Ticket stands for one state run that is under way or queued. It is a locked
// file, so it counts for exactly as long as its holder lives.
type Ticket struct {
	Function string    `json:"fun"`
	JID      string    `json:"jid"`
	PID      int       `json:"pid"`
	Started  time.Time `json:"started"`
	// Background is its Admission's.
	Background bool `json:"background,omitempty"`

	number int
}

func (t Ticket) String() string {
	return fmt.Sprintf(`The function "%s" is running as PID %d and was started at %s with jid %s`,
		t.Function, t.PID, t.Started.Format("2006, Jan 02 15:04:05.000000"), t.JID)
}

// Admission says what a run does about others that are under way.
type Admission struct {
	// Queue waits for them, if there are fewer than this many.
	Queue int
	// Concurrent runs beside them, where Queue does not wait.
	Concurrent bool
	// Background marks a run that nobody asked for. No other is refused because of it: they wait for it instead.
	Background bool
}

// BackgroundKeyword is the argument by which a minion marks its own check for drift as Background.
const BackgroundKeyword = "__background"

// BusyError refuses a run because of others.
type BusyError struct{ Others []Ticket }

func (e *BusyError) Error() string { return e.Others[0].String() }

// gateName is the lock under which tickets are taken and counted.
const gateName = "gate"

func ticketDir(h *function.Host) string { return filepath.Join(h.CacheDir, "state_runs") }

// PrepareAdmission makes the folder that Admit needs, while the disk has room for one.
func PrepareAdmission(h *function.Host) error { return store.OwnDir(ticketDir(h), 0o700) }

// Admit lets a job's run begin, or fails with a *BusyError. Queued runs begin in the order in which they came.
func Admit(ctx context.Context, env *function.Env, a Admission) (release func(), err error) {
	dir := ticketDir(env.Host)
	if err := store.OwnDir(dir, 0o700); err != nil {
		return nil, err
	}
	own := Ticket{Function: env.Job.Function, JID: env.Job.JID, PID: os.Getpid(), Started: time.Now(), Background: a.Background}
	var lock *store.Lock
	waits := false
	err = withTickets(ctx, dir, func(others []Ticket) error {
		if len(others) > 0 {
			own.number = others[len(others)-1].number + 1
			asked := slices.DeleteFunc(slices.Clone(others), func(t Ticket) bool { return t.Background })
			if waits = len(asked) < a.Queue || len(asked) == 0; !waits && !a.Concurrent {
				return &BusyError{asked}
			}
		}
		if lock, err = store.TryLock(filepath.Join(dir, strconv.Itoa(own.number))); err != nil {
			return err
		}
		// The lock is what counts, and a full disk must not stop the run that would free it.
		note, _ := json.Marshal(own)
		written, _ := lock.Write(note)
		_ = lock.Truncate(int64(written)) // the file may be an earlier run's
		return nil
	})
	for err == nil && waits {
		if err = function.Sleep(ctx, pollInterval); err == nil {
			err = withTickets(ctx, dir, func(all []Ticket) error {
				waits = len(all) > 0 && all[0].number < own.number
				return nil
			})
		}
	}
	if lock == nil {
		return nil, err
	} else if err != nil {
		lock.Unlock()
		return nil, err
	}
	// The file stays for the next to look: only under the gate is it safe to reuse its number.
	return func() {
		// RanWithin reads this time; without it a beacon may only see a run's last change.
		_ = os.Chtimes(filepath.Join(dir, gateName), time.Time{}, time.Now())
		lock.Unlock()
	}, nil
}

// RanWithin reports whether a state run is under way, or ended no longer ago than this.
func RanWithin(ctx context.Context, h *function.Host, period time.Duration) bool {
	if running, _ := Running(ctx, h); len(running) > 0 {
		return true
	}
	gate, err := os.Stat(filepath.Join(ticketDir(h), gateName))
	return err == nil && time.Since(gate.ModTime()).Abs() <= period
}

// Running lists the state runs that are under way or queued on this machine, oldest first.
func Running(ctx context.Context, h *function.Host) (running []Ticket, err error) {
	if _, err := os.Stat(ticketDir(h)); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	err = withTickets(ctx, ticketDir(h), func(live []Ticket) error {
		running = live
		return nil
	})
	return running, err
}

// withTickets removes the tickets of runs that are over, and shows use the rest while no one else can take one.
func withTickets(ctx context.Context, dir string, use func([]Ticket) error) error {
	gate, err := store.TryLock(filepath.Join(dir, gateName))
	for errors.Is(err, store.ErrLocked) {
		if err = function.Sleep(ctx, time.Millisecond); err == nil {
			gate, err = store.TryLock(filepath.Join(dir, gateName))
		}
	}
	if err != nil {
		return err
	}
	defer gate.Unlock()
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var live []Ticket
	for _, entry := range entries {
		if strings.Trim(entry.Name(), "0123456789") != "" {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		lock, err := store.TryLock(path)
		if errors.Is(err, store.ErrLocked) {
			live = append(live, readTicket(path))
			continue
		} else if err != nil {
			return err
		}
		lock.Unlock()
		if entry.Name() == "0" {
			continue // nearly every run has this number, and would have to make the file again
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	slices.SortFunc(live, func(a, b Ticket) int { return cmp.Compare(a.number, b.number) })
	return use(live)
}

// readTicket never fails: a run counts by its lock, even if its note cannot be read.
func readTicket(path string) Ticket {
	ticket := Ticket{Function: "state"}
	if note, err := os.ReadFile(path); err == nil {
		_ = json.Unmarshal(note, &ticket)
	}
	ticket.number, _ = strconv.Atoi(filepath.Base(path))
	return ticket
}
