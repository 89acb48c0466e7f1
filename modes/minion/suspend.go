package minion

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"salt/modes/invoke"
	"salt/modes/minion/spool"
	"salt/state/engine"
	"salt/state/modules/system"
	"salt/state/sls"
	"salt/state/store"
	"salt/state/value"
	"salt/transport/wire"
)

// suspension keeps a state run across the reboot that one of its states asks for. Its file exists only
// from that state's note to its end, while nothing else of the run is at work. So no state runs twice.
type suspension struct {
	table *table
	key   spool.Key

	mu     sync.Mutex
	kept   suspended
	onDisk bool
}

// suspended is what the file holds, sealed with the minion's key.
type suspended struct {
	Job wire.Job `msgpack:"job"`
	invoke.Kept
	Report bool `msgpack:"report"`
}

func (t *table) suspendedDir() string { return filepath.Join(t.config.CacheDir, "suspended") }

func (s *suspension) name() string { return string(s.key.JID) + "-" + s.key.Master }

func (s *suspension) path() string { return filepath.Join(s.table.suspendedDir(), s.name()) }

func (a *agent) sealer() (cipher.AEAD, error) {
	identity, err := a.identity()
	if err != nil {
		return nil, err
	}
	block, _ := aes.NewCipher(identity.Derive("suspended runs")) // the key's length is fixed
	return cipher.NewGCMWithRandomNonce(block)
}

// journal returns nil for a job that could not be taken up by making its one call again.
func (s *suspension) journal() (*engine.Journal, error) {
	calls := s.kept.Job.Calls
	if len(calls) != 1 || !strings.HasPrefix(calls[0].Function, "state.") || s.table.device != nil {
		return nil, nil
	}
	journal := &engine.Journal{Write: s.write, Wants: func(plan *sls.Plan) bool {
		return slices.ContainsFunc(plan.Steps, func(step sls.Step) bool {
			return step.Module == "system" && step.FullName() == system.RebootState
		})
	}}
	return journal, journal.Load(s.kept.Unpack(s.table.secrets))
}

func (s *suspension) write(ctx context.Context, entry engine.Entry) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.kept.Add(entry.Data, s.table.secrets); err != nil {
		return err
	}
	if !entry.Note {
		return s.removeLocked()
	}
	plain, err := wire.Marshal(s.kept)
	if err != nil {
		return err
	}
	sealer, err := s.table.sealer()
	if err := errors.Join(err, store.OwnDir(s.table.suspendedDir(), 0o700)); err != nil {
		return err
	}
	if err := store.WriteFile(s.path(), sealer.Seal(nil, nil, plain, []byte(s.name())), 0o600); err != nil {
		return err
	}
	s.onDisk = true
	seconds, _ := value.Float(entry.Data.Dict("note").Get("seconds"))
	s.table.announceLeave(ctx, wire.Leave{
		Within: time.Duration(seconds * float64(time.Second)), Jobs: []wire.JID{s.key.JID},
	})
	return nil
}

func (s *suspension) removeLocked() error {
	if !s.onDisk {
		return nil
	}
	if err := errors.Join(removeIfThere(s.path()), store.SyncDir(s.table.suspendedDir())); err != nil {
		return err
	}
	s.onDisk = false
	return nil
}

// outlasts reports whether the run goes on in the next process. If not, it sees to it that it cannot.
func (s *suspension) outlasts(stopping bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !stopping {
		_ = s.removeLocked() // a job that has a return is not taken up anyway
	}
	return s.onDisk && stopping
}

// takeUp goes on with the runs that a reboot suspended. One that cannot be read ends as interrupted, like any other.
func (t *table) takeUp() {
	files, _ := os.ReadDir(t.suspendedDir())
	for _, file := range files {
		jid, master, _ := strings.Cut(file.Name(), "-")
		s := &suspension{table: t, key: spool.Key{JID: wire.JID(jid), Master: master}, onDisk: true}
		err := errors.Join(s.read(), s.removeLocked())
		if err != nil {
			t.host.Log.Error("cannot take up a state run after its reboot", "jid", jid, "error", err)
			continue
		}
		t.mu.Lock()
		_, returnErr := t.spool.Load(s.key)
		if t.held[s.key] != nil && errors.Is(returnErr, os.ErrNotExist) {
			delete(t.held, s.key)
			t.host.Log.Info("taking up a state run after its reboot", "jid", jid)
			t.startLocked(s)
		}
		t.mu.Unlock()
	}
}

func (s *suspension) read() error {
	sealed, err := os.ReadFile(s.path())
	if err != nil {
		return err
	}
	sealer, err := s.table.sealer()
	if err != nil {
		return err
	}
	plain, err := sealer.Open(nil, nil, sealed, []byte(s.name()))
	if err != nil {
		return err
	}
	return wire.Unmarshal(plain, &s.kept)
}
