package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// These ask about the tables without locking them.

func (c *Catalog) relations() (oids, files []uint32) {
	for _, t := range c.Tables {
		for _, r := range t.Relations {
			oids, files = append(oids, r.OID), append(files, r.File)
		}
	}
	return oids, files
}

// EstimateRows returns about how many rows the tables have.
func (c *Catalog) EstimateRows(ctx context.Context, conn *pgx.Conn) (estimate int64, err error) {
	oids, _ := c.relations()
	err = conn.QueryRow(ctx, `SELECT coalesce(sum(greatest(reltuples, pg_stat_get_live_tuples(oid))), 0)::int8
		FROM pg_class WHERE oid = ANY ($1) AND relkind = 'r'`, oids).Scan(&estimate)
	return estimate, err
}

// CheckFiles returns ErrChanged if a table has been truncated, rewritten or dropped since it was described.
func (c *Catalog) CheckFiles(ctx context.Context, conn *pgx.Conn) error {
	oids, files := c.relations()
	var same int
	err := conn.QueryRow(ctx, `SELECT count(*) FROM unnest($1::oid[], $2::oid[]) u (id, file) JOIN pg_class ON (oid, relfilenode) = (id, file)`,
		oids, files).Scan(&same)
	if err == nil && same < len(oids) {
		return ErrChanged
	}
	return err
}

// CheckPartitions returns ErrChanged if the snapshot of a connection has a partition that was not described.
func (c *Catalog) CheckPartitions(ctx context.Context, conn *pgconn.PgConn) error {
	oids, _ := c.relations()
	results, err := conn.Exec(ctx, "SELECT FROM pg_inherits WHERE NOT inhdetachpending AND inhparent"+among(oids)+" AND NOT inhrelid"+among(oids)).ReadAll()
	if err == nil && len(results[0].Rows) > 0 {
		return ErrChanged
	}
	return err
}

// LockAwaited reports whether somebody waits for a table's one lock that a reader stands in the way of.
func (c *Catalog) LockAwaited(ctx context.Context, conn *pgx.Conn) (awaited bool, err error) {
	oids, _ := c.relations()
	err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
		WHERE datname = current_database() AND locktype = 'relation' AND relation = ANY ($1) AND mode = 'AccessExclusiveLock' AND NOT granted)`,
		oids).Scan(&awaited)
	return awaited, err
}
