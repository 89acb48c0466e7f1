package pkgrepo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/value"
)

const pacmanConfig = "/etc/pacman.conf"

// pacmanRepo is a section of pacman.conf, in which a setting may be repeated.
type pacmanRepo struct {
	args
	have   section
	wanted *value.Dict // of lists
}

func listPacman() (*value.Dict, error) {
	all, err := readSections(pacmanConfig)
	all.Delete("options")
	return all, err
}

func openPacman(_ *function.Env, a args) (repository, error) {
	switch {
	case a.Name == "" || a.Name == "options" || a.Name == "local" || strings.ContainsAny(a.Name, "/[]# \t\r\n"):
		return nil, fmt.Errorf("%q is not the name of a repository", a.Name)
	case a.disabled():
		return nil, errors.New("pacman cannot disable a repository; use pkgrepo.absent")
	case a.given() || a.File != "":
		return nil, errors.New("'file' and keys are not supported with pacman; add a key with pacman-key")
	}
	keys := map[string]string{
		"baseurl": "Server", "server": "Server", "mirrorlist": "Include", "include": "Include",
		"siglevel": "SigLevel", "usage": "Usage", "cacheserver": "CacheServer",
	}
	r := pacmanRepo{args: a, wanted: value.NewDict()}
	for key, v := range a.Extra.All() {
		name, known := keys[strings.ToLower(value.Str(key))]
		if !known {
			return nil, fmt.Errorf("'%s' is not supported with pacman; use baseurl or mirrorlist", value.Str(key))
		}
		texts := value.Texts(value.Listify(v))
		if err := linefile.OneLine(texts...); err != nil {
			return nil, err
		}
		r.wanted.Set(name, value.Strings(texts))
	}
	lines, err := linefile.Read(pacmanConfig)
	start, end := locate(lines, a.Name)
	r.have = lines[start:end]
	return r, err
}

// valueOf returns a line's value if it sets the key.
func valueOf(line, key string) (string, bool) {
	name, text, _ := strings.Cut(line, "=")
	return strings.TrimSpace(text), strings.TrimSpace(name) == key
}

func (s section) every(key string) *value.List {
	texts := value.NewList()
	for _, line := range s {
		if text, sets := valueOf(line, key); sets {
			texts.Append(text)
		}
	}
	return texts
}

func (r pacmanRepo) current() *value.Dict {
	if len(r.have) == 0 {
		return nil
	}
	return r.have.settings()
}

func (r pacmanRepo) differences() (*value.Dict, error) {
	if len(r.have) == 0 && !r.wanted.Has("Server") && !r.wanted.Has("Include") {
		return nil, errors.New("The repo does not exist and needs to be created, but has no baseurl or mirrorlist")
	}
	changes := value.NewDict()
	for key, wanted := range r.wanted.All() {
		if old := r.have.every(value.Str(key)); !value.Equal(old, wanted) {
			changes.Set(key, change(old, wanted))
		}
	}
	return changes, nil
}

func (r pacmanRepo) configure(context.Context) error {
	return editSection(pacmanConfig, r.Name, func(s section) section {
		for key, wanted := range r.wanted.All() {
			s = slices.DeleteFunc(slices.Clone(s), func(line string) bool {
				_, sets := valueOf(line, value.Str(key))
				return sets
			})
			for _, text := range value.Texts(value.Listify(wanted)) {
				s = append(s, value.Str(key)+" = "+text)
			}
		}
		return s
	})
}

func (r pacmanRepo) removable() bool { return len(r.have) > 0 }

func (r pacmanRepo) remove(context.Context) error { return removeSection(pacmanConfig, r.Name) }
