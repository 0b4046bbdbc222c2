package capture

import (
	"strings"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// fetcher reads changed rows by SQL, for VIRTUAL columns, which only SQLite can compute.
type fetcher struct {
	columns []int
	sql     string
}

func newFetcher(t *schema.Table, columns []int) *fetcher {
	var names, where []string
	for _, at := range columns {
		names = append(names, sqlite.Quote(t.Columns[at].Name))
	}
	for _, term := range t.Locator() {
		where = append(where, term.SQL+" COLLATE "+sqlite.Quote(term.Collation)+" = ?")
	}
	return &fetcher{columns, "SELECT " + strings.Join(names, ", ") + " FROM main." + sqlite.Quote(t.Name) + " WHERE " + strings.Join(where, " AND ")}
}

// fetch returns a change for each key, with the row as it now is.
func (l *layout) fetch(conn *sqlite.Conn, keys []value.Row) ([]table.Change, error) {
	changes := make([]table.Change, len(keys))
	for i, values := range keys {
		change := &changes[i]
		change.Locator = string(l.appendLocator(nil, values))
		err := conn.Each(l.fetcher.sql, values, func(s *sqlite.Stmt) bool {
			change.New = make(value.Row, len(l.wanted))
			for j, at := range l.fetcher.columns {
				change.New[at] = s.Column(j)
			}
			return false
		})
		if err != nil {
			return nil, err
		}
	}
	return changes, nil
}
