package value

import (
	"database/sql/driver"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"
)

// TimeLayout is how a time.Time is written: the driver's "sqlite" format, which SQLite's date functions read.
const TimeLayout = "2006-01-02 15:04:05.999999999-07:00"

// Of converts a Go value by the rules of database/sql.
func Of(x any) (Value, error) {
	if v, ok := x.(Value); ok {
		return v, nil
	}
	x, err := driver.DefaultParameterConverter.ConvertValue(x)
	switch x := x.(type) {
	case int64:
		return Int(x), err
	case float64:
		return Real(x), err
	case bool:
		return Bool(x), err
	case string:
		return Text(x), err
	case time.Time:
		return Text(x.Format(TimeLayout)), err
	case []byte:
		if x != nil {
			return Blob(string(x)), err
		}
	}
	return Null, err
}

// Driver returns v as nil, an int64, a float64, a string or a []byte.
func (v Value) Driver() driver.Value {
	switch v.Class() {
	case KindInt:
		return int64(v.n)
	case KindReal:
		return v.float()
	case KindText:
		return v.Text()
	case KindBlob:
		return []byte(v.bytes())
	default:
		return nil
	}
}

// String returns v as an SQL expression.
func (v Value) String() string {
	switch v.Class() {
	case KindNull:
		return "NULL"
	case KindBlob:
		return "x'" + hex.EncodeToString([]byte(v.bytes())) + "'"
	case KindText:
		if strings.Contains(v.Text(), "\x00") {
			return "(" + Blob(v.Text()).String() + " || '')"
		}
		return "'" + strings.ReplaceAll(v.Text(), "'", "''") + "'"
	case KindReal:
		return string(AppendReal(nil, v.float()))
	default:
		return v.Text()
	}
}

// AppendReal appends the shortest text that SQL and JSON both read back as this real.
func AppendReal(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "9e999"...)
	case math.IsInf(f, -1):
		return append(dst, "-9e999"...)
	case size >= 1e21 || size < 1e-6 && f != 0:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.AppendFloat(dst, f, 'f', 1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}
