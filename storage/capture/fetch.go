package capture

import (
	"fmt"
	"strings"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// fetcher has SQLite read rows that cannot be decoded from their records alone.
type fetcher struct {
	table   *schema.Table
	columns []int // the others are left NULL
	locator []key.Term
	sql     string
}

func newFetcher(t *schema.Table, columns []int, locator []key.Term) *fetcher {
	var names, where []string
	for _, at := range columns {
		names = append(names, sqlite.Quote(t.Columns[at].Name))
	}
	for _, term := range t.Locator() {
		where = append(where, term.SQL+" COLLATE "+sqlite.Quote(term.Collation)+" = ?")
	}
	return &fetcher{t, columns, locator, "SELECT " + strings.Join(names, ", ") + " FROM main." + sqlite.Quote(t.Name) + " WHERE " + strings.Join(where, " AND ")}
}

// fetch returns a change for each key.
func (f *fetcher) fetch(conn *sqlite.Conn, keys []value.Row) ([]table.Change, error) {
	var (
		changes = make([]table.Change, len(keys))
		change  *table.Change
		buf     []byte
	)
	read := func(stmt *sqlite.Stmt) bool {
		change.New = make(value.Row, len(f.table.Columns))
		for i, at := range f.columns {
			change.New[at] = stmt.Column(i)
		}
		return false
	}
	stmt, err := conn.Cached(f.sql)
	for i := 0; i < len(keys) && err == nil; i++ {
		buf = buf[:0]
		for j, term := range f.locator {
			buf = term.Append(buf, keys[i][j])
		}
		change = &changes[i]
		change.Locator = string(buf)
		err = stmt.Each(keys[i], read)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", f.table.Name, err)
	}
	return changes, nil
}
