package pkgrepo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/value"
)

const (
	apkList = "/etc/apk/repositories"
	apkKeys = "/etc/apk/keys/"
)

// apkEntry is a line of apk's list: a URL or a folder, perhaps after a tag such as "@testing".
type apkEntry struct {
	tag, url string
	disabled bool
}

func parseApkEntry(line string) (e apkEntry, ok bool) {
	line, e.disabled = strings.CutPrefix(strings.TrimSpace(line), "#")
	words := strings.Fields(line)
	if len(words) == 2 && words[0][0] == '@' {
		e.tag, words = words[0], words[1:]
	}
	if len(words) != 1 {
		return e, false
	}
	e.url = words[0]
	return e, e.url[0] == '/' || strings.Contains(e.url, "://")
}

func (e apkEntry) String() string {
	line := strings.TrimSpace(e.tag + " " + e.url)
	if e.disabled {
		return "#" + line
	}
	return line
}

func (e apkEntry) describe() *value.Dict {
	return value.NewDict("url", e.url, "tag", e.tag, "enabled", !e.disabled, "line", e.String(), "file", apkList)
}

func listApk() (*value.Dict, error) {
	lines, err := linefile.Read(apkList)
	byURL := value.NewDict()
	for _, line := range lines {
		if e, ok := parseApkEntry(line); ok && (!e.disabled || !byURL.Has(e.url)) {
			byURL.Set(e.url, e.describe())
		}
	}
	return byURL, err
}

type apkRepo struct {
	args
	env    *function.Env
	wanted apkEntry
	found  []apkEntry // with its URL, the closest first
}

func openApk(env *function.Env, a args) (repository, error) {
	wanted, ok := parseApkEntry(a.Name)
	switch {
	case !ok:
		return nil, fmt.Errorf("Name %s %w", a.Name, errNoEntry)
	case a.KeyText != "" || len(a.KeyIDs) > 0 || a.File != "":
		return nil, errors.New("'file', 'key_text' and 'keyid' are not supported with apk; give the key as key_url")
	}
	wanted.disabled = wanted.disabled || a.disabled()
	r := apkRepo{args: a, env: env, wanted: wanted}
	lines, err := linefile.Read(apkList)
	for _, line := range lines {
		switch e, ours := r.parse(line); {
		case ours && e.disabled:
			r.found = append(r.found, e)
		case ours:
			r.found = slices.Insert(r.found, 0, e)
		}
	}
	return r, err
}

func (r apkRepo) parse(line string) (e apkEntry, ours bool) {
	e, ok := parseApkEntry(line)
	return e, ok && sameURI(e.url, r.wanted.url)
}

func (r apkRepo) current() *value.Dict {
	if len(r.found) == 0 {
		return nil
	}
	return r.found[0].describe()
}

// keyFile keeps the key's own name, by which a signature refers to it.
func (r apkRepo) keyFile() string {
	address, _, _ := strings.Cut(r.KeyURL, "?")
	name, err := url.PathUnescape(address)
	if err != nil {
		name = address
	}
	return apkKeys + path.Base(name)
}

func (r apkRepo) differences() (*value.Dict, error) {
	changes := value.NewDict()
	before, after := r.current(), r.wanted.describe()
	for _, key := range []string{"tag", "enabled"} {
		if before.Get(key) != after.Get(key) {
			changes.Set(key, change(before.Get(key), after.Get(key)))
		}
	}
	if r.KeyURL != "" && !localfs.IsFile(r.keyFile()) {
		changes.Set("key", change("", r.keyFile()))
	}
	return changes, r.checkKey(source{options: []string{"signed-by=" + r.keyFile()}})
}

func (r apkRepo) configure(ctx context.Context) error {
	if r.KeyURL != "" {
		key, err := r.obtain(ctx, r.env, false)
		if err == nil && !bytes.Contains(key, []byte("-----BEGIN PUBLIC KEY-----")) {
			err = errors.New("Could not add key: that is no public key in PEM form")
		}
		if err == nil {
			err = writeKey(r.env, r.keyFile(), key)
		}
		if err != nil {
			return err
		}
	}
	return r.replace(r.wanted.String())
}

// replace puts lines in the place of the first that has the URL, and drops the others that have it.
func (r apkRepo) replace(replacement ...string) error {
	ours := func(line string) bool {
		_, ours := r.parse(line)
		return ours
	}
	return linefile.Edit(apkList, 0o644, func(lines []string) ([]string, error) {
		at := slices.IndexFunc(lines, ours)
		if at < 0 {
			at = len(lines)
		}
		return slices.Insert(slices.DeleteFunc(lines, ours), at, replacement...), nil
	})
}

func (r apkRepo) removable() bool { return len(r.found) > 0 }

func (r apkRepo) remove(context.Context) error { return r.replace() }
