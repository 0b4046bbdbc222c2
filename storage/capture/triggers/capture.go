// Package triggers finds out which rows of a SQLite file have changed, whoever changed them.
//
// Triggers append the key of each changed row to a log in the file. A Capture keeps those triggers
// in place for one running engine, and a Reader turns the log into the keys to read again.
package triggers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// Errors that callers may want to tell apart.
var (
	ErrInUse  = errors.New("a Freshet engine is running on the file")
	ErrClosed = errors.New("change capture is closed")
)

// Writer runs fn between BEGIN IMMEDIATE and COMMIT, one call at a time. TryWrite fails at once if
// the write lock is taken.
type Writer interface {
	Write(ctx context.Context, fn func(*sqlite.Conn) error) error
	TryWrite(fn func(*sqlite.Conn) error) error
}

// grace is how long a table stays captured after its last view has closed.
const grace = time.Minute

// Capture is one running engine's share in the capture of a file. It is safe for concurrent use.
type Capture struct {
	writer Writer
	seat   *seat

	mu     sync.Mutex // covers the next four fields, and is never held during I/O
	views  map[tableID]int
	idle   map[tableID]time.Time // when each table in views that has a count of 0 is given up
	edits  int                   // how often the set of tables in views has changed
	mended int                   // edits, as of the last successful Mend

	// The write lock is what orders the use of these. The mutex makes that visible to Go.
	writing sync.Mutex
	plans   planner
	lifted  lifted
}

// Attach registers a running engine on the file at path, which must exist. It writes nothing to the database.
func Attach(path string, w Writer) (*Capture, error) {
	roster, err := rosterOf(path)
	var seat *seat
	if err == nil {
		seat, err = roster.join()
	}
	if err != nil {
		return nil, fmt.Errorf("register an engine on %q: %w", path, err)
	}
	return &Capture{writer: w, seat: seat, views: map[tableID]int{}, idle: map[tableID]time.Time{}}, nil
}

// Want counts one more view on each of the tables. The next Mend acts on it.
func (c *Capture) Want(tables ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, table := range tables {
		id := idOf(table)
		if _, known := c.views[id]; !known {
			c.edits++
		}
		c.views[id]++
		delete(c.idle, id)
	}
}

// Release undoes a Want. A table without views stays captured for a minute, in case one comes back.
func (c *Capture) Release(tables ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, table := range tables {
		if id := idOf(table); c.views[id] > 0 {
			if c.views[id]--; c.views[id] == 0 {
				c.idle[id] = time.Now().Add(grace)
			}
		}
	}
}

// Due reports whether the set of wanted tables has changed since the last successful Mend. It knows
// nothing of the file: Reader.Covers tells when that needs mending.
func (c *Capture) Due() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expireLocked()
	return c.edits != c.mended
}

func (c *Capture) expireLocked() {
	now := time.Now()
	for id, until := range c.idle {
		if !now.Before(until) {
			delete(c.idle, id)
			delete(c.views, id)
			c.edits++
		}
	}
}

func (c *Capture) wanted() (tables tableSet, edits int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expireLocked()
	tables = tableSet{}
	for id := range c.views {
		tables[id] = true
	}
	return tables, c.edits
}

// Mend gives right and newest triggers to every table that a running engine or a pin wants, and
// takes them from the rest. If all is right it writes nothing. Unless told to wait, it fails at once
// when the write lock is taken.
func (c *Capture) Mend(ctx context.Context, wait bool) error {
	// Other engines learn of this one's tables even if the lock cannot be had.
	edits, err := c.seat.announce(c.wanted)
	if err != nil {
		return err
	}
	mend := func(conn *sqlite.Conn) error {
		c.writing.Lock()
		defer c.writing.Unlock()
		wanted, err := c.seat.wanted()
		if err != nil {
			return err
		}
		return edit(conn, &c.plans, func(f *file) error { return f.capture(wanted, nil) })
	}
	if wait {
		err = c.writer.Write(ctx, mend)
	} else {
		err = c.writer.TryWrite(mend)
	}
	if err == nil {
		c.mu.Lock()
		c.mended = max(c.mended, edits)
		c.mu.Unlock()
	}
	return err
}

// lifted is what BeforeDDL leaves for AfterDDL.
type lifted struct {
	covered tableSet
	after   activity
}

// BeforeDDL removes all of Freshet's triggers, so that none is in the way of the next statement.
// It runs inside the user's write transaction, which must call AfterDDL whether that statement succeeds or not.
func (c *Capture) BeforeDDL(conn *sqlite.Conn) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.lifted = lifted{}
	var covered tableSet
	err := edit(conn, &c.plans, func(f *file) (err error) {
		covered, err = f.lift()
		return err
	})
	if err != nil {
		return err
	}
	after, err := activityOf(conn)
	c.lifted = lifted{covered, after}
	return err
}

// AfterDDL puts the triggers back, made for the schema as it now is.
func (c *Capture) AfterDDL(conn *sqlite.Conn) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	lifted := c.lifted
	c.lifted.covered = nil
	if !conn.InTransaction() { // SQLite has rolled back, and the triggers are as they were
		return nil
	}
	now, err := activityOf(conn)
	if err != nil {
		return err
	}
	if now != lifted.after {
		lifted.covered = nil
	}
	wanted, err := c.seat.wanted()
	if err != nil {
		return err
	}
	own, _ := c.wanted()
	maps.Copy(wanted, own)
	return edit(conn, &c.plans, func(f *file) error { return f.capture(wanted, lifted.covered) })
}

// Leave ends this engine's registration and writes nothing, for a file that is no longer at its path.
func (c *Capture) Leave() error { return c.seat.leave() }

// Close ends this engine's registration. The last engine on the file removes all that capture has
// added, except what a pin holds. If that fails, a later Close or Uninstall does it.
func (c *Capture) Close(ctx context.Context) error {
	// Leaving comes first: of two engines that close at once, at least one then finds itself alone.
	if err := c.seat.leave(); errors.Is(err, ErrClosed) {
		return nil
	} else if err != nil {
		return err
	}
	tidy := func(conn *sqlite.Conn) error {
		engines, wanted, err := c.seat.roster.attendance()
		if err != nil {
			return err
		}
		return edit(conn, &planner{}, func(f *file) error {
			if pinned, err := f.pinned(); err != nil {
				return err
			} else if engines == 0 && len(pinned) == 0 {
				return f.uninstall()
			}
			return f.capture(wanted, nil)
		})
	}
	// The first try needs no context, which after Ctrl-C has often ended.
	if c.writer.TryWrite(tidy) == nil {
		return nil
	}
	if engines, _, err := c.seat.roster.attendance(); err != nil || engines > 0 {
		return err // an engine that stays will tidy up
	}
	if err := c.writer.Write(ctx, tidy); err != nil {
		return fmt.Errorf("remove change capture: %w", err)
	}
	return nil
}

// Uninstall removes all that capture has added to the file, pins included. It fails with ErrInUse
// while an engine is running.
func Uninstall(ctx context.Context, path string, w interface {
	Write(context.Context, func(*sqlite.Conn) error) error
}) error {
	roster, err := rosterOf(path)
	if err != nil {
		return err
	}
	return w.Write(ctx, func(conn *sqlite.Conn) error {
		engines, _, err := roster.attendance()
		if err != nil {
			return err
		}
		if engines > 0 {
			return fmt.Errorf("%w: stop it, then uninstall", ErrInUse)
		}
		return edit(conn, &planner{}, (*file).uninstall)
	})
}
