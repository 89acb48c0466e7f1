// Package cluster makes several masters one, through PostgreSQL.
//
// The tables are the only truth; a notification merely wakes a reader. Each
// master holds a lease, whose number is its fencing token: a job has one driver,
// and a master that has lost its lease can store nothing more about any job.
// What masters must tell each other goes through a mailbox table, at least once
// and in the sender's order. When the database comes back, everything resumes unaided.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgxpool"

	"salt/modes/master/storage"
	"salt/transport/pki"
	"salt/transport/wire"
)

// patience bounds one piece of work, so that a database that has vanished without a word is noticed.
const patience = 30 * time.Second

// Store is the storage.Store of a cluster.
type Store struct {
	pool *pgxpool.Pool
	// urgent is for jobs and mail, which must not queue behind a fleet that is connecting.
	urgent *pgxpool.Pool
	// lease is the one connection that renews the lease, which must queue behind nothing.
	lease   *pgxpool.Pool
	name    string
	process string // names our connections, so that they can be ended if we hang
	token   atomic.Int64
	// overheard says whether another master had listeners at the last Commit.
	overheard atomic.Bool
	// moved is nudged when the server turns out no longer to be the primary.
	moved chan struct{}
}

// sessionSettings are not start-up parameters, which a pooler may refuse. A job's rows arrive faster than the
// planner's statistics, so a plan that scanned a table while it was small would be kept when it is large.
// Planning a statement afresh costs more than running it, above all among the dead rows of the mailbox.
// A server that acknowledges commits before it has flushed them would break "at most once".
const sessionSettings = `SET idle_in_transaction_session_timeout = '10s'; SET enable_seqscan = off; SET jit = off;
	SET plan_cache_mode = force_generic_plan; SET default_transaction_isolation = 'read committed';
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

// Open connects, and brings the schema up to date. Every master must have the key own.
func Open(ctx context.Context, url string, own pki.PublicKey) (s *Store, err error) {
	settings, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("cluster_postgres is not a PostgreSQL URL such as postgres://salt@db.example.com/salt")
	}
	s = &Store{process: "salt-master " + rand.Text(), moved: make(chan struct{}, 1)}
	connection := settings.ConnConfig
	connection.ConnectTimeout = cmp.Or(connection.ConnectTimeout, 3*time.Second)
	if err := takeClientParameters(&connection.Config); err != nil {
		return nil, fmt.Errorf("in cluster_postgres: %w", err)
	}
	s.followPrimary(&connection.Config)
	connection.RuntimeParams["application_name"] = s.process
	// Breaking off a query costs its connection, and a fleet that is reconnecting breaks off thousands.
	connection.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.DeadlineContextWatcherHandler{Conn: conn.Conn(), DeadlineDelay: time.Second}
	}
	settings.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sessionSettings)
		return err
	}
	if !strings.Contains(url, "pool_max_conns") {
		settings.MaxConns = 8
	}
	for pool, size := range map[**pgxpool.Pool]int32{&s.pool: settings.MaxConns, &s.urgent: 4, &s.lease: 1} {
		own := settings.Copy()
		own.MaxConns = size
		if *pool, err = pgxpool.NewWithConfig(ctx, own); err != nil {
			return nil, err
		}
	}
	if err := attempt(ctx, func(ctx context.Context) error { return s.migrate(ctx, own.Fingerprint()) }); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// ErrUnavailable reports a database that cannot be reached.
var ErrUnavailable = errors.New("the cluster's database is unavailable")

// attempt bounds work in time, and words its failure.
func attempt(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := work(ctx)
	if err == nil {
		return nil
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	_, unreachable := errors.AsType[*pgconn.ConnectError](err)
	failure, answered := errors.AsType[*pgconn.PgError](err)
	const goingAway = "57P"
	leaving := answered && (strings.HasPrefix(failure.Code, goingAway) || failure.Code == readOnly)
	if unreachable && !answered || leaving || ctx.Err() != nil {
		return fmt.Errorf("%w: %v", ErrUnavailable, err)
	}
	return fmt.Errorf("the cluster's database: %w", err)
}

func exec(ctx context.Context, pool *pgxpool.Pool, sql string, args ...any) error {
	return attempt(ctx, func(ctx context.Context) error {
		_, err := pool.Exec(ctx, sql, args...)
		return err
	})
}

// send runs a batch as one transaction, in one round trip.
func send(ctx context.Context, pool *pgxpool.Pool, batch *pgx.Batch) error {
	return attempt(ctx, func(ctx context.Context) error { return pool.SendBatch(ctx, batch).Close() })
}

// column returns the only column of a query.
func column[T any](ctx context.Context, pool *pgxpool.Pool, sql string, args ...any) (values []T, err error) {
	err = attempt(ctx, func(ctx context.Context) error {
		rows, _ := pool.Query(ctx, sql, args...) // rows carries the error
		values, err = pgx.CollectRows(rows, pgx.RowTo[T])
		return err
	})
	return values, err
}

// pairs hands each row of a text and bytes to yield.
func pairs(ctx context.Context, pool *pgxpool.Pool, yield func(string, []byte), sql string, args ...any) error {
	return attempt(ctx, func(ctx context.Context) error {
		rows, _ := pool.Query(ctx, sql, args...) // rows carries the error
		return eachPair(rows, yield)
	})
}

func eachPair(rows pgx.Rows, yield func(string, []byte)) error {
	var key string
	var data []byte
	_, err := pgx.ForEachRow(rows, []any{&key, &data}, func() error { yield(key, data); return nil })
	return err
}

// Name implements storage.Store.
func (s *Store) Name() string { return s.name }

// Close implements storage.Store.
func (s *Store) Close() error {
	s.pool.Close()
	s.urgent.Close()
	s.lease.Close()
	return nil
}

// Size implements storage.Store.
func (s *Store) Size(ctx context.Context) (int64, error) {
	sizes, err := column[int64](ctx, s.pool, `SELECT sum(pg_total_relation_size(name))::bigint
		FROM unnest('{salt_jobs,salt_targets,salt_returns,salt_records,salt_keys}'::regclass[]) AS name`)
	return append(sizes, 0)[0], err
}

// Get implements storage.Records.
func (s *Store) Get(ctx context.Context, table storage.Table, key string) ([]byte, error) {
	found, err := column[[]byte](ctx, s.pool, `SELECT data FROM salt_records WHERE kind = $1 AND key = $2`, table, key)
	return append(found, nil)[0], err
}

// Put implements storage.Records.
func (s *Store) Put(ctx context.Context, table storage.Table, key string, data []byte) error {
	return s.PutAll(ctx, table, map[string][]byte{key: data})
}

// PutAll implements storage.Groups, in one transaction.
func (s *Store) PutAll(ctx context.Context, table storage.Table, records map[string][]byte) error {
	batch := &pgx.Batch{}
	// In one order, so that two writers cannot wait for each other.
	for _, key := range slices.Sorted(maps.Keys(records)) {
		if records[key] == nil {
			batch.Queue(`DELETE FROM salt_records WHERE kind = $1 AND key = $2`, table, key)
			continue
		}
		batch.Queue(`INSERT INTO salt_records SELECT $1, $2, $3
			WHERE NOT EXISTS (SELECT FROM salt_records WHERE kind = $1::text AND key = $2::text AND data = $3::bytea)
			ON CONFLICT (kind, key) DO UPDATE SET data = $3`, table, key, records[key])
	}
	return send(ctx, s.pool, batch)
}

// ScanPrefix implements storage.Groups.
func (s *Store) ScanPrefix(ctx context.Context, table storage.Table, prefix string, yield func(string, []byte)) error {
	beyond := strings.TrimSuffix(prefix, "/") + "0" // the character after a slash
	const query = `SELECT key, data FROM salt_records WHERE kind = $1 AND key >= $2 AND key < $3 ORDER BY key`
	return pairs(ctx, s.pool, yield, query, table, prefix, beyond)
}

// Scan implements storage.Records.
func (s *Store) Scan(ctx context.Context, table storage.Table, yield func(string, []byte)) error {
	return pairs(ctx, s.pool, yield, `SELECT key, data FROM salt_records WHERE kind = $1 ORDER BY key`, table)
}

// KeyIDs implements storage.Keys.
func (s *Store) KeyIDs(ctx context.Context, standing wire.Standing) ([]wire.MinionID, error) {
	return column[wire.MinionID](ctx, s.pool, `SELECT minion FROM salt_keys
		WHERE standing = $1 OR $1 = 'denied' AND denied <> $2 ORDER BY minion`, standing, make([]byte, len(pki.PublicKey{})))
}

// AcceptedAmong implements storage.NamedKeys.
func (s *Store) AcceptedAmong(ctx context.Context, ids []wire.MinionID) ([]wire.MinionID, error) {
	const query = `SELECT minion FROM salt_keys WHERE minion = ANY($1) AND standing = $2 ORDER BY minion`
	return column[wire.MinionID](ctx, s.urgent, query, ids, wire.Accepted)
}

// UpdateKey implements storage.Keys. It writes only if the row is still as it read it, and else tries again.
func (s *Store) UpdateKey(ctx context.Context, id wire.MinionID, change func(*storage.KeyRecord)) error {
	if err := id.Validate(); err != nil {
		return err
	}
	for {
		var old storage.KeyRecord
		err := pairs(ctx, s.pool, func(standing string, keys []byte) {
			old.Standing = wire.Standing(standing)
			copy(old.Denied[:], keys[copy(old.Key[:], keys):])
		}, `SELECT standing, key || denied FROM salt_keys WHERE minion = $1`, id)
		if err != nil {
			return err
		}
		record := old
		if change(&record); record.Standing == "" {
			record.Key = pki.PublicKey{}
		}
		if record == old {
			return nil
		}
		written, err := s.swapKey(ctx, id, old, record)
		if written || err != nil {
			return err
		}
	}
}

func (s *Store) swapKey(ctx context.Context, id wire.MinionID, old, record storage.KeyRecord) (bool, error) {
	const unchanged = ` WHERE minion = $1 AND (standing, key, denied) = ($2, $3, $4) RETURNING true`
	sql, args := `UPDATE salt_keys SET (standing, key, denied) = ($5, $6, $7)`+unchanged,
		[]any{id, old.Standing, old.Key[:], old.Denied[:], record.Standing, record.Key[:], record.Denied[:]}
	if old == (storage.KeyRecord{}) {
		sql, args = `INSERT INTO salt_keys VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING true`, append(args[:1], args[4:]...)
	} else if record == (storage.KeyRecord{}) {
		sql, args = `DELETE FROM salt_keys`+unchanged, args[:4]
	}
	rows, err := column[bool](ctx, s.pool, sql, args...)
	return len(rows) > 0, err
}
