package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/internal/replication"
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
	earlier := s.catalog // than the slot's snapshot
	start, err := s.createSlot(ctx)
	if err != nil {
		return err
	}
	s.at = checkpoint{
		Format: format, Source: s.source, Slot: s.options.Slot, Tables: s.catalog.Fingerprint, Salt: s.request.Salt,
		Copied: start, Reached: start,
	}
	err = s.copy.Store.Load(ctx, s.catalog.Definitions(), func(tx mirror.Tx) (mirror.Position, error) { return s.fill(ctx, tx, earlier) })
	if err != nil {
		return s.copyError(ctx, err)
	}
	s.yields = 0
	s.stored, s.stale, s.discard = s.at, false, s.options.Slot == ""
	for _, cause := range leftOut(s.catalog) {
		s.log.Error("freshet: a table is left out until it can be followed again", "cause", cause)
	}
	s.report(func(status *Status) { status.Copies++ })
	return nil
}

// copyError looks for a migration behind a failed copy.
func (s *session) copyError(ctx context.Context, err error) error {
	_ = s.replication.Close(ctx) // for its locks; it may be broken
	if errors.Is(err, ErrInexact) {
		return fmt.Errorf("%w: keep that column as text with Options.TextNumerics or --text-numeric, "+
			"or allow rounding with Options.RoundNumerics or --round-numerics", err)
	}
	if !errors.Is(err, errYielded) {
		if _, changed := s.check(ctx, nil); errors.Is(changed, catalog.ErrChanged) {
			return changed
		}
	}
	return costly{err}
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
	patience := time.AfterFunc(5*time.Second, func() {
		s.log.Warn("freshet: Postgres is waiting for its open transactions to end before it makes a slot; pg_stat_activity has them")
	})
	defer patience.Stop()
	err = polling(ctx, func() error { return s.checkUnlessLocked(ctx) }, func(ctx context.Context) (err error) {
		start, err = server.CreateSlot(ctx, s.replication, s.slot, s.options.Slot == "")
		return err
	})
	return start, err
}

// polling runs work, and meanwhile calls poll now and then. If that fails, work is cancelled.
func polling(ctx context.Context, poll func() error, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	polled := make(chan error)
	go func() {
		var err error
		for err == nil && replication.Sleep(ctx, pollEvery) == nil {
			err = poll()
		}
		cancel()
		polled <- err
	}()
	err := work(ctx)
	cancel()
	return cmp.Or(<-polled, err)
}

func (s *session) fill(ctx context.Context, tx mirror.Tx, earlier *catalog.Catalog) (mirror.Position, error) {
	estimate, err := s.catalog.EstimateRows(ctx, s.conn)
	if err != nil {
		return "", err
	}
	err = s.withLocks(ctx, earlier, func(ctx context.Context) error { return s.loadTables(ctx, tx, estimate) })
	if err != nil {
		return "", err
	}
	if _, err := s.check(ctx, nil); err != nil { // the locks came late, and do not keep off a new partition or an enum's new label
		return "", err
	}
	return s.at.encode()
}

// progressEvery is how many rows are copied between two calls of Options.Progress.
const progressEvery = 10_000

func (s *session) loadTables(ctx context.Context, tx mirror.Tx, estimate int64) error {
	var copied int64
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
			return err
		}
	}
	s.options.Progress(copied, copied)
	return nil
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
