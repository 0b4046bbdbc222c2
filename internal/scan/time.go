package scan

import (
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/value"
)

var timeType = reflect.TypeFor[time.Time]()

func isTime(t reflect.Type) bool { return t.Kind() == reflect.Struct && t.ConvertibleTo(timeType) }

func setTime(dst reflect.Value, v value.Value) error {
	v = result.Parsed(v)
	t, ok := asTime(v)
	if !ok {
		return misfit(ErrConversion, v, dst.Type())
	}
	storeTime(dst, t)
	return nil
}

// storeTime needs isTime to hold, so that dst is laid out as a time.Time.
func storeTime(dst reflect.Value, t time.Time) { *(*time.Time)(dst.Addr().UnsafePointer()) = t }

// The range of SQLite's date functions, in Unix seconds and in Julian days.
const (
	minUnix, maxUnix = -210866760000, 253402300799
	maxJulian        = 5373484.5
)

// asTime reads text as SQLite's date functions do, and a number as Unix seconds. A real small enough
// to be a Julian day is one, as under SQLite's "auto" modifier. A time without a zone is in UTC.
func asTime(v value.Value) (time.Time, bool) {
	n, isNumber := number(v)
	if !isNumber || v.Kind() == value.KindBlob {
		if v.Kind() != value.KindText {
			return time.Time{}, false
		}
		return parseTime(v.Text())
	}
	switch f := n.Real(); {
	case f < minUnix || f >= maxUnix+1:
		return time.Time{}, false
	case n.Kind() == value.KindInt:
		return time.Unix(n.Int(), 0).UTC(), true
	case f >= 0 && f < maxJulian:
		return time.UnixMilli(int64(f*86400e3+0.5) + minUnix*1000).UTC(), true
	default:
		return time.UnixMicro(int64(math.Round(f * 1e6))).UTC(), true
	}
}

// Parsing accepts a fraction after any seconds.
var timeLayouts = []string{
	"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05", "2006-01-02",
	"2006-01-02 15:04Z07:00", "2006-01-02 15:04", "2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04 Z07:00",
}

func parseTime(s string) (time.Time, bool) {
	const date = len("2006-01-02")
	s = strings.TrimSpace(s)
	switch {
	case len(s) > date && (s[date] == 'T' || s[date] == 't'):
		if t, err := time.ParseInLocation(time.RFC3339, s, time.UTC); err == nil {
			return t, true
		}
		s = s[:date] + " " + s[date+1:]
	case len(s) > 2 && s[2] == ':':
		s = "2000-01-01 " + s // the day that SQLite assumes
	}
	if before, ok := strings.CutSuffix(s, "z"); ok {
		s = before + "Z"
	}
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, s, time.UTC); err == nil {
			return t, true
		}
	}
	// By default the driver stores Time.String, which goes on with a zone's name and a clock reading.
	if parts := strings.SplitN(s, " ", 4); len(parts) == 4 {
		t, err := time.ParseInLocation("2006-01-02 15:04:05 -0700", strings.Join(parts[:3], " "), time.UTC)
		return t, err == nil
	}
	return time.Time{}, false
}
