package scan

import (
	"database/sql"
	"database/sql/driver"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// A query's column must scan as it does through database/sql and the SQLite driver. These are the
// setters for which that differs from taking the value as it is stored.

// IsTimeType reports whether the driver reads text as a time in a column with this declared type.
func IsTimeType(declared string) bool {
	return strings.EqualFold(declared, "DATE") || strings.EqualFold(declared, "DATETIME") || strings.EqualFold(declared, "TIMESTAMP")
}

// driverLayouts are what the driver accepts, less a final Z. Parsing takes a fraction after any seconds.
var driverLayouts = []string{
	"2006-01-02 15:04:05-07:00", "2006-01-02 15:04:05", "2006-01-02 15:04", "2006-01-02",
	"2006-01-02T15:04:05-07:00", "2006-01-02T15:04:05", "2006-01-02T15:04",
}

// driverTime returns the time that the driver makes of a value in a time column, if it makes one.
func driverTime(v value.Value) (time.Time, bool) {
	if v.Kind() != value.KindText {
		return time.Time{}, false
	}
	text := strings.TrimSuffix(v.Text(), "Z")
	for _, layout := range driverLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	text, _, _ = strings.Cut(v.Text(), "m=") // Time.String may end with a clock reading
	t, err := time.Parse("2006-01-02 15:04:05 -0700 MST", strings.TrimSpace(text))
	return t, err == nil
}

// AsDriver returns what the driver gives database/sql for a value, in a column that [IsTimeType] holds for or not.
func AsDriver(v value.Value, isTime bool) driver.Value {
	if isTime {
		if t, ok := driverTime(v); ok {
			return t
		}
	}
	return v.Driver()
}

// onTimes returns a setter that gives a time column's times to take, and all else to set.
func onTimes(from origin, set setter, take func(reflect.Value, time.Time) error) setter {
	if from != timeColumn {
		return set
	}
	return func(dst reflect.Value, v value.Value) error {
		if t, ok := driverTime(v); ok {
			return take(dst, t)
		}
		return set(dst, v)
	}
}

func timeSetter(from origin) setter {
	return onTimes(from, setTime, func(dst reflect.Value, t time.Time) error {
		storeTime(dst, t)
		return nil
	})
}

func anySetter(from origin) setter {
	return onTimes(from, setAny, func(dst reflect.Value, t time.Time) error {
		dst.Set(reflect.ValueOf(t))
		return nil
	})
}

// textSetter spells a column's times and reals as database/sql does.
func textSetter(from origin, set setter) setter {
	if from == member {
		return set
	}
	setSpelt := func(dst reflect.Value, v value.Value) error {
		if v.Kind() == value.KindReal {
			v = value.Text(strconv.FormatFloat(v.Real(), 'g', -1, 64))
		}
		return set(dst, v)
	}
	return onTimes(from, setSpelt, func(dst reflect.Value, t time.Time) error {
		return set(dst, value.Text(t.Format(time.RFC3339Nano)))
	})
}

// scannerSetter offers a time to a Scanner that refuses a value which spells one, so that sql.NullTime
// takes max(created) as time.Time does. Where the declared type is lost, it does so too for one that
// ignores such text.
func scannerSetter(from origin) setter {
	typeIsLost := from == storedColumn || from == member
	set := func(dst reflect.Value, v value.Value) error {
		err := callScan(dst, v.Driver())
		ignored := err == nil && typeIsLost && v.Kind() == value.KindText && dst.IsZero()
		if err == nil && !ignored {
			return nil
		}
		t, ok := driverTime(v)
		if !ok && !ignored {
			t, ok = asTime(v)
		}
		if !ok {
			return err
		}
		dst.SetZero()
		if callScan(dst, t) == nil && (!dst.IsZero() || t.IsZero()) {
			return nil
		}
		dst.SetZero()
		return err
	}
	return onTimes(from, set, func(dst reflect.Value, t time.Time) error { return callScan(dst, t) })
}

func callScan(dst reflect.Value, src any) (err error) {
	defer sqlite.Recover(&err, "its Scan method")
	return dst.Addr().Interface().(sql.Scanner).Scan(src)
}
