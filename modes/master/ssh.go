package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"salt/modes/config"
	"salt/modes/internal/overssh"
	"salt/modes/invoke"
	"salt/modes/logging"
	"salt/modes/master/access"
	"salt/modes/master/roster"
	"salt/modes/master/storage"
	"salt/state/bind"
	"salt/state/extension"
	"salt/state/function"
	"salt/state/secret"
	"salt/state/store"
	"salt/state/value"
	"salt/transport/pki"
	"salt/transport/wire"
)

// RawShell is the function of a job over SSH that runs its one argument in the host's shell, with no binary sent.
const RawShell = "ssh._raw"

// SSH is a master of its own for the hosts of a roster. It listens nowhere, and its store ends with it.
type SSH struct {
	server *Server
	finder overssh.Finder
	client *overssh.Client
	roster overssh.Roster
	store  *rosterStore

	handlers wire.Handlers[*peer]
	errand   wire.Errand // what all hosts are told
	// turns bound the connections for jobs, and mineTurns those that a job waits for.
	turns, mineTurns chan struct{}
	peers            map[wire.MinionID]*sshPeer
	watchBoots       bool
	connections      sync.WaitGroup
}

// SSHOptions vary an SSH.
type SSHOptions struct {
	Console io.Writer
	// Known serves the cache roster.
	Known overssh.Known
	// AdHoc lets a target that is in no roster be a host's name. With Remember, the roster then gains it.
	AdHoc, Remember bool
}

// rosterStore accepts the hosts of a roster, which have no keys.
type rosterStore struct {
	*storage.Embedded
	ids []wire.MinionID
}

func (r *rosterStore) KeyIDs(_ context.Context, standing wire.Standing) ([]wire.MinionID, error) {
	if standing != wire.Accepted {
		return nil, nil
	}
	return slices.Clone(r.ids), nil
}

// OpenSSH prepares to reach hosts under a master's config, as any user. Close it when done.
func OpenSSH(settings *config.Master, options SSHOptions) (*SSH, error) {
	own, err := sshConfig(settings)
	if err != nil {
		return nil, err
	}
	s := &Server{Config: own, Secrets: &secret.Masker{}}
	s.Secrets.Watch(own.SecretKeys)
	if s.log, err = logging.New(&own.Common, options.Console, s.Secrets); err != nil {
		return nil, err
	}
	return s.becomeSSH(options)
}

// sshConfig moves the cache out of the master's way: beside its own for its user, and else to this user's.
func sshConfig(settings *config.Master) (*config.Master, error) {
	own := *settings
	own.Opts, own.Postgres, own.CacheDir = settings.Opts.Copy(), "", filepath.Join(settings.CacheDir, "ssh")
	if store.OwnDir(settings.CacheDir, 0o755) == nil {
		own.Opts.Set("extension_modules", cmp.Or(own.Opts.Text("extension_modules"), filepath.Join(settings.CacheDir, "extmods")))
	} else if home, err := os.UserCacheDir(); err == nil {
		own.CacheDir = filepath.Join(home, "salt", "ssh")
	} else {
		return nil, fmt.Errorf("salt-ssh needs a cache: %w; set cachedir to a folder of yours", err)
	}
	own.Opts.Delete("reactor")
	return &own, store.OwnDir(own.CacheDir, 0o700)
}

func (s *Server) becomeSSH(options SSHOptions) (_ *SSH, err error) {
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	var settings overssh.Settings
	if err := bind.Settings(&settings, s.Config.Opts); err != nil {
		return nil, fmt.Errorf("in the config: %w", err)
	}
	scratch, err := os.MkdirTemp("", "salt-ssh-")
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, func() { _ = os.RemoveAll(scratch) })
	embedded, err := storage.OpenScratch(scratch, s.log)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, func() { embedded.Close() })
	session := &SSH{server: s, store: &rosterStore{Embedded: embedded}, peers: map[wire.MinionID]*sshPeer{}}
	s.Store, s.identity = session.store, pki.Generate()
	if err := s.assemble(); err != nil {
		return nil, err
	}
	env := s.Host.NewEnv(function.Job{Function: "roster"}).WithPillar(value.NewDict())
	s.closers = append(s.closers, env.Memo.Release, untilReturn(s.Lifetime, s.Jobs.Run), session.connections.Wait, s.stop)
	session.finder = overssh.Finder{Settings: settings, Env: env, Known: options.Known, AdHoc: options.AdHoc, Remember: options.Remember}
	session.client = overssh.NewClient(s.Lifetime, settings, env.Proc, s.Config.CacheDir, scratch)
	session.turns, session.mineTurns = make(chan struct{}, max(settings.MaxProcs, 1)), make(chan struct{}, max(settings.MaxProcs, 1))
	session.errand = wire.Errand{
		Settings: s.welcome.Settings, SecretKeys: s.Config.SecretKeys, Wipe: settings.Wipe || settings.RandomDir,
		Masking: len(s.Config.SecretKeys) > 0 || s.Config.MaskDecrypted,
	}
	session.handlers = session.hostHandlers()
	return session, nil
}

