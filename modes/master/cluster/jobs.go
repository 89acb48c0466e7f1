package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/transport/wire"
)

// rowBytes is what a target's rows are taken to cost beyond their data, for job_cache_bytes.
const rowBytes = 200

// rows are a change's targets and answers, as arrays for unnest.
type rows struct {
	record, state        []byte
	targeted, answered   []wire.MinionID
	statuses, answerData [][]byte
}

func encode(change storage.Change) (r rows, err error) {
	marshal := func(record any) []byte {
		data, failure := wire.Marshal(record)
		err = errors.Join(err, failure)
		return data
	}
	r.record, r.state = marshal(change.Create), marshal(change.State)
	// One statement may not touch a row twice, so of a target's moves only the last is kept.
	seen := map[wire.MinionID]bool{}
	for _, target := range slices.Backward(change.Targets) {
		if !seen[target.Minion] {
			seen[target.Minion] = true
			r.targeted, r.statuses = append(r.targeted, target.Minion), append(r.statuses, marshal(&target))
		}
	}
	for _, answer := range change.Answers {
		if answer.Data != nil {
			r.answered, r.answerData = append(r.answered, answer.Minion), append(r.answerData, answer.Data)
		}
	}
	return r, err
}

const (
	// deleteJobs follows a WITH that names the jobs as "doomed".
	deleteJobs = `, targets AS (DELETE FROM salt_targets WHERE jid IN (SELECT jid FROM doomed)),
		returns AS (DELETE FROM salt_returns WHERE jid IN (SELECT jid FROM doomed)) SELECT count(*) FROM doomed`
	// upsertRows changes nothing once the job is no longer ours, as when a commit whose answer was lost is repeated.
	upsertRows = ` SELECT jid, minion, data FROM salt_jobs, unnest($3::text[], $4::bytea[]) AS given(minion, data)
		WHERE jid = $1 AND driver = $2 ON CONFLICT (jid, minion) DO UPDATE SET data = excluded.data`
	jobBytes = `length(record) + (SELECT count(*) FROM salt_targets WHERE jid = $1) * 200 +
		(SELECT coalesce(sum(length(data)), 0) FROM salt_returns WHERE jid = $1)`
)

// Commit implements storage.Jobs, for the jobs that this master drives.
func (s *Store) Commit(ctx context.Context, changes []storage.Change) error {
	token, batch := s.token.Load(), &pgx.Batch{}
	batch.Queue(`SELECT salt_fence($1)`, token)
	for _, change := range changes {
		r, err := encode(change)
		if err != nil {
			return err
		}
		if change.Delete {
			batch.Queue(`WITH doomed AS (DELETE FROM salt_jobs WHERE jid = $1 AND (driver = $2 OR driver IS NULL)
				AND ($3 OR record = $4) RETURNING jid)`+deleteJobs, change.JID, token, change.Create == nil, r.record)
			continue
		}
		if change.Create != nil {
			batch.Queue(`INSERT INTO salt_jobs VALUES ($1, $2, $3, true, $4)`, change.JID, r.record, r.state, token).
				Query(func(rows pgx.Rows) error { return asTaken(rows, change.JID) })
		}
		if r.targeted != nil {
			batch.Queue(`INSERT INTO salt_targets`+upsertRows, change.JID, token, r.targeted, r.statuses)
		}
		if r.answered != nil {
			batch.Queue(`INSERT INTO salt_returns`+upsertRows, change.JID, token, r.answered, r.answerData)
		}
		if change.State != nil {
			batch.Queue(`UPDATE salt_jobs SET state = $3, open = $4, driver = CASE WHEN $4 THEN driver END, bytes = CASE WHEN $4 THEN 0 ELSE `+jobBytes+` END
				WHERE jid = $1 AND driver = $2`, change.JID, token, r.state, change.State.Open)
		}
	}
	batch.Queue(`SELECT EXISTS (SELECT FROM salt_masters WHERE listening AND token <> $1)`, token).QueryRow(func(row pgx.Row) error {
		var overheard bool
		err := row.Scan(&overheard)
		s.overheard.Store(overheard)
		return err
	})
	return send(ctx, s.urgent, batch)
}

func asTaken(rows pgx.Rows, jid wire.JID) error {
	const uniqueViolation = "23505"
	rows.Close()
	if failure, ok := errors.AsType[*pgconn.PgError](rows.Err()); ok && failure.Code == uniqueViolation {
		return &storage.TakenError{JID: jid}
	}
	return rows.Err()
}

// Insert implements storage.Jobs. A job that is open gets no driver, so the next master to look takes it up.
func (s *Store) Insert(ctx context.Context, change storage.Change) (bool, error) {
	r, err := encode(change)
	if err != nil {
		return false, err
	}
	size := len(r.record) + rowBytes*len(r.targeted)
	for _, data := range r.answerData {
		size += len(data)
	}
	inserted, err := column[bool](ctx, s.pool, `WITH job AS (INSERT INTO salt_jobs VALUES ($1, $2, $3, $4, NULL, $5) ON CONFLICT DO NOTHING RETURNING jid),
		targets AS (INSERT INTO salt_targets SELECT * FROM job, unnest($6::text[], $7::bytea[])),
		returns AS (INSERT INTO salt_returns SELECT * FROM job, unnest($8::text[], $9::bytea[]))
		SELECT true FROM job`, change.JID, r.record, r.state, change.State.Open, size, r.targeted, r.statuses, r.answered, r.answerData)
	return len(inserted) > 0, err
}

