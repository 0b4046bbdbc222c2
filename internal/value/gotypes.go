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

// Zoneless writes a time as SQLite's date functions do: in UTC, without saying so.
func Zoneless(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.999999999") }

// Of converts a Go value by the rules of database/sql.
func Of(x any) (Value, error) {
	v, _, err := of(x)
	return v, err
}

func of(x any) (v Value, isTime bool, err error) {
	if v, ok := x.(Value); ok {
		return v, false, nil
	}
	x, err = driver.DefaultParameterConverter.ConvertValue(x)
	switch x := x.(type) {
	case int64:
		v = Int(x)
	case float64:
		v = Real(x)
	case bool:
		v = Bool(x)
	case string:
		v = Text(x)
	case time.Time:
		v, isTime = Text(x.Format(TimeLayout)), true
	case []byte:
		if x != nil {
			v = Blob(string(x))
		}
	}
	return v, isTime, err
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
