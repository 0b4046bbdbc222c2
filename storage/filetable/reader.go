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
	span    table.Range
	visitor table.Visitor
	using   *pushdown
	left    int // rows until the pass ends
	runs    int // of ties, that have been sought one by one
	done    bool
	unbound bool
	err     error
	params  value.Row
	edges   value.Row
	buf     []byte
}

const (
	endless = math.MaxInt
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
			return r.reject(err)
		}
	}
}

// reject passes on an error in a sorted term as one in the data, and returns any other.
func (r *reader) reject(err error) error {
	switch code := sqlite.Code(err); {
	case errors.Is(err, errClock): // the evaluator has the error that callers know
		_, err = r.compiler.SQLite("SELECT julianday()", nil)
	case !r.using.fallible, code != sqlite3.SQLITE_ERROR && code != sqlite3.SQLITE_TOOBIG && !errors.Is(err, errUnbound):
		return err
	}
	r.compiler.Fail(err)
	return nil
}

// bind starts the parameters of a pass.
func (r *reader) bind() error {
	r.params, r.unbound, r.err = r.params[:0], false, nil
	for _, bound := range r.using.bound {
		r.params = append(r.params, bound.Of(nil, r.span.Args))
	}
	if r.unbound {
		return errUnbound
	}
	r.params, _ = key.AppendValues(r.params, r.span.Bucket, len(r.path.Equal))
	return nil
}

func (r *reader) pass() error {
	if r.span.To != "" && r.span.From >= r.span.To {
		return nil
	}
	if err := r.bind(); err != nil {
		return err
	}
	from, to := r.decodeEdges()
	r.walk(0, from, to)
	return r.err
}

// run passes each row of a step to visit, and reports whether the pass goes on. The values follow those that are fixed.
func (r *reader) run(s step, values value.Row, visit func(*sqlite.Stmt) bool) bool {
	params := append(r.params, values...) //nolint:gocritic // the fixed ones stay as they are
	if s.limited = s.probe || r.path.Sorted > 0 && r.left <= longestChunk; s.limited {
		params = append(params, value.Int(int64(r.left)))
	}
	r.params = params[:len(r.params)]
	stmt, err := r.session.Conn.Cached(r.sql(s))
	if err == nil {
		err = stmt.Each(params, visit)
	}
	if err == nil && r.using.fallible && stmt.Clock {
		err = errClock
	}
	r.err = err
	return err == nil && !r.done && r.left > 0
}

func (r *reader) visit(stmt *sqlite.Stmt) bool {
	if r.using.fallible && stmt.Clock {
		return false
	}
	row := make(value.Row, r.width)
	r.using.decode(stmt, row)
	r.buf = r.key.Append(r.buf[:0], row, nil)
	if k := string(r.buf); k > r.span.From || k == r.span.From && !r.span.After {
		r.span.From, r.span.After = k, true
		if r.span.To != "" && k >= r.span.To || !r.using.rest.Passes(row, r.span.Args) {
			row = nil
		}
		r.done = !r.visitor.Visit(k, row)
	}
	r.left--
	return !r.done && r.left > 0
}
