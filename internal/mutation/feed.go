package mutation

import (
	"errors"

	"github.com/freshet-db/freshet/internal/schema"
)

// ErrFollowed is the error of a local write to a table that is a copy of another database's.
var ErrFollowed = errors.New("the table follows a primary database: write to the primary")

// Feed is the targets through which a copy of a table is kept up.
type Feed struct {
	Row Target // every column but virtual ones, with a rowid that has no alias
	Key Target // the columns of the table's locator
}

// FeedOf returns a table's feed.
func FeedOf(t *schema.Table) *Feed {
	feed := &Feed{}
	feed.Row = Target{Table: t.Name, feed: feed}
	feed.Key = feed.Row
	for _, column := range t.Columns {
		if !column.Virtual {
			feed.Row.Columns = append(feed.Row.Columns, column.Name)
		}
	}
	for _, term := range t.Locator() {
		feed.Key.Columns = append(feed.Key.Columns, t.Columns[term.Column].Name)
	}
	return feed
}

// Has reports whether a target is one of the feed's.
func (f *Feed) Has(target *Target) bool { return target.feed == f }
