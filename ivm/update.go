package ivm

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/intercept"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/scan"
	"github.com/freshet-db/freshet/internal/value"
)

// Update is one version of a view's result. It is immutable, and may be kept.
type Update[T any] struct {
	snapshot, previous *engine.Snapshot
	version            uint64
	decoder            *scan.Decoder[T] // nil in a view of a function
	made               *funcRows[T]     // nil in any other
	typed              *typed[T]
	keys               rowKeys
}

// typed is an update's rows as Ts. A first update has them all. A later one has its changes, and makes
// its rows when asked: from the rows before if somebody asked for those, or else from the snapshot.
type typed[T any] struct {
	mu      sync.Mutex
	rows    []T // until the next update takes them over
	before  []T
	changes []Change[T]

	// The changes' old rows are decoded from these when somebody asks, since most loops want only the new.
	stored     []result.Change
	oldDecoder *scan.Decoder[T]
}

// ChangeKind is what happened to a row.
type ChangeKind uint8

// The kinds of change.
const (
	Entered ChangeKind = iota // it was not in the result before
	Left                      // it is no longer in the result
	Changed                   // it has other values, and the same place among the rows that stay
	Moved                     // it has another place among those, and perhaps other values
)

// String returns the kind in lower case.
func (k ChangeKind) String() string { return result.Kind(k).String() }

// Change is the net change of one row between two results.
type Change[T any] struct {
	Kind ChangeKind // what happened to it
	// Key identifies the row for as long as it is in the result. It is opaque bytes.
	Key      string
	Old, New T // zero where there is none
	// From and To are indexes in a list that has had the earlier changes made: the row is taken out
	// at From and put in at To. They are -1 where there is none.
	From, To int
}

// Version returns a number that grows with each transaction that the engine takes in.
func (u Update[T]) Version() uint64 { return u.version }

// Len returns the number of rows.
func (u Update[T]) Len() int {
	if u.snapshot == nil {
		return 0
	}
	return u.snapshot.Rows.Len()
}

// Columns returns the names of the columns. A repeated name gets ":1", ":2" and so on.
func (u Update[T]) Columns() []string {
	if u.snapshot == nil {
		return nil
	}
	return slices.Clone(u.snapshot.Columns.JSON)
}

// Rows returns the result in a new slice. What its rows point to may be shared with other updates of the
// same loop, and must not be changed.
func (u Update[T]) Rows() []T {
	if u.snapshot == nil {
		return nil
	}
	u.typed.mu.Lock()
	defer u.typed.mu.Unlock()
	return slices.Clone(u.rowsLocked())
}

func (u Update[T]) rowsLocked() []T {
	// Each change shifts the slice, so many are dearer than decoding again.
	const mostShifts = 64
	t := u.typed
	switch {
	case t.rows != nil:
	case t.before != nil && len(t.changes) <= mostShifts:
		t.rows = edited(t.before, t.changes)
	case u.made != nil:
		t.rows = u.made.inOrderOf(u.snapshot)
	default:
		t.rows, _ = decodeAll(u.decoder, u.snapshot) // each row was decoded when it entered
	}
	t.before = nil
	return t.rows
}

// edited makes changes to rows, in place.
func edited[T any](rows []T, changes []Change[T]) []T {
	for _, c := range changes {
		if c.Kind == Changed {
			rows[c.To] = c.New
			continue
		}
		if c.From >= 0 {
			rows = slices.Delete(rows, c.From, c.From+1)
		}
		if c.To >= 0 {
			rows = slices.Insert(rows, c.To, c.New)
		}
	}
	return rows
}

// Changes returns what turns the loop's previous result into this one: first the rows that left, then
// the others in their new order. In a loop's first update, every row enters. The cost follows their number.
// Rows that differ only because a column has a new name or declared type come last.
func (u Update[T]) Changes() []Change[T] {
	if u.snapshot == nil {
		return nil
	}
	t := u.typed
	t.mu.Lock()
	defer t.mu.Unlock()
	if u.previous != nil {
		t.decodeOldLocked()
		return slices.Clone(t.changes)
	}
	rows := u.rowsLocked()
	changes := make([]Change[T], 0, len(rows))
	for k := range u.snapshot.Rows.All() {
		i := len(changes)
		changes = append(changes, Change[T]{Kind: Entered, Key: key.Identity(k), New: rows[i], From: -1, To: i})
	}
	return changes
}

func (t *typed[T]) decodeOldLocked() {
	for i, c := range t.stored {
		if c.Old != nil {
			_ = t.oldDecoder.Into(&t.changes[i].Old, c.Old) // it was decoded so when it entered
		}
	}
	t.stored = nil
}

// JSON returns the result as a JSON array of objects.
func (u Update[T]) JSON() []byte {
	if u.snapshot == nil {
		return nil
	}
	return u.snapshot.AppendJSON(nil)
}

