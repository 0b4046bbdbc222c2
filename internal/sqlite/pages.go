package sqlite

import (
	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/value"
)

// AppendPage appends a page of the main database, as the open transaction sees it. It appends nothing if
// the file has no such page.
func (c *Conn) AppendPage(dst []byte, number uint32) ([]byte, error) {
	err := c.Each(`SELECT data FROM sqlite_dbpage WHERE pgno = ?`, value.Row{value.Int(int64(number))}, func(s *Stmt) bool {
		data := sqlite3.Xsqlite3_column_blob(c.tls, s.handle, 0)
		dst = append(dst, libc.GoBytes(data, int(sqlite3.Xsqlite3_column_bytes(c.tls, s.handle, 0)))...)
		return false
	})
	return dst, err
}
