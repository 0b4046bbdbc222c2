package intercept

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Query is a function with its argument, and the statement that it runs. It is safe for concurrent use.
type Query[T any] struct {
	SQL  string
	Args []any

	pool   *sql.DB
	values context.Context
	fn     func(context.Context) ([]T, error)

	ifEmpty error        // why the function has no result when there are no rows
	longest atomic.Int64 // the most rows that it has been seen to keep
}

// Record calls fn to learn its statement, which is not run. Later calls of fn get the values of ctx.
func Record[P, T any](ctx context.Context, pool *sql.DB, fn func(context.Context, P) ([]T, error), arg P) (*Query[T], error) {
	q := &Query[T]{pool: pool, values: context.WithoutCancel(ctx)}
	q.fn = func(ctx context.Context) (_ []T, err error) {
		defer sqlite.Recover(&err, "the watched function")
		return fn(ctx, arg)
	}
	call := &Call{pool: pool}
	made, failure := q.fn(callContext{ctx, q.values, call})
	if err := call.outcome(failure); err != nil {
		return nil, err
	}
	q.SQL, q.Args = call.sql, call.args
	switch {
	case errors.Is(failure, sql.ErrNoRows):
	case failure != nil:
		q.ifEmpty = failure
	case len(made) > 0:
		q.ifEmpty = miscount(len(made), 0)
	}
	return q, ctx.Err()
}

// Decode has the function make a T of each of some rows of a result, or of all of them. It fails
// unless they are what the function would make of them as part of the whole result.
//
// The cost follows the number of rows, but for each time that the result has grown by a quarter.
func (q *Query[T]) Decode(ctx context.Context, columns Columns, some []value.Row, result *seq.Tree[value.Row]) ([]T, error) {
	switch {
	case result.Len() == 0:
		return nil, q.ifEmpty
	case len(some) == 0:
		return nil, nil
	}
	_, first := result.At(0)
	run := func(batch []value.Row) ([]T, error) { return q.run(ctx, rows{columns, first, batch}) }
	if result.Len() == 1 && len(some) == 1 {
		return run(some)
	}
	batch := withAnother(some, result)
	if n := result.Len(); int64(n) > q.longest.Load() { // repeats show whether it cuts a long result short
		for i := 0; len(batch) < n+n/4; i++ {
			batch = append(batch, batch[i])
		}
	}
	made, err := run(batch)
	if err == nil {
		err = checkOrder(run, batch, made)
	}
	if err != nil {
		return nil, err
	}
	if n := int64(len(batch)); n > q.longest.Load() {
		q.longest.Store(n)
	}
	return slices.Clip(made[:len(some)]), nil
}

// DecodeAll is Decode for every row of a result.
func (q *Query[T]) DecodeAll(ctx context.Context, columns Columns, result *seq.Tree[value.Row]) ([]T, error) {
	rows := make([]value.Row, 0, result.Len())
	for _, row := range result.All() {
		rows = append(rows, row)
	}
	return q.Decode(ctx, columns, rows, result)
}

// withAnother adds a row of the result that is not among rows, if there is one. Without it, a function
// that sorts would pass while rows come one at a time.
func withAnother(rows []value.Row, result *seq.Tree[value.Row]) []value.Row {
	rows = slices.Clip(rows)
	if len(rows) == result.Len() {
		return rows
	}
	among := make(map[*value.Value]bool, len(rows))
	for _, row := range rows {
		among[&row[0]] = true
	}
	for _, row := range result.All() {
		if !among[&row[0]] {
			return append(rows, row)
		}
	}
	return rows
}

// checkOrder gives the function two of the rows again, swapped and with one repeated. It makes the same
// of them only if it neither sorts, reverses, numbers nor merges rows.
func checkOrder[T any](run func([]value.Row) ([]T, error), rows []value.Row, made []T) error {
	other := len(rows) - 1
	for other > 0 && reflect.DeepEqual(made[other], made[0]) {
		other--
	}
	again, err := run([]value.Row{rows[other], rows[0], rows[0]})
	if err == nil && !reflect.DeepEqual(again, []T{made[other], made[0], made[0]}) {
		return unwatchable("what it makes of a row depends on more than that row; sort and number rows in SQL, and add nothing that varies")
	}
	return err
}

func (q *Query[T]) run(ctx context.Context, answer rows) ([]T, error) {
	call := &Call{pool: q.pool, answer: answer}
	made, failure := q.fn(callContext{ctx, q.values, call})
	switch err := call.outcome(failure); {
	case err != nil:
		return nil, err
	case call.sql != q.SQL:
		return nil, unwatchable("with the same argument it ran %.100q, and then %.100q", q.SQL, call.sql)
	case !reflect.DeepEqual(call.args, q.Args):
		return nil, unwatchable("the arguments of its statement differ from call to call; for the present time, use SQL's 'now' and not time.Now")
	case failure != nil:
		return nil, failure
	case len(made) != len(answer.left):
		return nil, miscount(len(made), len(answer.left))
	}
	return made, nil
}

func miscount(made, rows int) error {
	return unwatchable("it must give one value for each row, and gave %d for %d; filter, group and limit rows in SQL", made, rows)
}
