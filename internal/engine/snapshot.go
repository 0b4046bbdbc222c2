package engine

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/scan"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline"
)

// Columns describes a result's columns.
type Columns struct {
	SQL   []string // as SQLite does
	JSON  []string // with repeats told apart
	Times []bool   // whether each is declared with a type that the driver reads as a time
	Types []string // as declared
}

func columnsOf(q *pipeline.Query) *Columns {
	c := &Columns{SQL: q.Columns, JSON: result.Names(q.Columns), Times: make([]bool, len(q.Types)), Types: q.Types}
	for i, declared := range q.Types {
		c.Times[i] = scan.IsTimeType(declared)
	}
	return c
}

func (c *Columns) describes(q *pipeline.Query) bool {
	return slices.Equal(c.SQL, q.Columns) && scan.Alike(c.Types, q.Types)
}

// Equal reports whether rows with either columns decode alike.
func (c *Columns) Equal(other *Columns) bool {
	return c == other || slices.Equal(c.SQL, other.SQL) && scan.Alike(c.Types, other.Types)
}

// Snapshot is one immutable version of a result. It shares structure with the other versions, and holds
// none of them, so a reader that keeps one costs the same however far it falls behind.
type Snapshot struct {
	Columns *Columns
	Rows    seq.Tree[value.Row]
	Err     error // the view has failed; Rows are not current

	id          uint64
	guessedKeys bool // the rows are from a run by SQLite
	// The serial of its result, and that one's edition. Neighbouring editions need no comparing.
	result, edition uint64
	keying          keying
	bridge          *bridge
	bases           memo[*seq.Tree[value.Row]]
	changes         memo[[]result.Change]
	patches         memo[[]byte]
	encodings       memo[encoding]
}

var snapshots atomic.Uint64

func newSnapshot(q *pipeline.Query, rows seq.Tree[value.Row], err error) *Snapshot {
	return &Snapshot{Columns: columnsOf(q), Rows: rows.Freeze(), Err: err, id: snapshots.Add(1), guessedKeys: true, keying: newKeying()}
}

func (r *Result) snapshotLocked() *Snapshot {
	if r.readAt != r.engine.version {
		r.readAt = r.engine.version
		r.reads++
	}
	if r.snapshot == nil {
		r.snapshot = &Snapshot{Columns: r.columns, Rows: r.currentRows().Freeze(), Err: r.err, id: snapshots.Add(1)}
		r.snapshot.result, r.snapshot.edition = r.serial, r.edition
		if r.bridge != nil && r.edition > r.bridge.edition+bridgeEditions {
			r.bridge = nil
		}
		r.snapshot.guessedKeys, r.snapshot.keying, r.snapshot.bridge = r.guessed, r.keying, r.bridge
	}
	return r.snapshot
}

// memo keeps what was computed against the last few bases, since most readers share theirs.
type memo[T any] struct {
	mu      sync.Mutex
	entries []memoEntry[T]
}

type memoEntry[T any] struct {
	base  uint64
	kind  any
	value T
}

func (m *memo[T]) get(base uint64, compute func() T) T { return m.getKind(base, nil, compute) }

// getKind tells apart the values that have one base by their kinds.
func (m *memo[T]) getKind(base uint64, kind any, compute func() T) T {
	const kept = 8
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.entries {
		if e.base == base && e.kind == kind {
			return e.value
		}
	}
	if len(m.entries) == kept {
		m.entries = slices.Delete(m.entries, 0, 1)
	}
	m.entries = append(m.entries, memoEntry[T]{base, kind, compute()})
	return m.entries[len(m.entries)-1].value
}

// SameColumns reports whether two snapshots' columns have the same names.
func (s *Snapshot) SameColumns(other *Snapshot) bool {
	return s.Columns == other.Columns || slices.Equal(s.Columns.SQL, other.Columns.SQL)
}

// Differs reports whether a reader could tell two snapshots apart.
func (s *Snapshot) Differs(from *Snapshot) bool {
	if s.result == from.result && s.result != 0 && s.edition-from.edition <= 1 {
		return s.edition != from.edition
	}
	return s != from && (!s.Columns.Equal(from.Columns) || !seq.Equal(&from.Rows, &s.Rows, value.SameRow))
}

// Changes returns what turns from, or nothing if that is nil, into s. The caller must not change it.
func (s *Snapshot) Changes(from *Snapshot) []result.Change {
	if from == nil {
		return result.Changes(&seq.Tree[value.Row]{}, &s.Rows)
	}
	return s.changes.get(from.id, func() []result.Change { return result.Changes(s.base(from), &s.Rows) })
}

// AppendJSON appends the rows as a JSON array.
func (s *Snapshot) AppendJSON(dst []byte) []byte {
	return result.AppendRows(dst, s.Columns.JSON, &s.Rows)
}

// JSON returns what AppendJSON appends, encoded once for all who ask. The caller must not change it.
func (s *Snapshot) JSON() []byte {
	const nothing = 0 // no snapshot has this id
	return s.patches.get(nothing, func() []byte { return s.AppendJSON(nil) })
}

// Patch returns the JSON Patch that turns from, or an empty array if that is nil, into s. It is empty if
// they do not differ. The caller must not change it.
func (s *Snapshot) Patch(from *Snapshot) []byte {
	var none seq.Tree[value.Row]
	if from == nil {
		return result.AppendPatch(nil, s.Columns.JSON, &none, &s.Rows)
	}
	return s.patches.get(from.id, func() []byte {
		if s.SameColumns(from) {
			return result.AppendPatch(nil, s.Columns.JSON, s.base(from), &s.Rows)
		}
		removed, added := result.AppendPatch(nil, from.Columns.JSON, &from.Rows, &none), s.Patch(nil)
		if len(removed) > 0 && len(added) > 0 {
			removed[len(removed)-1], added = ',', added[1:]
		}
		return append(removed, added...)
	})
}

// ConvertedPatch is Patch for rows that are written as what convert makes of them. Both snapshots have the same columns.
func (s *Snapshot) ConvertedPatch(from *Snapshot, convert result.Converter) ([]byte, error) {
	return result.ConvertedPatch(convert, s.base(from), &s.Rows)
}

type encoding struct {
	text []byte
	err  error
}

// Encode calls encode once for all who ask with one base, which may be nil, and one kind. The
// caller must not change the text, and encode must not call Encode on s.
func (s *Snapshot) Encode(base *Snapshot, kind any, encode func() ([]byte, error)) ([]byte, error) {
	var id uint64
	if base != nil {
		id = base.id
	}
	e := s.encodings.getKind(id, kind, func() encoding {
		text, err := encode()
		return encoding{text, err}
	})
	return e.text, e.err
}
