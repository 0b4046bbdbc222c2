package scan

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// These let a copy of a Postgres table scan into the fields that pgx takes.

// The declared types of the columns whose text alone does not say how they scan. All have text affinity.
const (
	PostgresUUID       = "PG_UUID_TEXT"
	PostgresJSON       = "PG_JSON_TEXT"
	PostgresJSONArray  = "PG_JSON_ARRAY_TEXT"
	PostgresByteaArray = "PG_BYTEA_ARRAY_TEXT"
)

var postgresOrigins = map[string]origin{
	PostgresUUID: uuidColumn, PostgresJSON: jsonColumn, PostgresJSONArray: jsonArrayColumn, PostgresByteaArray: byteaArrayColumn,
}

// postgresSetter returns nil where any other column's setter will do.
func postgresSetter(t reflect.Type, from origin) setter {
	isList := t.Kind() == reflect.Slice || t.Kind() == reflect.Array
	switch {
	case isScanner(t) || t.Kind() == reflect.Pointer:
	case from == uuidColumn && isBytes(t):
		return decodedBytes(uuidBytes)
	case from == jsonColumn && !wantsText(t), from == jsonArrayColumn && isList && !isBytes(t) && !wantsText(t.Elem()):
		return setDocument
	case from == byteaArrayColumn && isList && isBytes(t.Elem()):
		return listSetter(decodedBytes(byteaBytes))
	}
	return nil
}

// setDocument goes by the rules of encoding/json, under which a member needs no field.
func setDocument(dst reflect.Value, v value.Value) (err error) {
	if kind := dst.Kind(); v.IsNull() && kind != reflect.Map && kind != reflect.Slice && kind != reflect.Interface {
		return misfit(ErrNull, v, dst.Type())
	}
	if v.IsNull() {
		return nil
	}
	defer sqlite.Recover(&err, "its UnmarshalJSON method")
	if err := json.Unmarshal([]byte(v.Text()), dst.Addr().Interface()); err != nil {
		return fmt.Errorf("%w: %w", misfit(ErrConversion, v, dst.Type()), err)
	}
	return nil
}

func decodedBytes(decode func(text string) string) setter {
	return func(dst reflect.Value, v value.Value) error {
		if v.Kind() == value.KindText {
			v = value.Blob(decode(v.Text()))
		}
		return setBytes(dst, v)
	}
}

// byteaBytes returns the bytes that Postgres's hex format spells, or else the text as it is.
func byteaBytes(text string) string {
	decoded, err := hex.DecodeString(strings.TrimPrefix(text, `\x`))
	if err != nil {
		return text
	}
	return string(decoded)
}

// The rest needs no declared type. Each is tried only on a value that would otherwise be an error.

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
