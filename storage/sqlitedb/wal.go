package sqlitedb

import (
	"context"
	"io/fs"
	"runtime"
	"time"

	"github.com/freshet-db/freshet/storage/sqlitedb/internal/vfs"
)

// keeper looks after the file in the background. It follows the path, and does two things for the WAL:
//
//   - It cuts back one that has outgrown its limit. SQLite does so only at a write that finds the WAL
//     checkpointed and unread, which never comes if writing stops or if readers always overlap.
//   - It folds an idle one into the database, if nobody else has that open. An application's last
//     connection would have done so, and people count on it when they copy or replace the file.
type keeper struct {
	db    *DB
	limit int64 // of the WAL; negative if the pragmas say that the application looks after it
	stop  func()

	seen   fs.FileInfo // the WAL at the last look
	copied int64       // frames checkpointed, as of the last attempt to cut back
}

const (
	lookEvery  = 400 * time.Millisecond
	readerWait = 100 * time.Millisecond // for which writers are held up, so that readers can finish
)

func (db *DB) newKeeper() (*keeper, error) {
	limit, err := db.writer.Value(`PRAGMA journal_size_limit`)
	if err != nil {
		return nil, err
	}
	automatic, err := db.writer.Value(`PRAGMA wal_autocheckpoint`)
	if !automatic.True() {
		return &keeper{db: db, limit: -1}, err
	}
	return &keeper{db: db, limit: limit.Int()}, err
}

func (k *keeper) start() {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	k.stop = func() {
		cancel()
		<-stopped
	}
	go func() {
		defer close(stopped)
		looks := time.NewTimer(lookEvery)
		defer looks.Stop()
		for {
			select {
			case <-looks.C:
				k.look(ctx)
				looks.Reset(untilNextLook())
			case <-ctx.Done():
				return
			}
		}
	}()
}

// untilNextLook has the files of one process looked at together, which is cheaper. Looks are at least half
// their period apart, since a WAL that is the same at two of them counts as idle.
func untilNextLook() time.Duration {
	return lookEvery*3/2 - time.Duration(time.Now().Add(lookEvery/2).UnixNano())%lookEvery
}

func (k *keeper) look(ctx context.Context) {
	db, f := k.db, k.db.file.Load()
	if db.verifyAll(f) != nil {
		_ = db.reopen(ctx) // the file's users meet the error
		return
	}
	if !f.folds || f.access != throughWAL || k.limit < 0 || f.untouchedWAL() {
		return
	}
	wal := stat(f.path + "-wal")
	idle := unchanged(k.seen, wal)
	k.seen = wal
	folded := f.folded.Load()
	switch {
	case wal == nil:
	case f.guard.Shared(wal): // what follows takes the write lock, which that pool may not be set to wait for
	case wal.Size() > k.limit && !f.readOnly:
		k.cutBack(ctx, f)
	case idle && (folded == nil || !unchanged(folded.wal, wal)) && db.tempDir == "" && vfs.Alone(f.index) && db.slot.try():
		defer db.slot.release()
		if db.verify(f) == nil {
			k.fold(f)
		}
	}
}

// untouchedWAL reports whether the WAL is one that a read-only DB has found and nobody has written since.
// Such a DB has then kept nobody from folding it, and leaves it as it is.
func (f *file) untouchedWAL() bool { return f.abandonedWAL && unchanged(f.wal, stat(f.path+"-wal")) }

// fold moves the WAL's frames into the database and leaves nothing that would mislead a reader of another
// file at the path. It waits for nobody, so it may not finish. The caller holds the slot.
func (k *keeper) fold(f *file) {
	l := k.db.writer
	if l == nil || !f.folds || !vfs.Alone(f.index) {
		return
	}
	defer l.SwapBusyTimeout(l.SwapBusyTimeout(0))
	// The slow part comes first, since it keeps no writer out. On Windows an open file cannot be replaced.
	if l.Exec(`PRAGMA wal_checkpoint(PASSIVE)`) != nil || !vfs.Alone(f.index) || runtime.GOOS == "windows" {
		return
	}
	main := stat(f.path)
	f.seenSalts.Store(0) // the frames that are left are in the database too
	if busy, err := l.Value(`PRAGMA wal_checkpoint(TRUNCATE)`); err != nil || busy.True() || l.ClearWALIndex() != nil {
		return
	}
	if wal := stat(f.path + "-wal"); isEmpty(wal) {
		f.folded.Store(&foldedState{main, wal})
	}
}

// cutBack makes one attempt. A failure costs only disk space, until the next.
func (k *keeper) cutBack(ctx context.Context, f *file) {
	conn, err := k.db.connect(ctx, f)
	if err != nil {
		return
	}
	defer conn.Close()
	result, err := conn.Rows(`PRAGMA wal_checkpoint(PASSIVE)`)
	if err != nil {
		return
	}
	frames, copied := result[0][1].Int(), result[0][2].Int()
	stuck := copied < frames && copied == k.copied // behind a long reader, whom there is no use waiting for
	k.copied = copied
	if stuck || k.db.slot.acquire(scope{call: ctx}, nil) != nil {
		return
	}
	defer k.db.slot.release()
	conn.SwapBusyTimeout(readerWait)
	_ = conn.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
}
