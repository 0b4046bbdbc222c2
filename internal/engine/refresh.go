package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// A stale result is computed by whoever next reads it. So a write only marks it, one that nobody reads
// costs nothing, and readers that come together share the work.

// hold takes a result's turn to be computed.
func (r *result) hold(ctx context.Context) error {
	select {
	case r.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-r.engine.life.Done():
		return ErrClosed
	}
}

func (r *result) unhold() { <-r.turn }

func bySerial(a, b *result) int { return cmp.Compare(a.serial, b.serial) }

// refresh fills in a snapshot of each result, all at one version, having computed those that are stale.
// The caller counts among their users.
func (e *Engine) refresh(ctx context.Context, results []*result, into []*Snapshot) (version uint64, err error) {
	distinct := slices.Compact(slices.SortedFunc(slices.Values(results), bySerial))
	for _, r := range distinct {
		if err := r.hold(ctx); err != nil {
			return 0, err
		}
		defer r.unhold()
	}
	compute := func() error {
		twin, err := e.buildAllLocked(ctx, distinct)
		if err != nil {
			return err
		}
		version = e.version
		for i, r := range results {
			into[i] = r.snapshotLocked()
		}
		runs, err := e.rerunLocked(ctx, distinct, twin)
		for i, r := range results {
			if snapshot := runs[r]; snapshot != nil {
				into[i] = snapshot
			}
		}
		return err
	}
	for {
		if err := e.current(ctx, compute); !errors.Is(err, errOvertaken) {
			return version, err
		}
	}
}

// buildAllLocked ends in a snapshot in which none of the results needs a build, and returns a twin of it
// for those that need a run. If commits keep overtaking that, it holds them up and returns no twin.
func (e *Engine) buildAllLocked(ctx context.Context, results []*result) (twin *sqlite.Conn, err error) {
	for _, r := range results {
		if r.tentative && r.stale && r.touched { // the row that operators failed on may be gone
			r.reason = ""
		}
	}
	const politeRounds = 4
	for round := 0; ; round++ {
		apart := round < politeRounds
		for _, r := range results {
			if r.needsBuild() {
				if err := r.buildLocked(ctx, apart); err != nil {
					return nil, err
				}
			}
		}
		if slices.ContainsFunc(results, (*result).needsBuild) {
			continue
		}
		if !apart || !slices.ContainsFunc(results, (*result).needsRun) {
			return nil, nil
		}
		if twin, err = e.twinLocked(ctx); errors.Is(err, errOvertaken) {
			continue
		}
		if err != nil || !slices.ContainsFunc(results, (*result).needsBuild) {
			return twin, err
		}
		e.file.giveSpare(twin)
	}
}

// Sync brings every view up to date with every commit that has finished.
func (e *Engine) Sync(ctx context.Context) error {
	if err := e.current(ctx, nothing); err != nil {
		return err
	}
	return e.Settle(ctx)
}

// Settle computes the views that are waiting for a reader to do so.
func (e *Engine) Settle(ctx context.Context) error { return e.settle(ctx, (*result).unsettled) }

func (e *Engine) settle(ctx context.Context, due func(*result) bool) (err error) {
	if err := e.mu.lock(ctx); err != nil {
		return err
	}
	defer e.mu.Unlock()
	if len(e.loose) == 0 {
		return nil
	}
	var results []*result
	for r := range e.loose {
		if due(r) {
			results = append(results, r)
		}
	}
	slices.SortFunc(results, bySerial)
	for i := 0; i < len(results) && err == nil; i++ {
		if r := results[i]; r.users > 0 && due(r) {
			_, err = e.refreshLocked(ctx, results[i:i+1], make([]*Snapshot, 1))
		}
	}
	return err
}

// refreshLocked is refresh for a caller that holds the mutex, and no snapshot. It releases it meanwhile.
func (e *Engine) refreshLocked(ctx context.Context, results []*result, into []*Snapshot) (uint64, error) {
	for _, r := range results {
		r.users++ // so that a view that moves on meanwhile leaves it whole
	}
	e.mu.Unlock()
	defer func() {
		e.mu.Lock()
		for _, r := range results {
			r.releaseLocked()
		}
	}()
	return e.refresh(ctx, results, into)
}
