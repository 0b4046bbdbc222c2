package capture

import (
	"slices"

	"github.com/freshet-db/freshet/internal/raw"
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

// Read tells what happened between from and the snapshot of the read transaction open on conn. A table
// with more than most entries, or whose triggers were installed on the way, is reported as All.
// From the zero Position it reports a Reset.
func (r *Reader) Read(conn *raw.Conn, from Position, most int) (Batch, error) {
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

func (r *Reader) survey(conn *raw.Conn, version int64) error {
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
	r.surveyed, r.schema, r.log, r.covered = true, version, f.log, covered
	return nil
}

// reset skips to the end of the log.
func (r *Reader) reset(conn *raw.Conn) (Batch, error) {
	to := Position{schema: r.schema, seen: true}
	last, err := conn.Rows(`SELECT seq, stamp FROM main.` + logTable + ` ORDER BY seq DESC LIMIT 1`)
	if err != nil {
		return Batch{}, err
	}
	if len(last) == 0 { // someone emptied it, and could do so again unnoticed
		r.log, r.covered = 0, nil
	} else {
		to.Log, to.Seq, to.stamp = r.log, last[0][0].Int(), last[0][1].Int()
	}
	return Batch{To: to, Reset: true}, nil
}

// scan follows the log from a position.
type scan struct {
	covered map[string]*plan
	most    int

	at       Position
	anchored bool // the starting position's own entry was found
	broken   bool // entries are missing, or the schema changed in a way that the log does not explain
	tables   []Changed
	places   map[string]int // in tables; not made for the first table
	current  int            // the place of the last entry's table
	width    int            // of that table's key; 0 if it is not covered
}

func (s *scan) entry(row *raw.Stmt) bool {
	seq, stamp := row.Column(0).Int(), row.Column(1).Int()
	if !s.anchored {
		s.anchored = seq == s.at.Seq && stamp == s.at.stamp
		return s.anchored
	}
	s.broken = seq != s.at.Seq+1
	s.at.Seq, s.at.stamp = seq, stamp
	if table := row.Column(2); !table.IsNull() {
		s.key(s.table(table.Text()), row)
	} else if row.Column(3).Int() == s.at.schema {
		s.at.schema = row.Column(4).Int()
	} else {
		s.broken = true
	}
	return !s.broken
}

func (s *scan) table(name string) *Changed {
	if len(s.tables) > 0 {
		if s.tables[s.current].Name == name {
			return &s.tables[s.current]
		}
		if s.places == nil {
			s.places = map[string]int{s.tables[0].Name: 0}
		}
	}
	place, found := s.places[name]
	if !found {
		place = len(s.tables)
		if s.tables = append(s.tables, Changed{Name: name}); s.places != nil {
			s.places[name] = place
		}
	}
	s.current, s.width = place, 0
	if p := s.covered[value.Lower(name)]; p != nil {
		s.width = len(p.key)
	}
	return &s.tables[place]
}

// key adds an entry's values to the table's keys.
func (s *scan) key(table *Changed, row *raw.Stmt) {
	if table.All {
		return
	}
	if n := len(table.Keys); n == 0 || len(table.Keys[n-1]) == s.width {
		table.Keys = append(table.Keys, make(value.Row, 0, s.width))
	}
	key := &table.Keys[len(table.Keys)-1]
	for i := range min(keyWidth, s.width-len(*key)) {
		*key = append(*key, row.Column(3+i))
	}
	if s.width == 0 || len(table.Keys) > s.most || slices.ContainsFunc(*key, value.Value.IsNull) {
		table.Keys, table.All = nil, true
	}
}

// finish makes each table's keys distinct.
func (s *scan) finish() []Changed {
	for i := range s.tables {
		table := &s.tables[i]
		if table.All {
			continue
		}
		collations := s.covered[value.Lower(table.Name)].key
		if len(table.Keys[len(table.Keys)-1]) < len(collations) {
			table.Keys, table.All = nil, true
			continue
		}
		compare := func(a, b value.Row) int {
			for i, collation := range collations {
				if order := value.Compare(a[i], b[i], collation); order != 0 {
					return order
				}
			}
			return 0
		}
		slices.SortFunc(table.Keys, compare)
		table.Keys = slices.CompactFunc(table.Keys, func(a, b value.Row) bool { return compare(a, b) == 0 })
	}
	return s.tables
}
