package mirror

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// writer writes rows to a file's followed tables, at one schema version.
//
// Changes may come in key order, so a row may arrive while another still has its unique value. REPLACE
// removes that one, and loses nothing: it has changed too, so its own Put or Delete is still to come.
type writer struct {
	*resolver
	tables map[string]*schema.Table    // by name as declared
	sql    map[*mutation.Target]string // for one change
	group  map[*mutation.Target]string // for groupSize rows
	find   map[*mutation.Feed]string   // selects a row by its key
	args   value.Row
}

// Rows go in groups, since SQLite copies each page that a statement with triggers touches to a journal
// of that statement's. A group of the widest rows is still within the limit on parameters.
const groupSize = 16

func newWriter(conn *sqlite.Conn) (*writer, error) {
	names, err := conn.Rows(`SELECT name FROM main._freshet_followed WHERE NOT view`)
	if err != nil {
		return nil, err
	}
	w := &writer{
		resolver: &resolver{feeds: map[string]*mutation.Feed{}}, tables: map[string]*schema.Table{},
		sql: map[*mutation.Target]string{}, group: map[*mutation.Target]string{}, find: map[*mutation.Feed]string{},
	}
	for _, name := range names {
		t, err := schema.Load(conn, name[0].Text())
		if err != nil {
			return nil, err
		}
		if t == nil {
			return nil, fmt.Errorf("%w %s", mutation.ErrUnknownTable, name[0])
		}
		feed := mutation.FeedOf(t)
		w.feeds[value.Lower(t.Name)], w.tables[t.Name] = feed, t
		row := "(?" + strings.Repeat(", ?", len(feed.Row.Columns)-1) + ")"
		w.sql[&feed.Row] = fmt.Sprintf("REPLACE INTO main.%s (%s) VALUES %s", sqlite.Quote(t.Name), columnList(&feed.Row), row)
		w.group[&feed.Row] = w.sql[&feed.Row] + strings.Repeat(", "+row, groupSize-1)
		w.sql[&feed.Key] = fmt.Sprintf("DELETE FROM main.%s WHERE %s", sqlite.Quote(t.Name), byKey(t))
		w.find[feed] = fmt.Sprintf("SELECT %s FROM main.%s WHERE %s", columnList(&feed.Row), sqlite.Quote(t.Name), byKey(t))
	}
	return w, nil
}

func columnList(target *mutation.Target) string {
	quoted := make([]string, len(target.Columns))
	for i, column := range target.Columns {
		quoted[i] = sqlite.Quote(column)
	}
	return strings.Join(quoted, ", ")
}

// byKey returns the condition that finds a row, with its key as the parameters.
func byKey(t *schema.Table) string {
	var terms []string
	for at, term := range t.Locator() {
		terms = append(terms, fmt.Sprintf("%s COLLATE %s = ?%d", term.SQL, sqlite.Quote(term.Collation), at+1))
	}
	return strings.Join(terms, " AND ")
}

func (w *writer) apply(conn *sqlite.Conn, step Step) (Position, error) {
	write := func(chunk []mutation.Change) error {
		for len(chunk) > 0 {
			used, err := w.write(conn, chunk)
			if err != nil {
				return fmt.Errorf("table %q: %w", chunk[0].Target.Table, err)
			}
			chunk = chunk[used:]
		}
		return nil
	}
	read := func(feed *mutation.Feed, key value.Row) (value.Row, error) {
		rows, err := conn.Rows(w.find[feed], key...)
		if len(rows) == 0 {
			return nil, err
		}
		return rows[0], err
	}
	return (&tx{resolver: w.resolver, write: write, read: read}).run(step)
}

// write runs one statement, and returns how many of the changes it has made.
func (w *writer) write(conn *sqlite.Conn, changes []mutation.Change) (int, error) {
	first := changes[0]
	switch {
	case first.Op == mutation.Clear:
		return 1, conn.Exec("DELETE FROM main." + sqlite.Quote(first.Target.Table))
	case first.Op != mutation.Upsert, len(changes) < groupSize,
		slices.ContainsFunc(changes[:groupSize], func(c mutation.Change) bool { return c.Target != first.Target }):
		return 1, conn.Exec(w.sql[first.Target], first.Values...)
	}
	w.args = w.args[:0]
	for _, c := range changes[:groupSize] {
		w.args = append(w.args, c.Values...)
	}
	defer clear(w.args)
	return groupSize, conn.Exec(w.group[first.Target], w.args...)
}
