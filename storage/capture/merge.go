package capture

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// merge pairs the old rows with the new by key, and returns the changes. It decodes only what differs.
// A new row within a replaced range has no old one to pair with, so it always counts as a change.
func (d *diff) merge(oldRows bool) ([]table.Change, error) {
	before, after := &d.cursors[0], &d.cursors[1]
	before.start(d, d.olds, true)
	after.start(d, d.news, false)
	defer before.stop()
	defer after.stop()
	out := changeList{layout: d.tree.layout, oldRows: oldRows}
	if len(d.ranges) > 0 { // each row of a leaf is a change
		out.room = after.leaf.cells()
	}
	for before.err == nil && after.err == nil && (before.valid || after.valid) {
		var err error
		switch order := compareRows(before, after); {
		case order < 0:
			err = out.add(before, nil)
			before.next()
		case order > 0:
			err = out.add(nil, after)
			after.next()
		default:
			if !bytes.Equal(before.record, after.record) {
				err = out.add(before, after)
			}
			after.skipAlike(before)
			before.next()
			after.next()
		}
		if err != nil {
			return nil, err
		}
		if d.headsPastLimit(len(out.changes) + len(out.keys)) {
			return nil, errBacklog
		}
	}
	if err := cmp.Or(before.err, after.err); err != nil {
		return nil, err
	}
	if out.layout.fetcher != nil {
		return out.layout.fetch(d.file.conn, out.keys)
	}
	return out.changes, nil
}

// headsPastLimit reports whether the changes, if they go on as they have begun, will be too many.
func (d *diff) headsPastLimit(found int) bool {
	const sample = 8 // a part of the limit that is spent before judging
	if d.mostChanges <= 0 || found <= d.mostChanges/sample {
		return false
	}
	all := int64(len(d.olds) + len(d.news))
	done := all - int64(len(d.cursors[0].segments)+len(d.cursors[1].segments))
	return int64(found)*all > int64(d.mostChanges)*done
}

func compareRows(before, after *cursor) int {
	switch {
	case !after.valid:
		return -1
	case !before.valid:
		return 1
	case before.diff.tree.layout.byRowid:
		return cmp.Compare(before.cell.rowid, after.cell.rowid)
	case bytes.Equal(before.record, after.record):
		return 0
	}
	return bytes.Compare(before.locate(), after.locate())
}

// changeList collects changes in key order.
type changeList struct {
	layout  *layout
	oldRows bool
	changes []table.Change
	keys    []value.Row // in place of changes, if the rows are to be fetched
	last    string      // locator
	room    int         // for the first changes
}

// add takes the rows that two cursors are on, of which one may be nil.
func (l *changeList) add(before, after *cursor) error {
	var (
		change table.Change
		err    error
	)
	fetched := l.layout.fetcher != nil
	if after != nil && !fetched {
		change.New, err = l.layout.row(after.cell.rowid, after.record)
	}
	if err == nil && before != nil && (l.oldRows || change.New != nil) {
		change.Old, err = l.layout.row(before.cell.rowid, before.record)
	}
	if err != nil || change.Old != nil && change.New != nil && value.SameRow(change.Old, change.New) {
		return err
	}
	if !l.oldRows {
		change.Old = nil
	}
	either := cmp.Or(after, before)
	change.Locator = string(either.locate())
	if change.Locator <= l.last {
		return errOrder
	}
	l.last = change.Locator
	if fetched {
		l.keys = append(l.keys, slices.Clone(either.key))
		return nil
	}
	if len(l.changes) == cap(l.changes) {
		l.changes = slices.Grow(l.changes, max(len(l.changes), l.room)) // append would copy a long list many times
	}
	l.changes = append(l.changes, change)
	return nil
}