// Patch returns the JSON Patch (RFC 6902) that turns the previous update's JSON, or else an empty array,
// into this one's. It is as small as the change, within nested results too.
func (u Update[T]) Patch() []byte {
	if u.snapshot == nil {
		return nil
	}
	if patch := u.snapshot.Patch(u.previous); len(patch) > 0 {
		return slices.Clone(patch)
	}
	return []byte("[]")
}

func decoderOf[T any](snapshot *engine.Snapshot) (*scan.Decoder[T], error) {
	return scan.ForQuery[T](snapshot.Columns.SQL, snapshot.Columns.Types)
}

// check reports a column that T has no place for, or a value that does not fit.
func check[T any](snapshot *engine.Snapshot) error {
	switch any((*T)(nil)).(type) {
	case *Row, *[]any: // these hold anything
		return nil
	}
	decoder, err := decoderOf[T](snapshot)
	if err != nil {
		return err
	}
	var scratch, zero T
	for _, row := range snapshot.Rows.All() {
		scratch = zero
		if err := decoder.Into(&scratch, row); err != nil {
			return err
		}
	}
	return nil
}

func decodeAll[T any](decoder *scan.Decoder[T], snapshot *engine.Snapshot) ([]T, error) {
	rows, i := make([]T, snapshot.Rows.Len()), 0
	for _, row := range snapshot.Rows.All() {
		if err := decoder.Into(&rows[i], row); err != nil {
			return nil, err
		}
		i++
	}
	return rows, nil
}

// next returns the update that follows u, which may be the zero Update, for the view at an index of a step.
// It decodes what is new at once, so that an error reaches the loop.
func (u Update[T]) next(ctx context.Context, step engine.Step, at int) (next Update[T], err error) {
	next = Update[T]{snapshot: step.Snapshots[at], previous: u.snapshot, version: step.Version, typed: &typed[T]{}, keys: u.keys}
	if query, ok := step.Tags[at].(*intercept.Query[T]); ok {
		err = next.decodeByFunc(ctx, u, query)
	} else {
		err = next.decodeByFields(u)
	}
	if err != nil {
		return Update[T]{}, err
	}
	if u.snapshot != nil {
		next.keys = u.keys.after(next.snapshot, u.snapshot)
		giveKeys(next.keys, next.typed.changes)
	}
	return next, nil
}

// handOver gives up the rows, if somebody has asked for them, so that the next update can edit them without a copy.
func (t *typed[T]) handOver() []T {
	t.mu.Lock()
	defer t.mu.Unlock()
	rows := t.rows
	t.rows = nil
	return rows
}

// decodeByFields fills in an update that follows last.
func (u *Update[T]) decodeByFields(last Update[T]) (err error) {
	if last.snapshot == nil || !u.snapshot.Columns.Equal(last.snapshot.Columns) {
		u.decoder, err = decoderOf[T](u.snapshot)
		if err == nil {
			u.typed.rows, err = decodeAll(u.decoder, u.snapshot)
		}
	} else {
		u.decoder, u.typed.before = last.decoder, last.typed.handOver()
	}
	if err != nil || last.snapshot == nil {
		return err
	}
	u.typed.stored, u.typed.oldDecoder = u.snapshot.Changes(last.snapshot), last.decoder
	u.typed.changes, err = decodeNew(u.typed.stored, u.decoder)
	if err == nil && u.decoder != last.decoder {
		u.addRedecoded(func(_ string, row value.Row) T {
			old, _ := last.decoder.Decode(row) // it was decoded so when it entered
			return old
		})
	}
	return err
}

// addRedecoded adds the rows that store what they did, and yet make another T than before: a column has
// a new name or declared type, or the function has another argument.
func (u *Update[T]) addRedecoded(before func(identity string, row value.Row) T) {
	t := u.typed
	listed := make(map[string]bool, len(t.changes))
	for _, c := range t.changes {
		listed[c.Key] = true
	}
	for i, c := range u.snapshot.Changes(nil) {
		if listed[c.Key] {
			continue
		}
		if old := before(c.Key, c.New); !reflect.DeepEqual(old, t.rows[i]) {
			t.changes = append(t.changes, Change[T]{Changed, c.Key, old, t.rows[i], i, i})
		}
	}
}

// decodeNew leaves out the old rows.
func decodeNew[T any](changes []result.Change, decoder *scan.Decoder[T]) ([]Change[T], error) {
	decoded := make([]Change[T], len(changes))
	for i, c := range changes {
		d := &decoded[i]
		d.Kind, d.Key, d.From, d.To = ChangeKind(c.Kind), c.Key, c.From, c.To
		if c.New == nil {
			continue
		}
		if err := decoder.Into(&d.New, c.New); err != nil {
			return nil, err
		}
	}
	return decoded, nil
}
