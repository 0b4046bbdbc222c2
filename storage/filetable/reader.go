package filetable

import (
	"errors"
	"fmt"
	"math"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// reader reads along a declared path, and has SQLite test and sort the rows.
//
// A read goes in passes, each of which starts after the last key of the one before. It takes another when a
// sorted chunk is used up, when it has gone far enough for a costly condition to be worth SQLite's while,
// and when SQLite meets an error in a condition. Go then tests all of them, and so decides which errors count.
type reader struct {
	file
	path     *table.Path
	compiler expr.Compiler
	binder   expr.Compiler // notes its errors in unbound
	key      expr.Keyer
	width    int
	served   int // the terms of the order that the index gives
	terms    []servedTerm

	// full gives SQLite all that it can evaluate, and first all that it is soon ready for, which is used for
	// firstRows. plain gives it nothing, and is made when it is needed.
	full, first, plain *pushdown
	firstRows          int

	// These belong to the read under way.
	span     table.Range
	visitor  table.Visitor
	using    *pushdown
	left     int // rows until the pass ends
	runs     int // of ties, that have been sought one by one
	done     bool
	skipping bool
	unbound  bool
	err      error
	params   value.Row
	edges    value.Row
	buf      []byte
}

const (
	endless, noLimit = math.MaxInt, -1
	// Each chunk is chunkGrowth times the last. Past longestChunk, sorting all rows is quicker than keeping the best.
	chunkGrowth, longestChunk = 8, 1 << 16
)

var (
	errUnbound = errors.New("a parameter has no value")
	errClock   = errors.New("a statement has read the clock")
)

func newReader(f file, path *table.Path, c expr.Compiler) *reader {
	r := &reader{file: f, path: path, compiler: c, binder: c, key: c.Keyer(path.Order), width: len(path.Columns), served: path.Sought - path.Sorted}
	r.binder.Fail = func(error) { r.unbound = true }
	if path.Wide {
		r.width = len(f.schema.Columns)
	}
	r.terms = r.servedTerms()
	r.full = r.newPushdown(func(*expr.Expr) bool { return true })
	r.first, r.firstRows = r.full, endless
	setup := 0
	for _, e := range path.Filter {
		setup += setupRows(e)
	}
	switch {
	case path.Sorted > 0 && path.Chunk > 0:
		r.firstRows = path.Chunk
	case path.Sorted == 0 && setup > 0:
		r.first, r.firstRows = r.newPushdown(func(e *expr.Expr) bool { return setupRows(e) == 0 }), setup
	}
	return r
}

// Close implements table.ReadCloser. The statements belong to the connection.
func (r *reader) Close() {}

// Read implements table.Reader.
func (r *reader) Read(span table.Range, to table.Visitor) error {
	r.span, r.visitor, r.using, r.done, r.runs = span, to, r.first, false, 0
	err := r.passes()
	r.span, r.visitor = table.Range{}, nil
	if err != nil {
		return fmt.Errorf("reading %s: %w", r.schema.Name, err)
	}
	return nil
}

func (r *reader) passes() error {
	for rows := r.firstRows; ; {
		r.left = rows
		switch err := r.pass(); {
		case err == nil && (r.done || r.left > 0):
			return nil
		case err == nil:
			if r.using == r.first {
				r.using = r.full
			}
			if rows *= chunkGrowth; r.path.Sorted == 0 || rows > longestChunk {
				rows = endless
			}
		case sqlite.Code(err) == sqlite3.SQLITE_INTERRUPT:
			return err
		case r.using != r.plain && len(r.using.where) > 0:
			if r.plain == nil {
				r.plain = r.newPushdown(func(*expr.Expr) bool { return false })
			}
			r.using = r.plain
		default:
			return r.reject(err, r.using.fallible)
		}
	}
}

// reject passes on an error of an expression that only SQLite has evaluated as one in the data, and returns any other.
func (r *reader) reject(err error, fallible bool) error {
	switch {
	case errors.Is(err, errClock): // the evaluator has the error that callers know
		_, err = r.compiler.SQLite("SELECT julianday()", nil)
	case !fallible, !isDataError(err) && !errors.Is(err, errUnbound):
		return err
	}
	r.compiler.Fail(err)
	return nil
}

// isDataError reports whether an expression may have raised err.
func isDataError(err error) bool {
	code := sqlite.Code(err)
	return code == sqlite3.SQLITE_ERROR || code == sqlite3.SQLITE_TOOBIG
}

// evaluate starts the parameters of a statement, and reports whether all have a value.
func (r *reader) evaluate(bound expr.Evals, args value.Row) bool {
	r.params, r.unbound = r.params[:0], false
	for _, e := range bound {
		r.params = append(r.params, e.Of(nil, args))
	}
	return !r.unbound
}

func (r *reader) pass() error {
	if r.span.To != "" && r.span.From >= r.span.To {
		return nil
	}
	if !r.evaluate(r.using.bound, r.span.Args) {
		return errUnbound
	}
	r.params, _ = key.AppendValues(r.params, r.span.Bucket, len(r.path.Equal))
	r.err = nil
	from, to := r.decodeEdges()
	r.walk(0, from, to)
	return r.err
}

// run gives the rows of a step to the visitor, and reports whether the pass goes on. The values follow those that are fixed.
func (r *reader) run(s step, values value.Row) bool {
	switch {
	case r.skipping:
		return r.skip(s, values)
	case r.path.Sorted > 0 && r.left <= longestChunk:
		s.gives = chunk
		return r.execute(s, values, r.left, r.visit)
	}
	return r.execute(s, values, noLimit, r.visit)
}

func (r *reader) execute(s step, values value.Row, limit int, visit func(*sqlite.Stmt) bool) bool {
	fixed := len(r.params)
	r.params = append(r.params, values...)
	if limit != noLimit {
		r.params = append(r.params, value.Int(int64(limit)))
	}
	r.err = r.each(r.sql(s), r.params, r.using.fallible, visit)
	r.params = r.params[:fixed]
	return r.err == nil && !r.done && r.left > 0
}

// each runs a statement. If it is fallible, it fails once it has read the clock.
func (r *reader) each(sql string, params value.Row, fallible bool, visit func(*sqlite.Stmt) bool) error {
	stmt, err := r.session.Conn.Cached(sql)
	if err != nil {
		return err
	}
	if !fallible {
		return stmt.Each(params, visit)
	}
	err = stmt.Each(params, func(stmt *sqlite.Stmt) bool { return !stmt.Clock && visit(stmt) })
	if err == nil && stmt.Clock {
		return errClock
	}
	return err
}

func (r *reader) decode(stmt *sqlite.Stmt) (row value.Row, key string) {
	row = make(value.Row, r.width)
	decode(stmt, row, r.using.places)
	r.buf = r.key.Append(r.buf[:0], row, nil)
	return row, string(r.buf)
}

func (r *reader) visit(stmt *sqlite.Stmt) bool {
	if row, k := r.decode(stmt); k > r.span.From || k == r.span.From && !r.span.After {
		r.span.From, r.span.After = k, true
		r.done = !r.visitor.Visit(k, r.test(k, row))
	}
	r.left--
	return !r.done && r.left > 0
}

// test returns a row as it is given, or nil if it is past the range or fails the conditions that are left to Go.
func (r *reader) test(key string, row value.Row) value.Row {
	if r.span.To != "" && key >= r.span.To || !r.using.rest.Passes(row, r.span.Args) {
		return nil
	}
	if r.using.rest == nil { // no tested column was fetched
		return row
	}
	for _, at := range r.path.Tested {
		row[r.place(at)] = value.Null
	}
	return row
}
