package plan

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/sqlc-dev/meyer/ast"
)

// pure are the table-valued functions whose rows depend on their arguments alone.
var pure = []string{"json_each", "json_tree", "jsonb_each", "jsonb_tree"}

// function binds a call of one of those, but for its arguments. They may name any table of the FROM clause.
func (b *binder) function(name string, args []ast.Expr, sc *scope) (*Expand, *source) {
	table := must(b.catalog.builtInTable(name))
	table.Rowid = len(table.Columns)
	table.Columns = append(table.Columns, rowidColumn)
	x := &Expand{Input: &Join{}, Function: name}
	src := b.virtualColumns(table)
	for i, c := range src.columns {
		c.own.JSON = c.name == "value"
		if c.hidden && i != table.Rowid {
			b.unreadable[c.own.ID] = "it reads the hidden column " + c.name + " of " + name
		}
		x.Columns = append(x.Columns, src.columns[i].own)
	}
	sc.unbound = append(sc.unbound, call{x, args})
	return x, src
}

var rowidColumn = schema.Column{Name: "rowid", Affinity: value.IntegerAffinity, NotNull: true, Hidden: true}

// virtualColumns returns the source of a virtual table whose columns have no declared type.
func (b *binder) virtualColumns(table *schema.Table) *source {
	src := &source{name: table.Name, table: table}
	for i, c := range table.Columns {
		traits := expr.Traits{Affinity: value.BlobAffinity, Conforms: true, Collated: expr.Implicit}
		if i == table.Rowid {
			traits = expr.Traits{Affinity: value.IntegerAffinity, Conforms: true}
		}
		e := expr.Ref(b.NewID(), c.Name, traits)
		src.columns = append(src.columns, column{name: c.Name, own: e, merged: e, hidden: c.Hidden})
	}
	return src
}

// call is a table-valued function whose arguments are yet to be bound.
type call struct {
	*Expand
	args []ast.Expr
}

// bindCalls binds the arguments of a join's functions. One that reads other items takes those as its input, so
// that all items of a join can go in any order.
func (b *binder) bindCalls(j *Join, sc *scope) {
	calls := sc.unbound
	sc.unbound = nil
	for _, c := range calls {
		c.Args = b.exprs(c.args, sc)
	}
	b.forget()
	for i, c := range calls {
		for _, later := range calls[i:] {
			if b.Refs(c.Args...).Meets(b.Defines(later.Expand)) {
				unsupported("an argument of its %s names one of that function's own columns, or of a later one's", c.Function)
			}
		}
		b.attach(j, c.Expand)
		b.forget()
	}
}

func (b *binder) attach(j *Join, x *Expand) {
	at := slices.IndexFunc(j.Items, func(item Item) bool { return item.Rel == x })
	reads := func(exprs ...*expr.Expr) func(Item) bool {
		return func(item Item) bool { return item.Rel != x && b.Refs(exprs...).Meets(b.columnsOf(item)) }
	}
	if !slices.ContainsFunc(j.Items, reads(x.Args...)) {
		return
	}
	own := j.Items[at]
	if slices.ContainsFunc(Mentions(own.On...), func(id expr.ID) bool {
		return b.Subqueries[id] != nil && b.Needs(b.Subqueries[id]).Meets(Mentions(x.Columns...))
	}) {
		unsupported("its left join of %s has a subquery or the time in a condition on the items", x.Function)
	}
	x.Left, x.On = own.Left, own.On
	j.Items = slices.Delete(j.Items, at, at+1)
	needed := reads(slices.Concat(x.Args, x.On)...)
	first, end := slices.IndexFunc(j.Items, needed), len(j.Items)
	for !needed(j.Items[end-1]) {
		end--
	}
	if first < end-1 || j.Items[first].Left {
		first = 0
	}
	x.Input = &Join{Items: slices.Clone(j.Items[first:end])}
	j.Items = slices.Insert(slices.Delete(j.Items, first, end), min(first, at), Item{Rel: x, Ordinal: own.Ordinal})
	if b.Free(x.Input).Meets(Mentions(x.Columns...)) {
		unsupported("its %s and a left join read each other", x.Function)
	}
}

// isItem reports whether e is a column of a function in a plain SELECT. SQLite merges that into the query around it, and
// the column keeps its subtype.
func isItem(rel Rel, e *expr.Expr) bool {
	switch rel := rel.(type) {
	case *Join:
		return e.Op == expr.Column && slices.ContainsFunc(rel.Items, func(item Item) bool { return isItem(item.Rel, e) })
	case *Expand:
		return Mentions(rel.Columns...).Has(e.ID) || isItem(rel.Input, e)
	}
	return false
}

// Arguments returns the call of the function, with its arguments as written by some means.
func (x *Expand) Arguments(write func(*expr.Expr) string) string {
	text := ""
	for i, arg := range x.Args {
		if i > 0 {
			text += ", "
		}
		text += write(arg)
	}
	return sqlite.Quote(x.Function) + "(" + text + ")"
}

// askSQLite returns an EXISTS as an expression that SQLite computes, if it looks for something in the JSON of one row
// and reads nothing else. Otherwise it returns nil.
func (r *rewriter) askSQLite(rel Rel) *expr.Expr {
	j, ok := rel.(*Join)
	if !ok || len(j.Items) != 1 {
		return nil
	}
	x, ok := j.Items[0].Rel.(*Expand)
	if !ok || r.areArguments(x.Args) || len(r.Defines(x.Input)) > 0 || len(r.Free(x.Input)) > 0 {
		return nil
	}
	w := expr.SQLWriter{Own: Mentions(x.Columns...)}
	for _, column := range x.Columns {
		w.Names = append(w.Names, column.Name)
	}
	sql := "SELECT EXISTS (SELECT 1 FROM " + x.Arguments(w.Bind)
	if slices.ContainsFunc(j.Where, func(e *expr.Expr) bool { return !w.Accepts(e) }) {
		return nil
	}
	if len(j.Where) > 0 {
		sql += " WHERE " + w.All(j.Where)
	}
	if !r.areArguments(w.Bound[len(x.Args):]) { // the items may lead to another table's rows
		return nil
	}
	e := expr.New(expr.Select, w.Bound...).With(expr.Traits{})
	e.Name = sql + ")"
	return e
}
