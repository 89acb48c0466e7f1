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

func saveRecord(path, digest string, members []member) error {
	data, err := json.Marshal(record{recordVersion, digest, members})
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	return store.WriteFile(path, data, 0o600)
}
