package extension

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"salt/state/files"
	"salt/state/function"
	"salt/state/store"
	"salt/state/value"
)

// foreignKinds are Salt's other kinds of custom module, which are not loaded.
const foreignKinds = "clouds executors log_handlers matchers proxymodules serializers thorium"

// PluginKinds are the kinds that both daemons load by name, when they need one.
func PluginKinds() []Kind {
	return []Kind{Beacons, Engines, Outputters, Renderers, Returners, SDB, Tops}
}

// Syncer offers the saltutil.sync_* functions, which copy custom code from the file server to this machine.
type Syncer struct {
	Kinds []Kind
	// Reload is called once the files are in place; changed says whether any differ.
	Reload func(ctx context.Context, env *function.Env, changed bool) error

	mu sync.Mutex
}

type syncArgs struct {
	Saltenvs []string    `arg:"saltenv" doc:"The environments to sync from; by default those of the top file, or base."`
	Refresh  bool        `arg:"refresh" default:"true" doc:"Load what was synced."`
	Allowed  value.Value `arg:"extmod_whitelist" doc:"Sync only these modules: a list, or a dict of lists by kind."`
	Denied   value.Value `arg:"extmod_blacklist" doc:"Do not sync these."`
	Clean    bool        `arg:"clean_pillar_cache,keyword" doc:"Always so: no pillar is cached."`
}

// Module returns the sync functions.
func (s *Syncer) Module() function.Module {
	all := func(ctx context.Context, env *function.Env, a syncArgs) (*value.Dict, error) {
		synced, err := s.sync(ctx, env, a, s.Kinds)
		for kind := range strings.FieldsSeq(foreignKinds) {
			synced.Set(kind, value.NewList())
		}
		return synced, err
	}
	module := function.Module{Name: "saltutil", Functions: []function.Function{
		function.Define("sync_all", "Copy every kind of custom module from the file server, and list those that changed.", all),
	}}
	for _, kind := range s.Kinds {
		one := func(ctx context.Context, env *function.Env, a syncArgs) (value.Value, error) {
			synced, err := s.sync(ctx, env, a, []Kind{kind})
			return synced.Get(string(kind)), err
		}
		module.Functions = append(module.Functions,
			function.Define("sync_"+string(kind), "Copy one kind of custom module from the file server, and list those that changed.", one))
	}
	return module
}

// served is a file on the server.
type served struct {
	saltenv string
	files.Entry
}

func (s *Syncer) sync(ctx context.Context, env *function.Env, a syncArgs, kinds []Kind) (*value.Dict, error) {
	synced, changed := value.NewDict(), false
	offered, err := a.list(ctx, env)
	if err != nil {
		return synced, err
	}
	_, unseen := os.Lstat(syncedRoot(env.Host))
	for _, kind := range kinds {
		if len(offered) == 0 && errors.Is(unseen, fs.ErrNotExist) {
			synced.Set(string(kind), value.NewList())
			continue
		}
		s.mu.Lock()
		names, removed, err := mirror(ctx, env, kind, a.chosen(env, kind, offered))
		if s.mu.Unlock(); err != nil {
			return synced, fmt.Errorf("syncing _%s: %w", kind, err)
		}
		synced.Set(string(kind), value.Strings(names))
		changed = changed || removed || len(names) > 0
	}
	if a.Refresh {
		err = s.Reload(ctx, env, changed)
	}
	return synced, err
}

// list returns the files of the saltenvs' underscore folders, and warns of those that will not be loaded.
func (a syncArgs) list(ctx context.Context, env *function.Env) (offered []served, err error) {
	for _, saltenv := range a.saltenvs(ctx, env) {
		entries, err := env.Files.List(ctx, saltenv, "_", true)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.Kind != files.File || strings.HasSuffix(entry.Path, ".pyc") {
				continue
			}
			offered = append(offered, served{saltenv, entry})
			if folder := path.Dir(entry.Path); strings.HasSuffix(entry.Path, ".py") && slices.Contains(strings.Fields(foreignKinds+" proxy"), folder[1:]) {
				env.Log.Warn(fmt.Sprintf("%s is not loaded: Python modules in %s are not supported", entry.Path, folder))
			}
		}
	}
	return offered, nil
}

