package durable

import (
	"fmt"
	"time"
)

// Millis reads a stored time, which is milliseconds since 1970.
type Millis time.Time

// Scan implements sql.Scanner.
func (t *Millis) Scan(src any) error {
	millis, ok := src.(int64)
	if !ok {
		return fmt.Errorf("%v is not a time", src)
	}
	*t = Millis(time.UnixMilli(millis).UTC())
	return nil
}

// No table has a rowid, so no write disturbs the caller's last_insert_rowid().

// ViewOwner is the owner of the records that are persisted views' rows.
const ViewOwner = "_freshet_view"

const recordColumns = `(
	owner TEXT NOT NULL, collection TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
	PRIMARY KEY (owner, collection, key)) WITHOUT ROWID;`

// Records is the application's records.
var Records = Part{Name: "records", Version: 1, Schema: `CREATE TABLE main._freshet_record ` + recordColumns}

// Views is the persisted views. Their records have a table of their own, so that a persisted view of the
// application's records never reads what it writes.
var Views = Part{Name: "views", Version: 2, Schema: `
CREATE TABLE main._freshet_view (
	name TEXT PRIMARY KEY, query TEXT NOT NULL, args TEXT NOT NULL, columns TEXT NOT NULL,
	row_count INTEGER NOT NULL, position TEXT NOT NULL, seq INTEGER NOT NULL, updated INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE main._freshet_view_record ` + recordColumns}

// Streams is the events, and who appends and consumes them.
var Streams = Part{Name: "streams", Version: 2, Schema: `
CREATE TABLE main._freshet_stream (
	name TEXT PRIMARY KEY, source TEXT NOT NULL, head INTEGER NOT NULL, trimmed INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
CREATE TABLE main._freshet_event (
	stream TEXT NOT NULL, seq INTEGER NOT NULL, time INTEGER NOT NULL, data TEXT NOT NULL,
	PRIMARY KEY (stream, seq)) WITHOUT ROWID;
CREATE TABLE main._freshet_consumer (
	stream TEXT NOT NULL, name TEXT NOT NULL, seq INTEGER NOT NULL,
	attempts INTEGER NOT NULL DEFAULT 0, retry_at INTEGER NOT NULL DEFAULT 0, error TEXT NOT NULL DEFAULT '',
	PRIMARY KEY (stream, name)) WITHOUT ROWID;
CREATE TABLE main._freshet_dead_letter (
	stream TEXT NOT NULL, consumer TEXT NOT NULL, seq INTEGER NOT NULL, time INTEGER NOT NULL, data TEXT NOT NULL,
	attempts INTEGER NOT NULL, error TEXT NOT NULL, failed INTEGER NOT NULL, retry INTEGER NOT NULL DEFAULT 0,
	PRIMARY KEY (stream, consumer, seq)) WITHOUT ROWID;
CREATE INDEX main._freshet_dead_letter_retry ON _freshet_dead_letter (stream, consumer, retry, seq);
CREATE TABLE main._freshet_schedule (name TEXT PRIMARY KEY, spec TEXT NOT NULL, next INTEGER NOT NULL) WITHOUT ROWID;`}

// Leases is who runs what.
var Leases = Part{Name: "leases", Version: 1, Schema: `
CREATE TABLE main._freshet_lease (name TEXT PRIMARY KEY, holder TEXT NOT NULL, expires INTEGER NOT NULL) WITHOUT ROWID;`}
