package sqlite

import (
	"strings"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/value"
)

// offerDescribedCollations has SQLite make each of value.DescribedCollation's when a statement first needs it.
func (c *Conn) offerDescribedCollations() {
	needed := func(tls *libc.TLS, _, db uintptr, _ int32, name uintptr) {
		collation := value.DescribedCollation(strings.ToUpper(libc.GoString(name)))
		if collation == nil {
			return
		}
		compare := func(_ *libc.TLS, _ uintptr, nLeft int32, left uintptr, nRight int32, right uintptr) int32 {
			a, b := libc.GoBytes(left, int(nLeft)), libc.GoBytes(right, int(nRight))
			return int32(strings.Compare(collation.Key(string(a)), collation.Key(string(b))))
		}
		c.guards = append(c.guards, compare)
		sqlite3.Xsqlite3_create_collation(tls, db, name, sqlite3.SQLITE_UTF8, 0, Address(compare))
	}
	c.guards = append(c.guards, needed)
	sqlite3.Xsqlite3_collation_needed(c.tls, c.db, 0, Address(needed))
}
