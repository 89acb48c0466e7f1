package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"salt/state/value"
)

func sourceWith(t testing.TB, name, text string) Source {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Source{Dir: dir}
}

func TestShownMasksSecretsWhereverTheyLie(t *testing.T) {
	m, err := sourceWith(t, "master", `
sharedsecret: hunter2
mysql.pass: hunter2
gitfs_remotes:
  - https://ada:hunter2@git.example.com/a.git
  - https://git.example.com/b.git: [{user: visible}, {password: hunter2}]
ext_pillar:
  - inventory: {API_KEY: hunter2, hosts: [{token: hunter2}]}
`).Master()
	if err != nil {
		t.Fatal(err)
	}
	if shown := value.Repr(m.Shown()); strings.Contains(shown, "hunter2") || !strings.Contains(shown, "visible") {
		t.Error(shown)
	}
	if n := strings.Count(value.Repr(m.Opts), "hunter2"); n != 6 {
		t.Errorf("the config itself is left with %d of its 6 secrets", n)
	}
}

func TestAnEmptyRootDirIsTheRoot(t *testing.T) {
	if m, err := sourceWith(t, "master", "root_dir:\n").Master(); err != nil || m.CacheDir != "/var/cache/salt/master" {
		t.Errorf("got %s, %v", m.CacheDir, err)
	}
}

// FuzzLoad checks that any file is either refused in an error that names it, or gives each folder an absolute path.
func FuzzLoad(f *testing.F) {
	f.Add("root_dir: /a\nmaster: [a, '[::1]:1']\nkeep_jobs: 2\nnodegroups: [{a: b}]\nping_interval: 0.1\nengines: [x]\ntimeout: 3\n")
	f.Add("cachedir: c\npki_dir: p\nsock_dir: s\nmaster_type: failover\nappend_domain: d\nenvironment: e\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include") {
			t.Skip("it would read this machine's files")
		}
		source := sourceWith(t, "master", text)
		source.Overrides = value.NewDict("id", "box")
		if err := os.Link(filepath.Join(source.Dir, "master"), filepath.Join(source.Dir, "minion")); err != nil {
			t.Fatal(err)
		}
		check := func(c *Common, err error) {
			if err != nil && !strings.Contains(err.Error(), source.Dir) {
				t.Fatalf("no file is named in: %v", err)
			}
			for _, folder := range []string{c.PKIDir, c.CacheDir, c.SockDir} {
				if err == nil && !filepath.IsAbs(folder) {
					t.Fatalf("a folder is %q", folder)
				}
			}
		}
		master, err := source.Master()
		if check(&master.Common, err); err == nil {
			master.Shown()
		}
		if minion, err := source.Minion(); err != nil {
			check(&Common{}, err)
		} else {
			check(&minion.Common, nil)
			minion.Addresses()
		}
	})
}
