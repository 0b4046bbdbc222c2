package capture

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/storage/table"
)

// Limit cuts off a backlog that would cost more to read than a rebuild. The zero Limit cuts off nothing.
type Limit struct {
	// Pages is the most leaves to decode, or pages to compare, for any one table. A table that needs more is reloaded.
	Pages int
	// Changes is the most to report for any one table. It is judged by those found so far, and the leaves left.
	Changes int
}

// framesPerPage is the number of frame headers that cost as much to read as the rows of one page.
const framesPerPage = 64

func (l Limit) pages() int {
	if l.Pages <= 0 {
		return math.MaxInt / framesPerPage
	}
	return min(l.Pages, math.MaxInt/framesPerPage)
}

// Result is what has happened since the previous Read.
type Result struct {
	table.Batch
	// Pause is set after whole tables were compared page by page, for want of frames. That holds up a
	// writer that truncates the WAL, so the caller should leave this long before its next snapshot.
	Pause time.Duration
}

// pauseFactor keeps comparing to a fifth of the time.
const pauseFactor = 4

// Read returns the net change from the previous Read to the snapshot of conn, on which a statement must
// have begun a read transaction. Snapshots must come in the order in which they were taken.
//
// The first Read gives a Reset. No change is lost to an error: the next Read gives it, or a Reload or a Reset.
func (r *Reader) Read(conn *sqlite.Conn, limit Limit) (Result, error) {
	now, err := r.locate(conn)
	if err != nil {
		return Result{}, err
	}
	if r.state == following && !committed(r.position, now) {
		r.position = now
		return Result{}, nil
	}
	r.file.conn, r.mostChanges = conn, limit.Changes
	result, err := r.step(now, limit.pages())
	r.endStep()
	if err != nil {
		r.forget()
		return Result{}, fmt.Errorf("reading the WAL: %w", err)
	}
	r.position, r.state = now, following
	return result, nil
}

// locate returns the position of a snapshot, and notes if that cannot be compared with the last.
func (r *Reader) locate(conn *sqlite.Conn) (Position, error) {
	now, err := conn.SnapshotPosition()
	if errors.Is(err, ErrCannotFollow) {
		r.state = min(r.state, adrift)
	}
	if err != nil {
		return now, err
	}
	if r.state == following && conn.Driver() == r.lastConn {
		r.log.resume()
		return now, nil
	}
	// If all connections have closed, the last has deleted the WAL, and the count of commits has started again.
	same, err := r.log.open()
	if !same {
		r.state = min(r.state, adrift)
	}
	r.lastConn = conn.Driver()
	return now, err
}

func (r *Reader) step(now Position, limit int) (Result, error) {
	before, lost := r.file.fileHeader, errLost
	if r.state == following {
		lost = r.log.list(r.position, now, limit*framesPerPage, r.written)
	}
	r.framesKnown = lost == nil
	if r.framesKnown {
		r.file.last = r.log.last
	}
	if _, ok := r.written[1]; ok || lost != nil {
		if err := r.file.readHeader(); err != nil {
			return Result{}, err
		}
		r.log.pageSize = int64(r.file.PageSize)
	}
	if r.state == unstarted || r.file.format != before.format {
		_, err := r.readCatalog()
		r.forget()
		return Result{Batch: table.Reset}, err
	}

	result := Result{Batch: table.Batch{Committed: true, Redefined: r.file.cookie != before.cookie}}
	var redefined []*tree
	if result.Redefined || r.state == adrift {
		var err error
		redefined, err = r.readCatalog()
		if err != nil {
			return Result{}, err
		}
		result.Redefined = result.Redefined || len(redefined) > 0
	}
	for t := range r.watched {
		if !t.defined {
			if err := r.define(t); err != nil {
				return Result{}, err
			}
		}
	}
	if lost != nil {
		start := time.Now()
		if r.markByComparing(lost, limit) {
			result.Pause = pauseFactor * max(time.Since(start), 1)
		}
	} else {
		for number := range r.written {
			if e := r.pages.find(number); e != nil {
				r.markWritten(e)
			}
		}
	}

	for t := range r.watched {
		delta := r.diffTree(t, lost, limit)
		delta.Reload = delta.Reload || slices.Contains(redefined, t)
		if delta.Reload || len(delta.Changes) > 0 || len(delta.Ranges) > 0 {
			result.Deltas = append(result.Deltas, delta)
		}
	}
	for _, t := range r.apply() {
		r.fail(t, errShared)
		result.Reload(t.name)
	}
	if lost == nil {
		for _, t := range r.strayOwners(before.pages, limit) {
			result.Reload(t.name)
		}
	}
	r.countDown()
	return result, nil
}

