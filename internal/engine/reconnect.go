package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/freshet-db/freshet/storage/capture"
)

// beginLocked opens a snapshot of the file that is at the path, unless one is open, and returns its data version.
func (e *Engine) beginLocked() (int64, error) {
	f := e.file
	if f.conn.InTransaction() {
		return dataVersion(f.conn)
	}
	for {
		if f.monitor == nil {
			if err := e.connectLocked(); err != nil {
				return 0, err
			}
		}
		f.next, f.owed = f.promises.reserve(e.version)
		version, err := begin(f.conn)
		if f.db.Verify() == nil {
			return version, err
		}
		if err := e.disconnectLocked(); err != nil {
			return 0, err
		}
	}
}

// disconnectLocked lets go of a file that has been replaced.
func (e *Engine) disconnectLocked() error {
	f := e.file
	standIn, err := openPrivate(nil) // others hold on to the connection itself
	if err != nil {
		return err
	}
	f.monitor = nil
	_ = errors.Join(f.closeSpares(), f.conn.Replace(standIn)) // they have only read
	return nil
}

// connectLocked starts to follow the file that is at the path, as if all of it had changed.
func (e *Engine) connectLocked() error {
	const patience = time.Second // a spare that is out cannot come back meanwhile
	f := e.file
	ctx, cancel := context.WithTimeout(e.life, patience)
	defer cancel()
	if len(f.lent) > 0 {
		cancel()
	}
	if err := f.db.Follow(ctx); err != nil {
		return cmp.Or(f.db.Verify(), err)
	}
	conn, err := f.db.Connect()
	if err != nil {
		return err
	}
	if err := f.attach(); err != nil {
		return errors.Join(err, conn.Close())
	}
	_ = f.conn.Replace(conn) // a stand-in holds nothing
	f.conn.FixPlans(true)
	f.monitor, f.log, f.position, f.dataVersion = f.db.NewMonitor(f.conn), capture.NewReader(), capture.Position{}, -1
	e.recording.restartLocked()
	return nil
}

// attach registers the engine on the file, if it can be written, in place of any file before it.
func (f *file) attach() (err error) {
	var attached *capture.Capture
	if !f.db.ReadOnly() {
		if attached, err = capture.Attach(f.db.Path(), f.db.Upkeep()); err != nil {
			return err
		}
		for name, w := range f.watched {
			for range w.views {
				attached.Want(name)
			}
		}
	}
	if before := f.capture.Swap(attached); before != nil {
		_ = before.Leave() // the next engine there sweeps up
	}
	return nil
}
