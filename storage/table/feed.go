package table

import (
	"slices"
	"time"

	"github.com/freshet-db/freshet/internal/value"
)

// Feed passes a store's changes to its subscribers, and asks the store for all that they want together.
// One goroutine uses it at a time.
type Feed struct {
	store       Store
	subscribers []Subscriber
	demands     map[string]*demand // by table, in lower case
}

// Subscriber takes each batch, with the store's snapshot at the state that the batch leads to. A batch
// may hold more than the subscriber has asked for. Its rows may be kept, and nothing else.
type Subscriber interface{ Take(Batch) }

// demand counts the requests for a table, and for each thing that can be wanted of it.
type demand struct {
	table                  string // as it was last asked for
	requests, all, oldRows int
	columns                []int
}

// NewFeed returns a feed with no subscriber.
func NewFeed(store Store) *Feed { return &Feed{store: store, demands: map[string]*demand{}} }

// Subscribe adds a subscriber, which is served after those before it.
func (f *Feed) Subscribe(s Subscriber) { f.subscribers = append(f.subscribers, s) }

// Watch asks for a table's changes until Unwatch is called with the same arguments.
func (f *Feed) Watch(table string, want Want) { f.count(table, want, 1) }

// Unwatch takes back one call of Watch.
func (f *Feed) Unwatch(table string, want Want) { f.count(table, want, -1) }

func (f *Feed) count(table string, want Want, by int) {
	id := value.Lower(table) // a table can be made anew in another case while it is watched
	d := f.demands[id]
	if d == nil {
		d = &demand{}
		f.demands[id] = d
	}
	changed := by > 0 && d.table != table
	if changed {
		d.table = table
	}
	d.requests += by
	add := func(requests *int) {
		changed = changed || *requests == 0 || *requests+by == 0
		*requests += by
	}
	if want.All {
		add(&d.all)
	}
	if want.OldRows {
		add(&d.oldRows)
	}
	for _, at := range want.Columns {
		if at >= len(d.columns) {
			d.columns = slices.Grow(d.columns, at+1)[:at+1]
		}
		add(&d.columns[at])
	}
	switch {
	case d.requests == 0:
		delete(f.demands, id)
		f.store.Unwatch(table)
	case changed:
		f.store.Watch(d.table, d.want())
	}
}

func (d *demand) want() Want {
	want := Want{All: d.all > 0, OldRows: d.oldRows > 0}
	for at, requests := range d.columns {
		if requests > 0 {
			want.Columns = append(want.Columns, at)
		}
	}
	return want
}

// Advance advances the store, and reports whether anything had been committed.
func (f *Feed) Advance(rebuild func() time.Duration) (committed bool, err error) {
	batch, err := f.store.Advance(rebuild)
	if err != nil || !batch.Committed && !batch.Redefined {
		return false, err
	}
	for _, s := range f.subscribers {
		s.Take(batch)
	}
	return batch.Committed, nil
}
