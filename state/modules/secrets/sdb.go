// Package secrets holds the sdb and vault modules. Templates and states get the real values; returns and logs do not.
package secrets

import (
	"context"
	"crypto/rand"
	"errors"
	"math/big"

	"salt/state/function"
	"salt/state/sdb"
	"salt/state/value"
)

// SDBModule returns the sdb functions, which also serve as runners.
func SDBModule() function.Module {
	return function.Module{Name: "sdb", Functions: []function.Function{
		function.Query("get", "Return what an sdb:// URI stands for.", sdbGet),
		function.Define("set", "Store a value.", sdbSet),
		function.Define("delete", "Remove a value.", sdbDelete),
		function.Define("get_or_set_hash", "Return a value, after storing a random one if need be.", sdbGetOrSet),
	}}
}

type uri struct {
	URI string `arg:"uri,required" doc:"sdb://PROFILE/KEY."`
}

func sdbGet(ctx context.Context, env *function.Env, a struct {
	URI    value.Value `arg:"uri,required" doc:"sdb://PROFILE/KEY; anything else is returned as it is."`
	Strict bool        `arg:"strict" doc:"Fail on anything else, and on an unknown profile."`
}) (value.Value, error) {
	if !sdb.IsURI(a.URI) && !a.Strict {
		return a.URI, nil
	}
	found, err := sdb.Get(ctx, env, value.Str(a.URI))
	if errors.Is(err, sdb.ErrNoProfile) && !a.Strict {
		env.Log.Warn(err.Error())
		return a.URI, nil
	}
	return found, err
}

func sdbSet(ctx context.Context, env *function.Env, a struct {
	uri
	Value value.Value `arg:"value,required" doc:"The value."`
}) (value.Value, error) {
	return sdb.Set(ctx, env, a.URI, a.Value)
}

func sdbDelete(ctx context.Context, env *function.Env, a uri) (value.Value, error) {
	return sdb.Delete(ctx, env, a.URI)
}

func sdbGetOrSet(ctx context.Context, env *function.Env, a struct {
	uri
	Length int    `arg:"length" default:"8" doc:"The length of a new value."`
	Chars  string `arg:"chars" default:"abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)" doc:"Its alphabet."`
}) (value.Value, error) {
	if a.Chars == "" || a.Length < 1 || a.Length > 4096 {
		return nil, errors.New("give some chars, and a length from 1 to 4096")
	}
	found, err := sdb.Get(ctx, env, a.URI)
	if found != nil || err != nil {
		return found, err
	}
	alphabet, made := []rune(a.Chars), make([]rune, a.Length)
	for i := range made {
		n, err := rand.Int(rand.Reader, big.NewInt(int64(len(alphabet))))
		if err != nil {
			return nil, err
		}
		made[i] = alphabet[n.Int64()]
	}
	_, err = sdb.Set(ctx, env, a.URI, string(made))
	return string(made), err
}
