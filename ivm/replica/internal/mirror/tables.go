package mirror

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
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
	sql   map[*mutation.Target]string // for one change
	group map[*mutation.Target]string // for groupSize rows
	args  value.Row
}

// Rows go in groups, since SQLite copies each page that a statement with triggers touches to a journal
// of that statement's. A group of the widest rows is still within the limit on parameters.
const groupSize = 16

func loadTables(conn *sqlite.Conn) (*tables, error) {
	names, err := conn.Rows(`SELECT name FROM main._freshet_followed WHERE NOT view`)
	if err != nil {
		return nil, err
	}
	t := &tables{feeds: map[string]*mutation.Feed{}, sql: map[*mutation.Target]string{}, group: map[*mutation.Target]string{}}
	for _, name := range names {
		described, err := schema.Load(conn, name[0].Text())
		if err != nil {
			return nil, err
		}
		if described == nil {
			return nil, fmt.Errorf("%w %s", mutation.ErrUnknownTable, name[0])
		}
		feed := mutation.FeedOf(described)
		var columns []string
		for _, column := range feed.Row.Columns {
			columns = append(columns, sqlite.Quote(column))
		}
		t.feeds[value.Lower(described.Name)] = feed
		row := "(?" + strings.Repeat(", ?", len(columns)-1) + ")"
		t.sql[&feed.Row] = fmt.Sprintf("REPLACE INTO main.%s (%s) VALUES %s", sqlite.Quote(described.Name), strings.Join(columns, ", "), row)
		t.group[&feed.Row] = t.sql[&feed.Row] + strings.Repeat(", "+row, groupSize-1)
		t.sql[&feed.Key] = fmt.Sprintf("DELETE FROM main.%s WHERE %s", sqlite.Quote(described.Name), table.ByLocator(described))
	}
	return t, nil
}

func (t *tables) apply(conn *sqlite.Conn, records []byte) (n int, err error) {
	err = record.Decode(records, t.feeds, atOnce, func(changes []mutation.Change) error {
		for n += len(changes); len(changes) > 0; {
			used, err := t.write(conn, changes)
			if err != nil {
				return fmt.Errorf("table %q: %w", changes[0].Target.Table, err)
			}
			changes = changes[used:]
		}
		return nil
	})
	return n, err
}

// write runs one statement, and returns how many of the changes it has made.
func (t *tables) write(conn *sqlite.Conn, changes []mutation.Change) (int, error) {
	first := changes[0]
	if first.Op == mutation.Clear {
		return 1, conn.Exec("DELETE FROM main." + sqlite.Quote(first.Target.Table))
	}
	if first.Op != mutation.Upsert || len(changes) < groupSize ||
		slices.ContainsFunc(changes[:groupSize], func(c mutation.Change) bool { return c.Target != first.Target }) {
		return 1, conn.Exec(t.sql[first.Target], first.Values...)
	}
	t.args = t.args[:0]
	for _, c := range changes[:groupSize] {
		t.args = append(t.args, c.Values...)
	}
	defer clear(t.args)
	return groupSize, conn.Exec(t.group[first.Target], t.args...)
}
