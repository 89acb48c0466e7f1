package files

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
)

// Pinner is a Source whose content moves on in steps, as a repository's does by commits.
type Pinner interface {
	// Pin returns a Source that stays at the step it finds when first used. It is cheap, and does no I/O.
	Pin() Source
}

// Pin returns a steady view of a Source, if it has such a thing, and else the Source itself.
func Pin(source Source) Source {
	if pinner, ok := source.(Pinner); ok {
		return pinner.Pin()
	}
	return source
}

// Layers serves several Sources as one. Of a path that several have, the first's is served.
type Layers []Source

// Pin implements Pinner.
func (l Layers) Pin() Source {
	pinned := make(Layers, len(l))
	for i, source := range l {
		pinned[i] = Pin(source)
	}
	return pinned
}

// Envs implements Source.
func (l Layers) Envs(ctx context.Context) (all []string, _ error) {
	for _, source := range l {
		envs, err := source.Envs(ctx)
		if all = append(all, envs...); err != nil {
			return nil, err
		}
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

// List implements Source.
func (l Layers) List(ctx context.Context, saltenv, prefix string, hashes bool) (all []Entry, _ error) {
	if len(l) == 1 {
		return l[0].List(ctx, saltenv, prefix, hashes)
	}
	seen := map[listed]bool{}
	for _, source := range l {
		entries, err := source.List(ctx, saltenv, prefix, hashes)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if key := (listed{entry.Path, entry.Kind}); !seen[key] {
				seen[key], all = true, append(all, entry)
			}
		}
	}
	SortEntries(all)
	return all, nil
}

// Stat implements Source.
func (l Layers) Stat(ctx context.Context, saltenv, path string) (Entry, error) {
	for _, source := range l {
		if entry, err := source.Stat(ctx, saltenv, path); !errors.Is(err, ErrNotFound) {
			return entry, err
		}
	}
	return Entry{}, NotFound(saltenv, path)
}

// Open implements Source.
func (l Layers) Open(ctx context.Context, saltenv, path string) (io.ReadCloser, error) {
	for _, source := range l {
		if content, err := source.Open(ctx, saltenv, path); !errors.Is(err, ErrNotFound) {
			return content, err
		}
	}
	return nil, NotFound(saltenv, path)
}

// Rooted is a Source that serves folders of this machine.
type Rooted interface {
	Folders(saltenv string) []string
}

// Folders implements Rooted.
func (l Layers) Folders(saltenv string) (folders []string) {
	for _, source := range l {
		if rooted, ok := source.(Rooted); ok {
			folders = append(folders, rooted.Folders(saltenv)...)
		}
	}
	return folders
}

// ServedNames returns the paths under which a file of this machine would be served, by lying in a root.
func (c *Client) ServedNames(saltenv, local string) (names []string) {
	for _, root := range (Layers{c.source()}).Folders(saltenv) {
		name, err := filepath.Rel(root, local)
		if err == nil && filepath.IsLocal(name) {
			names = append(names, filepath.ToSlash(name))
		}
	}
	return names
}
