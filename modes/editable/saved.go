package editable

import (
	"fmt"
	"os"
	"path/filepath"

	"salt/state/function"
	"salt/state/source"
	"salt/state/store"
	"salt/state/value"
	"salt/state/yaml"
)

// File is the file among a config's includes that holds one key, as functions left it.
type File struct{ Name, Key string }

// path also says whether the config reads the file. Proxies share their config, so each has a folder beneath it.
func (f File) path(h *function.Host) (path string, included bool) {
	dir := filepath.Dir(h.Opts.Text("default_include"))
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(h.ConfDir, dir)
	}
	if filepath.Base(dir) == "proxy.d" {
		return filepath.Join(dir, h.ID, f.Name), false
	}
	return filepath.Join(dir, f.Name), true
}

// Path returns where the file is.
func (f File) Path(h *function.Host) string {
	path, _ := f.path(h)
	return path
}

// Save makes the file hold entries, and returns its path.
func (f File) Save(h *function.Host, entries *value.Dict) (string, error) {
	path, _ := f.path(h)
	text, err := yaml.Dump(value.NewDict(f.Key, entries.Copy()), yaml.Style{})
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err == nil {
		err = store.WriteFile(path, []byte(text), 0o600)
	}
	if err != nil {
		return "", fmt.Errorf("cannot save '%s': %w", f.Key, err)
	}
	return path, nil
}

// Saved returns what Save last wrote, or nil if that cannot be read.
func (f File) Saved(h *function.Host) *value.Dict {
	path, _ := f.path(h)
	text, _ := os.ReadFile(path)
	parsed, _ := yaml.Load(source.Decode(text))
	settings, _ := parsed.(*value.Dict)
	return settings.Dict(f.Key)
}

// Configured returns the entries as the config and Save together leave them.
func (f File) Configured(h *function.Host) *value.Dict {
	entries := h.Opts.Dict(f.Key).Copy()
	if _, included := f.path(h); !included {
		entries.Update(f.Saved(h))
	}
	return entries
}
