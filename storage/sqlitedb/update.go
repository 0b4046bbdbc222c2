package sqlitedb

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
)

// update is one call of Update. Its context carries it, under the file's slot as the key.
type update struct {
	tx       *transaction // set once, by the BeginTx that Update calls
	over     atomic.Bool
	beginErr error      // the latest failure to take the lock
	finished chan error // gets the outcome of the transaction's Commit or Rollback
}

// owner returns the call of Update that ctx comes from, if its transaction is open.
func (s *slot) owner(ctx context.Context) *update {
	if u, _ := ctx.Value(s).(*update); u != nil && !u.over.Load() {
		return u
	}
	return nil
}

// Update runs fn in a transaction. It commits if fn returns nil, and rolls back if fn returns an error
// or panics. The error wraps one of ErrBegin, ErrCallback and ErrCommit, and ErrRollback too if that failed.
//
// The write lock is taken at fn's first statement. Until the transaction ends, any other write made
// with the context that fn is given fails with ErrLockHeldByOwner.
func (db *DB) Update(ctx context.Context, fn func(ctx context.Context, tx *sql.Tx) error) error {
	if db.slot.owner(ctx) != nil {
		return ErrLockHeldByOwner
	}
	if db.closing.Load() {
		return wrap(ErrBegin, ErrClosed)
	}

	u := &update{finished: make(chan error, 1)}
	ctx = context.WithValue(ctx, db.slot, u)
	txCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	tx, err := db.sql.BeginTx(txCtx, nil)
	if err != nil {
		return wrap(ErrBegin, err)
	}

	returned := false
	defer func() {
		if !returned {
			u.abandon()
		}
	}()
	err = fn(ctx, tx)
	returned = true

	if err != nil {
		_ = tx.Rollback() // if ctx has ended, database/sql is at it already; the outcome comes either way
		rollback := <-u.finished
		if !errors.Is(rollback, ErrRollback) {
			rollback = nil
			if u.tx.committed {
				rollback = wrap(ErrRollback, sql.ErrTxDone)
			}
		}
		if u.beginErr == nil || !errors.Is(err, u.beginErr) {
			err = wrap(ErrCallback, err)
		}
		return also(err, rollback)
	}
	err = tx.Commit()
	outcome := <-u.finished
	if err != nil && ctx.Err() != nil && !u.tx.committed && !errors.Is(outcome, err) {
		err = ctx.Err()
		if errors.Is(outcome, ErrRollback) { // database/sql has rolled back instead
			err = also(err, outcome)
		}
	}
	return wrap(ErrCommit, err)
}

// abandon rolls back behind database/sql, whose Rollback never returns if a panic has passed through
// one of the transaction's queries.
func (u *update) abandon() {
	s := u.tx.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tx == u.tx {
		_ = s.shut(errUnknownState) // the panic says more
	}
}
