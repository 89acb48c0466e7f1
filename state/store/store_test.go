//go:build unix

package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"salt/state/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestADraftEndsAsTheWholeFileOrAsNothing(t *testing.T) {
	discard := func(*store.Draft) error { return nil }
	for name, c := range map[string]struct {
		end        func(*store.Draft) error
		text, want string
	}{
		"discarded": {discard, "new", "old text"}, "renamed": {(*store.Draft).Commit, "new", "new"},
		"shorter in place": {(*store.Draft).CommitInPlace, "new", "new"}, "longer in place": {(*store.Draft).CommitInPlace, "a longer text", "a longer text"},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, strings.Repeat("n", 255))
		must(t, store.WriteFile(path, []byte("old text"), 0o604))
		draft, err := store.NewDraft(path, 0o666)
		must(t, err)
		_, err = draft.Write([]byte(c.text))
		must(t, errors.Join(err, c.end(draft)))
		draft.Discard()
		got, _ := os.ReadFile(path)
		info, _ := os.Stat(path)
		if entries, _ := os.ReadDir(dir); string(got) != c.want || info.Mode() != 0o604 || len(entries) != 1 {
			t.Errorf("%s: %q, mode %v, %d files", name, got, info.Mode(), len(entries))
		}
	}
}

func TestALockHasOneHolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	for range 2 {
		lock, err := store.TryLock(path)
		must(t, err)
		if _, err := store.TryLock(path); !errors.Is(err, store.ErrLocked) {
			t.Fatal(err)
		}
		lock.Unlock()
	}
}

func TestWhatOthersCouldUseIsRefusedWithItsMend(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "keys")
	key := filepath.Join(dir, "key")
	must(t, errors.Join(store.OwnDir(dir, 0o700), store.WriteFile(key, nil, 0o640), os.Chmod(dir, 0o777)))
	_, err := store.ReadSecret(key)
	for _, err := range []error{err, store.OwnDir(dir, 0o700)} {
		if err == nil || !strings.Contains(err.Error(), "run: chmod") {
			t.Error(err)
		}
	}
}
