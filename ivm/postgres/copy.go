package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
	"github.com/freshet-db/freshet/ivm/postgres/internal/rows"
	"github.com/freshet-db/freshet/ivm/postgres/internal/server"
	"github.com/freshet-db/freshet/storage/mirror"
)

// copyTables makes a new slot, and replaces the copies with the tables as they are where it begins.
func (s *session) copyTables(ctx context.Context) error {
	s.discard = true
	if err := s.publish(ctx); err != nil {
		return err
	}
	if _, err := server.DropSlot(ctx, s.conn, s.slot); err != nil {
		return err
	}
	start, err := s.createSlot(ctx)
	if err != nil {
		return err
	}
	if err := s.lockTables(ctx); err != nil {
		return err
	}
	s.at = checkpoint{
		Format: format, Source: s.source, Slot: s.options.Slot, Tables: s.catalog.Fingerprint, Salt: s.request.Salt,
		Copied: start, Reached: start,
	}
	err = s.copy.Store.Load(ctx, s.catalog.Definitions(), func(tx mirror.Tx) (mirror.Position, error) { return s.fill(ctx, tx) })
	if errors.Is(err, ErrInexact) {
		return fmt.Errorf("%w: keep that column as text with Options.TextNumerics or --text-numeric, "+
			"or allow rounding with Options.RoundNumerics or --round-numerics", err)
	}
	if err != nil {
		return costly{err}
	}
	s.stored, s.stale, s.discard = s.at, false, s.options.Slot == ""
	for _, cause := range leftOut(s.catalog) {
		s.log.Error("freshet: a table is left out until it can be followed again", "cause", cause)
	}
	s.report(func(status *Status) { status.Copies++ })
	return nil
}

// publish makes the follower's own publication have just the tables that can be followed.
func (s *session) publish(ctx context.Context) error {
	leaves := s.catalog.Leaves()
	if !s.request.Own {
		return s.publication().Prune(ctx, nil) // of an earlier start
	}
	if err := s.publication().Prune(ctx, leaves); err != nil {
		return err
	}
	if err := s.publication().Add(ctx, leaves); err != nil {
		return err
	}
	if err := s.describe(ctx); err != nil {
		return err
	}
	if !maps.Equal(leaves, s.catalog.Leaves()) {
		return catalog.ErrChanged
	}
	return nil
}

// createSlot goes on checking the tables while it waits, since one that loses its replica identity refuses
// updates for as long as it is published.
func (s *session) createSlot(ctx context.Context) (start pglogrepl.LSN, err error) {
	creating, cancel := context.WithCancel(ctx)
	defer cancel()
	created := make(chan error, 1)
	go func() {
		var err error
		start, err = server.CreateSlot(creating, s.replication, s.slot, s.options.Slot == "")
		created <- err
	}()
	for patience := time.After(5 * time.Second); ; {
		select {
		case err := <-created:
			return start, err
		case <-patience:
			s.log.Warn("freshet: Postgres is waiting for its open transactions to end before it makes a slot; pg_stat_activity has them")
		case <-time.After(pollEvery):
			if _, err := s.check(ctx, nil); err != nil {
				cancel()
				<-created
				return 0, err
			}
		}
	}
}

// lockTables keeps off TRUNCATE and rewrites, after which a table looks empty to an older snapshot. It gives up
// long before Postgres would look for a deadlock, which could otherwise cost the application its migration.
func (s *session) lockTables(ctx context.Context) error {
	script := "SET LOCAL lock_timeout = '200ms';"
	for _, t := range s.catalog.Tables {
		script += t.Select() + " LIMIT 0;"
	}
	before := s.catalog.Fingerprint
	locking := s.replication.Exec(ctx, script+"SET LOCAL lock_timeout = 0").Close()
	if _, err := s.check(ctx, nil); err != nil { // which may be why locking failed
		return err
	}
	if s.catalog.Fingerprint.Files != before.Files {
		return catalog.ErrChanged
	}
	return locking
}

// progressEvery is how many rows are copied between two calls of Options.Progress.
const progressEvery = 10_000

func (s *session) fill(ctx context.Context, tx mirror.Tx) (mirror.Position, error) {
	var copied, estimate int64
	err := s.conn.QueryRow(ctx, `SELECT coalesce(sum(greatest(reltuples, pg_stat_get_live_tuples(oid))), 0)::int8 FROM pg_class WHERE oid = ANY ($1)`,
		slices.Collect(maps.Keys(s.catalog.Leaves()))).Scan(&estimate)
	if err != nil {
		return "", err
	}
	s.options.Progress(0, estimate)
	for _, t := range s.catalog.Tables {
		err := rows.Load(ctx, tx, t, s.options.Path != "", func(add func(value.Row) error) error {
			return s.scan(ctx, t, func(row value.Row) error {
				copied++
				if copied%progressEvery == 0 {
					s.options.Progress(copied, max(copied, estimate))
				}
				return add(row)
			})
		})
		if err != nil {
			return "", err
		}
	}
	s.options.Progress(copied, copied)
	if err := s.replication.Exec(ctx, "COMMIT").Close(); err != nil {
		return "", err
	}
	if _, err := s.check(ctx, nil); err != nil { // the locks do not keep off a new partition, or an enum's new label
		return "", err
	}
	return s.at.encode()
}

// scan leaves the connection unusable if it fails, so as not to read the rest of the table.
func (s *session) scan(ctx context.Context, t *catalog.Table, each func(value.Row) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := s.replication.Exec(ctx, t.Select())
	var err error
	for err == nil && results.NextResult() {
		for result := results.ResultReader(); err == nil && result.NextRow(); {
			row := make(value.Row, len(t.Columns))
			for at := 0; at < len(row) && err == nil; at++ {
				row[at], err = t.Value(at, result.Values()[at])
			}
			if err == nil {
				err = each(row)
			}
		}
	}
	if err != nil {
		cancel()
		_ = results.Close() // it would only say that
		return err
	}
	return results.Close()
}
