package sqlite

import (
	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/work"
)

// stepsPerTick is how often SQLite reports its progress. A statement carries the rest over to its next run.
const stepsPerTick = 128

// metering is what a connection keeps in order to count its work.
type metering struct {
	meter        *work.Meter
	hooked       bool
	ticks        int64
	cached, cold uint32 // pages, as last counted
}

// CountOn has the connection's statements count their work on a meter, and fail once that says to stop.
// With nil they count nothing.
func (c *Conn) CountOn(meter *work.Meter) {
	c.meter = meter
	if meter == nil {
		return
	}
	c.cached, c.cold = c.pagesVisited()
	if !c.hooked {
		tick := c.tick
		c.hooked, c.guards = true, append(c.guards, tick)
		sqlite3.Xsqlite3_progress_handler(c.tls, c.db, stepsPerTick, Address(tick), 0)
	}
}

// tick is SQLite's progress handler.
func (c *Conn) tick(*libc.TLS, uintptr) (stop int32) {
	if c.meter == nil {
		return 0
	}
	c.ticks++
	c.meter.Add(stepsPerTick * work.Step)
	c.countPages()
	return libc.Bool32(c.meter.Err() != nil)
}

func (c *Conn) countPages() {
	cached, cold := c.pagesVisited()
	c.meter.Add(work.Units(cached-c.cached)*work.Page + work.Units(cold-c.cold)*(work.Page+work.ColdPage))
	c.cached, c.cold = cached, cold
}

// countRun adds what ticks do not tell of a run that has given some rows, and began at a count of ticks.
func (s *Stmt) countRun(rows int, ticks int64) {
	c := s.conn
	c.countPages()
	columns := sqlite3.Xsqlite3_column_count(c.tls, s.handle)
	c.meter.Add(work.Statement + work.Units(rows)*work.Units(columns)*work.Column)
	const reset = 1
	sorts := sqlite3.Xsqlite3_stmt_status(c.tls, s.handle, sqlite3.SQLITE_STMTSTATUS_SORT, reset)
	indexed := sqlite3.Xsqlite3_stmt_status(c.tls, s.handle, sqlite3.SQLITE_STMTSTATUS_AUTOINDEX, reset)
	if sorts > 0 || indexed > 0 {
		c.meter.Add(work.Units(c.ticks-ticks) * stepsPerTick * work.SortedStep)
	}
}