// Close ends every connection, and with it any job that is still running.
func (s *SSH) Close() { s.server.close() }

// Hosts returns the address of each host that a target matches.
func (s *SSH) Hosts(ctx context.Context, target wire.Target) (map[wire.MinionID]string, error) {
	found, err := s.finder.Find(ctx, target)
	addresses := map[wire.MinionID]string{}
	for _, id := range found.Targets {
		addresses[id] = found.Hosts[id].Address
	}
	return addresses, err
}

// Publish runs one job for user, on the hosts that its target matches.
func (s *SSH) Publish(ctx context.Context, user string, p wire.Publication, send func(wire.Update) error) error {
	return s.publish(ctx, s.server.Access.Master(user), p, send)
}

func (s *SSH) publish(ctx context.Context, who access.Principal, p wire.Publication, send func(wire.Update) error) error {
	if p.Async || p.WaitOffline > 0 || p.Batch != nil && p.Batch.Gates != nil && p.Batch.Gates.Pause {
		return wire.Errorf(wire.CodeInvalid, "a job over SSH ends with its command, so it cannot be asynchronous, wait for a host or pause")
	}
	targets, err := s.enrol(ctx, who, p.Job.Target)
	if err != nil {
		return err
	}
	// Whatever is asked of the hosts ahead of the job waits until the job is known to be allowed.
	if err := who.MayPublish(ctx, p.Job, targets); err != nil {
		return err
	}
	if p.Batch != nil && p.Batch.Gates != nil {
		s.prepareGates(ctx, p.Batch.Gates, targets)
	}
	if p.Job.Target, err = invoke.NewTarget("list", value.Strings(targets)); err != nil {
		return err
	}
	return s.server.Publish(ctx, who, p, send)
}

// enrol makes each of the roster's hosts present, and returns those that the target matches and who may address.
func (s *SSH) enrol(ctx context.Context, who access.Principal, target wire.Target) (targets []wire.MinionID, err error) {
	if s.roster, err = s.finder.Find(ctx, target); err != nil {
		return nil, err
	}
	if targets, err = who.Addressable(ctx, s.roster.Targets); err != nil {
		return nil, err
	}
	if len(targets) == 0 {
		return nil, wire.Errorf(wire.CodeNoMatch, "No matching targets found in roster.")
	}
	s.store.ids = slices.Sorted(maps.Keys(s.roster.Hosts))
	for id, host := range s.roster.Hosts {
		s.peers[id] = &sshPeer{session: s, host: host}
	}
	for _, id := range targets {
		p := s.peers[id]
		for key := range p.host.Unknown.All() {
			s.server.log.Warn(fmt.Sprintf("the roster's '%s' for %s is not supported, and has no effect", value.Str(key), id))
		}
		p.arrive("")
	}
	s.errand.Custom, err = s.hasCustomCode(ctx)
	return targets, err
}

func (s *SSH) hasCustomCode(ctx context.Context) (bool, error) {
	tree := s.finder.Env.Files
	saltenvs, err := tree.Envs(ctx)
	kinds := append(extension.PluginKinds(), extension.Modules, extension.States, extension.Grains, extension.Utils)
	for _, saltenv := range saltenvs {
		entries, err := tree.List(ctx, saltenv, "_", false)
		if err != nil {
			return false, err
		}
		for _, entry := range entries {
			if slices.Contains(kinds, extension.Kind(strings.TrimPrefix(entry.Path, "_"))) {
				return true, nil
			}
		}
	}
	return false, err
}

