package view_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"salt/modes/internal/view"
	"salt/state/files"
	"salt/state/value"
	"salt/transport/wire"
)

type failer interface {
	Helper()
	Fatal(...any)
}

func must[T any](t failer, v T, err error) T {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// master is the real server without a link. It counts requests, and the names that it sends.
type master struct {
	*files.Roots
	server          *view.Server
	dir, cache      string
	requests, names int
}

func newMaster(t failer, dir string, opts *value.Dict) *master {
	roots := value.NewList(filepath.Join(dir, "a"), filepath.Join(dir, "b"))
	source, err := files.NewRoots(value.NewDict("base", roots), opts)
	m := &master{Roots: must(t, source, err), dir: dir, cache: filepath.Join(dir, "cache")}
	m.restart()
	return m
}

func (m *master) restart() { m.server = view.NewServer(m, nil) }

func (m *master) At(context.Context, string, string, string) (files.Browser, string, error) {
	return m.Roots, "", nil
}

func (m *master) Survey(ctx context.Context, survey wire.Survey) (wire.Manifest, error) {
	m.requests++
	manifest, err := m.server.Survey(ctx, "web1", survey)
	for _, answer := range manifest.Answers {
		var facts wire.TreeFacts
		if answer.Facts != nil && wire.Unmarshal(answer.Facts, &facts) == nil {
			m.names += len(facts.Children) + len(facts.Entries)
		}
	}
	return manifest, err
}

func (m *master) Read(ctx context.Context, next func() wire.TreeRead, receive func(wire.TreePart) error) error {
	m.requests++
	return m.server.Read(ctx, next(), receive)
}

func (m *master) write(t failer, name, text string) {
	path := filepath.Join(m.dir, name)
	must(t, 0, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
}

// job runs work with a client of its own, and returns how many requests it took.
func (m *master) job(broad bool, work func(*files.Client)) int {
	m.requests, m.names = 0, 0
	v := view.New(m, view.Options{CacheDir: m.cache, Function: "state.apply", Broad: broad})
	defer v.Close()
	work(files.NewClient(v, m.cache))
	return m.requests
}

func read(c *files.Client, name string) string {
	data, err := c.Read(context.Background(), "base", name)
	if errors.Is(err, files.ErrGone) {
		return "gone"
	} else if errors.Is(err, files.ErrNotFound) {
		return "absent"
	} else if err != nil {
		return err.Error()
	}
	return string(data)
}

var names = rapid.Custom(func(t *rapid.T) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"x", "xy", "x.sls", "skip"}), 1, 3).Draw(t, "parts"), "/")
})

func TestAViewAnswersAsTheFileServerDoes(t *testing.T) {
	parent, ctx := t.TempDir(), t.Context()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(parent, "")
		defer os.RemoveAll(must(t, dir, err))
		m := newMaster(t, dir, value.NewDict(
			"fileserver_followsymlinks", rapid.Bool().Draw(t, "follow"), "fileserver_ignoresymlinks", rapid.Bool().Draw(t, "hide"),
			"file_ignore_glob", value.NewList("*skip"),
		))
		inRoot := func() string {
			return filepath.Join(dir, rapid.SampledFrom([]string{"a", "b"}).Draw(t, "root"), names.Draw(t, "name"))
		}
		// A name that is taken already stays as it is.
		for i := range rapid.IntRange(0, 12).Draw(t, "size") {
			path := inRoot()
			_ = os.MkdirAll(filepath.Dir(path), 0o755)
			switch rapid.IntRange(0, 5).Draw(t, "kind") {
			case 0:
				_ = os.Symlink(inRoot(), path)
			case 1:
				_ = os.WriteFile(path, make([]byte, files.MaxHashedChild+1+i), 0o600)
			default:
				_ = os.WriteFile(path, fmt.Append(nil, i), 0o644)
			}
		}
		v := view.New(m, view.Options{Broad: rapid.Bool().Draw(t, "broad")})
		equal := func(a, b files.Entry) bool { b.Local = ""; a.Local = ""; return a == b }
		for range 8 {
			name := names.Draw(t, "asked")
			want, absent := m.Stat(ctx, "base", name)
			if got, err := v.Stat(ctx, "base", name); !equal(got, want) || fmt.Sprint(err) != fmt.Sprint(absent) {
				t.Fatalf("%s is %+v, %v, not %+v, %v", name, got, err, want, absent)
			}
			prefix, hashes := rapid.SampledFrom([]string{"", name, name + "/"}).Draw(t, "prefix"), rapid.Bool().Draw(t, "hashes")
			listed, _ := m.List(ctx, "base", prefix, hashes)
			got, err := v.List(ctx, "base", prefix, hashes)
			byKind := func(a, b files.Entry) int {
				return strings.Compare(fmt.Sprint(a.Path, a.Kind), fmt.Sprint(b.Path, b.Kind))
			}
			got, listed = slices.SortedStableFunc(slices.Values(got), byKind), slices.SortedStableFunc(slices.Values(listed), byKind)
			if err != nil || !slices.EqualFunc(got, listed, equal) {
				t.Fatalf("%q lists %+v, %v, not %+v", prefix, got, err, listed)
			}
		}
	})
}

