package testkit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// judge is a database of its own that takes the same writes as the engines, and answers the same queries.
type judge struct{ *sqlite.Conn }

// accept runs a step, and returns what of it succeeded. It reports whether anything did.
func (j judge) accept(step stream.Step) (stream.Step, bool) {
	switch step.Kind {
	case stream.Exec:
		err := j.Script(step.SQL)
		if j.InTransaction() {
			_ = j.Exec("ROLLBACK") // were it to fail, every later comparison would
		}
		return step, err == nil
	case stream.Tx:
		step.Changes = slices.DeleteFunc(slices.Clone(step.Changes), func(c mutation.Change) bool { return !j.change(c) })
		return step, len(step.Changes) > 0
	case stream.Watch:
		// SQLite drops what stands beside an empty list unread, so the text must compile with its lists unspread too.
		_, invalid := j.Cached(step.SQL)
		_, err := j.answer(step)
		return step, invalid == nil && err == nil
	default:
		return step, true
	}
}

func (j judge) change(c mutation.Change) bool {
	table := sqlite.Quote(c.Target.Table)
	keys, err := j.Rows("SELECT name FROM pragma_table_info(?) WHERE pk", value.Text(c.Target.Table))
	if err != nil {
		return false
	}
	var marks, set, where []string
	for i, name := range c.Target.Columns {
		marks = append(marks, fmt.Sprint("?", i+1))
		if slices.ContainsFunc(keys, func(k value.Row) bool { return k[0].Text() == name }) {
			where = append(where, sqlite.Quote(name)+" IS "+marks[i])
		} else {
			set = append(set, sqlite.Quote(name)+" = "+marks[i])
		}
	}
	if len(where) > 0 { // SQLite lets a key with NULL repeat, and the memory store does not
		found, err := j.Value("SELECT count(*) FROM "+table+" WHERE "+strings.Join(where, " AND "), c.Values[:len(where)]...)
		if err != nil || found.Int() > 1 || found.True() && c.Op == mutation.Insert {
			return false
		}
	}
	var sql string
	switch c.Op {
	case mutation.Update:
		sql = "UPDATE " + table + " SET " + commas(set) + " WHERE " + strings.Join(where, " AND ")
	case mutation.Delete:
		sql = "DELETE FROM " + table + " WHERE " + strings.Join(where, " AND ")
	default:
		sql = "INSERT INTO " + table + " (" + commas(mapped(c.Target.Columns, sqlite.Quote)) + ") VALUES (" + commas(marks) + ")"
	}
	rows, err := j.Rows(sql+" RETURNING 1", c.Values...)
	return err == nil && len(rows) == 1
}

func (j judge) answer(view stream.Step) ([]string, error) {
	sql, args, err := plan.Spread(view.SQL, view.Args)
	if err != nil {
		return nil, err
	}
	rows, err := j.Rows(sql, args...)
	return comparable(view, rows), err
}

// concedes reports whether SQLite gives an answer once its optimiser, which has faults of its own, is off.
func (j judge) concedes(view stream.Step, answer []string) bool {
	// No switch stops the use of an index for LIKE, with which a left join loses its unmatched rows. A plus does.
	view.SQL = strings.ReplaceAll(view.SQL, " LIKE ", " LIKE +")
	off := j.Optimise(false)
	plain, err := j.answer(view)
	return errors.Join(off, err, j.Optimise(true)) == nil && slices.Equal(answer, plain)
}

// comparable writes rows out, in their order only if the view fixes it.
func comparable(view stream.Step, rows []value.Row) []string {
	lines := mapped(rows, func(row value.Row) string {
		return commas(mapped(row, func(v value.Value) string {
			if v.Kind() == value.KindReal && v.Real() == 0 {
				return "0.0" // SQL cannot tell it from its negative
			}
			return v.String()
		}))
	})
	if !strings.HasPrefix(view.Name, Ordered) {
		slices.Sort(lines)
	}
	return lines
}
