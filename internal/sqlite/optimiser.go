package sqlite

import (
	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

// Optimise turns SQLite's query optimisations on or off, so that its answers can be checked against each other.
func (c *Conn) Optimise(on bool) error {
	list := c.tls.Alloc(16)
	defer c.tls.Free(16)
	disabled, pragma := ^uint32(0), "PRAGMA automatic_index = OFF"
	if on {
		disabled, pragma = 0, "PRAGMA automatic_index = ON"
	}
	sqlite3.Xsqlite3_test_control(c.tls, sqlite3.SQLITE_TESTCTRL_OPTIMIZATIONS, libc.VaList(list, c.db, disabled))
	// With stable plans, no argument is taken for the constant of a partial index, as 1.0 is for 1.
	sqlite3.Xsqlite3_db_config(c.tls, c.db, sqlite3.SQLITE_DBCONFIG_ENABLE_QPSG, libc.VaList(list, int32(disabled&1), uintptr(0)))
	return c.Script(pragma) // which also has every statement compiled again
}
