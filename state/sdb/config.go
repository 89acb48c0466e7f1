package sdb

import (
	"context"
	"log/slog"

	"salt/state/files"
	"salt/state/function"
	"salt/state/proc"
	"salt/state/secret"
	"salt/state/value"
)

// Settled is what came of the URIs in a config.
type Settled struct {
	// Secrets lists the texts that must be masked.
	Secrets []string
	// Faults says, by top-level key, why a URI was left as it is.
	Faults map[string]error
}

// Settle replaces each URI in a config that is being read. A config without one costs only the search.
// place gives a copy of the config its final folders, which a driver in Python needs.
func Settle(opts *value.Dict, place func(*value.Dict)) Settled {
	settled := Settled{Faults: map[string]error{}}
	var env *function.Env
	// Vault comes second, since its own settings may come from another driver.
	for _, withVault := range []bool{false, true} {
		for _, key := range opts.Keys() {
			name := value.Str(key)
			if settled.Faults[name] != nil {
				continue
			}
			found, err := replace(opts.Get(key), 0, func(uri string) (value.Value, error) {
				if env == nil {
					placed := opts.Copy()
					place(placed)
					env = bareEnv(placed)
				}
				if profile, _ := split(uri); withVault != (opts.Dict(profile).Text("driver") == "vault") {
					return uri, nil
				}
				found, err := Get(context.Background(), env, uri)
				if name != "id" && name != "master" { // which logs and returns cannot do without
					settled.Secrets = append(settled.Secrets, secret.Texts(found)...)
				}
				return found, err
			})
			if opts.Set(key, found); err != nil {
				settled.Faults[name] = err
			}
		}
		if env == nil {
			return settled
		}
	}
	env.Memo.Release()
	return settled
}

// bareEnv knows a config, and has no functions, files, grains or pillar.
func bareEnv(opts *value.Dict) *function.Env {
	registry := function.NewRegistry()
	roots, _ := files.NewRoots(nil, nil) // with nothing to be wrong
	host := &function.Host{
		ID: opts.Text("id"), Opts: opts, ConfDir: opts.Text("config_dir"), CacheDir: opts.Text("cachedir"),
		Functions:   func() *function.Registry { return registry },
		GrainSource: function.FixedGrains{Grains: value.NewDict()}, FileSource: roots,
		Environ: &proc.Environ{}, Log: slog.New(slog.DiscardHandler),
	}
	return host.NewEnv(function.Job{}).WithPillar(value.NewDict())
}
