package testkit

import (
	"database/sql/driver"
	"errors"
	"slices"
	"strings"

	modernc "modernc.org/sqlite"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// mirror stands for a user's collation. It equates what NOCASE does, but sorts from the end of the text.
var mirror = &value.Collation{Name: "MIRROR", Key: func(text string) string {
	key := []byte(value.Lower(text))
	slices.Reverse(key)
	return string(key)
}}

// twist stands for a user's function. Unlike most of SQLite's, it makes a value of NULL.
func twist(_ *modernc.FunctionContext, args []driver.Value) (driver.Value, error) {
	switch x := args[0].(type) {
	case nil:
		return int64(1), nil
	case int64:
		return x ^ 1, nil
	case string:
		return mirror.Key(x), nil
	}
	return nil, nil
}

// customDriver returns a driver that has mirror and twist.
func customDriver() (*modernc.Driver, error) {
	d := &modernc.Driver{}
	return d, errors.Join(
		d.RegisterDeterministicScalarFunction("twist", 1, twist),
		d.RegisterCollationUtf8(mirror.Name, func(a, b string) int { return strings.Compare(mirror.Key(a), mirror.Key(b)) }))
}

func openJudge() (*sqlite.Conn, error) {
	d, err := customDriver()
	if err != nil {
		return nil, err
	}
	conn, err := d.Open(":memory:")
	if err != nil {
		return nil, err
	}
	return sqlite.Wrap(conn)
}
