package triggers

import (
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Batch is what happened between two positions.
type Batch struct {
	To Position
	// Reset means that anything may have changed, the schema included. Tables is then empty.
	Reset  bool
	Tables []Changed
}

// Changed names the rows of one table that may have been inserted, updated or deleted.
type Changed struct {
	Name string // as declared
	// Keys are values of schema.Table.Locator, distinct and ascending under its collations. A key
	// stands for any that equals it there: 'a' for 'A' under NOCASE, 1 for 1.0.
	Keys []value.Row
	All  bool // any row may have changed; there are no Keys
}

// Reader reads one file's log. One goroutine may use it at a time, on any of the file's connections.
type Reader struct {
	plans planner

	// What was found at one schema version.
	surveyed bool
	schema   int64
	log      uint64
	covered  map[string]*plan // by name in lower case
}

// NewReader returns a Reader that covers nothing until its first Read.
func NewReader() *Reader { return &Reader{} }

// Covers reports whether, as of the last Read, every later change to the table will be logged.
func (r *Reader) Covers(table string) bool { return r.covered[value.Lower(table)] != nil }

// Stale reports whether, as of the last Read, the file has triggers of capture's that are not right.
// They may be in a writer's way.
func (r *Reader) Stale() bool {
	for _, p := range r.covered {
		if p == nil {
			return true
		}
	}
	return false
}

// Read tells what happened between from and the snapshot of the read transaction open on conn. A table
// with more than most entries, or whose triggers were installed on the way, is reported as All.
// From the zero Position it reports a Reset.
func (r *Reader) Read(conn *sqlite.Conn, from Position, most int) (Batch, error) {
	version, err := schemaVersion(conn)
	if err != nil {
		return Batch{}, err
	}
	if !r.surveyed || version != r.schema {
		if err := r.survey(conn, version); err != nil {
			return Batch{}, err
		}
	}
	if r.log == 0 {
		to := Position{schema: version, seen: true}
		return Batch{To: to, Reset: to != from}, nil
	}
	if from.seen && (from.Log == r.log || from.Log == 0) {
		s := scan{covered: r.covered, most: most, at: from, anchored: from.Log == 0}
		err := conn.Each(`SELECT seq, stamp, tbl, k1, k2, k3, k4 FROM main.`+logTable+` WHERE seq >= ?`,
			value.Row{value.Int(from.Seq)}, s.entry)
		if err != nil {
			return Batch{}, err
		}
		if s.at.Log = r.log; s.anchored && !s.broken && s.at.schema == version {
			return Batch{To: s.at, Tables: s.finish()}, nil
		}
	}
	return r.reset(conn)
}

func (r *Reader) survey(conn *sqlite.Conn, version int64) error {
	r.surveyed, r.covered = false, nil
	f, err := survey(conn, &r.plans)
	if err != nil {
		return err
	}
	covered := map[string]*plan{}
	for table := range f.triggers {
		if covered[table], err = f.covered(table); err != nil {
			return err
		}
	}
	r.schema, r.log, r.covered = version, f.log, covered
	r.surveyed = f.log != 0 || !f.has(logTable) // an empty log can fill without a new schema version
	return nil
}

// reset skips to the end of the log.
func (r *Reader) reset(conn *sqlite.Conn) (Batch, error) {
	to := Position{schema: r.schema, seen: true}
	last, err := conn.Rows(`SELECT seq, stamp FROM main.` + logTable + ` ORDER BY seq DESC LIMIT 1`)
	if err != nil {
		return Batch{}, err
	}
	if len(last) == 0 { // someone emptied it, and could do so again unnoticed
		r.surveyed, r.covered = false, nil
	} else {
		to.Log, to.Seq, to.stamp = r.log, last[0][0].Int(), last[0][1].Int()
	}
	return Batch{To: to, Reset: true}, nil
}
