// Package fulltext reads FTS5 tables, and tells from the changes of their shadow tables which documents have changed.
//
// It is not the user's API, and may change in any release. Programs import package ivm.
package fulltext

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// Changes finds the documents whose matches or columns may have changed.
//
// A document that is written has its terms in leaves that are new, and one that is deleted loses its row of sizes. A merge
// makes new leaves of old documents too, which are then tested needlessly. A rebuild may give a leaf the very bytes that
// it had, and only drop the later ones that overrode it. So the documents of a leaf that has gone count as well. They
// are known if it came lately, as most have. Otherwise any document may have changed.
type Changes struct {
	Table *schema.FullText

	index, sizes, content []table.Delta
	doubted               bool       // any document may have changed
	structure             *structure // nil if it is not known
	newest                int64      // no document has had a greater rowid
	// appended is a leaf that has all documents past the rowid appendedAfter, if the last changes were just that.
	appended      string
	appendedAfter int64
	recent        map[int64][]Span // by leaf
	remembered    int              // spans, since recent was last emptied
}

const mostRemembered = 4096

// Feed notes changes to one of the tables behind the index.
func (c *Changes) Feed(d *table.Delta) {
	switch d.Table {
	case c.Table.Index:
		c.index = append(c.index, *d)
	case c.Table.Sizes:
		c.sizes = append(c.sizes, *d)
	default:
		c.content = append(c.content, *d)
	}
}

// Doubt notes that one of the tables has changed in some way.
func (c *Changes) Doubt() { c.doubted = true }

// Unfeed forgets the changes that have been noted.
func (c *Changes) Unfeed() { c.index, c.sizes, c.content = nil, nil, nil }

// Changed returns the documents that the noted changes may concern, in ascending order, and rowids that no document
// has any more. It forgets the changes.
func (c *Changes) Changed() (changed, gone []Span) {
	for _, d := range c.content {
		changed = append(changed, spansOf(d, func(value.Row) bool { return false })...)
	}
	for _, d := range c.sizes {
		gone = append(gone, spansOf(d, hasTokens)...)
	}
	c.appended, c.appendedAfter = "", c.newest
	for _, d := range c.index {
		changed = append(changed, c.changeIndex(d)...)
	}
	if c.doubted {
		c.structure, c.recent, changed = nil, nil, append(changed, All)
	}
	changed = united(changed)
	if len(changed) > 0 {
		c.newest = max(c.newest, changed[len(changed)-1].Last)
	}
	if c.newest == All.Last && c.Table.Sizes != "" {
		c.structure = nil // so that it is looked up again
	}
	if c.doubted || len(c.index) > 1 {
		c.appended = ""
	}
	c.doubted = false
	c.Unfeed()
	return changed, gone
}

// changeIndex goes by the structure where it can, since a replaced range has the leaves that have stayed as well.
func (c *Changes) changeIndex(d table.Delta) (changed []Span) {
	before := c.structure
	for _, change := range d.Changes {
		if rowidAt(change.Locator, 0) == structureID && change.New != nil {
			c.structure = structureOf(change.New[1].Text())
		}
	}
	added, onlyAdded := c.structure.addedSince(before)
	if len(d.Ranges) > 0 && !onlyAdded || c.Table.Sizes == "" && (c.Table.External || c.Table.Content == "") {
		c.doubted = true
		return nil
	}
	for _, change := range d.Changes {
		id := rowidAt(change.Locator, 0)
		isNew := slices.ContainsFunc(added, func(s segment) bool { return s.number == uint64(id>>segmentShift) })
		if !isLeaf(id) || len(d.Ranges) > 0 && !isNew {
			continue
		}
		changed = append(changed, c.changeLeaf(id, change.New)...)
		if onlyAdded && isNew && len(added) == 1 && added[0].lastLeaf == 1 && change.New != nil {
			c.appended = change.New[1].Text()
		}
	}
	return changed
}

// hasTokens takes a row of sizes, which has a varint for each column.
func hasTokens(sizes value.Row) bool {
	return sizes != nil && strings.Trim(sizes[1].Text(), "\x00") != ""
}

// spansOf returns the rowids that a delta concerns, but for those whose new rows are spared.
func spansOf(d table.Delta, spared func(value.Row) bool) (spans []Span) {
	var holes []int64
	for _, change := range d.Changes {
		if rowid := rowidAt(change.Locator, 0); spared(change.New) {
			holes = append(holes, rowid)
		} else {
			spans = append(spans, Span{rowid, rowid})
		}
	}
	slices.Sort(holes)
	for _, r := range d.Ranges {
		rest := Span{rowidAt(r.From, All.First), rowidAt(r.To, All.Last)}
		if locator(rest.First) < r.From {
			rest = rest.After(rest.First)
		}
		if locator(rest.Last) >= r.To {
			rest = rest.Before(rest.Last)
		}
		at, _ := slices.BinarySearch(holes, rest.First)
		for ; at < len(holes) && holes[at] <= rest.Last; at++ {
			spans, rest = append(spans, rest.Before(holes[at])), rest.After(holes[at])
		}
		spans = append(spans, rest)
	}
	return slices.DeleteFunc(spans, Span.Empty)
}

func locator(rowid int64) string {
	return string(key.Term{Identity: true}.Append(nil, value.Int(rowid)))
}

// rowidAt returns the rowid of a locator, or otherwise if that is the open end of a range.
func rowidAt(locator string, otherwise int64) int64 {
	if locator == "" || locator >= key.End {
		return otherwise
	}
	rowid, _ := key.Values(locator, 1)
	return rowid[0].Int()
}

func (c *Changes) changeLeaf(id int64, row value.Row) []Span {
	before, known := c.recent[id]
	delete(c.recent, id)
	if row == nil && known {
		return before
	}
	if row == nil {
		return []Span{All}
	}
	after, ok := rowidsOf(row[1].Text(), c.Table.Positions)
	if !ok {
		return []Span{All}
	}
	c.remembered += len(after) + 1
	if c.recent == nil || c.remembered > mostRemembered {
		c.recent, c.remembered = map[int64][]Span{}, len(after)
	}
	c.recent[id] = slices.Clone(after)
	return append(after, before...)
}
