package engine

import (
	"context"
	"errors"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// Long reads are made apart: on a spare connection, with the mutex released, so that they hold up
// neither writers nor other views.

const keptSpares, mostSpares = 8, 64

// unlocked runs work with the mutex and the engine's snapshot released. Closing the engine ends work's
// context, and waits until the caller has released the mutex again.
func (e *Engine) unlocked(ctx context.Context, work func(context.Context)) {
	if e.closed.Load() {
		return
	}
	ctx, cancel := e.bound(ctx)
	defer cancel()
	e.work.Add(1)
	defer e.work.Done()
	e.file.release()
	e.mu.Unlock()
	defer e.mu.Lock()
	work(ctx)
}

// bound returns a context that also ends when the engine is closed.
func (e *Engine) bound(ctx context.Context) (context.Context, func()) {
	if ctx == e.life || ctx.Done() == nil {
		return e.life, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(e.life, cancel)
	return ctx, func() { stop(); cancel() }
}

// readApartLocked runs read on a twin, and gives the twin back.
func (e *Engine) readApartLocked(ctx context.Context, twin *sqlite.Conn, read func(context.Context)) {
	defer e.file.giveSpare(twin)
	e.unlocked(ctx, func(ctx context.Context) {
		defer twin.InterruptOn(ctx)()
		read(ctx)
	})
}

// errOvertaken means that commits have got in the way of work done apart.
var errOvertaken = errors.New("the database changed too much meanwhile")

// twinLocked returns a spare connection whose snapshot is the one that the views are then at. It may
// release the mutex first. The engine's own snapshot is open after it, and after errOvertaken.
func (e *Engine) twinLocked(ctx context.Context) (*sqlite.Conn, error) {
	conn, err := e.takeSpareLocked(ctx)
	if err == nil {
		const attempts = 64
		same := false
		for i := 0; i < attempts && !same && err == nil; i++ {
			same, err = e.alignLocked(conn)
		}
		if same && err == nil {
			return conn, nil
		}
		e.file.giveSpare(conn)
	}
	if err != nil && e.file.db.Verify() == nil {
		return nil, err
	}
	if err := e.catchUpLocked(); err != nil {
		return nil, err
	}
	return nil, errOvertaken
}

// alignLocked gives conn and the engine new snapshots, and catches up if they are the same. They are
// if nobody commits from before the first is taken until the second is.
func (e *Engine) alignLocked(conn *sqlite.Conn) (same bool, err error) {
	f := e.file
	if err := errors.Join(endRead(f.conn), endRead(conn)); err != nil {
		return false, err
	}
	if err := f.db.Verify(); err != nil {
		return false, err
	}
	before, err := dataVersion(f.conn)
	if err != nil {
		return false, err
	}
	if _, err := begin(conn); err != nil {
		return false, err
	}
	if after, err := e.beginLocked(); err != nil || after != before {
		return false, err
	}
	if err := e.catchUpLocked(); err != nil {
		return false, err
	}
	return f.dataVersion == before, conn.ReloadSchema()
}

func (e *Engine) takeSpareLocked(ctx context.Context) (conn *sqlite.Conn, err error) {
	f := e.file
	select {
	case f.lent <- struct{}{}:
	default:
		taken := false
		e.unlocked(ctx, func(ctx context.Context) {
			select {
			case f.lent <- struct{}{}:
				taken = true
			case <-ctx.Done():
			}
		})
		if !taken {
			return nil, e.usableLocked(ctx)
		}
	}
	if last := len(f.spare) - 1; last >= 0 {
		conn, f.spare = f.spare[last], f.spare[:last]
	} else if conn, err = f.db.Connect(); err != nil {
		<-f.lent
	}
	return conn, err
}

func (f *file) giveSpare(conn *sqlite.Conn) {
	<-f.lent
	if endRead(conn) != nil || f.db.Retired() || len(f.spare) == keptSpares {
		_ = conn.Close() // it has only read
		return
	}
	f.spare = append(f.spare, conn)
}
