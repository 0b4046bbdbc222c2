package sqlitedb

import (
	"context"

	"github.com/freshet-db/freshet/internal/sqlite"
)

// Read runs fn in a read transaction on a connection of the pool. fn must not write.
func (db *DB) Read(ctx context.Context, fn func(conn *sqlite.Conn) error) error {
	pooled, err := db.sql.Conn(ctx)
	if err != nil {
		return err
	}
	defer pooled.Close()
	return pooled.Raw(func(driverConn any) error {
		s := driverConn.(*session)
		return s.call(ctx, func(in scope) error {
			if err := s.borrow(in); err != nil {
				return err
			}
			conn := s.link.Conn
			if err := conn.Exec("BEGIN"); err != nil {
				return typed(err)
			}
			err := fn(conn)
			if conn.InTransaction() {
				err = also(err, conn.Exec("ROLLBACK"))
			}
			return also(typed(err), db.Verify())
		})
	})
}
