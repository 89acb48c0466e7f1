package config

import (
	"cmp"
	"path/filepath"
	"sync"

	"golang.org/x/sys/windows"

	"salt/state/store"
	"salt/state/value"
	"salt/state/winacl"
)

// root is where Salt's own installer puts its folders.
func root() string {
	data, _ := windows.KnownFolderPath(windows.FOLDERID_ProgramData, 0)
	return filepath.Join(cmp.Or(data, `C:\ProgramData`), "Salt Project", "Salt")
}

// DefaultDir is where the config is, unless the command line or the environment says otherwise.
func DefaultDir() string { return filepath.Join(root(), "conf") }

func placeDefaults(opts *value.Dict, role string) {
	roots := func(dir string) *value.Dict {
		return value.NewDict("base", value.NewList(filepath.Join(root(), "srv", dir)))
	}
	opts.Update(value.NewDict(
		"user", winacl.Name(winacl.Self()), "root_dir", root(), "pki_dir", "/conf/pki/"+role,
		"file_roots", roots("salt"), "pillar_roots", roots("pillar"),
		"winrepo_source_dir", "salt://win/repo-ng/",
	))
}

// checkTrusted is needed because any user may make files under ProgramData, and folders under C:\.
func checkTrusted(path string) error { return cmp.Or(claimRoot(), store.CheckTrusted(path)) }

// claimRoot leaves nobody the chance to plant what is still missing below it, such as a tree of states.
var claimRoot = sync.OnceValue(func() error {
	if !winacl.Elevated() {
		return nil
	}
	return store.OwnDir(root(), 0o700)
})
