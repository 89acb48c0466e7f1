package master

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"salt/modes/config"
	"salt/modes/daemon"
	"salt/modes/master/cluster"
	"salt/modes/master/jobs"
	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/store"
	"salt/transport/pki"
	"salt/transport/wire"
)

// membership is how a master stands among others: alone, or as a *cluster.Member.
type membership interface {
	jobs.Peers
	Attend(minion wire.MinionID, session int64, address string, arrival jobs.Arrival)
	Leaving(minion wire.MinionID, leave wire.Leave)
	Left(minion wire.MinionID)
	Revoke(minion wire.MinionID)
	Present() map[wire.MinionID]string
	// Elsewhere counts the minions of other masters, and reports whether any master has this one.
	Elsewhere(minion wire.MinionID) (others int, present bool)
	// Leads reports whether this master should do what must happen only once.
	Leads() bool
	Status(ctx context.Context) (map[string]cluster.MasterStatus, error)
	// Join takes up the jobs that are this master's to drive, or lets Run do so.
	Join(ctx context.Context) error
	Run(ctx context.Context)
}

// alone is the membership of a master with an embedded store.
type alone struct {
	*fleet
	server *Server
	joined time.Time
}

func (a alone) Send(message *jobs.Message, minions ...wire.MinionID) {
	for _, id := range minions {
		if p := a.daemon(id); p != nil {
			p.Send(message)
		}
	}
}

func (a alone) Probe(jid wire.JID, patience time.Duration, minions ...wire.MinionID) {
	for _, id := range minions {
		if p := a.daemon(id); p != nil && p.Lost(jid, patience) {
			a.server.Jobs.Lost(jid, id)
		}
	}
}

func (a alone) Attend(minion wire.MinionID, _ int64, _ string, arrival jobs.Arrival) {
	a.server.Jobs.Attend(minion, arrival)
}

func (a alone) Leaving(minion wire.MinionID, leave wire.Leave) { a.server.Jobs.Leaving(minion, leave) }
func (alone) Elsewhere(wire.MinionID) (int, bool)              { return 0, false }
func (a alone) Left(minion wire.MinionID)                      { a.server.Jobs.Left(minion) }
func (a alone) Present() map[wire.MinionID]string              { return a.present() }
func (alone) Revoke(wire.MinionID)                             {}
func (alone) Leads() bool                                      { return true }
func (alone) Run(context.Context)                              {}

func (a alone) Join(ctx context.Context) error {
	open, err := a.server.Store.Open(ctx)
	a.server.Jobs.Recover(open)
	return err
}

func (a alone) Status(ctx context.Context) (map[string]cluster.MasterStatus, error) {
	open, err := a.server.Store.Open(ctx)
	return map[string]cluster.MasterStatus{a.server.name(): {
		Alive: true, Leader: true, Joined: a.joined.UTC().Format(time.RFC3339), Jobs: len(open), Minions: slices.Sorted(maps.Keys(a.present())),
	}}, err
}

func (s *Server) name() string {
	host, _ := os.Hostname() // without one, the port still tells masters apart
	return fmt.Sprintf("%s:%d", host, s.Config.Port)
}

// openShared waits for a database that is away, as it may be when both start at boot.
func (s *Server) openShared(ctx context.Context, wait bool) (shared *cluster.Store, err error) {
	for told := false; ; told = true {
		if shared, err = cluster.Open(ctx, s.Config.Postgres, s.identity.Public()); !wait || !errors.Is(err, cluster.ErrUnavailable) {
			return shared, err
		}
		if !told {
			s.log.Error("waiting for the database", "error", err)
		}
		if function.Sleep(ctx, time.Second) != nil {
			return nil, err
		}
	}
}

// coordinate sets up the coordinator, and the membership through which it reaches minions.
func (s *Server) coordinate() (err error) {
	options := jobs.Options{Store: s.Store, Bus: s.Bus, Log: s.log, Secrets: s.Secrets, SealKey: s.identity.Derive("job arguments"), Ended: s.metrics.ended}
	options.Answered = s.ledger.Note
	options.Revive = func(journal *jobs.Journal) { s.Revive(journal) }
	s.member = alone{s.fleet, s, time.Now()}
	member := &cluster.Member{Name: s.name(), Local: s.fleet, Bus: s.Bus, Log: s.log}
	if member.Store, _ = s.Store.(*cluster.Store); member.Store != nil {
		s.member, options.Cluster = member, member
		s.Bus.Listening = func() { member.TellListening(s.Lifetime) }
		member.Node, err = s.node()
	}
	options.Peers = s.member
	s.Jobs = jobs.New(options)
	member.Jobs, s.fleet.member = s.Jobs, s.member
	return err
}

// node tells this master from all others, even one that was cloned from its disk or shares its host's name.
func (s *Server) node() (string, error) {
	path := filepath.Join(s.Config.CacheDir, "cluster_node")
	random, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		random = []byte(rand.Text())
		err = store.WriteFile(path, random, 0o600)
	}
	return s.name() + " " + string(random), err
}

func (s *Server) clusterRunners() function.Module {
	return function.Module{Name: "cluster", Functions: []function.Function{
		function.Query("status", "List the masters, each with its minions and how many jobs it drives.",
			func(ctx context.Context, _ *function.Env, _ function.NoArgs) (map[string]cluster.MasterStatus, error) {
				return s.member.Status(ctx)
			}),
	}}
}

// ImportStore copies a stopped master's embedded store into the database of cluster_postgres.
func ImportStore(ctx context.Context, settings *config.Master, out io.Writer) error {
	if settings.Postgres == "" {
		return errors.New("set cluster_postgres in the master's config first")
	}
	if err := daemon.Become(&settings.Common); err != nil {
		return err
	}
	s, err := newServer(ctx, settings, Options{Console: os.Stderr}, false)
	if err != nil {
		return err
	}
	defer s.close()
	if _, err := os.Stat(filepath.Join(settings.CacheDir, storage.EmbeddedFile)); err != nil {
		return fmt.Errorf("there is no embedded store to copy: %w", err)
	}
	embedded, err := storage.OpenEmbedded(settings.CacheDir, pki.Folder(settings.PKIDir, "master"), s.log)
	if err != nil {
		return err
	}
	defer embedded.Close()
	copied, err := s.Store.(*cluster.Store).Import(ctx, embedded)
	if err == nil {
		fmt.Fprintf(out, "Copied %d keys, %d records and %d jobs. The embedded store is unchanged.\n", copied.Keys, copied.Records, copied.Jobs)
	}
	if err == nil && copied.OnlyRSA > 0 {
		fmt.Fprintf(out, "Left out %d keys that are RSA alone. Those minions will wait to be accepted again, with salt-key -a.\n", copied.OnlyRSA)
	}
	return err
}
