package mapping

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/freshet-db/freshet/internal/value"
)

// decodeTime spells a date or a timestamp as SQLite's date functions do, which is Postgres's text in UTC without
// the zone. That sorts as time goes, and so do "-infinity" and "infinity". A year that SQLite does not have gets
// a prefix that sorts between those and the digits.
func decodeTime(text []byte) (value.Value, error) {
	text, beforeChrist := bytes.CutSuffix(text, []byte(" BC"))
	text = bytes.TrimSuffix(text, []byte("+00"))
	digits := bytes.IndexByte(text, '-')
	switch {
	case beforeChrist:
		year, err := strconv.Atoi(string(text[:max(digits, 0)]))
		return value.Text(fmt.Sprintf("/%04d %s BC", 9999-year, text)), err
	case digits > 4:
		return value.Text(fmt.Sprintf(">%d %s", digits, text)), nil
	}
	return decodeText(text)
}

// timeText undoes the prefix of decodeTime.
func timeText(stored []byte) []byte {
	if stored[0] == '/' || stored[0] == '>' {
		_, stored, _ = bytes.Cut(stored, []byte(" "))
	}
	return stored
}
