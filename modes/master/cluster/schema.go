package cluster

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// migrations bring the schema from each version to the next. A released one is never edited.
func migrations() []string {
	return []string{`
CREATE TABLE salt_masters (
	token     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	node      text NOT NULL,
	name      text NOT NULL,
	process   text NOT NULL,
	joined    timestamptz NOT NULL DEFAULT now(),
	expires   timestamptz NOT NULL,
	listening boolean NOT NULL DEFAULT true
);
CREATE TABLE salt_presence (
	master  bigint REFERENCES salt_masters ON DELETE CASCADE,
	minion  text COLLATE "C",
	address text NOT NULL,
	session bigint NOT NULL,
	PRIMARY KEY (master, minion)
);
CREATE TABLE salt_mail (
	master bigint REFERENCES salt_masters ON DELETE CASCADE,
	id     bigint GENERATED ALWAYS AS IDENTITY,
	body   bytea NOT NULL,
	PRIMARY KEY (master, id)
);
-- Mail is read once, moments later, so compressing it would only cost time.
ALTER TABLE salt_mail ALTER body SET STORAGE EXTERNAL;
CREATE TABLE salt_jobs (
	jid    text COLLATE "C" PRIMARY KEY,
	record bytea NOT NULL,
	state  bytea NOT NULL,
	open   boolean NOT NULL,
	driver bigint REFERENCES salt_masters ON DELETE SET NULL,
	bytes  bigint NOT NULL DEFAULT 0
);
CREATE INDEX ON salt_jobs (jid) WHERE open;
CREATE INDEX ON salt_jobs (driver) WHERE driver IS NOT NULL;
CREATE TABLE salt_targets (
	jid    text COLLATE "C",
	minion text COLLATE "C",
	data   bytea NOT NULL,
	PRIMARY KEY (jid, minion)
);
CREATE TABLE salt_returns (LIKE salt_targets INCLUDING ALL);
CREATE TABLE salt_records (
	kind text,
	key  text COLLATE "C",
	data bytea NOT NULL,
	PRIMARY KEY (kind, key)
);
CREATE TABLE salt_keys (
	minion   text COLLATE "C" PRIMARY KEY,
	standing text NOT NULL,
	key      bytea NOT NULL,
	denied   bytea NOT NULL
);
-- The lock keeps the lease from being taken away until the caller's transaction ends.
CREATE FUNCTION salt_fence(held bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM FROM salt_masters WHERE token = held FOR KEY SHARE;
	IF NOT FOUND THEN
		RAISE 'this master has lost its lease';
	END IF;
END $$;
`}
}

// additions are what an earlier release can ignore, so they leave the schema's version as it is.
// Altering a table locks it, which only the first master to need them does.
const additions = `DO $$ BEGIN
	IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = 'salt_presence'::regclass AND attname = 'boot') THEN
		ALTER TABLE salt_presence ADD unspooled boolean NOT NULL DEFAULT false, ADD boot text NOT NULL DEFAULT '';
	END IF;
END $$`

// migrate takes a lock, so masters that start together take turns.
func (s *Store) migrate(ctx context.Context, fingerprint string) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('salt schema'));
			CREATE TABLE IF NOT EXISTS salt_meta (one boolean PRIMARY KEY DEFAULT true CHECK (one), version int NOT NULL, name text NOT NULL, fingerprint text NOT NULL)`)
		if err != nil {
			return err
		}
		var version int
		var shared string
		err = tx.QueryRow(ctx, `INSERT INTO salt_meta (version, name, fingerprint) VALUES (0, $1, $2)
			ON CONFLICT (one) DO UPDATE SET one = true RETURNING version, name, fingerprint`, rand.Text(), fingerprint).Scan(&version, &s.name, &shared)
		switch steps := migrations(); {
		case err != nil:
			return err
		case version > len(steps):
			return fmt.Errorf("its schema has version %d, from a later release, and this one knows %d; upgrade this master", version, len(steps))
		case shared != fingerprint:
			return fmt.Errorf("its masters share the key %s; copy master.pem and master.pub from one of them into this one's pki_dir", shared)
		default:
			for _, step := range append(steps[version:], additions) {
				if _, err := tx.Exec(ctx, step); err != nil {
					return err
				}
			}
			_, err = tx.Exec(ctx, `UPDATE salt_meta SET version = $1`, len(steps))
			return err
		}
	})
}
