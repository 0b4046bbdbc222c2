package sqlite

import (
	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/value"
)

// Stmt is a prepared statement.
type Stmt struct {
	Tail   string // the text after the statement
	Clock  bool   // whether its last run read the clock
	conn   *Conn
	handle uintptr
}

// Close frees the statement.
func (s *Stmt) Close() {
	sqlite3.Xsqlite3_finalize(s.conn.tls, s.handle)
	delete(s.conn.open, s)
	s.handle = 0
}

// InUse reports whether the statement is in the middle of a run.
func (s *Stmt) InUse() bool { return sqlite3.Xsqlite3_stmt_busy(s.conn.tls, s.handle) != 0 }

// ReadOnly reports whether the statement makes no direct change to the file.
func (s *Stmt) ReadOnly() bool { return sqlite3.Xsqlite3_stmt_readonly(s.conn.tls, s.handle) != 0 }

// Params returns each parameter's name with its sigil, or "" for a bare question mark.
func (s *Stmt) Params() []string {
	names := make([]string, sqlite3.Xsqlite3_bind_parameter_count(s.conn.tls, s.handle))
	for i := range names {
		names[i] = libc.GoString(sqlite3.Xsqlite3_bind_parameter_name(s.conn.tls, s.handle, int32(i+1)))
	}
	return names
}

// Columns returns the names of the result's columns.
func (s *Stmt) Columns() []string {
	names := make([]string, sqlite3.Xsqlite3_column_count(s.conn.tls, s.handle))
	for i := range names {
		names[i] = libc.GoString(sqlite3.Xsqlite3_column_name(s.conn.tls, s.handle, int32(i)))
	}
	return names
}

// DeclaredTypes returns the type that each of the result's columns has in its table, or "" for an expression.
func (s *Stmt) DeclaredTypes() []string {
	types := make([]string, sqlite3.Xsqlite3_column_count(s.conn.tls, s.handle))
	for i := range types {
		types[i] = libc.GoString(sqlite3.Xsqlite3_column_decltype(s.conn.tls, s.handle, int32(i)))
	}
	return types
}

// Each binds args, runs the statement, and calls row, which may be nil, for each row until it returns false.
func (s *Stmt) Each(args value.Row, row func(*Stmt) bool) error {
	for i, arg := range args {
		if err := s.conn.check(s.bind(int32(i+1), arg)); err != nil {
			return err
		}
	}
	defer sqlite3.Xsqlite3_reset(s.conn.tls, s.handle)
	s.Clock = false
	rows := 0
	if s.conn.meter != nil {
		ticks := s.conn.ticks
		defer func() { s.countRun(rows, ticks) }()
	}
	for ; ; rows++ {
		rc := sqlite3.Xsqlite3_step(s.conn.tls, s.handle)
		s.Clock = s.Clock || s.readClock()
		switch {
		case s.conn.Failed():
			sqlite3.Xsqlite3_reset(s.conn.tls, s.handle) // which would commit, once the failure is taken
			return s.conn.abort(!s.ReadOnly())
		case rc == sqlite3.SQLITE_DONE:
			return nil
		case rc != sqlite3.SQLITE_ROW:
			return s.conn.check(rc)
		case row != nil && !row(s):
			return nil
		}
	}
}

func (s *Stmt) bind(i int32, v value.Value) int32 {
	tls := s.conn.tls
	switch v.Class() {
	case value.KindNull:
		return sqlite3.Xsqlite3_bind_null(tls, s.handle, i)
	case value.KindInt:
		return sqlite3.Xsqlite3_bind_int64(tls, s.handle, i, v.Int())
	case value.KindReal:
		return sqlite3.Xsqlite3_bind_double(tls, s.handle, i, v.Real())
	}
	text := v.Text()
	if len(text) > sqlite3.SQLITE_MAX_LENGTH {
		return sqlite3.SQLITE_TOOBIG
	}
	buf := tls.Alloc(len(text) + 1)
	defer tls.Free(len(text) + 1)
	copy(libc.GoBytes(buf, len(text)), text)
	if v.Class() == value.KindBlob {
		return sqlite3.Xsqlite3_bind_blob(tls, s.handle, i, buf, int32(len(text)), sqlite3.SQLITE_TRANSIENT)
	}
	return sqlite3.Xsqlite3_bind_text(tls, s.handle, i, buf, int32(len(text)), sqlite3.SQLITE_TRANSIENT)
}

const jsonSubtype = 'J'

// Column returns a value of the current row. Text with the JSON subtype comes as value.KindJSON.
func (s *Stmt) Column(i int) value.Value {
	tls := s.conn.tls
	v := sqlite3.Xsqlite3_column_value(tls, s.handle, int32(i))
	switch sqlite3.Xsqlite3_value_type(tls, v) {
	case sqlite3.SQLITE_INTEGER:
		return value.Int(sqlite3.Xsqlite3_value_int64(tls, v))
	case sqlite3.SQLITE_FLOAT:
		return value.Real(sqlite3.Xsqlite3_value_double(tls, v))
	case sqlite3.SQLITE_BLOB:
		return value.Blob(s.bytes(v, sqlite3.Xsqlite3_value_blob(tls, v)))
	case sqlite3.SQLITE_TEXT:
		text := s.bytes(v, sqlite3.Xsqlite3_value_text(tls, v))
		if sqlite3.Xsqlite3_value_subtype(tls, v) == jsonSubtype {
			return value.JSON(text)
		}
		return value.Text(text)
	}
	return value.Null
}

func (s *Stmt) bytes(v, content uintptr) string {
	return string(libc.GoBytes(content, int(sqlite3.Xsqlite3_value_bytes(s.conn.tls, v))))
}

// Row returns all values of the current row.
func (s *Stmt) Row() value.Row {
	row := make(value.Row, sqlite3.Xsqlite3_column_count(s.conn.tls, s.handle))
	for i := range row {
		row[i] = s.Column(i)
	}
	return row
}
