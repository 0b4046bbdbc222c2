package filetable

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// ByLocator returns the condition that finds one row, with a parameter for each term of the table's locator.
func ByLocator(t *schema.Table) string {
	var where []string
	for _, term := range t.Locator() {
		where = append(where, collated(term.SQL, term.Collation)+" = ?")
	}
	return strings.Join(where, " AND ")
}

func collated(sql, collation string) string { return sql + " COLLATE " + sqlite.Quote(collation) }

// selectWide selects a row as wide as the table, with NULL for the columns that are not wanted.
func selectWide(t *schema.Table, wanted func(at int) bool) string {
	names := make([]string, len(t.Columns))
	for at, c := range t.Columns {
		names[at] = "NULL"
		if wanted(at) {
			names[at] = sqlite.Quote(c.Name)
		}
	}
	return "SELECT " + strings.Join(names, ", ") + " FROM main." + sqlite.Quote(t.Name)
}

// fetcher turns the keys in a file's change log into changes, by reading those rows as they now are.
type fetcher struct {
	locator []key.Term
	sql     string
}

func newFetcher(t *schema.Table, columns []int, locator []key.Term) *fetcher {
	return &fetcher{locator, selectWide(t, func(at int) bool { return slices.Contains(columns, at) }) + " WHERE " + ByLocator(t)}
}

// fetch returns a change for each key.
func (f *fetcher) fetch(conn *sqlite.Conn, keys []value.Row) (_ []table.Change, err error) {
	defer sqlite.Recover(&err, "a collation")
	var (
		changes = make([]table.Change, len(keys))
		change  *table.Change
		buf     []byte
	)
	read := func(stmt *sqlite.Stmt) bool {
		change.New = stmt.Row()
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
		return nil, fmt.Errorf("reading changed rows: %w", err)
	}
	return changes, nil
}
