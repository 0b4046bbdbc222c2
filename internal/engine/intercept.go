package engine

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"github.com/freshet-db/freshet/internal/intercept"
)

// ForFunc returns the columns as a watched function is to see them.
func (c *Columns) ForFunc() intercept.Columns {
	return intercept.Columns{Names: c.SQL, Times: c.Times, Types: c.Types}
}

// noSQL is the memory store's pool, so that a program that uses it gets an error and not a nil pointer.
// It connects only for a watched function, whose statement is never run.
type noSQL struct{ pool *sql.DB }

func newNoSQL() *sql.DB {
	n := &noSQL{}
	n.pool = sql.OpenDB(n)
	n.pool.SetMaxIdleConns(0)
	return n.pool
}

func (n *noSQL) Connect(ctx context.Context) (driver.Conn, error) {
	if intercept.From(ctx) == nil {
		return nil, ErrNoSQL
	}
	return noConn{n.pool}, nil
}

func (*noSQL) Open(string) (driver.Conn, error) { return nil, ErrNoSQL }
func (n *noSQL) Driver() driver.Driver          { return n }

type noConn struct{ pool *sql.DB }

func (c noConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if call := intercept.From(ctx); call != nil {
		return call.Query(c.pool, query, args)
	}
	return nil, ErrNoSQL
}

func (noConn) Prepare(string) (driver.Stmt, error) { return nil, ErrNoSQL }
func (noConn) Begin() (driver.Tx, error)           { return nil, ErrNoSQL }
func (noConn) Close() error                        { return nil }
