package archive

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"salt/state/function"
	"salt/state/store"
)

const recordVersion = 1

// record is what the cache knows of the archive last seen for one target and source.
// It spares a later run the download and the listing.
type record struct {
	Version int      `json:"version"`
	Digest  string   `json:"digest"`
	Members []member `json:"members"`
	// Untrusted is set unless skip_files_list_verify was, which relies on no other extraction.
	Untrusted bool `json:"untrusted,omitempty"`
	// Placed is where tar puts the members under these Options.
	Options string   `json:"options,omitempty"`
	Placed  []member `json:"placed,omitempty"`
}

func recordPath(env *function.Env, target, source string) string {
	return filepath.Join(env.CacheDir, "archives", fmt.Sprintf("%x.json", sha256.Sum256([]byte(target+"\x00"+source))))
}

// loadRecord returns the zero record for one that is missing, damaged or of another version.
func loadRecord(path string) (r record) {
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &r) != nil || r.Version != recordVersion {
		return record{}
	}
	return r
}

func (r record) save(path string) error {
	r.Version = recordVersion
	data, err := json.Marshal(r)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	return store.WriteFile(path, data, 0o600)
}
