package plan

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// Nullable reports whether e can be NULL in a row of rel. If in doubt, it can.
func (p *Plan) Nullable(rel Rel, e *expr.Expr) bool {
	return assumption{Plan: p, notNull: p.notNullIn(rel)}.outcomes(e)&givesNull != 0
}

// RejectsNulls reports whether a condition cannot be true while all of the columns are NULL. If in doubt, it can.
func (p *Plan) RejectsNulls(condition *expr.Expr, columns expr.Set) bool {
	return assumption{Plan: p, null: columns}.fails(condition)
}

// notNullIn returns the columns that are NULL in no row of a relation.
func (p *Plan) notNullIn(rel Rel) expr.Set {
	set, ok := p.notNull[rel]
	if !ok {
		set = expr.SetOf(p.listNotNull(rel)...)
		p.notNull[rel] = set
	}
	return set
}

func (p *Plan) listNotNull(rel Rel) (ids []expr.ID) {
	switch rel := rel.(type) {
	case *Scan:
		for i, column := range rel.Table.Columns {
			if column.NotNull {
				ids = append(ids, rel.Columns[i].ID)
			}
		}
	case *Values:
		for i, id := range rel.Columns {
			if !slices.ContainsFunc(rel.Rows, func(row []*expr.Expr) bool { return assumption{Plan: p}.nullable(row[i]) }) {
				ids = append(ids, id)
			}
		}
	case *Join:
		return slices.Concat(p.notNullInItems(rel), p.required(rel.Where))
	case *Aggregate:
		return p.notNullInGroups(rel)
	case *Order:
		return p.notNullIn(rel.Input)
	case *Limit:
		return p.notNullIn(rel.Input)
	case *Expand:
		return p.notNullIn(rel.Input)
	case *Search:
		return []expr.ID{rel.Rowid.ID}
	case *Window:
		return p.notNullIn(rel.Input)
	case *Union:
		for i, id := range rel.Columns {
			if !slices.ContainsFunc(rel.Inputs, func(q Query) bool { return p.Nullable(q.Rel, q.Outputs[i]) }) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func (p *Plan) notNullInItems(j *Join) expr.Set {
	var ids []expr.ID
	for _, item := range j.Items {
		if !item.Left {
			ids = append(ids, p.notNullIn(item.Rel)...)
		}
	}
	return expr.SetOf(ids...)
}

func (p *Plan) notNullInGroups(a *Aggregate) (ids []expr.ID) {
	grouped := len(a.Keys) > 0 // or else there is a row even for no input
	if grouped {
		ids = slices.Clone(p.notNullIn(a.Input))
	}
	for i, key := range a.Keys {
		if !p.Nullable(a.Input, key.Expr) {
			ids = append(ids, a.Columns[i])
		}
	}
	for _, c := range a.Calls {
		if c.Function == expr.AggCount || c.Function == expr.AggFirst && grouped && len(c.Filter) == 0 && !p.Nullable(a.Input, c.Args[0]) {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// required returns the columns that are not NULL where the conditions hold.
func (p *Plan) required(conditions []*expr.Expr) expr.Set {
	const mostColumns = 16 // each costs a walk of the condition
	var ids []expr.ID
	for _, e := range conditions {
		columns := slices.DeleteFunc(p.Refs(e), func(id expr.ID) bool { return int(id) < p.Params })
		for _, id := range columns[:min(len(columns), mostColumns)] {
			if p.RejectsNulls(e, expr.Set{id}) {
				ids = append(ids, id)
			}
		}
	}
	return expr.SetOf(ids...)
}

// outcomes is a set of what an expression may give. Any value but NULL is true or false.
type outcomes uint8

const (
	givesNull outcomes = 1 << iota
	givesFalse
	givesTrue
	givesValue    = givesFalse | givesTrue
	givesAnything = givesNull | givesValue
)

func (o outcomes) not() outcomes { return o&givesNull | o&givesFalse<<1 | o&givesTrue>>1 }

func (o outcomes) and(other outcomes) outcomes {
	both := (o|other)&givesFalse | o&other&givesTrue
	if o != givesFalse && other != givesFalse {
		both |= (o | other) & givesNull
	}
	return both
}

// assumption is what is known of the NULLs in a row.
type assumption struct {
	*Plan
	null, notNull expr.Set
	depth         int // of subqueries
}

func (a assumption) fails(e *expr.Expr) bool    { return a.outcomes(e)&givesTrue == 0 }
func (a assumption) nullable(e *expr.Expr) bool { return a.outcomes(e)&givesNull != 0 }

func (a assumption) outcomes(e *expr.Expr) outcomes {
	switch e.Op {
	case expr.Const:
		return constantOutcome(e)
	case expr.Column:
		return a.column(e.ID)
	case expr.Not:
		return a.outcomes(e.Args[0]).not()
	case expr.And:
		return a.outcomes(e.Args[0]).and(a.outcomes(e.Args[1]))
	case expr.Or:
		return a.outcomes(e.Args[0]).not().and(a.outcomes(e.Args[1]).not()).not()
	case expr.Truth:
		o := a.outcomes(e.Args[0])
		return o&givesValue | o&givesNull<<1
	case expr.Is:
		return a.same(e.Args[0], e.Args[1])
	case expr.IsNot:
		return a.same(e.Args[0], e.Args[1]).not()
	case expr.Case:
		return a.choice(e.Args)
	case expr.Coalesce:
		all := givesNull
		for i := 0; i < len(e.Args) && all&givesNull != 0; i++ {
			all = all&givesValue | a.outcomes(e.Args[i])
		}
		return all
	case expr.NullIf:
		return a.outcomes(e.Args[0]) | givesNull
	case expr.Object, expr.Select:
		return givesValue
	case expr.Member: // an empty list lacks even NULL
		if a.outcomes(e.Args[0]) == givesNull {
			return givesNull | givesFalse
		}
		return givesAnything
	case expr.Eq, expr.Ne, expr.Lt, expr.Le, expr.Gt, expr.Ge:
		if x, y := a.constant(e.Args[0]), a.constant(e.Args[1]); x != nil && y != nil {
			return constantOutcome(expr.Constant(expr.Compiler{}.Eval(withArgs(e, []*expr.Expr{x, y})).Of(nil, nil)))
		}
	case expr.Builtin, expr.Call:
		if !a.isBuiltIn(e, strictFunctions) {
			return givesAnything
		}
		if e.Name == "like" || e.Name == "glob" {
			return a.strict(e) | a.blobMatch(e)
		}
	default:
	}
	return a.strict(e)
}

// constant returns the constant that e is, as coalesce(x, 0) is where x is NULL, or nil.
func (a assumption) constant(e *expr.Expr) *expr.Expr {
	for e.Op == expr.Coalesce {
		at := slices.IndexFunc(e.Args, func(arg *expr.Expr) bool { return a.outcomes(arg) != givesNull })
		e = e.Args[max(at, 0)]
	}
	if e.Op != expr.Const {
		return nil
	}
	return e
}

func constantOutcome(e *expr.Expr) outcomes {
	switch {
	case e.Value.IsNull():
		return givesNull
	case e.Value.True():
		return givesTrue
	}
	return givesFalse
}

// strictFunctions give NULL if any argument is NULL.
var strictFunctions = []string{
	"->", "->>", "abs", "date", "datetime", "glob", "instr", "json_extract", "julianday", "length", "like", "lower", "ltrim",
	"round", "rtrim", "strftime", "substr", "substring", "time", "trim", "unixepoch", "upper",
}

// isBuiltIn reports whether e calls one of the named functions, and not a user's own of that name.
func (p *Plan) isBuiltIn(e *expr.Expr, names []string) bool {
	return slices.Contains(names, e.Name) && p.catalog.BuiltIn(e.Name, len(e.Args))
}

// strict is for an operation that gives NULL if an operand is NULL. The list of an IN only may.
func (a assumption) strict(e *expr.Expr) outcomes {
	all := givesValue
	for i, arg := range e.Args {
		o := a.outcomes(arg)
		if o == givesNull && (i == 0 || e.Op != expr.In && e.Name != "json_extract") {
			return givesNull
		}
		all |= o
	}
	// Infinity less infinity is NULL, and so is what many functions make of bad input.
	if e.Op >= expr.Add && e.Op <= expr.Mod || e.Op >= expr.Element && e.Name != "lower" && e.Name != "upper" {
		return givesAnything
	}
	return all
}

// blobMatch is what LIKE or GLOB gives if an operand is a blob, whatever the other is.
func (a assumption) blobMatch(e *expr.Expr) outcomes {
	for _, arg := range e.Args {
		if arg.Op == expr.Const && arg.Value.Kind() == value.KindBlob || arg.Op == expr.Column && !a.null.Has(arg.ID) || len(arg.Args) > 0 {
			return givesFalse
		}
	}
	return 0
}

func (a assumption) same(x, y *expr.Expr) outcomes {
	switch left, right := a.outcomes(x), a.outcomes(y); {
	case left|right == givesNull:
		return givesTrue
	case left&right == 0 && (left == givesNull || right == givesNull):
		return givesFalse
	}
	return givesValue
}

func (a assumption) choice(args []*expr.Expr) (all outcomes) {
	for ; len(args) > 1; args = args[2:] {
		condition := a.outcomes(args[0])
		if condition&givesTrue != 0 {
			all |= a.outcomes(args[1])
		}
		if condition == givesTrue {
			return all
		}
	}
	return all | a.outcomes(args[0])
}

func (a assumption) column(id expr.ID) outcomes {
	const deepest = 3 // subqueries share their relations, so a walk of them all can take exponential time
	sub := a.Subqueries[id]
	switch {
	case a.null.Has(id):
		return givesNull
	case a.notNull.Has(id):
		return givesValue
	case sub == nil:
		return givesAnything
	case sub.Rel == Rel(a.clock) && sub.Output != nil && sub.Guard == nil:
		return a.outcomes(sub.Output)
	}
	a.depth++
	switch empty := a.depth <= deepest && a.empty(sub.Rel); {
	case sub.Output == nil && empty:
		return givesFalse
	case sub.Output == nil:
		return givesValue
	case empty:
		return givesNull
	}
	return givesAnything
}

// empty reports whether a relation is sure to have no row.
func (a assumption) empty(rel Rel) bool {
	switch rel := rel.(type) {
	case *Join:
		return slices.ContainsFunc(rel.Where, a.fails) ||
			slices.ContainsFunc(rel.Items, func(item Item) bool { return !item.Left && a.empty(item.Rel) })
	case *Aggregate:
		return len(rel.Keys) > 0 && a.empty(rel.Input)
	case *Order:
		return a.empty(rel.Input)
	case *Limit:
		return a.empty(rel.Input)
	}
	return false
}
