package config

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

// savedPath is where a daemon keeps a setting that functions change. Proxies share their config, so each has a folder beneath it.
func savedPath(h *function.Host, name string) (path string, included bool) {
	dir := filepath.Dir(h.Opts.Text("default_include"))
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(h.ConfDir, dir)
	}
	if filepath.Base(dir) == "proxy.d" {
		return filepath.Join(dir, h.ID, name), false
	}
	return filepath.Join(dir, name), true
}

// Save makes the named file among the config's includes hold one setting, and returns its path.
func Save(h *function.Host, name, key string, setting *value.Dict) (string, error) {
	path, _ := savedPath(h, name)
	text, err := yaml.Dump(value.NewDict(key, setting.Copy()), yaml.Style{})
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err == nil {
		err = store.WriteFile(path, []byte(text), 0o600)
	}
	if err != nil {
		return "", fmt.Errorf("cannot save '%s': %w", key, err)
	}
	return path, nil
}

// Saved returns what Save last wrote, or nil if that cannot be read.
func Saved(h *function.Host, name, key string) *value.Dict {
	path, _ := savedPath(h, name)
	text, _ := os.ReadFile(path)
	parsed, _ := yaml.Load(source.Decode(text))
	settings, _ := parsed.(*value.Dict)
	return settings.Dict(key)
}

// WithSaved returns a setting as the config and Save together leave it.
func WithSaved(h *function.Host, name, key string) *value.Dict {
	setting := h.Opts.Dict(key).Copy()
	if _, included := savedPath(h, name); !included {
		setting.Update(Saved(h, name, key))
	}
	return setting
}
