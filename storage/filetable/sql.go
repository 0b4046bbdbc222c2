package filetable

import (
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/storage/table"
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

// sqlWriter returns a writer for expressions over a path's table.
func sqlWriter(t *schema.Table, path *table.Path) *expr.SQLWriter {
	w := &expr.SQLWriter{}
	for at, c := range t.Columns {
		w.Own = append(w.Own, path.First+expr.ID(at))
		w.Names = append(w.Names, c.Name)
	}
	return w
}

func whereAll(conditions []string) string {
	if len(conditions) == 0 {
		return ""
	}
	return " WHERE " + expr.Balanced(conditions, "AND")
}
