package operators

import (
	"iter"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// An entry's key is its group's, a slot, some terms, and its row's key. Each call has the slot of its
// number, the next is Pick's, and then come the calls' items.

func (p *aggregating) itemSlot(call int) int { return len(p.spec.Calls) + 1 + call }

// entryKey returns the start of the keys of a slot's entries that have a row's terms. It is borrowed.
func (p *aggregating) entryKey(g *storage.Group, slot int, terms expr.Keyer, row value.Row) string {
	p.buf = terms.Append(append(append(p.buf[:0], g.Key...), byte(slot>>8), byte(slot)), row, p.args)
	return key.Borrow(p.buf)
}

// placeOf is entryKey for the first entry that a call, or Pick, touches for a row.
func (p *aggregating) placeOf(g *storage.Group, i int, row value.Row) string {
	if i == len(p.spec.Calls) {
		return p.entryKey(g, i, p.spec.Pick, row)
	}
	switch call := &p.spec.Calls[i]; {
	case call.Function == expr.AggFirst:
		return p.entryKey(g, i, call.Order, row)
	case call.Distinct != nil:
		return p.entryKey(g, i, call.Distinct, row)
	default:
		return p.entryKey(g, p.itemSlot(i), call.Order, row)
	}
}

// callWithEntry gives a row to a call that keeps entries, or to Pick.
func (p *aggregating) callWithEntry(g *storage.Group, i int, rowKey string, row value.Row, sign int64) {
	place := p.placeOf(g, i, row)
	if p.reading && p.store.OnDisk() {
		p.laterCalls.add(&p.stateful, place+rowKey, withNumbers(row, i, len(g.Key), len(place)))
	} else {
		p.callAt(g, i, place, rowKey, row, sign)
	}
}

func (p *aggregating) resumeCall(key string, row value.Row) {
	row, numbers := row[:len(row)-3], row[len(row)-3:]
	i, groupEnd, placeEnd := numbers[0].Int(), numbers[1].Int(), numbers[2].Int()
	p.callAt(p.hand.find(key[:groupEnd]), int(i), key[:placeEnd], key[placeEnd:], row, +1)
}

// callAt takes a place that may be borrowed.
func (p *aggregating) callAt(g *storage.Group, i int, place, rowKey string, row value.Row, sign int64) {
	if i == len(p.spec.Calls) {
		p.enter(place, rowKey, p.spec.Carried, row, sign)
		return
	}
	switch call := &p.spec.Calls[i]; {
	case call.Function == expr.AggFirst:
		p.enter(place, rowKey, call.Args, row, sign)
	case call.Distinct == nil:
		p.accumulate(g, i, rowKey, row, sign)
	case call.Function == expr.AggCount || call.Alike && call.Function < expr.AggFirst:
		if p.countValue(strings.Clone(place), sign) {
			p.accumulate(g, i, rowKey, row, sign)
		}
	default:
		p.callFirstOfValue(g, i, strings.Clone(place), rowKey, row, sign)
	}
}

func (p *aggregating) enter(place, rowKey string, content expr.Evals, row value.Row, sign int64) {
	if sign > 0 {
		p.entries.set(&p.stateful, place+rowKey, content.Of(row, p.args))
	} else {
		p.entries.remove(&p.stateful, place+rowKey)
	}
}

var once = value.Row{value.Int(1)}

// countValue counts the rows that have a value, and reports whether this is the first to come or the last to go.
func (p *aggregating) countValue(place string, sign int64) bool {
	var held value.Row // one lookup serves a value that has one row
	if sign > 0 {
		held = p.entries.set(&p.stateful, place, once)
	} else {
		held = p.entries.remove(&p.stateful, place)
	}
	if held == nil {
		return true
	}
	rows := held[0].Int() + sign
	if rows > 0 {
		p.entries.set(&p.stateful, place, value.Row{value.Int(rows)})
	}
	return rows == 0
}

// callFirstOfValue takes only the first row of those that share a value, as SQLite does.
func (p *aggregating) callFirstOfValue(g *storage.Group, i int, place, rowKey string, row value.Row, sign int64) {
	was, wasRow := p.entries.seek(&p.stateful, place)
	if sign > 0 {
		p.entries.set(&p.stateful, place+rowKey, row)
	} else {
		p.entries.remove(&p.stateful, place+rowKey)
	}
	if is, isRow := p.entries.seek(&p.stateful, place); is != was {
		if wasRow != nil {
			p.accumulate(g, i, was[len(place):], wasRow, -1)
		}
		if isRow != nil {
			p.accumulate(g, i, is[len(place):], isRow, +1)
		}
	}
}

func (p *aggregating) firstEntry(g *storage.Group, slot int) value.Row {
	_, row := p.entries.seek(&p.stateful, p.entryKey(g, slot, nil, nil))
	return row
}

// items yields the arguments that a call has taken, in its order.
func (p *aggregating) items(g *storage.Group, call int) iter.Seq[value.Row] {
	return func(yield func(value.Row) bool) {
		prefix := p.entryKey(g, p.itemSlot(call), nil, nil)
		for key, item := range p.entries.from(&p.stateful, prefix) {
			if !strings.HasPrefix(key, prefix) || !yield(item) {
				return
			}
		}
	}
}
