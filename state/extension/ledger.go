package extension

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"salt/state/function"
	"salt/state/store"
	"salt/state/value"
)

// imports are the parts of Python Salt that a tree's own Python imports.
const imports Kind = "imports"

// The ledger has an empty file for each thing that was borrowed, whose time is that of its last use.
func ledger(host *function.Host) string { return filepath.Join(host.CacheDir, "borrowed") }

func noteBorrowed(host *function.Host, kind Kind, name string) {
	path := filepath.Join(ledger(host), string(kind), url.PathEscape(name))
	if os.Chtimes(path, time.Time{}, time.Now()) == nil {
		return
	}
	err := store.OwnDir(ledger(host), 0o700)
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600))
	}
	if err != nil {
		host.Log.Debug("sys.list_borrowed will not know of "+name, "error", err)
	}
}

// Borrowed returns, by kind and name, the day on which each thing was last borrowed. A period above 0 leaves out older ones.
func Borrowed(host *function.Host, period time.Duration) (*value.Dict, error) {
	all := value.NewDict()
	err := filepath.WalkDir(ledger(host), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil || period > 0 && time.Since(info.ModTime()) > period {
			return err
		}
		kind := filepath.Base(filepath.Dir(path))
		if !all.Has(kind) {
			all.Set(kind, value.NewDict())
		}
		name, err := url.PathUnescape(entry.Name())
		all.Dict(kind).Set(name, info.ModTime().Format(time.DateOnly))
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return all, err
}
