// Package editable holds a setting that functions and states change while a daemon
// runs: the schedule, or the beacons. The config's entries lie over the pillar's.
// A change that cannot be saved is not made, and the pillar's entries are never saved.
package editable

import (
	"context"
	"errors"
	"sync"

	"salt/state/function"
	"salt/state/value"
)

// Setting is a dict of named entries. Its methods but SetPillar need its lock.
type Setting struct {
	// Changed is told of each change, and holds at most one notice.
	Changed chan struct{}

	host    *function.Host
	file    File
	offline bool
	react   func(pillar *value.Dict)

	sync.Mutex
	// Own and Pillar are replaced, never changed in place.
	Own, Pillar *value.Dict
}

// New reads the host's setting. Offline, no daemon hands it the pillar or keeps its changes, so it asks for the one and saves
// the others. react, unless nil, is called under the lock after each change, with the whole pillar if that is what changed.
func New(host *function.Host, file File, offline bool, react func(pillar *value.Dict)) *Setting {
	return &Setting{Changed: make(chan struct{}, 1), host: host, file: file, offline: offline, react: react, Own: file.Configured(host)}
}

// SetPillar takes the setting's key from a new pillar.
func (s *Setting) SetPillar(pillar *value.Dict) {
	s.Lock()
	defer s.Unlock()
	// A pillar that failed to render may have lost its entries only for the moment.
	if !pillar.Has("_errors") || pillar.Has(s.file.Key) {
		s.Pillar = pillar.Dict(s.file.Key).Clone()
		s.notify(pillar.Copy())
	}
}

// Merged returns every entry.
func (s *Setting) Merged() *value.Dict {
	merged := s.Pillar.Copy()
	merged.Update(s.Own)
	return merged
}

// Replace makes own the config's entries.
func (s *Setting) Replace(own *value.Dict, persist bool) error {
	if persist || s.offline {
		if _, err := s.file.Save(s.host, own); err != nil {
			return err
		}
	}
	s.Own = own
	s.notify(nil)
	return nil
}

// Set replaces one of the config's entries. A nil v removes it.
func (s *Setting) Set(name string, v value.Value, persist bool) error {
	return s.Replace(with(s.Own, name, v), persist)
}

// SetInPillar replaces or removes one of the pillar's entries, until the next pillar comes.
func (s *Setting) SetInPillar(name string, v value.Value) {
	s.Pillar = with(s.Pillar, name, v)
	s.notify(nil)
}

func with(entries *value.Dict, name string, v value.Value) *value.Dict {
	edited := entries.Copy()
	if edited.Set(name, value.Clone(v)); v == nil {
		edited.Delete(name)
	}
	return edited
}

func (s *Setting) notify(pillar *value.Dict) {
	if s.react != nil {
		s.react(pillar)
	}
	select {
	case s.Changed <- struct{}{}:
	default:
	}
}

// Locked makes an execution function of one that needs the setting's lock.
func Locked[A, R any](s *Setting, run func(A) (R, error)) func(context.Context, *function.Env, A) (R, error) {
	return func(ctx context.Context, env *function.Env, a A) (result R, err error) {
		if s.offline {
			pillar, err := env.Pillar(ctx)
			if err != nil {
				return result, err
			}
			s.SetPillar(pillar)
		}
		s.Lock()
		defer s.Unlock()
		return run(a)
	}
}

// Call is how a state edits a setting: through the registry, because under salt-call the setting is another process's.
// An answer whose result is not True becomes an error.
func Call(ctx context.Context, env *function.Env, name string, args []value.Value, keywords *value.Dict) (*value.Dict, error) {
	returned, err := env.Call(ctx, name, args, keywords)
	if answer, _ := returned.Value.(*value.Dict); err != nil || answer.Get("result") == true {
		return answer, err
	} else if answer != nil {
		return nil, errors.New(answer.Text("comment"))
	}
	return nil, errors.New(value.Str(returned.Value))
}
