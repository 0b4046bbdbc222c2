package capture

import (
	"database/sql/driver"
	"path/filepath"
	"slices"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Position is a place in the WAL. [sqlite.Conn.LivePosition] gives that of the last commit.
type Position = sqlite.WALPosition

// ErrCannotFollow means that a connection has no WAL, or has an index of it that writers do not share.
// Commits can then be neither counted nor read, so the caller has to rerun its queries.
var ErrCannotFollow = sqlite.ErrNoSharedWAL

// Reader turns the commits to one file into changes of the watched tables.
//
// One goroutine may use it at a time, with any connection to the file. Some connection must stay open
// from one Read to the next, since SQLite's count of commits lasts no longer. Close the Reader before
// the last of them, which on Windows could not otherwise delete the WAL.
type Reader struct {
	shadow
	collations map[string]*value.Collation
	byName     map[string]*tree      // in lower case
	catalog    map[string]definition // likewise

	log      logFile
	file     snapshot
	position Position
	state    state
	lastConn driver.Conn

	todo       []uint32 // pages that Attach is about to read, last first
	scanBudget int      // pages that the last Read spent on the owners of overflow pages, if that was not enough

	// These last for one step, and are here to be reused.
	written     writtenPages
	framesKnown bool // written comes from the WAL, and not from comparing pages
	mostChanges int
	diff        diff
	cursors     [2]cursor
}

// state says how the shadow relates to the position.
type state uint8

const (
	unstarted state = iota // there is no shadow
	adrift                 // the shadow is of some earlier state of the file
	following              // the shadow is of the file at the position
)

// Want says what is needed of a table.
type Want struct {
	// Columns are places in the table's [schema.Table.Columns]. Nil means all but the VIRTUAL ones.
	Columns []int
	// Stored asks for all but the VIRTUAL ones, besides.
	Stored bool
	// Whole asks for old rows, at the price of a copy of the table. It has no effect beside a VIRTUAL column.
	Whole bool
}

// NewReader returns a Reader of the database at a path. The collations are the user's, by their names in
// upper case. Nothing is opened until the first Read.
func NewReader(path string, collations map[string]*value.Collation) (*Reader, error) {
	path, err := filepath.EvalSymlinks(path) // as SQLite does, to name the WAL
	if err != nil {
		return nil, err
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return &Reader{
		shadow:     shadow{trees: []*tree{nil}, images: images{create: createScratch}, cache: map[uint32]uint64{}},
		collations: value.Collations(collations),
		byName:     map[string]*tree{},
		log:        logFile{path: path + "-wal"},
		written:    writtenPages{},
	}, nil
}

// Close frees the shadow and the descriptors.
func (r *Reader) Close() {
	r.forget()
	r.log.close()
}

// Rest closes the descriptor of the WAL until the next Read.
func (r *Reader) Rest() { r.log.close() }

// forget empties the shadow, and keeps only what is wanted.
func (r *Reader) forget() {
	for t := range r.watched {
		*t = tree{id: t.id, name: t.name, want: t.want}
	}
	r.images.reset(int(r.file.Usable))
	r.shadow = shadow{trees: r.trees, images: r.images, cache: map[uint32]uint64{}}
	r.state, r.todo = unstarted, nil
}

// Watch has a table's changes reported, or changes what is wanted of it. It reads nothing: see Attach.
//
// A table stays covered, unless a further column is wanted that lies on overflow pages which were left out.
func (r *Reader) Watch(name string, want Want) {
	t := r.byName[value.Lower(name)]
	if t == nil {
		gap := slices.Index(r.trees[1:], nil) + 1
		if gap == 0 {
			gap = len(r.trees)
			r.trees = append(r.trees, nil)
		}
		t = &tree{id: uint32(gap), name: name}
		r.trees[gap], r.byName[value.Lower(name)] = t, t
	}
	keptLeaves := t.keepsLeaves()
	t.want = want
	t.want.Columns = slices.Clone(want.Columns)
	if t.layout != nil {
		r.applyWant(t)
	}
	if keptLeaves && !t.keepsLeaves() {
		r.evictLeaves(t)
	}
}

// Unwatch frees what is kept for a table.
func (r *Reader) Unwatch(name string) {
	if t := r.byName[value.Lower(name)]; t != nil {
		large := t.size > chunkSize
		r.drop(t)
		if large {
			r.pages.shrink()
		}
		r.trees[t.id] = nil
		delete(r.byName, value.Lower(name))
	}
}

// watched yields the trees.
func (r *Reader) watched(yield func(*tree) bool) {
	for _, t := range r.trees {
		if t != nil && !yield(t) {
			return
		}
	}
}

// Covers reports whether the next Read can give a table's changes as rows, and whether with the old rows.
// That Read may still find a reason to reload the table.
func (r *Reader) Covers(name string) (covered, whole bool) {
	t := r.byName[value.Lower(name)]
	if t == nil || r.state != following {
		return false, false
	}
	return t.covered() && !t.opaque(), t.whole()
}

// Reason returns why a table was last reloaded or cannot be covered, or nil.
func (r *Reader) Reason(name string) error {
	t := r.byName[value.Lower(name)]
	switch {
	case t == nil:
		return nil
	case t.opaque():
		return t.layout.opaque
	}
	return t.reason
}

// Position returns that of the last Read.
func (r *Reader) Position() Position { return r.position }

// Changed reports whether there may have been a commit since the last Read. It needs no transaction,
// takes no lock and makes no system call. It is always true where the WAL cannot be followed.
func (r *Reader) Changed(conn *sqlite.Conn) bool {
	live, err := conn.LivePosition()
	return err != nil || r.state != following || committed(r.position, live)
}

// committed reports whether two positions have a commit between them. A reset alone is none.
func committed(from, to Position) bool {
	return from != to && (from.Commits != to.Commits || to.Frames != 0)
}
