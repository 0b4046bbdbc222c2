package memtable

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// IndexSpec describes an index that a source needs. Its expressions cannot fail, though a collation may panic.
type IndexSpec struct {
	Name          string // its structure: indexes of one name are shared
	Filter        expr.Test
	Bucket, Order expr.Keyer
	// Declared is the CREATE INDEX that it stands for, if any. The latest index to stand for one is
	// kept up while nothing reads it, so that the next view opens at once.
	Declared string
}

// Index is the rows that pass a filter, hashed into buckets and ordered within each.
type Index struct {
	spec     IndexSpec
	table    *Table
	users    int
	buckets  key.Map[bucket]
	old, new []byte
	broken   atomic.Bool // it is out of date; the next read builds it again
}

// Index returns an index, which it builds if no equal one exists. The caller must Release it.
func (t *Table) Index(spec IndexSpec) *Index {
	t.building.Lock()
	defer t.building.Unlock()
	at := slices.IndexFunc(t.indexes, func(x *Index) bool { return x.spec.Name == spec.Name })
	if at < 0 {
		x := &Index{spec: spec, table: t}
		x.build()
		at, t.indexes = len(t.indexes), append(t.indexes, x)
	}
	t.indexes[at].users++
	return t.indexes[at]
}

func (x *Index) build() {
	x.buckets = key.Map[bucket]{}
	for at, row := range x.table.rows {
		x.change(at, table.Change{New: row})
	}
}

// keepUp runs work that brings the index up to date. A collation's panic there must not fail a write
// to the table, so it is left for the views that read the index to meet.
func (x *Index) keepUp(work func()) {
	if !x.broken.Load() && guarded(work) != nil {
		x.broken.Store(true)
	}
}

func guarded(work func()) (err error) {
	defer sqlite.Recover(&err, "a collation")
	work()
	return nil
}

func (x *Index) mend() (err error) {
	x.table.building.Lock()
	defer x.table.building.Unlock()
	if x.broken.Load() {
		err = guarded(x.build)
		x.broken.Store(err != nil)
	}
	return err
}

// Release ends one use of the index.
func (x *Index) Release() {
	if x.users--; x.users > 0 {
		return
	}
	x.table.indexes = slices.DeleteFunc(x.table.indexes, func(other *Index) bool {
		return other.users == 0 && other.spec.Declared == x.spec.Declared && (other != x || x.spec.Declared == "")
	})
}

// place writes a row's bucket and key into buf, and returns the bucket's length.
func (x *Index) place(buf *[]byte, row value.Row) int {
	if *buf = (*buf)[:0]; !x.spec.Filter.Passes(row, nil) {
		return 0
	}
	*buf = x.spec.Bucket.Append(*buf, row, nil)
	split := len(*buf)
	*buf = x.spec.Order.Append(*buf, row, nil)
	return split
}

func (x *Index) change(slot int32, c table.Change) {
	oldSplit, newSplit := x.place(&x.old, c.Old), x.place(&x.new, c.New)
	if bytes.Equal(x.old, x.new) {
		return
	}
	if len(x.new) > 0 {
		x.buckets.AtCopy(key.Borrow(x.new[:newSplit])).set(key.Borrow(x.new[newSplit:]), slot)
	}
	if len(x.old) > 0 {
		name := key.Borrow(x.old[:oldSplit])
		if emptied := x.buckets.AtCopy(name).remove(key.Borrow(x.old[oldSplit:])); emptied {
			x.buckets.Delete(name)
		}
	}
}

// Read implements table.Reader.
func (x *Index) Read(span table.Range, to table.Visitor) error {
	if x.broken.Load() {
		if err := x.mend(); err != nil {
			return err
		}
	}
	x.buckets.Get(span.Bucket).read(x.table, span, to)
	return nil
}
