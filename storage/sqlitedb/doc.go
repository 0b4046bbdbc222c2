// Package sqlitedb opens a SQLite file so that many goroutines and processes can use it at once,
// through a plain *sql.DB or through the engine's own connections.
//
// # One writer, many readers
//
// The writer is a turn, not a connection. Every connection can write once it holds the file's slot,
// which writers in this process take in order of arrival: for one statement that SQLite says is not
// read-only, or from a read-write transaction's first statement to its end. Sending writes to one
// connection and reads to others would split what SQLite keeps per connection, and break
// last_insert_rowid(), TEMP tables and pragmas on a sql.Conn.
//
// What database/sql pools is a session. A session borrows a real connection, a link, when it first
// runs something, and keeps it until it goes back to the pool. A writer borrows after it has got the
// slot, and gets the link that was returned last. So a long queue of writers holds no connections,
// and mostly reuses one whose page cache and prepared statements are warm.
//
// # Where it differs from a plain connection
//
//   - A transaction opened by BEGIN or SAVEPOINT as SQL also locks at its first statement, even a
//     SELECT. To read a snapshot without the lock, use sql.TxOptions.ReadOnly.
//   - If SQLite rolls such a transaction back by itself, statements fail with ErrTransactionAborted
//     until it is ended or another is begun. One left open on return to the pool is rolled back.
//   - A statement that writes and returns rows has finished, and its rows are in memory, by the time
//     Query returns.
//   - PRAGMA foreign_keys sent to the pool by itself holds for the whole pool, until it is set back.
//     Sent along with other work, in a script or on a sql.Conn, it holds until that returns to the pool.
//
// Only the context that Update hands out is known to belong to a transaction. A goroutine that holds
// a transaction from BeginTx and writes on the pool waits for itself as long as its context allows.
//
// # Following the path
//
// Each use of the file first checks that the path still leads to it. If not, all connections are closed before any
// is opened on the new file, since the two share a WAL. An idle WAL is checkpointed and emptied, and its index is
// made to forget the file's size, so that a program which opens a replacement first finds nothing of the old file.
package sqlitedb
