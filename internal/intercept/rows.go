package intercept

import (
	"database/sql/driver"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/freshet-db/freshet/internal/scan"
	"github.com/freshet-db/freshet/internal/value"
)

// Columns describes the rows that a function is given.
type Columns struct {
	Names []string // as SQLite has them
	Times []bool   // whether the driver reads each as a time
	Types []string // as declared; it may be nil
}

// rows gives values and their types as the SQLite driver would.
type rows struct {
	columns Columns
	first   value.Row // of the whole result, which the driver takes types from
	left    []value.Row
}

func (r *rows) Columns() []string { return r.columns.Names }
func (r *rows) Close() error      { return nil }

func (r *rows) Next(dest []driver.Value) error {
	if len(r.left) == 0 {
		return io.EOF
	}
	for i := range dest {
		dest[i] = scan.AsDriver(r.left[0][i], r.columns.Times[i])
	}
	r.left = r.left[1:]
	return nil
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) string {
	if r.columns.Types == nil {
		return ""
	}
	return strings.ToUpper(r.columns.Types[i])
}

// ColumnTypeScanType decides what GORM puts in a map.
func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	switch declared := r.ColumnTypeDatabaseTypeName(i); {
	case r.first[i].Kind() != value.KindInt:
	case declared == "BOOLEAN":
		return reflect.TypeFor[bool]()
	case declared == "TIME" || r.columns.Times[i]:
		return reflect.TypeFor[time.Time]()
	}
	return reflect.TypeOf(r.first[i].Driver())
}
