package filetable

import (
	"strings"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
)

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
