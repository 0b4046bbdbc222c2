package ivm

import (
	"context"
	"errors"
	"iter"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/intercept"
)

// Row is an untyped row. Its values are nil, int64, float64, string and []byte, and in nested results
// []any and map[string]any.
type Row map[string]any

// View is a live query whose rows are Ts. It is safe for concurrent use. Equal views share their work.
type View[T any] struct {
	view   *engine.View
	record func(ctx context.Context, args []any) (engine.Query, error) // nil unless it is of a function
}

// Watch opens a view of a SELECT, and computes its result as of every commit that has finished. The
// context bounds only that; the view lasts until it or its database is closed. Arguments are as for
// database/sql, sql.Named included.
//
// T is a struct, a pointer to one, [Row], []any, or for a single column the type of its values. A column
// goes to the field with its name as a db tag, else as a json tag, else as its own name without case or
// underscores. A column without a field is an error, and so is a value that its field cannot hold.
// A field gets what it would through [DB.SQL], so a sql.Scanner gets a time.Time from a DATETIME column.
// A nested result, made with json_group_array and json_object, goes into a slice, struct or map by the same rules.
func Watch[T any](ctx context.Context, db *DB, query string, args ...any) (*View[T], error) {
	view, err := db.engine().Watch(ctx, query, args)
	if err != nil {
		return nil, err
	}
	snapshot, err := view.Latest(ctx)
	if err == nil {
		err = check[T](snapshot)
	}
	if err != nil {
		view.Close()
		return nil, err
	}
	return &View[T]{view: view}, nil
}

// Rows returns the result as of every commit that has finished.
func (v *View[T]) Rows(ctx context.Context) ([]T, error) {
	snapshot, tag, err := v.view.ReadTagged(ctx)
	if err != nil {
		return nil, err
	}
	if query, ok := tag.(*intercept.Query[T]); ok {
		rows, err := query.DecodeAll(ctx, snapshot.Columns.ForFunc(), &snapshot.Rows)
		return rows, v.view.Engine().OrClosed(err)
	}
	decoder, err := decoderOf[T](snapshot)
	if err != nil {
		return nil, err
	}
	return decodeAll(decoder, snapshot)
}

// Updates yields the current result, and then each different one, until the view or its database is
// closed. When ctx ends, it yields ctx's error and stops.
//
// Any other error means that the view has no result for now: its query no longer compiles, say, or a
// row does not fit T. A loop that goes on gets the next good result, compared with the last one it got.
func (v *View[T]) Updates(ctx context.Context) iter.Seq2[Update[T], error] {
	return func(yield func(Update[T], error) bool) {
		var last Update[T]
		for step, err := range engine.Steps(ctx, v.view) {
			var update Update[T]
			if err == nil {
				update, err = last.next(ctx, step, 0)
			}
			if errors.Is(v.view.Engine().OrClosed(err), ErrClosed) {
				return
			}
			if err == nil {
				last = update
			}
			if !yield(update, err) || err != nil && errors.Is(err, ctx.Err()) {
				return
			}
		}
	}
}

// SetArgs changes the view's arguments, those of its LIMIT included. Its loops get the difference from
// their last result. Of calls that overlap, the one that began last wins. After an error, the view is as it was.
//
// A view from [WatchFunc] takes its function's one argument, with which the statement itself may change.
// Its loops get an update even if no row differs.
func (v *View[T]) SetArgs(ctx context.Context, args ...any) error {
	if v.record == nil {
		return v.view.SetArgs(ctx, args)
	}
	return v.view.SetQuery(ctx, func() (engine.Query, error) { return v.record(ctx, args) })
}

// Sync returns what [DB.Version] does, and sees to it that each loop on the view gets an update with at
// least that version: one without changes, if need be. So a write has shown in a loop once the loop has
// reached the version that Sync returned after it. Sync does not wait for that.
func (v *View[T]) Sync(ctx context.Context) (version uint64, err error) { return v.view.Sync(ctx) }

// Explain says how the view is kept up.
func (v *View[T]) Explain() Explanation { return explanationOf(v.view.Explain()) }

// Close frees the view and ends its loops. It may be called twice.
func (v *View[T]) Close() { v.view.Close() }
