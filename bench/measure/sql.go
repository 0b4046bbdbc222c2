package measure

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
)

// SQL is one database/sql connection, used as a careful program would: every statement is prepared once.
// Statements run without a context, since watching one costs a goroutine each.
type SQL struct {
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
	writes   map[write]string
}

type write struct {
	op     mutation.Op
	target *mutation.Target
}

// Connect takes a connection from a pool.
func Connect(ctx context.Context, pool *sql.DB) (*SQL, error) {
	conn, err := pool.Conn(ctx)
	return &SQL{conn, map[string]*sql.Stmt{}, map[write]string{}}, err
}

// Close gives the connection back.
func (c *SQL) Close() error {
	for _, stmt := range c.prepared {
		_ = stmt.Close()
	}
	return c.conn.Close()
}

func (c *SQL) prepare(ctx context.Context, text string) (stmt *sql.Stmt, err error) {
	if stmt = c.prepared[text]; stmt == nil {
		if stmt, err = c.conn.PrepareContext(ctx, text); err == nil {
			c.prepared[text] = stmt
		}
	}
	return stmt, err
}

func arguments(row value.Row) []any {
	args := make([]any, len(row))
	for i, v := range row {
		args[i] = v.Driver()
	}
	return args
}

func (c *SQL) exec(ctx context.Context, text string, args value.Row) error {
	stmt, err := c.prepare(ctx, text)
	if err == nil {
		_, err = stmt.Exec(arguments(args)...)
	}
	return err
}

// Read runs a query, and returns its rows.
func (c *SQL) Read(ctx context.Context, query string, args value.Row) (result [][]any, err error) {
	stmt, err := c.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	rows, err := stmt.Query(arguments(args)...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	into := make([]any, len(columns))
	for err == nil && rows.Next() {
		row := make([]any, len(columns))
		for i := range row {
			into[i] = &row[i]
		}
		result, err = append(result, row), rows.Scan(into...)
	}
	return result, errors.Join(err, rows.Err())
}

// Apply makes the changes of some tx steps, in one transaction.
func (c *SQL) Apply(ctx context.Context, steps []stream.Step) error {
	if err := c.exec(ctx, "BEGIN", nil); err != nil {
		return err
	}
	for i := range steps {
		for _, change := range steps[i].Changes {
			text, err := c.statement(ctx, write{change.Op, change.Target})
			if err == nil {
				err = c.exec(ctx, text, change.Values)
			}
			if err != nil {
				return atLine(&steps[i], err)
			}
		}
	}
	return c.exec(ctx, "COMMIT", nil)
}

// statement returns the SQL of a write, whose parameters are the change's values.
func (c *SQL) statement(ctx context.Context, w write) (text string, err error) {
	if text = c.writes[w]; text != "" {
		return text, nil
	}
	key, err := c.Read(ctx, "SELECT name FROM pragma_table_info(?) WHERE pk", value.Row{value.Text(w.target.Table)})
	if len(key) == 0 {
		key = [][]any{{"rowid"}}
	}
	var columns, params, set, where []string
	for i, column := range w.target.Columns {
		columns, params = append(columns, sqlite.Quote(column)), append(params, fmt.Sprintf("?%d", i+1))
		if term := columns[i] + " = " + params[i]; slices.ContainsFunc(key, func(k []any) bool { return strings.EqualFold(k[0].(string), column) }) {
			where = append(where, term)
		} else {
			set = append(set, term)
		}
	}
	if set == nil {
		set = where
	}
	switch table := sqlite.Quote(w.target.Table); {
	case w.op == mutation.Update:
		text = fmt.Sprintf("UPDATE %s SET %s WHERE %s", table, strings.Join(set, ", "), strings.Join(where, " AND "))
	case w.op == mutation.Delete:
		text = fmt.Sprintf("DELETE FROM %s WHERE %s", table, strings.Join(where, " AND "))
	case columns == nil:
		text = fmt.Sprintf("INSERT INTO %s DEFAULT VALUES", table)
	default:
		text = fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table, strings.Join(columns, ", "), strings.Join(params, ", "))
	}
	c.writes[w] = text
	return text, err
}