// PutLarge implements storage.Jobs.
func (s *Store) PutLarge(ctx context.Context, jid wire.JID, answer storage.Answer) error {
	return exec(ctx, s.pool, `INSERT INTO salt_returns SELECT jid, $2, $3 FROM salt_jobs WHERE jid = $1
		ON CONFLICT (jid, minion) DO UPDATE SET data = $3`, jid, answer.Minion, answer.Data)
}

// Load implements storage.Jobs. One statement reads it all, so the state and the targets agree.
func (s *Store) Load(ctx context.Context, jid wire.JID) (*storage.Job, error) {
	job, found := &storage.Job{}, false
	var damage error
	err := pairs(ctx, s.urgent, func(key string, data []byte) {
		switch target := (rollout.Target{}); key {
		case ".record":
			found, damage = true, errors.Join(damage, wire.Unmarshal(data, &job.Record))
		case ".state":
			damage = errors.Join(damage, wire.Unmarshal(data, &job.State))
		default:
			damage = errors.Join(damage, wire.Unmarshal(data, &target))
			target.Minion = wire.MinionID(key)
			job.Targets = append(job.Targets, target)
		}
	}, `SELECT minion, data FROM salt_targets WHERE jid = $1
		UNION ALL SELECT '.record', record FROM salt_jobs WHERE jid = $1
		UNION ALL SELECT '.state', state FROM salt_jobs WHERE jid = $1 ORDER BY 1`, jid)
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, fmt.Errorf("job %s is %w", jid, storage.ErrNotFound)
	case damage != nil:
		return nil, fmt.Errorf("job %s is %w: %v", jid, storage.ErrDamaged, damage)
	}
	return job, nil
}

// Open implements storage.Jobs.
func (s *Store) Open(ctx context.Context) ([]wire.JID, error) {
	return column[wire.JID](ctx, s.pool, `SELECT jid FROM salt_jobs WHERE open ORDER BY jid`)
}

// Newest implements storage.Jobs. It passes over a damaged record.
func (s *Store) Newest(ctx context.Context, yield func(storage.Record) bool) error {
	for below := "~"; below != ""; {
		var page []storage.Record
		from := below
		below = ""
		err := pairs(ctx, s.pool, func(jid string, data []byte) {
			var record storage.Record
			if below = jid; wire.Unmarshal(data, &record) == nil {
				page = append(page, record)
			}
		}, `SELECT jid, record FROM salt_jobs WHERE jid < $1 ORDER BY jid DESC LIMIT 128`, from)
		if err != nil || slices.ContainsFunc(page, func(record storage.Record) bool { return !yield(record) }) {
			return err
		}
	}
	return nil
}

// fewMinions is how many a job may have for its returns not to queue behind a fleet's work.
const fewMinions = 16

// Returns implements storage.Jobs. It holds no connection while receive runs, and reads each large return alone.
func (s *Store) Returns(ctx context.Context, jid wire.JID, minions []wire.MinionID, receive func(wire.MinionID, wire.Return) error) error {
	for group := range slices.Chunk(minions, 256) {
		found := map[wire.MinionID][]byte{}
		keep := func(minion string, data []byte) { found[wire.MinionID(minion)] = data }
		// One look-up for each: given a list, the planner would read all of a job that it takes to be small.
		const query = `SELECT asked, (SELECT data FROM salt_returns WHERE jid = $1 AND minion = asked AND length(data) < $3) FROM unnest($2::text[]) AS asked`
		pool := s.pool
		if len(minions) <= fewMinions {
			pool = s.urgent
		}
		err := pairs(ctx, pool, keep, query, jid, group, 256<<10)
		for i := 0; i < len(group) && err == nil; i++ {
			if found[group[i]] == nil {
				err = pairs(ctx, s.pool, keep, query, jid, group[i:i+1], wire.MaxAnswer)
			}
			if err == nil {
				err = receive(group[i], storage.DecodeReturn(jid, found[group[i]], nil))
				delete(found, group[i])
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Prune implements storage.Jobs.
func (s *Store) Prune(ctx context.Context, before time.Time, maxBytes int64) error {
	// The newest job that the limit has no room for goes, and so do all before it.
	beyond, err := column[wire.JID](ctx, s.pool, `SELECT jid FROM
		(SELECT jid, sum(bytes) OVER (ORDER BY jid DESC) AS total FROM salt_jobs) AS sums WHERE total > $1::bigint ORDER BY jid DESC LIMIT 1`, maxBytes)
	upTo := slices.Max(append(beyond, wire.JIDAt(before.Add(-time.Microsecond))))
	for deleted := []int64{1}; err == nil && deleted[0] > 0; {
		deleted, err = column[int64](ctx, s.pool, `WITH doomed AS (DELETE FROM salt_jobs WHERE NOT open AND driver IS NULL AND jid IN
			(SELECT jid FROM salt_jobs WHERE jid <= $1 AND NOT open AND driver IS NULL ORDER BY jid LIMIT 50) RETURNING jid)`+deleteJobs, upTo)
	}
	return err
}
