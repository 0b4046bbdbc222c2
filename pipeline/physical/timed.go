package physical

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// Timed appends to each row the values of expressions of the time. They and their witnesses read it as Now.
type Timed struct {
	Rows
	Input             Node
	Now               expr.ID
	Values, Witnesses []*expr.Expr

	columns []*expr.Expr // for people
}

func (*Timed) Name() string     { return "Timed" }
func (n *Timed) Inputs() []Node { return []Node{n.Input} }

func (n *Timed) Detail() string {
	texts := make([]string, len(n.Values))
	for i, e := range n.Values {
		texts[i] = e.String() + " as " + n.columns[i].Name
	}
	return strings.Join(texts, ", ")
}

func (n *Timed) write(f *expr.Fingerprint) {
	f.IDs([]expr.ID{n.Now})
	f.Exprs(n.Values...)
}

// timed appends to a stream's rows the expressions of the time in exprs that they do not have yet.
func (b *builder) timed(s stream, args []expr.ID, exprs []*expr.Expr) stream {
	n := &Timed{}
	for _, e := range exprs {
		e.Any(func(e *expr.Expr) bool {
			if b.Timed(e) != nil && !slices.Contains(s.layout(), e.ID) && !plan.Mentions(n.columns...).Has(e.ID) {
				n.columns = append(n.columns, e)
			}
			return false
		})
	}
	if len(n.columns) == 0 {
		return s
	}
	for _, column := range n.columns {
		sub := b.Timed(column)
		guarded := func(e *expr.Expr) *expr.Expr {
			if sub.Guard == nil {
				return e
			}
			return expr.New(expr.Case, sub.Guard, e, null)
		}
		n.Values = append(n.Values, guarded(sub.Output))
		n.Witnesses = append(n.Witnesses, mapped(b.Time().Witnesses(sub.Output), guarded)...)
	}
	s = b.subqueries(s, args, n.Values...)
	n.Input, n.Now = s.node, b.Time().Now
	s.node = b.add(n, args, slices.Concat(s.layout(), mapped(n.columns, func(e *expr.Expr) expr.ID { return e.ID })))
	return s
}

// asDeadline returns the comparison of some columns with the time that a condition stands for.
func (b *builder) asDeadline(e *expr.Expr, own expr.Set) (comparison, bool) {
	if c := b.Deadline(e); c != nil {
		return asComparison(c, own)
	}
	return comparison{}, false
}

// isLooseBound reports whether a condition bounds the term of a deadline by a value of the outer row.
func (b *builder) isLooseBound(e, deadline *expr.Expr, own expr.Set) bool {
	loose, ok := asComparison(e, own)
	exact, timed := b.asDeadline(deadline, own)
	return ok && timed && loose.op == exact.op && sameTerm(loose.term(), exact.term()) && !plan.Mentions(loose.other).Within(b.paramIDs())
}

// While is the rows of a lazy input up to the first that fails a condition.
type While struct {
	Rows
	Input     Node
	Condition *expr.Expr

	rows float64 // that are expected to pass
}

func (*While) Name() string                { return "While" }
func (n *While) Inputs() []Node            { return []Node{n.Input} }
func (n *While) Detail() string            { return n.Condition.String() }
func (n *While) write(f *expr.Fingerprint) { f.Exprs(n.Condition) }

// while cuts a lazy stream short, after about so many rows.
func (b *builder) while(s stream, args []expr.ID, condition *expr.Expr, rows float64) stream {
	s = b.subqueries(s, args, condition)
	s.node = b.add(&While{Input: s.node, Condition: condition, rows: rows}, args, s.layout())
	s.lazy, s.wanted = false, 0
	return s
}
