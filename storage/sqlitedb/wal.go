package sqlitedb

import (
	"context"
	"os"
	"time"
)

// trimmer cuts back a WAL that has outgrown its limit. SQLite does so only at a write that finds the
// WAL checkpointed and unread, which never comes if writing stops or if readers always overlap.
type trimmer struct {
	db      *DB
	limit   int64
	written chan struct{}
	stop    func()
	copied  int64 // frames checkpointed, as of the last attempt
}

const (
	trimInterval = 250 * time.Millisecond
	readerWait   = 100 * time.Millisecond // for which writers are held up, so that readers can finish
)

// newTrimmer returns nil if the pragmas say that the application looks after the WAL.
func (db *DB) newTrimmer() (*trimmer, error) {
	limit, err := db.writer.Value(`PRAGMA journal_size_limit`)
	if err != nil {
		return nil, err
	}
	automatic, err := db.writer.Value(`PRAGMA wal_autocheckpoint`)
	if err != nil || db.readOnly || limit.Int() < 0 || !automatic.True() {
		return nil, err
	}
	return &trimmer{db: db, limit: limit.Int(), written: make(chan struct{}, 1)}, nil
}

func (t *trimmer) start() {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	t.stop = func() {
		cancel()
		<-stopped
	}
	t.wake() // a crash may have left a long one
	go func() {
		defer close(stopped)
		for wait(ctx, t.written) && wait(ctx, time.After(trimInterval)) {
			if info, err := os.Stat(t.db.path + "-wal"); err == nil && info.Size() > t.limit {
				t.trim(ctx)
				t.wake() // the size will tell whether it worked
			}
		}
	}()
}

func wait[T any](ctx context.Context, event <-chan T) bool {
	select {
	case <-event:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t *trimmer) wake() {
	select {
	case t.written <- struct{}{}:
	default:
	}
}

// trim makes one attempt. A failure costs only disk space, until the next.
func (t *trimmer) trim(ctx context.Context) {
	conn, err := t.db.connect(ctx)
	if err != nil {
		return
	}
	defer conn.Close()
	result, err := conn.Rows(`PRAGMA wal_checkpoint(PASSIVE)`)
	if err != nil {
		return
	}
	frames, copied := result[0][1].Int(), result[0][2].Int()
	stuck := copied < frames && copied == t.copied // behind a long reader, whom there is no use waiting for
	if t.copied = copied; stuck || t.db.slot.acquire(scope{call: ctx}, nil) != nil {
		return
	}
	defer t.db.slot.release()
	conn.SwapBusyTimeout(readerWait)
	_ = conn.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
}
