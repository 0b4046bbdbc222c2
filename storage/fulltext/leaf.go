package fulltext

// The format is in the section "FTS5 Data Structures" of SQLite's documentation.

const segmentShift = 37

// isLeaf reports whether a row of the index's table is a leaf of a segment. Its id has the segment's number above
// that many bits, of which the highest six are 0 in a leaf. Pages of tombstones have a number beyond 16 bits.
func isLeaf(id int64) bool {
	segment := id >> segmentShift
	return segment > 0 && segment < 1<<16 && id>>31&63 == 0
}

// leaf reads the rowids that a leaf has terms of, as opposed to deletions of those.
type leaf struct {
	varints
	positions bool // a rowid is followed by a list of those, as it is unless detail=none
	rowids    []Span
}

// rowidsOf reports whether the page is well formed.
func rowidsOf(page string, positions bool) ([]Span, bool) {
	const header = 4
	if len(page) < header {
		return nil, false
	}
	first, footer := int(page[0])<<8|int(page[1]), int(page[2])<<8|int(page[3])
	l := leaf{varints: varints{page, footer, footer > len(page)}, positions: positions}
	var terms []int
	for offset := 0; l.at < len(page) && !l.malformed; {
		offset += l.size()
		terms = append(terms, offset)
	}
	terms = append(terms, footer)
	if first > 0 { // a list goes on from the page before
		l.at = first
		l.documents(terms[0])
	}
	for i, start := range terms[:len(terms)-1] {
		l.at = start
		if i > 0 {
			l.size() // of the start that it shares with the term before
		}
		length := l.size()
		l.at += length
		l.documents(terms[i+1])
	}
	return united(l.rowids), !l.malformed
}

// documents reads a list that ends at an offset, or on a later page. Each rowid but the first counts from the last.
func (l *leaf) documents(end int) {
	var rowid int64
	for l.at < end && !l.malformed {
		rowid += int64(l.next())
		if l.added(min(end, len(l.data))) {
			l.rowids = append(l.rowids, Span{rowid, rowid})
		}
	}
}

// added passes over what follows a rowid, and reports whether the document has the term.
func (l *leaf) added(end int) bool {
	if l.at >= end {
		return true
	}
	if l.positions {
		length := l.size() / 2 // its last bit marks a deletion
		l.at += length
		return length > 0
	}
	marks := 0 // one is a deletion, and two are a deletion and the term
	for ; marks < 2 && l.at < end && l.data[l.at] == 0; marks++ {
		l.at++
	}
	return marks != 1
}