func (r *Reader) endStep() {
	const kept = 64 // clearing and ranging over a map cost as much as the most that it has held
	if len(r.written) > kept {
		r.written = writtenPages{}
	}
	clear(r.written)
	r.log.dropCopy()
	r.file.conn, r.file.last = nil, lastFrames{}
}

// markByComparing finds the written pages without frames, in the trees that have images of their leaves.
// It drops the other trees, and reports whether any is left.
func (r *Reader) markByComparing(lost error, limit int) (compared bool) {
	clear(r.written)
	for t := range r.watched {
		if t.root != 0 && (!t.keepsLeaves() || t.size-t.imagelessLeaves > limit) {
			r.drop(t)
			t.reason = lost
		}
	}
	buf := r.file.borrow()
	defer r.file.takeBack()
	for number, e := range r.pages.all() {
		compared = true
		// A page with no image counts as written, since even its level may have changed.
		if !r.matchesImage(number, e, buf) {
			r.written[number] = 0
			r.markWritten(e)
		}
	}
	return compared
}

func (r *Reader) matchesImage(number uint32, e *entry, buf []byte) bool {
	old, err := r.images.get(e.image, buf)
	if err != nil {
		return false
	}
	now, err := r.file.peek(number)
	return err == nil && bytes.Equal(old, now)
}

// diffTree returns a table's delta, and adds to the edits what brings its tree up to date.
func (r *Reader) diffTree(t *tree, lost error, limit int) table.Delta {
	reload := table.Delta{Table: t.name, Reload: true}
	if t.root == 0 {
		reload.Reload = t.definition.SQL != ""
		return reload
	}
	exact := t.covered() && (lost == nil || t.whole())
	if t.root == t.definition.Root && r.pages.find(t.root).marks == 0 {
		reload.Reload = !exact
		return reload
	}
	before := r.edits
	d := &r.diff
	*d = diff{Reader: r, tree: t, exact: exact && !t.opaque(), limit: limit, olds: d.olds, news: d.news}
	delta, err := d.run()
	d.olds, d.news, d.ranges = emptied(d.olds), emptied(d.news), nil
	r.file.takeBack()
	if err != nil {
		r.undo(before)
		r.fail(t, err)
		return reload
	}
	t.root = t.definition.Root
	return delta
}

func (d *diff) run() (delta table.Delta, err error) {
	defer sqlite.Recover(&err, "comparing a table") // it calls the user's collations
	t := d.tree
	height, err := d.height(t, t.definition.Root)
	if err != nil {
		return delta, err
	}
	if err := d.walkNew(t.definition.Root, 0, height); err != nil {
		return delta, err
	}
	if err := d.walkOld(t.root, &divider{}, &divider{}); err != nil {
		return delta, err
	}
	if !d.exact {
		return table.Delta{Table: t.name, Reload: true}, nil
	}
	delta = table.Delta{Table: t.name, Ranges: d.ranges, OldRows: t.whole()}
	delta.Changes, err = d.merge(delta.OldRows)
	return delta, err
}

// fail drops a tree. If there was no room for its leaves it goes on without them, and otherwise it is
// left alone for a while, since the cause is likely to last.
func (r *Reader) fail(t *tree, err error) {
	r.drop(t)
	t.reason = err
	switch {
	case isTransient(err), errors.Is(err, errBacklog):
	case errors.Is(err, errNoRoom) && t.keepsLeaves():
		t.wholeIn = 16 * t.backOff()
	default:
		t.attachIn = t.backOff()
	}
}

func (r *Reader) countDown() {
	for t := range r.watched {
		t.attachIn, t.wholeIn = max(t.attachIn-1, 0), max(t.wholeIn-1, 0)
	}
}
