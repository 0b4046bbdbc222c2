package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// ErrDiffers means that a view's result is not one that SQLite could give.
var ErrDiffers = errors.New("differs from SQLite")

// Verifier compares the views of one engine with a fresh SELECT.
type Verifier struct {
	// Checked counts the results compared, and Open those of them in which SQL leaves values open.
	Checked, Open int

	twin *sqlitedb.DB // holds the memory store's rows
	conn *sqlite.Conn
}

// Mirror copies a memory store into SQLite. It must be the Record function of that store's engine.
func (v *Verifier) Mirror(step stream.Step) (err error) {
	ctx := context.Background()
	if err := v.openTwin(ctx); err != nil {
		return err
	}
	switch step.Kind {
	case stream.Exec:
		return v.twin.Write(ctx, func(conn *sqlite.Conn) error { return conn.Script(step.SQL) })
	case stream.Tx:
		return v.twin.Apply(ctx, step.Changes)
	default:
		return nil
	}
}

func (v *Verifier) openTwin(ctx context.Context) (err error) {
	if v.twin == nil {
		v.twin, err = sqlitedb.Open(ctx, sqlitedb.Memory, sqlitedb.Options{})
	}
	return err
}

// Close frees the copy of a memory store. It is called after the engine is closed.
func (v *Verifier) Close() error {
	if v.twin == nil {
		return nil
	}
	return v.twin.Close()
}

// connect opens the connection that judges e's views, which disconnect closes.
func (v *Verifier) connect(ctx context.Context, e *engine.Engine) (err error) {
	file := e.File()
	if file == nil {
		if err := v.openTwin(ctx); err != nil {
			return err
		}
		file = v.twin
	}
	v.conn, err = file.Connect()
	return err
}

func (v *Verifier) disconnect() error { return v.conn.Close() }

// check returns an error that wraps ErrDiffers, and names the first difference, if a view has one.
func (v *Verifier) check(ctx context.Context, view *View) error {
	snapshot, _, err := view.Read(ctx)
	if snapshot == nil {
		return err
	}
	defer v.conn.InterruptOn(ctx)()
	difference := v.compare(snapshot, view.Opened.SQL, view.Args())
	if v.Checked++; difference == "" {
		return nil
	}
	return fmt.Errorf("view %q %w: %s", view.Opened.Name, ErrDiffers, difference)
}

func (v *Verifier) compare(snapshot *engine.Snapshot, query string, args value.Row) (difference string) {
	listed := slices.ContainsFunc(args, plan.IsList) // spreading it may change the names of columns
	query, args, err := plan.Spread(query, args)
	var want answer
	if err == nil {
		want, err = ask(v.conn, query, args)
	}
	switch {
	case err != nil && snapshot.Err != nil:
		return ""
	case err != nil:
		return fmt.Sprintf("it has a result, and SQLite fails: %v", err)
	case snapshot.Err != nil:
		return fmt.Sprintf("it has failed, and SQLite has a result: %v", snapshot.Err)
	case !listed && !slices.Equal(snapshot.Columns.SQL, want.columns):
		return fmt.Sprintf("its columns are %q, and SQLite's are %q", snapshot.Columns.SQL, want.columns)
	}
	var got []value.Row
	for _, row := range snapshot.Rows.All() {
		got = append(got, row)
	}
	if slices.EqualFunc(got, want.rows, sameText) {
		return ""
	}
	if want.clock {
		v.Open++
		return ""
	}
	j := judge{conn: v.conn, args: args, names: snapshot.Columns.JSON, got: got, want: want.rows}
	difference, open := j.decide(query)
	if open {
		v.Open++
	}
	return difference
}

// sameText reports whether two rows are the same once their nested results are text.
func sameText(a, b value.Row) bool {
	return slices.EqualFunc(a, b, func(x, y value.Value) bool { return value.Same(x.Plain(), y.Plain()) })
}

// answer is what SQLite says to a query.
type answer struct {
	columns []string
	rows    []value.Row
	clock   bool // it read the time
}

// ask runs a query with as many of the arguments as it has parameters for.
func ask(conn *sqlite.Conn, query string, args value.Row) (a answer, err error) {
	stmt, err := conn.Cached(query)
	if err != nil {
		return a, err
	}
	err = stmt.Each(args[:min(len(args), len(stmt.Params()))], func(stmt *sqlite.Stmt) bool {
		a.rows = append(a.rows, stmt.Row())
		return true
	})
	a.columns, a.clock = stmt.Columns(), stmt.Clock // only a run notices a new schema
	return a, err
}
