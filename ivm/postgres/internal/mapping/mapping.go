// Package mapping turns the text of Postgres's values into SQLite's values, so that they compare as before.
// The text must be written under the Settings.
package mapping

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/freshet-db/freshet/internal/scan"
	"github.com/freshet-db/freshet/internal/value"
)

// Settings are those of a session that the text of values depends on.
var Settings = map[string]string{
	"client_encoding": "UTF8", "DateStyle": "ISO, YMD", "IntervalStyle": "postgres", "TimeZone": "UTC",
	"extra_float_digits": "3", "bytea_output": "hex", "array_nulls": "on", "standard_conforming_strings": "on",
}

// Type is a Postgres type, with any domain taken as its base.
type Type struct {
	OID       uint32
	Name      string
	Enum      bool
	Labels    []string // of an enum, in order
	Element   *Type    // of an array
	Delimiter string   // that stands between its values in an array

	Fractional bool // it is a numeric that is declared with digits after the point
}

// Numerics says what becomes of a numeric.
type Numerics uint8

const (
	Exact   Numerics = iota // an integer or a real that spells the same number, or else ErrInexact
	Rounded                 // an integer, or the nearest real
	AsText                  // its digits, in the order of numbers
)

// Mapping is how one column is stored.
type Mapping struct {
	Declared  string
	Collation string   // "" for BINARY
	Numerics  Numerics // of a numeric
	// Decode converts a value that is not NULL. It does not keep the text.
	Decode func(text []byte) (value.Value, error)
	// Encode undoes Decode, for the types whose values can be long.
	Encode func(value.Value) ([]byte, error)
}

// Of returns the mapping of a type.
func Of(t *Type, numerics Numerics) Mapping {
	m := Mapping{Declared: "TEXT", Decode: decodeText, Encode: encodeText}
	switch t.OID {
	case pgtype.BoolOID:
		m.Declared, m.Decode = "BOOLEAN", decodeBool
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID:
		m.Declared, m.Decode = "INTEGER", decodeInteger
	case pgtype.Float4OID, pgtype.Float8OID:
		m.Declared, m.Decode = "REAL", decodeReal
	case pgtype.NumericOID:
		m.Numerics = numerics
		switch {
		case numerics == AsText:
			m.Collation = value.DecimalCollation
		case t.Fractional: // or 10.00 would be an integer, and divide as one
			m.Declared, m.Decode = "REAL", numerics.decodeReal
		default:
			m.Declared, m.Decode = "NUMERIC", numerics.decode
		}
	case pgtype.ByteaOID:
		m.Declared, m.Decode, m.Encode = "BLOB", decodeBytes, encodeBytes
	case pgtype.DateOID:
		m.Declared, m.Decode = "DATE", decodeTime
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		m.Declared, m.Decode = "TIMESTAMP", decodeTime
	case pgtype.UUIDOID:
		m.Declared = scan.PostgresUUID
	case pgtype.JSONOID, pgtype.JSONBOID:
		m.Declared = scan.PostgresJSON
	case pgtype.BPCharOID:
		m.Collation = value.RTrim.Name
	}
	switch {
	case t.Enum:
		m.Collation = value.EnumCollation(t.Labels)
	case t.Element != nil:
		a := arrayOf(t.Element)
		m.Declared, m.Collation, m.Decode, m.Encode = a.declared(), value.ArrayCollation, a.decode, a.encode
	case t.Name == "citext": // an extension's, so its OID varies
		m.Collation = value.CaselessCollation
	}
	return m
}

func decodeText(text []byte) (value.Value, error) { return value.Text(string(text)), nil }

func encodeText(v value.Value) ([]byte, error) { return []byte(v.Text()), nil }

func decodeBool(text []byte) (value.Value, error) { return value.Bool(string(text) == "t"), nil }

func decodeInteger(text []byte) (value.Value, error) {
	i, err := strconv.ParseInt(string(text), 10, 64)
	return value.Int(i), err
}

// decodeReal keeps NaN as text, which SQLite sorts after every number as Postgres does NaN. As a real it would be NULL.
func decodeReal(text []byte) (value.Value, error) {
	if string(text) == "NaN" {
		return decodeText(text)
	}
	f, err := strconv.ParseFloat(string(text), 64)
	return value.Real(f), err
}

func decodeBytes(text []byte) (value.Value, error) {
	decoded, err := hex.DecodeString(strings.TrimPrefix(string(text), `\x`))
	return value.Blob(string(decoded)), err
}

func encodeBytes(v value.Value) ([]byte, error) { return fmt.Appendf(nil, `\x%x`, v.Text()), nil }
