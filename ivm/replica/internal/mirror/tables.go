package mirror

import (
	"fmt"
	"strings"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/raw"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/replica/internal/record"
	"github.com/freshet-db/freshet/storage/table"
)

// tables writes rows to a file's followed tables.
//
// A batch comes in key order, so a row may arrive while another still has its unique value. REPLACE
// removes that one, and loses nothing: it has changed too, so its own record is still to come.
type tables struct {
	feeds map[string]*mutation.Feed
	sql   map[*mutation.Target]string
}

func loadTables(conn *raw.Conn) (*tables, error) {
	names, err := conn.Rows(`SELECT name FROM main._freshet_followed WHERE NOT view`)
	if err != nil {
		return nil, err
	}
	t := &tables{map[string]*mutation.Feed{}, map[*mutation.Target]string{}}
	for _, name := range names {
		described, err := schema.Load(conn, name[0].Text())
		if err != nil {
			return nil, err
		}
		if described == nil {
			return nil, fmt.Errorf("%w %s", mutation.ErrUnknownTable, name[0])
		}
		feed := mutation.FeedOf(described)
		var columns, where []string
		for _, column := range feed.Row.Columns {
			columns = append(columns, raw.Quote(column))
		}
		for _, term := range described.Locator() {
			where = append(where, table.Collated(term.SQL, term.Collation)+" = ?")
		}
		t.feeds[value.Lower(described.Name)] = feed
		t.sql[&feed.Row] = fmt.Sprintf("REPLACE INTO main.%s (%s) VALUES (?%s)",
			raw.Quote(described.Name), strings.Join(columns, ", "), strings.Repeat(", ?", len(columns)-1))
		t.sql[&feed.Key] = fmt.Sprintf("DELETE FROM main.%s WHERE %s", raw.Quote(described.Name), strings.Join(where, " AND "))
	}
	return t, nil
}

func (t *tables) apply(conn *raw.Conn, records []byte) (n int, err error) {
	err = record.Decode(records, t.feeds, atOnce, func(changes []mutation.Change) error {
		for _, c := range changes {
			sql := t.sql[c.Target]
			if c.Op == mutation.Clear {
				sql = "DELETE FROM main." + raw.Quote(c.Target.Table)
			}
			if err := conn.Exec(sql, c.Values...); err != nil {
				return fmt.Errorf("table %q: %w", c.Target.Table, err)
			}
		}
		n += len(changes)
		return nil
	})
	return n, err
}
