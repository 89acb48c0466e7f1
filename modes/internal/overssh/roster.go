package overssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/match"
	"salt/state/render"
	"salt/state/store"
	"salt/state/value"
	"salt/state/yaml"
	"salt/transport/wire"
)

// Roster is the hosts that a job can reach or ask about.
type Roster struct {
	Hosts map[wire.MinionID]*Host
	// Targets are those that the job's target matches, sorted.
	Targets []wire.MinionID
}

// Known returns the grains and pillar that a master has of each minion which the target matches.
type Known func(ctx context.Context, target wire.Target) (map[wire.MinionID]*value.Dict, error)

// Finder reads the roster that the settings name.
type Finder struct {
	Settings Settings
	// Env renders a roster, and holds the config.
	Env   *function.Env
	Known Known
	// AdHoc lets a target that is in no roster be a host's name. With Remember, the flat roster then gains it.
	AdHoc, Remember bool
}

// Find reads the roster, and matches the target.
func (f Finder) Find(ctx context.Context, target wire.Target) (Roster, error) {
	entries, groups, selects, err := f.read(ctx, target)
	r := Roster{Hosts: map[wire.MinionID]*Host{}}
	for id, entry := range entries.All() {
		if err == nil {
			err = f.add(&r, value.Str(id), entry)
		}
	}
	if err != nil {
		return r, err
	}
	if selects {
		r.Targets = slices.Sorted(maps.Keys(r.Hosts))
		return r, nil
	}
	if r.Targets, err = f.match(r, groups, target); err != nil || len(r.Targets) > 0 {
		return r, err
	}
	if name, ok := target.Expression.Value().(string); ok && f.AdHoc && cmp.Or(target.Kind, "glob") == "glob" {
		err = f.addByName(ctx, &r, name)
	}
	return r, err
}

func (f Finder) add(r *Roster, id string, entry value.Value) error {
	h, err := newHost(id, entry, f.Settings, f.Env.Opts)
	if err != nil {
		return fmt.Errorf("in the %s roster: %w", f.Settings.Roster, err)
	}
	r.Hosts[h.ID] = h
	return nil
}

// read returns a roster's entries by id, with any groups. Some rosters themselves select by the target.
func (f Finder) read(ctx context.Context, target wire.Target) (entries, groups *value.Dict, selects bool, err error) {
	switch f.Settings.Roster {
	case "flat":
		entries, err = f.flat(ctx)
	case "sshconfig":
		entries, err = f.sshConfig()
	case "ansible":
		entries, groups, err = f.ansible(ctx)
	case "scan":
		entries, err = f.scan(ctx, target)
		selects = true
	case "cache":
		entries, err = f.cached(ctx, target)
		selects = true
	default:
		err = fmt.Errorf("the roster '%s' is not supported; use flat, sshconfig, ansible, scan or cache", f.Settings.Roster)
	}
	return entries, groups, selects, err
}

func (f Finder) flat(ctx context.Context) (*value.Dict, error) {
	path := f.Settings.rosterFile()
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && f.AdHoc && f.Settings.RosterFile == "" {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the roster: %w; name one with --roster-file", err)
	}
	document, err := render.Data(ctx, f.Env, render.Request{Name: path, Text: text})
	if err != nil {
		return nil, err
	}
	entries, ok := document.Value.(*value.Dict)
	if !ok {
		return nil, fmt.Errorf("%s must map each id to its host, as in 'web1: {host: 192.0.2.1}'", path)
	}
	return entries, nil
}

func (f Finder) match(r Roster, groups *value.Dict, target wire.Target) (matched []wire.MinionID, err error) {
	kind, expression := cmp.Or(target.Kind, "glob"), target.Expression.Value()
	if listed, ok := f.Settings.Nodegroups.Lookup(value.Str(expression)); ok && kind == "nodegroup" {
		kind, expression = "list", listed
	}
	if strings.HasPrefix(kind, "pillar") || kind == "ipcidr" {
		return nil, wire.Errorf(wire.CodeInvalid, "a roster knows only its hosts' ids and the grains that it gives them")
	}
	compiled, err := match.Compile(kind, expression, match.Options{
		Nodegroups: f.Env.Opts.Dict("nodegroups"), Delimiter: target.Delimiter,
	})
	if err != nil {
		return nil, wire.Errorf(wire.CodeInvalid, "%v", err)
	}
	for _, name := range compiled.Listed() {
		if r.Hosts[wire.MinionID(name)] == nil && !groups.Has(name) {
			return nil, wire.Errorf(wire.CodeInvalid, "'%s' is not in the roster", name)
		}
	}
	for name, members := range groups.All() {
		if compiled.Matches(match.Minion{ID: value.Str(name)}) {
			for _, member := range value.Texts(value.Listify(members)) {
				matched = append(matched, wire.MinionID(member))
			}
		}
	}
	for id, h := range r.Hosts {
		matches, err := compiled.Test(match.Minion{ID: string(id), Grains: h.Grains.Copy})
		if err != nil {
			return nil, err
		}
		if matches {
			matched = append(matched, id)
		}
	}
	slices.Sort(matched)
	return slices.Compact(matched), nil
}

// addByName targets the entry that has this address, or else makes one for a name that resolves.
func (f Finder) addByName(ctx context.Context, r *Roster, name string) error {
	user, address := "", name
	if at := strings.LastIndex(name, "@"); at >= 0 {
		user, address = name[:at], name[at+1:]
	}
	for _, id := range slices.Sorted(maps.Keys(r.Hosts)) {
		if h := r.Hosts[id]; h.Address == address || string(id) == address {
			h.User, r.Targets = cmp.Or(user, h.User), []wire.MinionID{id}
			return nil
		}
	}
	if strings.ContainsAny(address, "*?[") {
		return nil
	}
	if addresses, _ := net.DefaultResolver.LookupHost(ctx, address); len(addresses) == 0 && user == "" {
		return nil
	}
	entry := value.NewDict("host", address)
	if user != "" {
		entry.Set("user", user)
	}
	if err := f.add(r, address, entry); err != nil {
		return err
	}
	r.Targets = []wire.MinionID{wire.MinionID(address)}
	if !f.Remember {
		return nil
	}
	entry.Set("user", r.Hosts[r.Targets[0]].User)
	return f.remember(address, entry)
}

func (f Finder) remember(id string, entry *value.Dict) error {
	path := f.Settings.rosterFile()
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	added, err := yaml.Dump(value.NewDict(id, entry), yaml.Style{})
	if err != nil {
		return err
	}
	return store.WriteFile(path, fmt.Appendf(text, "\n%s", added), 0o600)
}
