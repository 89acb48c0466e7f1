package minion

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"salt/state/store"
	"salt/transport/wire"
)

// localMine is the mine of a masterless minion: a folder in its cache, with a file for each entry.
type localMine struct {
	cacheDir string
	log      *slog.Logger
}

func (m localMine) dir() string { return filepath.Join(m.cacheDir, "mine.d") }

// firstFormat is the one file in which the first release kept every entry.
func (m localMine) firstFormat() string { return filepath.Join(m.cacheDir, "mine.msgpack") }

func (m localMine) path(name string) string {
	sum := sha256.Sum256([]byte(name))
	return filepath.Join(m.dir(), hex.EncodeToString(sum[:16]))
}

func (m localMine) load(path string) (entries []wire.MineEntry) {
	data, err := os.ReadFile(path)
	if err == nil && wire.Unmarshal(data, &entries) != nil {
		m.log.Error("passing over a damaged part of the mine", "path", path)
		return nil
	}
	return entries
}

func (m localMine) read(names []string) (found []wire.MineEntry) {
	earlier := m.load(m.firstFormat())
	for _, name := range names {
		entries := append(m.load(m.path(name)), earlier...)
		if i := slices.IndexFunc(entries, func(entry wire.MineEntry) bool { return entry.Name == name }); i >= 0 {
			found = append(found, entries[i])
		}
	}
	return found
}

func (m localMine) change(change wire.MineChange) error {
	if change.Clear {
		if err := os.RemoveAll(m.dir()); err != nil {
			return err
		}
	}
	if err := store.OwnDir(m.dir(), 0o700); err != nil {
		return err
	}
	for _, name := range change.Delete {
		if err := removeIfThere(m.path(name)); err != nil {
			return err
		}
	}
	for _, entry := range change.Apply(m.load(m.firstFormat())) {
		data, err := wire.Marshal([]wire.MineEntry{entry})
		if err != nil {
			return err
		}
		if err := store.WriteFile(m.path(entry.Name), data, 0o600); err != nil {
			return err
		}
	}
	return removeIfThere(m.firstFormat())
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
