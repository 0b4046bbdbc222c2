package operators

import (
	"encoding/binary"
	"strings"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// summarize gives an aggregate its first rows in whichever way suits the table, and reports whether it could.
// Totals need no keys, so the rows are only numbered. One that stands for a group has a key that no other row can.
func (s *Source) summarize() (done bool, err error) {
	if s.spec.Summarizer == nil {
		return false, nil
	}
	return s.spec.Summarizer.Summarize(s.reading.args, func(row value.Row, group bool) bool {
		s.node.Read++
		s.buf = s.buf[:0]
		if group {
			s.buf = append(s.buf, key.End...)
		}
		s.buf = binary.BigEndian.AppendUint64(s.buf, uint64(s.node.Read))
		return !s.graph.Stopped() && s.reading.out.Row(key.Borrow(s.buf), row)
	})
}

// addSubtotals reports whether a row stands for a group, and if so adds the totals that end it. g has counted it as one row.
func addSubtotals(g *storage.Group, rowKey string, row value.Row) bool {
	if !strings.HasPrefix(rowKey, key.End) {
		return false
	}
	subtotals := row[len(row)-1-2*len(g.Totals):]
	g.Rows += subtotals[0].Int() - 1
	for i := range g.Totals {
		g.Totals[i].Count += subtotals[1+2*i].Int()
		addNumber(&g.Totals[i], value.Int(subtotals[2+2*i].Int()), +1)
	}
	return true
}
