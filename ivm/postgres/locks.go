package postgres

import (
	"context"
	"errors"

	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
	"github.com/freshet-db/freshet/ivm/postgres/internal/server"
)

// lockTimeout ends long before Postgres would look for a deadlock, which could cost the application its migration.
const lockTimeout = "'200ms'"

// maxYields lets a copy end even if the application locks a table more often than a copy takes.
const maxYields = 8

var errYielded = errors.New("the copy has given way to a migration")

// withLocks runs work in the slot's snapshot, and then ends that. Its locks keep off TRUNCATE and rewrites, after
// which a table looks empty to an older snapshot.
//
// Meanwhile the other connection must run nothing that locks a table, as describing one does. It could queue behind
// a migration that waits for these locks, and Postgres would not see that the two were deadlocked.
func (s *session) withLocks(ctx context.Context, earlier *catalog.Catalog, work func(context.Context) error) error {
	script := "SET LOCAL lock_timeout = " + lockTimeout + ";"
	for _, t := range s.catalog.Tables {
		script += t.Select() + " LIMIT 0;"
	}
	if err := s.replication.Exec(ctx, script+"SET LOCAL lock_timeout = 0").Close(); err != nil {
		return err
	}
	if err := earlier.CheckFiles(ctx, s.conn); err != nil {
		return err
	}
	if err := s.catalog.CheckPartitions(ctx, s.replication); err != nil { // one may be gone again by the next check
		return err
	}
	if err := polling(ctx, func() error { return s.yield(ctx) }, work); err != nil {
		return err
	}
	return s.replication.Exec(ctx, "COMMIT").Close()
}

// checkUnlessLocked is a check that may run beside a snapshot. Whoever has a table's lock may be waiting for that
// to end, as CREATE INDEX CONCURRENTLY does.
func (s *session) checkUnlessLocked(ctx context.Context) error {
	if _, err := s.conn.Exec(ctx, "SET lock_timeout = "+lockTimeout); err != nil {
		return err
	}
	if _, err := s.check(ctx, nil); err != nil && server.Code(err) != server.LockNotAvailable {
		return err
	}
	_, err := s.conn.Exec(ctx, "SET lock_timeout = 0")
	return err
}

// yield lets go of the locks if a migration waits for one, since all the application's queries wait behind that.
func (s *session) yield(ctx context.Context) error {
	if s.yields == maxYields {
		return nil
	}
	awaited, err := s.catalog.LockAwaited(ctx, s.conn)
	if !awaited {
		return err
	}
	s.yields++
	_ = s.replication.Conn().Close() // the socket itself, whatever the copy is busy with
	return errYielded
}
