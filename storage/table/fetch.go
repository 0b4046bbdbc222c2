package table

import (
	"fmt"
	"strings"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Fetcher turns the keys in a file's change log into changes, by reading those rows as they now are.
type Fetcher struct {
	table   *schema.Table
	columns []int
	locator []key.Term
	sql     string
}

// NewFetcher returns a Fetcher that reads the given columns, and leaves the others NULL. The terms
// are those of the table's locator.
func NewFetcher(t *schema.Table, columns []int, locator []key.Term) *Fetcher {
	return &Fetcher{t, columns, locator, selectFrom(t, columns) + " WHERE " + ByLocator(t)}
}

// ByLocator returns the condition that finds one row, with a parameter for each term of the table's locator.
func ByLocator(t *schema.Table) string {
	var where []string
	for _, term := range t.Locator() {
		where = append(where, Collated(term.SQL, term.Collation)+" = ?")
	}
	return strings.Join(where, " AND ")
}

// Collated returns the SQL of a term under a collation.
func Collated(sql, collation string) string { return sql + " COLLATE " + sqlite.Quote(collation) }

// Fetch returns a change for each key.
func (f *Fetcher) Fetch(conn *sqlite.Conn, keys []value.Row) ([]Change, error) {
	var (
		changes = make([]Change, len(keys))
		change  *Change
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

func selectFrom(t *schema.Table, columns []int) string {
	names := make([]string, len(columns))
	for i, at := range columns {
		names[i] = sqlite.Quote(t.Columns[at].Name)
	}
	return "SELECT " + strings.Join(names, ", ") + " FROM main." + sqlite.Quote(t.Name)
}
