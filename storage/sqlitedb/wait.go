package sqlitedb

import (
	"context"
	"math/rand/v2"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// scope is what may cut a call short: its own context, and that of its transaction. Either may be nil.
type scope struct{ call, tx context.Context }

func (s scope) err() error {
	if s.call != nil && s.call.Err() != nil {
		return s.call.Err()
	}
	if s.tx != nil {
		return s.tx.Err()
	}
	return nil
}

func (s scope) txDone() <-chan struct{} {
	if s.tx == nil {
		return nil
	}
	return s.tx.Done()
}

// explain gives a failure its type, and an interrupt its reason.
func (s scope) explain(err error) error {
	if err != nil && sqlite.Code(err) == sqlite3.SQLITE_INTERRUPT && s.err() != nil {
		return s.err()
	}
	return typed(err)
}

const retryInterval = time.Millisecond

// retryBusy calls try until it finds no lock in its way, for at most the connection's busy timeout.
// SQLite's own wait ignores contexts, is skipped when switching to WAL mode, and backs off to ten
// tries a second, which rarely hit the gaps that a busy process leaves.
func retryBusy(in scope, conn *sqlite.Conn, try func() error) error {
	wait := conn.SwapBusyTimeout(0)
	defer conn.SwapBusyTimeout(wait)
	var deadline time.Time
	for {
		err := try()
		if err == nil || sqlite.Code(err) != sqlite3.SQLITE_BUSY {
			return in.explain(err)
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(wait)
		}
		if !time.Now().Before(deadline) {
			return typed(err)
		}
		time.Sleep(retryInterval/2 + rand.N(retryInterval/2)) // two that collided must not stay in step
		if err := in.err(); err != nil {
			return err
		}
	}
}
