package triggers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// format numbers the layout below. Every later format must keep the format column of stateTable.
const format = 1

const (
	stateTable    = "_freshet_capture"
	pinTable      = "_freshet_capture_pin"
	logTable      = "_freshet_log"
	triggerPrefix = "_freshet_capture_"
)

// An entry of the log is one of:
//
//	tbl, k1...    read this key of tbl again; a key of more than keyWidth values goes on in the next entries
//	tbl, NULL     read all of tbl again
//	NULL, k1, k2  Freshet alone took the schema version from k1 to k2
//
// The random stamp tells an entry from one that has the same number in another history, such as that
// of a restored backup. The log has no constraint, since a statement's conflict clause would apply to it.
var definitions = map[string]string{
	stateTable: "(format INTEGER, log INTEGER)",
	pinTable:   "(name TEXT, tbl TEXT)",
	logTable:   "(seq INTEGER PRIMARY KEY, stamp DEFAULT (random()), tbl, k1, k2, k3, k4)",
}

var keyColumns = []string{"k1", "k2", "k3", "k4"}

const (
	keyWidth = 4
	// The log keeps at least its last logKeep entries, and sheds the older ones logStep at a time.
	logKeep = 1 << 16
	logStep = 1 << 10
)

// trimSQL returns a statement that bounds the log, given SQL for its last sequence number. Between
// two steps it costs one seek and writes nothing.
func trimSQL(last string) string {
	return fmt.Sprintf("DELETE FROM %s WHERE seq < (%s & %d) - %d", logTable, last, -logStep, logKeep)
}

// appendSQL returns the statements that log a key, once if from is empty and otherwise for the one
// row, if any, that the FROM clause finds.
func appendSQL(table string, key []string, from string) (statements []string) {
	for part := range slices.Chunk(key, keyWidth) {
		values := value.Text(table).String() + ", " + strings.Join(part, ", ")
		source := "VALUES (" + values + ")"
		if from != "" {
			source = "SELECT " + values + " " + from
		}
		statements = append(statements,
			fmt.Sprintf("INSERT INTO %s (tbl, %s) %s", logTable, strings.Join(keyColumns[:len(part)], ", "), source))
	}
	return statements
}

// Check returns schema.ErrNewerFormat if a newer Freshet has set up the file. It only reads.
func Check(conn *sqlite.Conn) error {
	_, err := schema.CheckFormatColumn(conn, "capture", stateTable, format)
	return err
}

// Installed reports whether the file holds any table or trigger of capture's. It only reads.
func Installed(conn *sqlite.Conn) (bool, error) {
	found, err := conn.Value(`SELECT 1 FROM main.sqlite_schema WHERE name = '` + logTable + `' OR name GLOB '` + stateTable + `*'`)
	return !found.IsNull(), err
}

func schemaVersion(conn *sqlite.Conn) (int64, error) {
	version, err := conn.Value(`PRAGMA main.schema_version`)
	return version.Int(), err
}
