package files_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"salt/state/files"
	"salt/state/value"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree writes files, and for a text that starts with "->" a symlink.
func tree(t testing.TB, dir string, contents map[string]string) string {
	for name, text := range contents {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(text, "->"); isLink {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
	return dir
}

func roots(t testing.TB, saltenv string, opts *value.Dict, folders ...string) *files.Roots {
	r, err := files.NewRoots(value.NewDict(saltenv, value.Strings(folders)), opts)
	must(t, err)
	return r
}

func TestNoRequestLeavesTheRoots(t *testing.T) {
	dir := tree(t, t.TempDir(), map[string]string{"envs/base/a/b": "inside", "envs/b": "outside", "b": "outside"})
	r := roots(t, "__env__", nil, dir+"/envs/__env__/a")
	path := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"..", ".", "", "a", "b", "base", "*", "envs", dir}), 1, 5),
		func(parts []string) string { return strings.Join(parts, "/") })
	rapid.Check(t, func(t *rapid.T) {
		saltenv, name := rapid.OneOf(rapid.Just("base"), path).Draw(t, "saltenv"), path.Draw(t, "name")
		entries, _ := r.List(context.Background(), saltenv, name, true)
		if entry, err := r.Stat(context.Background(), saltenv, name); err == nil {
			entries = append(entries, entry)
		}
		for _, entry := range entries {
			if entry.Local != dir+"/envs/base/a/b" {
				t.Fatal("served", entry.Local)
			}
		}
	})
}

func TestListing(t *testing.T) {
	dir := tree(t, t.TempDir(), map[string]string{
		"one/a": "first", "one/sub/loop": "->..", "one/out": "->../elsewhere", "one/dangling": "->nowhere", "one/sub/x.swp": "",
		"two/a": "second", "two/b": "", ".hidden/c": "", "elsewhere/.keep/d": "",
	})
	for follow, want := range map[bool]string{true: "a b out out/.keep out/.keep/d sub sub/loop", false: "a b out sub sub/loop"} {
		r := roots(t, "base", value.NewDict("fileserver_followsymlinks", follow, "file_ignore_glob", "*.swp"), dir+"/???")
		entries, err := r.List(t.Context(), "base", "", true)
		var got []string
		for _, entry := range entries {
			got = append(got, entry.Path)
		}
		if must(t, err); strings.Join(got, " ") != want || entries[0].Size != int64(len("first")) {
			t.Errorf("following %v: %v", follow, entries)
		}
		if _, err := r.Stat(t.Context(), "base", "out/.keep/d"); errors.Is(err, files.ErrNotFound) == follow {
			t.Errorf("following %v: %v", follow, err)
		}
	}
}

func TestAnEditOfTheSameSizeIsSeenAtOnce(t *testing.T) {
	dir := t.TempDir()
	r := roots(t, "base", nil, dir)
	for i := range 10 {
		tree(t, dir, map[string]string{"a": fmt.Sprint(i)})
		want, _ := files.Hash(strings.NewReader(fmt.Sprint(i)), files.SHA256)
		if entry, err := r.Stat(t.Context(), "base", "a"); err != nil || entry.Hash != want {
			t.Fatal(i, entry, err)
		}
	}
}

// distant is Roots as a minion sees them: with nothing local, and each request counted.
type distant struct {
	*files.Roots
	asked, opened atomic.Int32
}

func (d *distant) List(ctx context.Context, saltenv, prefix string, hashes bool) ([]files.Entry, error) {
	d.asked.Add(1)
	entries, err := d.Roots.List(ctx, saltenv, prefix, hashes)
	for i := range entries {
		entries[i].Local = ""
	}
	return entries, err
}

func (d *distant) Stat(ctx context.Context, saltenv, path string) (files.Entry, error) {
	d.asked.Add(1)
	entry, err := d.Roots.Stat(ctx, saltenv, path)
	entry.Local = ""
	return entry, err
}

func (d *distant) Open(ctx context.Context, saltenv, path string) (io.ReadCloser, error) {
	d.opened.Add(1)
	return d.Roots.Open(ctx, saltenv, path)
}

func TestTheCacheIsVerifiedAndShared(t *testing.T) {
	contents := map[string]string{"t/a": "a", "t/b/c": "c"}
	dir, cache := tree(t, t.TempDir(), contents), filepath.Join(t.TempDir(), "cache")
	source := &distant{Roots: roots(t, "base", nil, dir)}
	job := func() {
		client := files.NewClient(source, cache)
		if _, err := client.List(t.Context(), "base", "t/", true); err != nil {
			t.Error(err)
		}
		for name, want := range contents {
			if got, err := client.Read(t.Context(), "base", name); err != nil || string(got) != want {
				t.Errorf("%s: %q, %v", name, got, err)
			}
		}
	}
	var jobs sync.WaitGroup
	for range 8 {
		jobs.Go(job)
	}
	jobs.Wait()
	source.asked.Store(0)
	source.opened.Store(0)
	if job(); source.asked.Load() != 1 || source.opened.Load() != 0 {
		t.Errorf("an unchanged tree took %d requests and %d transfers", source.asked.Load(), source.opened.Load())
	}
	tree(t, cache, map[string]string{"files/base/t/a": "x"})
	job()
	// A file and a folder change places.
	must(t, os.RemoveAll(dir+"/t"))
	contents = map[string]string{"t/a/d": "d", "t/b": "b"}
	tree(t, dir, contents)
	job()
}

func TestDownloads(t *testing.T) {
	var transfers atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("ETag", `"1"`); r.Header.Get("If-None-Match") == `"1"` {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		transfers.Add(1)
		fmt.Fprint(w, "content")
	}))
	defer server.Close()
	client := files.NewClient(nil, filepath.Join(t.TempDir(), "cache"))
	l, err := files.Locate(strings.Replace(server.URL, "://", "://me:hunter2@", 1)+"/../../f", "base")
	must(t, err)
	_, err = client.FetchAll(t.Context(), l, files.Download{Digest: files.Digest{Type: "md5", Sum: strings.Repeat("0", 32)}})
	cached, _ := client.CachedPath(l)
	if _, kept := os.Stat(cached); err == nil || kept == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(cached, "extrn_files") {
		t.Fatal("content with the wrong hash:", err, cached, kept)
	}
	for range 3 {
		if got, err := client.FetchAll(t.Context(), l, files.Download{UseETag: true}); err != nil || string(got) != "content" {
			t.Fatal(got, err)
		}
	}
	if transfers.Load() != 2 {
		t.Error(transfers.Load(), "transfers")
	}
}

func TestAFileOfHashesGivesTheLineThatNamesTheSource(t *testing.T) {
	a, b := strings.Repeat("a", 64), strings.Repeat("b", 64)
	for _, text := range []string{a + "  my-app.tgz\r\n" + b + " *app.tgz", "SHA256 (x) = " + a + "\nSHA256 (app.tgz) = " + strings.ToUpper(b), "\ufeff" + b} {
		dir := tree(t, t.TempDir(), map[string]string{"sums": text})
		got, err := files.NewClient(nil, dir).ResolveHash(t.Context(), files.SourceHash{Text: dir + "/sums", Source: "http://x/app.tgz?y"}, files.Download{})
		if err != nil || !slices.Equal([]string{got.Type, got.Sum}, []string{"sha256", b}) {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
}
