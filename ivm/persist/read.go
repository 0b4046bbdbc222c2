package persist

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/freshet-db/freshet/internal/durable"
	"github.com/freshet-db/freshet/internal/scan"
	"github.com/freshet-db/freshet/ivm"
)

// Info describes a persisted view as of its last change.
type Info struct {
	Name    string          `json:"name"`
	Query   string          `json:"query"`
	Args    json.RawMessage `json:"args"`
	Columns []string        `json:"columns"`
	Len     int             `json:"rows"`
	// Seq is the number of the last event that the rows include: follow the stream from there to keep a copy.
	Seq      int64     `json:"seq"`
	Position string    `json:"position"` // in the database's history, which the rows reflect; opaque
	Updated  time.Time `json:"updated"`
}

// List returns the persisted views by name.
func List(ctx context.Context, db *ivm.DB) ([]Info, error) {
	return list(ctx, db.SQL(), `ORDER BY name`)
}

func list(ctx context.Context, q durable.Querier, clause string, args ...any) ([]Info, error) {
	return durable.Select(ctx, q, durable.Views, func(rows *sql.Rows, v *Info) error {
		var columns []byte
		if err := rows.Scan(&v.Name, &v.Query, (*[]byte)(&v.Args), &columns, &v.Len, &v.Seq, &v.Position, (*durable.Millis)(&v.Updated)); err != nil {
			return err
		}
		return json.Unmarshal(columns, &v.Columns)
	}, `SELECT name, query, args, columns, row_count, seq, position, updated FROM main._freshet_view `+clause, args...)
}

func describe(ctx context.Context, q durable.Querier, name string) (Info, error) {
	found, err := list(ctx, q, `WHERE name = ?`, name)
	if err != nil {
		return Info{}, err
	}
	if len(found) == 0 {
		return Info{}, fmt.Errorf("%w: %q", ErrNotFound, name)
	}
	return found[0], nil
}

func storedRows(ctx context.Context, q durable.Querier, name string) ([]row, error) {
	return durable.Select(ctx, q, durable.Views, func(rows *sql.Rows, r *row) error { return rows.Scan(&r.key, &r.json) },
		`SELECT key, value FROM main._freshet_view_record WHERE owner = ? AND collection = ? ORDER BY key`, durable.ViewOwner, name)
}

// Read returns a view's last committed result, in its order, without running its query. T is as for
// ivm.Watch. It works on a read-only database. A view that has never been stored gives ErrNotFound.
func Read[T any](ctx context.Context, db *ivm.DB, name string) ([]T, Info, error) {
	if err := durable.CheckName("view", name); err != nil {
		return nil, Info{}, err
	}
	tx, err := db.SQL().BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, Info{}, err
	}
	defer tx.Rollback() //nolint:errcheck // it has only read
	info, err := describe(ctx, tx, name)
	if err != nil {
		return nil, Info{}, err
	}
	stored, err := storedRows(ctx, tx, name)
	rows := make([]T, len(stored))
	for i := 0; i < len(stored) && err == nil; i++ {
		rows[i], err = decodeRow[T](stored[i].json)
	}
	if err != nil {
		return nil, Info{}, fmt.Errorf("persisted view %q: %w", name, err)
	}
	return rows, info, nil
}

// Change is an event of a persisted view. A row that only moves has none.
type Change[T any] struct {
	Kind     ivm.ChangeKind // Entered, Left or Changed
	Old, New T              // zero where there is none
}

// Decode reads the data of a persisted view's event. T is as for ivm.Watch.
func Decode[T any](data json.RawMessage) (change Change[T], err error) {
	var event struct {
		Kind     string
		Old, New json.RawMessage
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return change, fmt.Errorf("not a persisted view's event: %w", err)
	}
	kinds := []ivm.ChangeKind{ivm.Entered, ivm.Left, ivm.Changed}
	at := slices.IndexFunc(kinds, func(k ivm.ChangeKind) bool { return k.String() == event.Kind })
	if at < 0 {
		return change, fmt.Errorf("not a persisted view's event: its kind is %q", event.Kind)
	}
	change.Kind = kinds[at]
	if change.Kind != ivm.Entered {
		change.Old, err = decodeRow[T](string(event.Old))
	}
	if err == nil && change.Kind != ivm.Left {
		change.New, err = decodeRow[T](string(event.New))
	}
	return change, err
}

func decodeRow[T any](text string) (row T, err error) {
	names, cells, err := parseRow(text)
	if err != nil {
		return row, err
	}
	decoder, err := scan.New[T](names)
	if err != nil {
		return row, err
	}
	return decoder.Decode(cells)
}
