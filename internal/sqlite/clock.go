package sqlite

import (
	"time"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

// julianEpoch is the start of 1970, in milliseconds since that of the Julian period.
const julianEpoch = 210_866_760_000_000

// UseClock has the connection's date functions take the time from now. It gives the connection a copy of its VFS, which
// is what SQLite asks.
func (c *Conn) UseClock(now func() time.Time) {
	read := func(_ *libc.TLS, _, result uintptr) int32 {
		*At[int64](result) = now().UnixMilli() + julianEpoch
		return sqlite3.SQLITE_OK
	}
	c.guards = append(c.guards, read)
	c.replaceClock(read)
}
