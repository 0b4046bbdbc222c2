package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/storage/capture"
)

// begin opens a read transaction, and returns a number that differs from conn's last if anyone has committed.
func begin(conn *sqlite.Conn) (int64, error) {
	if !conn.InTransaction() {
		if err := conn.Exec("BEGIN"); err != nil {
			return 0, err
		}
	}
	return dataVersion(conn)
}

func dataVersion(conn *sqlite.Conn) (int64, error) {
	v, err := conn.Value("PRAGMA data_version")
	return v.Int(), err
}

func endRead(conn *sqlite.Conn) error {
	if !conn.InTransaction() {
		return nil
	}
	return conn.Exec("COMMIT")
}

// release ends the snapshot. If that fails, it is tried again after the next use.
func (f *file) release() { _ = endRead(f.conn) }

// catchUpLocked opens a snapshot, unless one is open, and pushes all that has been committed up to it.
// After a schema change it may move on to a later one. While it fails, every reader is made to try it,
// and so meets the error.
func (e *Engine) catchUpLocked() error {
	f := e.file
	epoch, version := f.epoch, e.version
	err := e.advanceLocked()
	if err == nil && f.epoch != epoch && f.needsMending() {
		err = e.mendLocked() // before the rebuild, which new triggers would call for again
	}
	if behind := err != nil; behind != e.behind {
		e.behind = behind
		for _, r := range e.results {
			r.wake()
		}
	}
	if err != nil {
		f.release()
		return fmt.Errorf("following the database: %w", err)
	}
	if e.version != version && f.needsMending() {
		signal(f.mend)
	}
	e.rebuildLocked()
	return nil
}

// mendLocked makes capture right, if the write lock is free, and moves on to a new snapshot. It never
// waits for the lock, which its caller may hold.
func (e *Engine) mendLocked() error {
	e.file.release()
	if e.file.mendCapture(e.life, false) != nil {
		signal(e.file.mend)
	}
	return e.advanceLocked()
}

// advanceLocked feeds the log to the operators, and marks the results that it cannot keep up that way.
func (e *Engine) advanceLocked() error {
	f := e.file
	version, err := e.beginLocked()
	if err != nil {
		return err
	}
	defer func() { f.promises.settle(e.version) }()
	if version == f.dataVersion {
		if f.owed {
			e.version = f.next
		}
		return nil
	}
	batch, err := e.readLogLocked()
	if err == nil && batch.Reset {
		err = e.resetLocked()
	}
	if err != nil {
		return err
	}
	f.position, f.dataVersion = batch.To, version
	e.recording.advancedLocked()
	e.version = f.next
	for name, w := range f.watched {
		if logged := f.log.Covers(name); !logged || !w.logged {
			w.logged = logged
			e.touchLocked(name)
			e.pipeline.Drop(name, nil)
		}
	}
	for _, changed := range batch.Tables {
		if e.touchLocked(changed.Name); changed.All {
			e.pipeline.Drop(changed.Name, nil)
		} else {
			e.pipeline.FeedKeys(changed.Name, changed.Keys)
		}
	}
	e.touchLocked(anyCommit)
	e.pipeline.Push()
	return nil
}

func (e *Engine) readLogLocked() (capture.Batch, error) {
	// Reading a changed row costs about fetchCost. Beyond fewKeys of them, a rebuild may be cheaper.
	const fewKeys, fetchCost = 1000, 2 * time.Microsecond
	f := e.file
	batch, err := f.log.Read(f.conn, f.position, fewKeys)
	if err == nil && slices.ContainsFunc(batch.Tables, func(c capture.Changed) bool { return c.All }) {
		if most := int(e.pipeline.RebuildCost() / fetchCost); most > fewKeys {
			return f.log.Read(f.conn, f.position, most)
		}
	}
	return batch, err
}

// resetLocked has every view planned and built again.
func (e *Engine) resetLocked() error {
	f := e.file
	encoding, err := f.conn.Value("PRAGMA encoding")
	if err != nil {
		return err
	}
	f.utf8 = encoding.Text() == "UTF-8"
	f.epoch++
	clear(f.tables)
	for r := range e.loose {
		r.lose()
	}
	e.pipeline.Reset()
	return nil
}
