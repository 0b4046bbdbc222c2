package triggers

import (
	"slices"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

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

func (s *scan) entry(row *sqlite.Stmt) bool {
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
func (s *scan) key(table *Changed, row *sqlite.Stmt) {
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