func TestAJobNeverReadsTwoVersions(t *testing.T) {
	parent := t.TempDir()
	paths := []string{"top.sls", "web/init.sls", "web/files/conf", "db/init.sls", "db/big"}
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(parent, "")
		defer os.RemoveAll(must(t, dir, err))
		m, now := newMaster(t, dir, nil), map[string]string{}
		var versions []map[string]string
		edit := func(name string) {
			now[name] = fmt.Sprint(name, len(versions))
			if name == "db/big" {
				now[name] += strings.Repeat(" ", 1<<20)
			}
			m.write(t, "a/"+name, now[name])
			version := map[string]string{}
			for _, name := range paths {
				version[name] = now[name]
			}
			versions = append(versions, version)
		}
		for _, name := range paths {
			edit(name)
		}
		for range 2 {
			m.job(rapid.Bool().Draw(t, "broad"), func(c *files.Client) {
				first, seen := len(versions)-1, map[string]string{}
				for range 8 {
					name := rapid.SampledFrom(paths).Draw(t, "name")
					switch rapid.IntRange(0, 4).Draw(t, "step") {
					case 0:
						edit(name)
					case 1:
						m.restart()
					default:
						if got := read(c, name); got != "gone" {
							seen[name] = got
						} else if len(versions)-1 == first {
							t.Fatal(name, "is gone, although nothing changed")
						}
					}
				}
				if !slices.ContainsFunc(versions[first:], func(version map[string]string) bool {
					return !slices.ContainsFunc(paths, func(name string) bool { return seen[name] != "" && seen[name] != version[name] })
				}) {
					t.Fatalf("no version since the job began has all of %.40q", seen)
				}
			})
		}
	})
}

func TestRequestsDoNotGrowWithTheRunOrTheTree(t *testing.T) {
	m := newMaster(t, t.TempDir(), nil)
	var used []string
	for i := range 120 {
		used = append(used, fmt.Sprintf("app%d/%d.j2", i%20, i))
		m.write(t, "a/"+used[i], used[i])
	}
	for i := range 2000 {
		m.write(t, fmt.Sprint("b/bulk/", i), "")
	}
	run := func(c *files.Client) {
		for _, name := range used {
			if got := read(c, name); !strings.HasPrefix(got, name) || read(c, name+".sls") != "absent" {
				t.Fatal(name, "is", got)
			}
		}
	}
	if requests := m.job(true, run); requests > 8 || m.names > 200 {
		t.Errorf("the first run took %d requests and %d names", requests, m.names)
	}
	if requests := m.job(true, run); requests != 1 || m.names != 0 {
		t.Errorf("a run with nothing new took %d requests and %d names", requests, m.names)
	}
	for _, name := range used[:50] {
		m.write(t, "a/"+name, name+" again")
	}
	if requests := m.job(true, run); requests != 2 {
		t.Errorf("a run after 50 edits took %d requests", requests)
	}
}

func TestAnEditElsewhereDoesNotStopAJob(t *testing.T) {
	m := newMaster(t, t.TempDir(), nil)
	m.write(t, "a/web/init.sls", "one")
	m.write(t, "a/db/init.sls", "db")
	// The parent of the test's folder is among those whose change times count.
	for m.ChangedSince("base", []string{"db/init.sls"}, time.Now()) {
		time.Sleep(10 * time.Millisecond)
	}
	m.job(false, func(c *files.Client) {
		began := time.Now()
		read(c, "web/init.sls")
		m.write(t, "a/web/init.sls", "two")
		if got := read(c, "db/init.sls"); got != "db" && !m.ChangedSince("base", []string{"db"}, began) {
			t.Error("got", got)
		}
	})
}

func TestAJobThatWaitsForAFileGetsIt(t *testing.T) {
	m := newMaster(t, t.TempDir(), nil)
	m.write(t, "a/top.sls", "")
	m.job(true, func(c *files.Client) {
		if _, err := c.Cache(t.Context(), "base", "late/file"); !errors.Is(err, files.ErrNotFound) {
			t.Fatal(err)
		}
		m.write(t, "a/late/file", "here")
		if _, err := c.Cache(t.Context(), "base", "late/file"); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAMinionCannotNameAVersion(t *testing.T) {
	m := newMaster(t, t.TempDir(), nil)
	m.write(t, "a/top.sls", "")
	manifest, err := m.Survey(t.Context(), wire.Survey{
		Questions: []wire.TreeQuestion{{Ask: wire.AskFolder, Saltenv: "base"}}, Versions: wire.TreeVersions{"base": "00 any:commit"},
	})
	if err != nil || m.names != 0 || !strings.Contains(string(manifest.Answers[0].Facts), "changed on the master") {
		t.Fatal(manifest, err)
	}
}
