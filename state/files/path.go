package files

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// CleanPath returns a requested path in its shortest form, and whether it stays inside a root.
func CleanPath(name string) (string, bool) {
	name = path.Clean(name)
	return name, name != "." && filepath.IsLocal(filepath.FromSlash(name)) && !strings.ContainsRune(name, 0)
}

// ValidSaltenv reports whether a saltenv can be part of a path without leaving its place there.
func ValidSaltenv(saltenv string) bool {
	clean, ok := CleanPath(saltenv)
	return ok && clean == saltenv && !strings.Contains(saltenv, `\`)
}

// NotFound is a Source's error for a file that it lacks.
func NotFound(saltenv, name string) error {
	return fmt.Errorf("salt://%s (saltenv '%s') was %w", name, saltenv, ErrNotFound)
}

// SortEntries puts a listing in the order that Source promises.
func SortEntries(entries []Entry) {
	slices.SortStableFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
}

// SplitURL takes a salt:// URL apart. Its ?saltenv= wins over the saltenv given.
// For any other text, ok is false.
func SplitURL(url, saltenv string) (name, chosenSaltenv string, ok bool) {
	name, ok = strings.CutPrefix(url, "salt://")
	if !ok {
		return url, saltenv, false
	}
	name, _, _ = strings.Cut(name, "?env=") // long retired, and ignored by Salt too
	name, named, _ := strings.Cut(name, "?saltenv=")
	if named != "" {
		saltenv = named
	}
	return strings.TrimLeft(name, "|/"), saltenv, true
}

// WithoutColon makes a drive's letter an ordinary folder, so that the path can lie below another.
func WithoutColon(path string) string {
	volume := filepath.VolumeName(path)
	return strings.TrimSuffix(volume, ":") + path[len(volume):]
}
