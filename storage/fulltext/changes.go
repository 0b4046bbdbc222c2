// Package fulltext reads FTS5 tables, and tells from the changes of their shadow tables which documents have changed.
//
// It is not the user's API, and may change in any release. Programs import package ivm.
package fulltext

import (
	"slices"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// Changes finds the documents whose matches or columns may have changed.
//
// A write adds leaves to the index, which mention each document that it adds or deletes. A merge replaces leaves, and
// may leave out what has been deleted. So a document that has changed is mentioned by a leaf that has come or gone.
// What a leaf that has gone mentioned is known if it came lately, as most have. Otherwise any document may have changed.
// Deletions that write no leaf, under secure-delete or contentless_delete, show in the table of sizes.
type Changes struct {
	Table *schema.FullText

	index, rows []table.Delta
	recent      map[int64][]Span // by leaf
	remembered  int              // spans, since recent was last emptied
}

const mostRemembered = 4096

// FeedIndex notes changes to the table that holds the index.
func (c *Changes) FeedIndex(d *table.Delta) { c.index = append(c.index, *d) }

// FeedRows notes changes to a table that has a row for each document, under its rowid.
func (c *Changes) FeedRows(d *table.Delta) { c.rows = append(c.rows, *d) }

// Unfeed forgets the changes that have been noted.
func (c *Changes) Unfeed() { c.index, c.rows = nil, nil }

// Changed returns the documents that the noted changes may concern, and forgets those.
func (c *Changes) Changed() (spans []Span) {
	for _, d := range c.rows {
		for _, r := range d.Ranges {
			spans = append(spans, Span{rowidAt(r.From, All.First), rowidAt(r.To, All.Last)})
		}
		for _, change := range d.Changes {
			rowid := rowidAt(change.Locator, 0)
			spans = append(spans, Span{rowid, rowid})
		}
	}
	for _, d := range c.index {
		if len(d.Ranges) > 0 || c.Table.Sizes == "" && (c.Table.External || c.Table.Content == "") {
			spans = append(spans, All)
		}
		for _, change := range d.Changes {
			if id := rowidAt(change.Locator, 0); isLeaf(id) {
				spans = append(spans, c.changeLeaf(id, change.New)...)
			}
		}
	}
	c.Unfeed()
	return united(spans)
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
