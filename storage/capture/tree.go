package capture

// tree is a watched table, and the state of its b-tree in the shadow.
type tree struct {
	id   uint32 // its place in shadow.trees
	name string // as declared, once that is known
	want Want

	defined    bool       // the next two are up to date
	definition definition // zero if there is no such table
	layout     *layout    // nil if it is not an ordinary table

	root uint32 // in the shadow; 0 if the tree is not there
	census
	needed   int  // the layout's, when overflow pages were last chosen
	cutShort bool // some record has overflow pages that were left out, as they hold nothing wanted
	scan     bool // every leaf is to be read, so that the owner of any overflow page is known

	reason   error // why it was last reloaded, or cannot be covered
	failures int
	// Reads that find a commit, until there is another attempt to attach it, or to make it whole.
	attachIn, wholeIn int
}

// census counts a tree's pages in the shadow.
type census struct {
	size            int
	unreadInterior  int
	unreadLeaves    int
	imagelessLeaves int
}

func (c *census) count(e *entry, n int) {
	c.size += n
	switch {
	case e.level == overflowLevel:
	case e.level > 0 && !e.read:
		c.unreadInterior += n
	case e.level == 0 && !e.read:
		c.unreadLeaves += n
	}
	if e.level == 0 && e.image == 0 {
		c.imagelessLeaves += n
	}
}

// covered reports whether all the tree's pages are known by number.
func (t *tree) covered() bool { return t.root != 0 && t.unreadInterior == 0 }

// opaque reports whether only the pages are followed, and not the rows.
func (t *tree) opaque() bool { return t.layout != nil && t.layout.opaque != nil }

// keepsLeaves reports whether the tree is whole, or on its way there.
func (t *tree) keepsLeaves() bool {
	return t.want.Whole && t.wholeIn == 0 && !t.opaque() && (t.layout == nil || t.layout.fetcher == nil)
}

func (t *tree) whole() bool { return t.covered() && t.keepsLeaves() && t.imagelessLeaves == 0 }

// smallTree is the number of pages up to which reading every leaf is cheaper than one needless reload.
const smallTree = 64

func (t *tree) readsLeaves() bool { return t.scan || t.size <= smallTree }

// lacks reports whether attaching has yet to read a page.
func (t *tree) lacks(e *entry) bool {
	switch {
	case e.level > 0:
		return e.level != overflowLevel && !e.read
	case t.keepsLeaves():
		return e.image == 0
	}
	return !e.read && t.readsLeaves()
}

func (t *tree) lacksLeaves() bool {
	return t.keepsLeaves() && t.imagelessLeaves > 0 || t.readsLeaves() && t.unreadLeaves > 0
}

// backOff returns the number of commits to sit out after one more failure.
func (t *tree) backOff() int {
	t.failures++
	return 1 << min(t.failures-1, 10)
}
