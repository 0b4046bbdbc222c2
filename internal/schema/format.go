package schema

import (
	"errors"
	"fmt"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// ErrNewerFormat is the error of Freshet's own tables in a layout that this release does not know.
var ErrNewerFormat = errors.New("the file was set up by a newer Freshet")

// CheckFormat returns ErrNewerFormat if the format found for a part of a file is past the one known.
func CheckFormat(part string, found, known int) error {
	if found > known {
		return fmt.Errorf("%w: its %s format is %d, and this one knows %d", ErrNewerFormat, part, found, known)
	}
	return nil
}

// CheckFormatColumn is CheckFormat for a part that keeps its number in the column "format" of a table.
// It only reads, and reports whether the file has that column.
func CheckFormatColumn(conn *sqlite.Conn, part, table string, known int) (present bool, err error) {
	column, err := conn.Value(`SELECT 1 FROM main.sqlite_schema s, pragma_table_info(s.name, 'main') c
		WHERE s.type = 'table' AND s.name = ? AND c.name = 'format'`, value.Text(table))
	if err != nil || column.IsNull() {
		return false, err
	}
	found, err := conn.Value(`SELECT max(format) FROM main.` + sqlite.Quote(table))
	if err != nil {
		return false, err
	}
	return true, CheckFormat(part, int(found.Int()), known)
}
