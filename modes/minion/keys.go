package minion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/pki"
)

// regenKeys leaves the links as they are, so that its return arrives. The next one uses the new key.
func (a *agent) regenKeys(context.Context, *function.Env, function.NoArgs) (value.Value, error) {
	if a.lent.identity != nil {
		return nil, errors.New("this process has the minion's key only on loan; run it as the minion's own user")
	}
	for _, name := range []string{"minion.pem", "minion.pub", pinFile} {
		// Python Salt's go too, or they would vouch for the new key.
		if err := errors.Join(removeIfThere(filepath.Join(a.keyFolder(), name)), removeIfThere(filepath.Join(a.config.PKIDir, name))); err != nil {
			return nil, err
		}
	}
	_, err := a.identity()
	return nil, err
}

func listMasterKeys(_ context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	pkiDir := filepath.Join(filepath.Dir(env.Opts.Text("pki_dir")), "master")
	// Python minions' keys stay in pki_dir, where ours may be beneath it.
	dirs := slices.Compact([]string{pkiDir, pki.Folder(pkiDir, "master")})
	listed := value.NewDict()
	for _, standing := range storage.Standings() {
		var ids []string
		for _, dir := range dirs {
			entries, err := os.ReadDir(filepath.Join(dir, storage.FolderOf(standing)))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, fmt.Errorf("cannot list the master's keys: %w", err)
			}
			for _, entry := range entries {
				if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
					ids = append(ids, entry.Name())
				}
			}
		}
		slices.SortFunc(ids, func(a, b string) int {
			return cmp.Or(strings.Compare(strings.ToLower(a), strings.ToLower(b)), strings.Compare(a, b))
		})
		listed.Set(storage.FolderOf(standing), value.Strings(slices.Compact(ids)))
	}
	return listed, nil
}