// prepareGates gets the grains and boot ids that a minion would have reported as it connected.
func (s *SSH) prepareGates(ctx context.Context, gates *wire.Gates, targets []wire.MinionID) {
	if s.watchBoots = gates.RebootTimeout > 0; gates.By == "" && !s.watchBoots {
		return
	}
	var asking sync.WaitGroup
	for _, id := range targets {
		asking.Go(func() {
			// One that cannot be reached will fail when its turn comes.
			boot, _ := s.peers[id].report(ctx, s.turns)
			s.peers[id].arrive(cmp.Or(boot, "unknown"))
		})
	}
	asking.Wait()
}

// hostHandlers is what a host may ask: a minion's share of the files, its own pillar, and the mine.
func (s *SSH) hostHandlers() wire.Handlers[*peer] {
	table := s.server.minionHandlers()
	refuse := func(context.Context, *peer, wire.Packed) (wire.None, error) {
		return wire.None{}, errors.New("this needs a running master, and the host is reached by salt-ssh")
	}
	for _, name := range []string{string(wire.Publish), string(wire.RunOnMaster), string(wire.RecordJob), string(wire.FilePush)} {
		wire.Handle(table, wire.Method[wire.Packed, wire.None](name), refuse)
	}
	wire.Handle(table, wire.ReadMine, func(ctx context.Context, from *peer, q wire.MineQuery) ([]wire.MineResult, error) {
		if err := s.fillMine(ctx, from, q.Target); err != nil {
			return nil, err
		}
		return s.server.Roster.ReadMine(ctx, from.id, q)
	})
	return table
}

// fillMine has each host that the target could match run its mine functions, once for the whole job.
func (s *SSH) fillMine(ctx context.Context, from *peer, target wire.Target) error {
	if ctx.Value(miningKey{}) != nil {
		return nil // a mine function that reads the mine gets what is there
	}
	target, err := roster.ForMinion(target)
	if err != nil {
		return err
	}
	byName := slices.Contains([]string{"", "glob", "pcre", "list"}, target.Kind)
	ids := s.store.ids
	if byName {
		if ids, err = s.server.Roster.Filter(ctx, target, slices.Clone(ids)); err != nil {
			return err
		}
	}
	faults := make([]error, len(ids))
	var mining sync.WaitGroup
	for i, id := range ids {
		mining.Go(func() { faults[i] = s.peers[id].fillMine() })
	}
	mining.Wait()
	// A list of peers that quietly lacked one would be written into config files.
	if err := errors.Join(faults...); err != nil {
		s.server.log.Error("the mine is not whole", "for", from.id, "error", err)
		return errors.New("a host that the mine's target could match did not give its part")
	}
	return nil
}

// overSSH runs one job on the hosts of this master's roster, or with a name on those of another kind of roster.
func (s *Server) overSSH(ctx context.Context, who access.Principal, rosterName string, p wire.Publication, send func(wire.Update) error) error {
	// Access rules know cmd.run, and would not know this for the same.
	if slices.ContainsFunc(p.Job.Calls, func(call wire.Call) bool { return call.Function == RawShell }) {
		return wire.Errorf(wire.CodeInvalid, "only salt-ssh -r runs a raw command; use cmd.run")
	}
	session, err := s.openSSH(rosterName)
	if err != nil {
		return err
	}
	defer session.Close()
	return session.publish(ctx, who, p, send)
}

func (s *Server) openSSH(rosterName string) (*SSH, error) {
	own, err := sshConfig(s.Config)
	if err != nil {
		return nil, err
	}
	if rosterName != "" {
		own.Opts.Set("roster", rosterName)
	}
	inner := &Server{Config: own, Secrets: s.Secrets, log: s.log}
	return inner.becomeSSH(SSHOptions{Known: s.knownMinions})
}

func (s *Server) knownMinions(ctx context.Context, target wire.Target) (map[wire.MinionID]*value.Dict, error) {
	ids, _, err := s.Roster.Resolve(ctx, target)
	known := map[wire.MinionID]*value.Dict{}
	for _, id := range ids {
		grains, noGrains := s.Roster.Data(ctx, storage.Grains, id)
		pillar, noPillar := s.Roster.Data(ctx, storage.Pillar, id)
		known[id], err = value.NewDict("grains", grains, "pillar", pillar), cmp.Or(err, noGrains, noPillar)
	}
	return known, err
}
