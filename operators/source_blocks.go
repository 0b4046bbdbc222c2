package operators

import (
	"errors"
	"slices"
	"sort"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/storage/table"
)

// blocks lets partitions skip rows of a whole table in rowid order, although its changes bring no old rows.
//
// Rule:  a block that a change falls in is counted again, and the difference goes to those that have skipped it.
// State: a count for each block, up to the furthest that was skipped. All partitions share them.
// Cost:  SQLite's steps over a block for each that changes.
type blocks struct {
	source   *Source
	spec     BlockSpec
	list     []block
	skippers map[*recalling]*taking
}

// BlockSpec describes how a source counts the rows that it skips.
type BlockSpec struct {
	Rows int // in a block at first; 0 if there are none
	Desc bool
}

// block is the keys after the end of the one before, up to and including its own.
type block struct {
	end, locator string
	rows         int
}

const blockBytes = 72

var errUncounted = errors.New("the rows before an OFFSET could not be counted")

func newBlock(end string, rows int) block {
	rowid, _ := key.Values(end, 1)
	return block{end, string(key.Term{Identity: true}.Append(nil, rowid[0])), rows}
}

// skip passes over as many whole blocks as n rows allow.
func (p *recalling) skip(n int, by *taking) (skipped int, frontier string) {
	b := p.source.recall.blocks
	for i := 0; n > 0; i++ {
		exists := i < len(b.list) || skipped+b.spec.Rows <= n && b.extend()
		if !exists || skipped+b.list[i].rows > n {
			break
		}
		skipped, frontier = skipped+b.list[i].rows, b.list[i].end
	}
	p.floor, p.frontier = frontier, frontier
	b.skippers[p] = by
	p.refresh()
	return skipped, frontier
}

// extend adds a block, and reports whether the table has the rows for one.
func (b *blocks) extend() bool {
	rows, last := b.count(b.start(len(b.list)), "", b.spec.Rows)
	if last == "" || last == key.End {
		return false
	}
	b.replace(len(b.list), len(b.list), newBlock(last, rows))
	return true
}

func (b *blocks) start(i int) string {
	if i == 0 {
		return ""
	}
	return b.list[i-1].end
}

func (b *blocks) count(after, to string, most int) (rows int, last string) {
	return b.source.spec.Reader.(table.Delegate).Skip(table.Range{From: after, After: after != "", To: to}, most)
}

func (b *blocks) replace(from, to int, with ...block) {
	b.list = slices.Replace(b.list, from, to, with...)
	b.source.node.Pin((len(with) - (to - from)) * blockBytes)
}

// find returns the place of the block that has a locator, which may be past the last.
func (b *blocks) find(locator string) int {
	return sort.Search(len(b.list), func(i int) bool {
		return b.list[i].locator == locator || (b.list[i].locator < locator) == b.spec.Desc
	})
}

func (b *blocks) change(changes []table.Change, replaced []table.KeyRange) {
	var touched []int
	for _, c := range changes {
		touched = append(touched, b.find(c.Locator))
	}
	for _, span := range replaced {
		from, to := b.find(span.From), b.find(span.To)
		for i := min(from, to); i <= max(from, to); i++ {
			touched = append(touched, i)
		}
	}
	slices.Sort(touched)
	past := len(b.list)
	for _, i := range slices.Backward(slices.Compact(touched)) { // so that the others keep their places
		if i < past && !b.source.graph.Stopped() {
			b.recount(i)
		}
	}
}

// recount splits a block that has doubled, and drops one that is empty unless a partition starts there.
func (b *blocks) recount(i int) {
	var parts []block
	old, total := b.list[i], 0
	for from := b.start(i); from != old.end; {
		rows, last := b.count(from, old.end+key.End, 2*b.spec.Rows)
		if last == "" {
			if !b.source.graph.Stopped() {
				b.source.graph.Fail(errUncounted)
			}
			return
		}
		from, total = min(last, old.end), total+rows
		parts = append(parts, newBlock(from, rows))
	}
	needed := total > 0
	for p, by := range b.skippers {
		needed = needed || p.floor == old.end
		if p.floor >= old.end && total != old.rows {
			by.recounted(total - old.rows)
		}
	}
	if !needed {
		parts = nil
	}
	b.replace(i, i+1, parts...)
}

func (b *blocks) leave(p *recalling) {
	delete(b.skippers, p)
	if len(b.skippers) == 0 {
		b.replace(0, len(b.list))
	}
}