func (a syncArgs) saltenvs(ctx context.Context, env *function.Env) []string {
	if len(a.Saltenvs) > 0 {
		return strings.Split(strings.Join(a.Saltenvs, ","), ",")
	}
	if all, _ := env.Files.Envs(ctx); len(all) > 1 && env.Opts.Text("saltenv") == "" {
		// A top file that needs the modules not yet synced fails, and base must then do.
		top, _ := env.Call(ctx, "state.show_top", nil, nil)
		if matched, _ := top.Value.(*value.Dict); matched.Len() > 0 {
			return value.Texts(matched.Keys())
		}
	}
	return []string{env.SaltenvOr("")}
}

// chosen returns one kind's files by their paths in its folder. A later saltenv wins.
func (a syncArgs) chosen(env *function.Env, kind Kind, offered []served) map[string]served {
	listed := func(given value.Value, key string) ([]string, bool) {
		if given == nil {
			given = env.Opts.Dict(key).Get(string(kind))
		} else if byKind, ok := given.(*value.Dict); ok {
			given = byKind.Get(string(kind))
		}
		return strings.Split(strings.Join(value.Texts(value.Listify(given)), ","), ","), given != nil
	}
	allowed, limited := listed(a.Allowed, "extmod_whitelist")
	denied, _ := listed(a.Denied, "extmod_blacklist")
	chosen := map[string]served{}
	for _, f := range offered {
		relative, ok := strings.CutPrefix(f.Path, "_"+string(kind)+"/")
		if name := moduleName(relative); ok && filepath.IsLocal(relative) && (!limited || slices.Contains(allowed, name)) && !slices.Contains(denied, name) {
			chosen[relative] = f
		}
	}
	return chosen
}

func moduleName(relative string) string {
	return strings.ReplaceAll(strings.TrimSuffix(relative, path.Ext(relative)), "/", ".")
}

// mirror makes a kind's folder hold the wanted files, and names those that it wrote.
func mirror(ctx context.Context, env *function.Env, kind Kind, wanted map[string]served) (written []string, removed bool, err error) {
	folder := filepath.Join(syncedRoot(env.Host), string(kind))
	if len(wanted) > 0 && inCache(env.Host) {
		if err := store.OwnDir(syncedRoot(env.Host), 0o755); err != nil {
			return nil, false, err
		}
	}
	for _, relative := range slices.Sorted(maps.Keys(wanted)) {
		f, local := wanted[relative], filepath.Join(folder, relative)
		if hash, err := files.HashFile(local, files.SHA256); err == nil && hash == f.Hash {
			continue
		}
		if err := fetchTo(ctx, env, f, local); err != nil {
			return nil, false, err
		}
		written = append(written, string(kind)+"."+moduleName(relative))
	}
	// A folder outside the cache may hold the administrator's only copy of something.
	if !inCache(env.Host) || env.Opts.Get("clean_dynamic_modules") == false {
		return written, false, nil
	}
	err = filepath.WalkDir(folder, func(local string, entry fs.DirEntry, err error) error {
		relative, _ := filepath.Rel(folder, local)
		relative = filepath.ToSlash(relative)
		if _, keep := wanted[filepath.ToSlash(relative)]; err != nil || keep || entry.IsDir() {
			return err
		}
		removed = true
		return os.Remove(local)
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return written, removed, err
}

func fetchTo(ctx context.Context, env *function.Env, f served, local string) error {
	data, err := env.Files.Read(ctx, f.saltenv, f.Path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(local), 0o700); err != nil {
		return err
	}
	mode := fs.FileMode(0o600)
	if strings.HasSuffix(local, executableSuffix) {
		mode = 0o700
	}
	return store.WriteFile(local, data, mode)
}
