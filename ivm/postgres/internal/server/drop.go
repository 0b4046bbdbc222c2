package server

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/freshet-db/freshet/ivm/internal/replication"
	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
)

// Sweep drops the publications that followers have left behind, as far as this role may.
func Sweep(ctx context.Context, conn *pgx.Conn, except string) error {
	const left = `SELECT pubname FROM pg_publication
		WHERE obj_description(oid, 'pg_publication') = $2 AND pg_has_role(pubowner, 'USAGE')
			AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = pubname)`
	sweep := func(name string) error {
		var claimed, abandoned bool
		if err := conn.QueryRow(ctx, "SELECT pg_try_advisory_lock("+lockKey+")", name).Scan(&claimed); !claimed {
			return err
		}
		err := conn.QueryRow(ctx, "SELECT $1::name IN ("+left+")", name, mark).Scan(&abandoned)
		if abandoned {
			err = Publication{conn, name}.drop(ctx)
		}
		_, unlocking := conn.Exec(ctx, "SELECT pg_advisory_unlock("+lockKey+")", name)
		return errors.Join(err, unlocking)
	}
	rows, _ := conn.Query(ctx, left+" AND pubname <> $1 AND current_setting('transaction_read_only') = 'off'", except, mark) // the rows have the error
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, name := range names {
		err = errors.Join(err, sweep(name))
	}
	return err
}

// drop drops the publication, if a follower has made it. An update looks up its table's publications with no lock on
// them, and fails if one goes meanwhile. So the tables are taken out first, and their writers get time to finish.
func (p Publication) drop(ctx context.Context) error {
	if _, marked, err := p.find(ctx); !marked {
		return err
	}
	members, err := p.members(ctx)
	if err != nil {
		return err
	}
	if len(members) > 0 {
		tables := strings.Join(slices.Sorted(maps.Values(members)), ", ONLY ")
		// A migration that is in the way must not keep the publication alive, so a failure here is passed over.
		_, _ = p.Conn.Exec(ctx, "SET LOCAL lock_timeout = '100ms'; ALTER PUBLICATION "+catalog.Quote(p.Name)+" DROP TABLE ONLY "+tables)
		if err := awaitWriters(ctx, p.Conn, slices.Collect(maps.Keys(members))); err != nil {
			return err
		}
	}
	_, err = p.Conn.Exec(ctx, "DROP PUBLICATION IF EXISTS "+catalog.Quote(p.Name))
	return err
}

// awaitWriters gives the transactions that are writing some relations half a second to end.
func awaitWriters(ctx context.Context, conn *pgx.Conn, relations []uint32) error {
	const looks, pause = 50, 10 * time.Millisecond
	var writers []string // nil before the first look
	for range looks {
		err := conn.QueryRow(ctx, `SELECT ARRAY(SELECT virtualtransaction FROM pg_locks JOIN pg_database d ON d.oid = database
			WHERE datname = current_database() AND relation = ANY ($1) AND mode = 'RowExclusiveLock'
				AND ($2::text[] IS NULL OR virtualtransaction = ANY ($2)))`, relations, writers).Scan(&writers)
		if err != nil || len(writers) == 0 {
			return err
		}
		if err := replication.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}
