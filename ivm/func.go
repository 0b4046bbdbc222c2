package ivm

import (
	"context"
	"fmt"
	"reflect"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/intercept"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

// WatchFunc opens a view of what fn returns for arg. fn is code that runs one SELECT, such as a method that
// sqlc generated or a GORM query. It must use [DB.SQL] and the context that it is given.
//
// The statement is recorded, not run. As rows enter or change, fn is called again and finds them in place
// of the database's answer, so each T is what fn itself would make. It is called often, from any goroutine and
// with the values of ctx, so it must have no other effect, and arg must not be changed afterwards.
//
// A function that executes a write, runs a second statement, or filters, sorts or merges its rows is
// [ErrUnwatchable]. If that shows only with some rows, the view fails once it has them.
func WatchFunc[P, T any](ctx context.Context, db *DB, fn func(context.Context, P) ([]T, error), arg P) (*View[T], error) {
	record := func(ctx context.Context, args []any) (engine.Query, error) {
		arg, err := soleArgument[P](args)
		if err != nil {
			return engine.Query{}, err
		}
		q, err := intercept.Record(ctx, db.SQL(), fn, arg)
		if err != nil {
			return engine.Query{}, db.engine().OrClosed(err)
		}
		return engine.Query{SQL: q.SQL, Args: q.Args, Tag: q}, nil
	}
	query, err := record(ctx, []any{arg})
	if err != nil {
		return nil, err
	}
	inner, err := db.engine().WatchQuery(ctx, query)
	if err != nil {
		return nil, err
	}
	view := &View[T]{inner, record}
	if _, err := view.Rows(ctx); err != nil {
		view.Close()
		return nil, err
	}
	return view, nil
}

// One fits a function that returns one row to [WatchFunc]. Where it would return sql.ErrNoRows, the view is empty.
func One[P, T any](fn func(context.Context, P) (T, error)) func(context.Context, P) ([]T, error) {
	return func(ctx context.Context, arg P) ([]T, error) {
		row, err := fn(ctx, arg)
		if err != nil {
			return nil, err
		}
		return []T{row}, nil
	}
}

// NoArg fits a function without a parameter to [WatchFunc] or [One]. Its argument is ignored, and may be nil.
func NoArg[R any](fn func(context.Context) (R, error)) func(context.Context, any) (R, error) {
	return func(ctx context.Context, _ any) (R, error) { return fn(ctx) }
}

// soleArgument takes a constant such as 5 or "a" for a P that the compiler would take it for.
func soleArgument[P any](args []any) (arg P, err error) {
	want := reflect.ValueOf(&arg).Elem()
	if len(args) != 1 {
		return arg, fmt.Errorf("%w: the function takes one %v, and got %d", ErrArguments, want.Type(), len(args))
	}
	n, isInt := args[0].(int)
	text, isText := args[0].(string)
	switch given, ok := args[0].(P); {
	case ok:
		arg = given
	case isInt && want.CanInt() && !want.OverflowInt(int64(n)):
		want.SetInt(int64(n))
	case isInt && want.CanUint() && n >= 0 && !want.OverflowUint(uint64(n)):
		want.SetUint(uint64(n))
	case isText && want.Kind() == reflect.String:
		want.SetString(text)
	case args[0] == nil && (want.Kind() == reflect.Interface || want.Kind() == reflect.Pointer || want.Kind() == reflect.Slice):
	default:
		err = fmt.Errorf("%w: the function takes a %v, and got a %T", ErrArguments, want.Type(), args[0])
	}
	return arg, err
}

// funcRows is what a function has made of a result's rows, by their identities. An update keeps them all,
// sharing most with the one before, since the function cannot be called once the database is closed.
type funcRows[T any] struct {
	query *intercept.Query[T]
	rows  seq.Tree[T]
}

func (f *funcRows[T]) inOrderOf(snapshot *engine.Snapshot) []T {
	rows := make([]T, 0, snapshot.Rows.Len())
	for k := range snapshot.Rows.All() {
		row, _ := f.rows.Get(key.Identity(k))
		rows = append(rows, row)
	}
	return rows
}

// decodeByFunc fills in an update that follows last.
func (u *Update[T]) decodeByFunc(ctx context.Context, last Update[T], query *intercept.Query[T]) (err error) {
	u.made = &funcRows[T]{query: query}
	whole := last.snapshot == nil || last.made.query != query ||
		!u.snapshot.Columns.Equal(last.snapshot.Columns) || !u.snapshot.SameKeying(last.snapshot)
	if whole {
		err = u.decodeWhole(ctx)
	} else {
		err = u.decodeChanged(ctx, last)
	}
	u.made.rows = u.made.rows.Freeze()
	if err != nil || last.snapshot == nil {
		return err
	}

	renamed := u.snapshot.Renamed(last.snapshot)
	before := func(identity string) T {
		if renamed != nil {
			identity = renamed[identity]
		}
		row, _ := last.made.rows.Get(identity)
		return row
	}
	changes := u.snapshot.Changes(last.snapshot)
	u.typed.changes = make([]Change[T], len(changes))
	for i, c := range changes {
		change := Change[T]{Kind: ChangeKind(c.Kind), Key: c.Key, From: c.From, To: c.To}
		if c.Old != nil {
			change.Old = before(c.Key)
		}
		if c.New != nil {
			change.New, _ = u.made.rows.Get(c.Key)
		}
		u.typed.changes[i] = change
	}
	if whole {
		u.addRedecoded(func(identity string, _ value.Row) T { return before(identity) })
	}
	return nil
}

func (u *Update[T]) decodeWhole(ctx context.Context) error {
	rows, err := u.made.query.DecodeAll(ctx, u.snapshot.Columns.ForFunc(), &u.snapshot.Rows)
	if err != nil {
		return err
	}
	i := 0
	for k := range u.snapshot.Rows.All() {
		u.made.rows.Set(key.Identity(k), rows[i])
		i++
	}
	u.typed.rows = rows
	return nil
}

func (u *Update[T]) decodeChanged(ctx context.Context, last Update[T]) error {
	u.made.rows, u.typed.before = last.made.rows.Freeze(), last.typed.handOver()
	var (
		identities []string
		stored     []value.Row
	)
	for _, c := range u.snapshot.Changes(last.snapshot) {
		if c.New == nil {
			u.made.rows.Delete(c.Key)
		} else {
			identities, stored = append(identities, c.Key), append(stored, c.New)
		}
	}
	rows, err := u.made.query.Decode(ctx, u.snapshot.Columns.ForFunc(), stored, &u.snapshot.Rows)
	for i, row := range rows {
		u.made.rows.Set(identities[i], row)
	}
	return err
}
