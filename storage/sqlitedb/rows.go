package sqlitedb

import (
	"database/sql/driver"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"time"
)

type driverRows interface {
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypeScanType
}

// rows is a result, read from SQLite as the caller asks or else from memory. The session's mutex covers it.
type rows struct {
	session *session
	in      scope
	columns []string

	source driverRows // nil once nothing more is read from SQLite
	stmt   *compiled  // source's, if it is these rows' to recycle

	types    []columnType // as source last had them
	buffered [][]driver.Value
	err      error // comes after the buffered rows
}

type columnType struct {
	declared string
	scan     reflect.Type
}

func newRows(s *session, in scope, source driverRows) *rows {
	return &rows{session: s, in: in, columns: source.Columns(), source: source}
}

func (r *rows) Columns() []string { return r.columns }

func (r *rows) Next(dest []driver.Value) error {
	s := r.session
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quietSince = time.Time{}
	switch {
	case len(r.buffered) > 0:
		copy(dest, r.buffered[0])
		r.buffered = r.buffered[1:]
		return nil
	case r.err != nil:
		return r.in.explain(r.err)
	case r.source == nil:
		return io.EOF
	}
	err := s.guard(func() error { return r.step(dest) })
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return s.settle(verbSelect, r.in.explain(err)) // an I/O error ends a transaction even in a read
}

func (r *rows) step(dest []driver.Value) error {
	l := r.session.link
	outer := l.in
	l.in, l.writes = r.in, l.writes && r.stmt == nil
	err := r.source.Next(dest)
	l.in = outer
	return l.TakeFailure(err) // a write has done its work in the first step, which query checks
}

// buffer reads all remaining rows into memory.
func (r *rows) buffer() {
	r.keepTypes()
	var err error
	for err == nil {
		row := make([]driver.Value, len(r.columns))
		err = r.step(row)
		if err == nil {
			r.buffered = append(r.buffered, row)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	r.detach(err)
}

func (r *rows) keepTypes() {
	r.types = make([]columnType, len(r.columns))
	for i := range r.types {
		r.types[i] = columnType{r.source.ColumnTypeDatabaseTypeName(i), r.source.ColumnTypeScanType(i)}
	}
}

// detach lets go of the statement. Reading past what is buffered then gives err.
func (r *rows) detach(err error) {
	s := r.session
	if err != nil && r.types == nil {
		r.keepTypes()
	}
	closed := r.source.Close()
	if err == nil {
		err = closed
	}
	r.source, r.err = nil, err
	if r.stmt != nil {
		s.link.recycle(r.stmt)
		s.reading = slices.DeleteFunc(s.reading, func(other *rows) bool { return other == r })
	}
}

func (r *rows) Close() error {
	r.session.mu.Lock()
	defer r.session.mu.Unlock()
	if r.source != nil {
		r.detach(nil) // closing a read can only repeat an error that Next has returned
	}
	return nil
}

func (r *rows) columnType(i int) columnType {
	r.session.mu.Lock()
	defer r.session.mu.Unlock()
	if r.source != nil {
		return columnType{r.source.ColumnTypeDatabaseTypeName(i), r.source.ColumnTypeScanType(i)}
	}
	return r.types[i]
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) string { return r.columnType(i).declared }

func (r *rows) ColumnTypeScanType(i int) reflect.Type { return r.columnType(i).scan }

func (r *rows) ColumnTypeNullable(int) (nullable, ok bool) { return true, true }

func (r *rows) ColumnTypeLength(i int) (length int64, ok bool) {
	if scan := r.columnType(i).scan; scan == reflect.TypeFor[string]() || scan == reflect.TypeFor[[]byte]() {
		return math.MaxInt64, true
	}
	return 0, false
}
