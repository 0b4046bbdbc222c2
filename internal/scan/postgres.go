package scan

import (
	"encoding/hex"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/value"
)

// These let a copy of a Postgres table scan into the fields that pgx takes. Each is tried only on a value that
// would otherwise be an error.

// specialFloats are the texts of the floats that SQLite or JSON has no number for.
var specialFloats = map[string]float64{"NaN": math.NaN(), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1)}

// uuidBytes returns the 16 bytes that a UUID spells, or else the text as it is.
func uuidBytes(text string) string {
	decoded, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	if err != nil || len(text) != 36 || len(decoded) != 16 {
		return text
	}
	return string(decoded)
}

// orAsText offers a number as text to a Scanner that refuses it, as pgtype's Bool and Numeric do.
func orAsText(set setter) setter {
	return func(dst reflect.Value, v value.Value) error {
		err := set(dst, v)
		if err == nil || v.Kind() != value.KindInt && v.Kind() != value.KindReal {
			return err
		}
		text := v.Text()
		if v.Kind() == value.KindReal {
			text = strings.Replace(strings.TrimPrefix(strconv.FormatFloat(v.Real(), 'f', -1, 64), "+"), "Inf", "Infinity", 1)
		}
		dst.SetZero()
		if callScan(dst, text) == nil && !dst.IsZero() { // one that only ignores text has still refused
			return nil
		}
		dst.SetZero()
		return err
	}
}
