package operators

import (
	"errors"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// Call is one use of an aggregate function.
type Call struct {
	Function expr.Aggregate
	Args     expr.Evals // none for count(*)
	Filter   expr.Test
	Order    expr.Keyer
	Distinct expr.Keyer // of the argument; nil unless DISTINCT
	Weight   *expr.Eval // how many times a row is counted or added; nil for once
	Alike    bool       // values that are equal under Distinct are the same
}

// ErrOverflow is SQLite's error for a sum of integers that does not fit in 64 bits.
var ErrOverflow = errors.New("integer overflow")

func (p *aggregating) call(g *storage.Group, i int, rowKey string, row value.Row, sign int64) {
	call, total := &p.spec.Calls[i], &g.Totals[i]
	if call.Weight != nil {
		sign *= call.Weight.Of(row, p.args).Int()
	}
	switch {
	case !call.Filter.Passes(row, p.args):
	case len(call.Args) == 0:
		total.Count += sign
	case call.Function != call.Function.OverRows():
		addGroup(total, call.Args[0].Of(row, p.args), call.Args[1].Of(row, p.args), sign)
	case call.Function == expr.AggFirst && call.Args[0].Of(row, p.args).IsNull():
	case call.keepsEntries():
		p.callWithEntry(g, i, rowKey, row, sign)
	default:
		p.accumulate(g, i, rowKey, row, sign)
	}
}

func (c *Call) keepsEntries() bool {
	return c.Distinct != nil || c.Function == expr.AggFirst || c.Function == expr.AggConcat || c.Function == expr.AggObject
}

func (p *aggregating) accumulate(g *storage.Group, i int, rowKey string, row value.Row, sign int64) {
	call, total := &p.spec.Calls[i], &g.Totals[i]
	v := call.Args[0].Of(row, p.args)
	if v.IsNull() && call.Function != expr.AggArray {
		return
	}
	total.Count += sign
	switch call.Function {
	case expr.AggCount:
	case expr.AggSum, expr.AggTotal, expr.AggAvg, expr.AggPartial:
		addNumber(total, v, sign)
	case expr.AggArray:
		if len(call.Order) > 0 {
			p.buf = append(call.Order.Append(p.buf[:0], row, p.args), rowKey...)
			rowKey = string(p.buf)
		}
		p.addElement(total, rowKey, v, sign)
	default:
		p.enter(p.entryKey(g, p.itemSlot(i), call.Order, row), rowKey, call.Args, row, sign)
	}
}

func (p *aggregating) addElement(total *storage.Total, key string, v value.Value, sign int64) {
	const elementBytes = 40
	size := elementBytes + entry{key, value.Row{v}}.size()
	total.ItemBytes += sign * int64(size)
	if sign < 0 {
		total.Items.Delete(key)
		return
	}
	total.Items.Set(key, v)
	p.hand.charge(p.node, size)
}

func (p *aggregating) result(g *storage.Group, i int) value.Value {
	total := &g.Totals[i]
	switch function := p.spec.Calls[i].Function.OverRows(); {
	case function == expr.AggPartial:
		return partial(total)
	case function == expr.AggCount:
		return value.Int(total.Count)
	case function <= expr.AggAvg:
		return sumResult(p.node.Graph(), function, total, total.Count)
	case function == expr.AggArray:
		return value.Array(&total.Items)
	case function == expr.AggObject:
		return p.object(g, i)
	case function == expr.AggFirst:
		if row := p.firstEntry(g, i); row != nil {
			return row[0]
		}
		return value.Null
	case total.Count == 0:
		return value.Null
	}
	return p.concat(g, i)
}

func (p *aggregating) concat(g *storage.Group, i int) value.Value {
	var text strings.Builder
	first := true
	for item := range p.items(g, i) {
		if !first {
			text.WriteString(item[1].Text())
		}
		text.WriteString(item[0].Text())
		first = false
	}
	return value.Text(text.String())
}

func (p *aggregating) object(g *storage.Group, i int) value.Value {
	names := &value.Names{List: make([]string, g.Totals[i].Count)}
	result, values := value.NewObject(names)
	at := 0
	for item := range p.items(g, i) {
		names.List[at], _, _ = strings.Cut(item[0].Text(), "\x00") // SQLite reads the name as a C string
		values[at] = item[1]
		at++
	}
	return result
}
