package plan

import (
	"errors"
	"slices"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// Views and common tables are expanded where they are used, so a short text can make a vast plan.
const (
	maxRelations = 2000
	maxExprSize  = 200_000
)

type binder struct {
	*Plan
	text               string // of the statement or the view being bound
	firstWith          int    // where in text the first WITH is; 0 in a view
	lifted             map[*ast.Literal]expr.ID
	bound              map[ast.Expr]*expr.Expr // what each expression came to, the last time that it was bound
	lists              []bool                  // by parameter; may be nil
	searched           map[expr.ID]searchColumn
	unreadable         map[expr.ID]string    // the hidden columns that only SQLite can make sense of, and why
	optionals          map[Rel]bool          // the nullable sides of outer joins
	times              map[string]*expr.Expr // what stands for each expression of the time, by its spelling
	relations, ordinal int
	unchecked          bool // SQLite has not seen the statement yet, so none of its functions may run
	forTypes           bool // the plan will not be run, so it may rank matches, and order or limit a recursion
}

// Bind resolves the statement. The lifted constants become parameters after the statement's own, and
// nested is that of its Reads. The error is an *Unsupported if the statement can only be rerun.
func (s *Statement) Bind(catalog *Catalog, lifted []Constant, nested []bool) (*Plan, error) {
	return s.bind(catalog, lifted, nested, false)
}

func (s *Statement) bind(catalog *Catalog, lifted []Constant, nested []bool, forTypes bool) (*Plan, error) {
	params := len(s.Params) + len(lifted)
	p := (&Plan{SQL: s.SQL, Params: params, catalog: catalog, nextID: expr.ID(params), Subqueries: map[expr.ID]*Subquery{}}).Scratch()
	b := &binder{
		Plan: p, text: s.SQL, firstWith: s.firstWith, unchecked: s.Columns == nil, forTypes: forTypes,
		lifted: map[*ast.Literal]expr.ID{}, bound: map[ast.Expr]*expr.Expr{}, lists: s.lists,
		searched: map[expr.ID]searchColumn{}, unreadable: map[expr.ID]string{}, optionals: map[Rel]bool{}, times: map[string]*expr.Expr{},
	}
	for i, constant := range lifted {
		b.lifted[constant.literal] = expr.ID(len(s.Params) + i)
	}
	err := Try(func() {
		p.Query = b.query(s.tree, &scope{}).Query
		if len(p.Outputs) != len(s.Columns) {
			unsupported("its * cannot be expanded")
		}
		for i, output := range p.Outputs {
			p.Outputs[i] = expr.AsResult(output, nested[i])
		}
		if !b.unchecked && !forTypes {
			p.rewrite()
		}
	})
	if errors.Is(err, ErrPanic) { // SQLite has accepted the statement, and can still run it
		err = &Unsupported{err.Error()}
	}
	return p, err
}

// Value returns the constant's value.
func (c Constant) Value(catalog *Catalog) (value.Value, error) { return catalog.literal(c.literal) }

// selection is a bound SELECT.
type selection struct {
	Query
	names []string
	arms  []arm // more than one for a compound
}

func (b *binder) query(stmt *ast.SelectStmt, outer *scope) selection {
	b.relations++
	if b.relations > maxRelations {
		unsupported("it expands to more than %d subqueries", maxRelations)
	}
	if stmt.With != nil {
		outer = outer.withTables(stmt.With)
	}
	last, _ := stmt.Cores[len(stmt.Cores)-1].(*ast.SelectQuery)
	var s selection
	if last != nil && len(stmt.Cores) == 1 {
		s, _ = b.core(last, last.OrderBy, outer)
	} else {
		s = b.compound(stmt, last, outer)
	}
	if last != nil && last.Limit != nil {
		s.Rel = &Limit{s.Rel, b.limit(last.Limit.Count, outer), b.limit(last.Limit.Offset, outer)}
	}
	return s
}

func (b *binder) limit(e ast.Expr, outer *scope) *expr.Expr {
	if e == nil {
		return nil
	}
	return b.expr(e, &scope{tables: outer.tables})
}

// core binds one SELECT without its LIMIT.
func (b *binder) core(q *ast.SelectQuery, orderBy []*ast.OrderingTerm, outer *scope) (selection, *scope) {
	sc := outer.inner()
	sc.named, sc.windowed = q.Windows, slices.ContainsFunc(q.Columns, hasWindow)
	from, pending := b.from(q.From, sc)
	s := b.columns(q.Columns, sc)
	sc.windowed = false
	grouped := len(sc.calls) > 0 || len(q.GroupBy) > 0
	for _, condition := range append(pending, q.Where) {
		from.Where = append(from.Where, b.joinCondition(condition, sc, nil)...)
	}
	var keys []expr.Term
	for _, e := range q.GroupBy {
		keys = append(keys, term(b.resultOr(e, s.Outputs, sc)))
	}
	having := b.condition(q.Having, sc)
	order := b.order(orderBy, func(e ast.Expr) *expr.Expr {
		if at := sc.alias(e); at >= 0 {
			return s.Outputs[at]
		}
		return b.resultOr(e, s.Outputs, sc)
	})
	b.checkSearches(from, sc)
	s.Rel = from
	if grouped {
		groups, columns := b.GroupBy(from, keys)
		groups.Calls = sc.calls
		f := regrouped(keys, columns)
		s.Outputs, order = f.all(s.Outputs), f.terms(order)
		sc.windows = each(sc.windows, f.windowCall, WindowCall.identical)
		s.Rel = &Join{Items: []Item{b.item(groups)}, Where: f.all(having)}
	}
	if len(sc.windows) > 0 {
		s.Rel = &Window{s.Rel, sc.windows}
	}
	if q.Distinct == ast.DistinctDistinct {
		keys := terms(s.Outputs)
		s.Query = b.distinct(s.Query)
		order = regrouped(keys, s.Outputs).terms(order)
	}
	if len(order) > 0 {
		s.Rel = &Order{s.Rel, order}
	}
	return s, sc
}

// regrouped makes what is computed from groups read their keys, and not compute those again from a row.
func regrouped(keys []expr.Term, columns []*expr.Expr) exprFunc {
	return func(e *expr.Expr) *expr.Expr {
		return e.Replace(func(e *expr.Expr) *expr.Expr {
			if at := slices.IndexFunc(keys, func(k expr.Term) bool { return expr.Equal(k.Expr, e) }); at >= 0 && e.Op != expr.Const {
				return columns[at]
			}
			return nil
		})
	}
}

func (b *binder) distinct(q Query) Query {
	groups, columns := b.GroupBy(q.Rel, terms(q.Outputs))
	groups.Distinct = true
	return Query{groups, columns}
}

func (b *binder) columns(list []*ast.ResultColumn, sc *scope) selection {
	var (
		s         selection
		aliases   []column
		described arm
	)
	for _, c := range list {
		if star, ok := c.Expr.(*ast.Star); ok {
			for _, column := range sc.expand(star) {
				s.Outputs = append(s.Outputs, column.merged)
				s.names = append(s.names, column.name)
				aliases = append(aliases, column)
				described = append(described, selected(column.merged.Traits))
			}
			continue
		}
		output := column{merged: b.expr(c.Expr, sc)}
		if c.Alias != nil {
			output.name = c.Alias.Name
		}
		s.Outputs = append(s.Outputs, output.merged)
		s.names = append(s.names, b.columnName(c))
		output.hidden = c.Alias == nil
		aliases = append(aliases, output)
		described = append(described, b.written(c.Expr, output.merged))
	}
	sc.aliases, s.arms = aliases, []arm{described}
	return s
}

// columnName returns the name by which an enclosing query knows a column.
func (b *binder) columnName(c *ast.ResultColumn) string {
	if name := givenName(c); name != "" || c.Alias != nil {
		return name
	}
	return b.text[c.Expr.Pos():c.Expr.End()]
}

// givenName returns a column's alias or the name of the column that it repeats, or "".
func givenName(c *ast.ResultColumn) string {
	if c.Alias != nil {
		return c.Alias.Name
	}
	switch e := bare(c.Expr).(type) {
	case *ast.Ident:
		return e.Name
	case *ast.QualifiedRef:
		return e.Parts[len(e.Parts)-1].Name
	}
	return ""
}

// resultOr binds a term of ORDER BY or GROUP BY, where an integer means a result column.
func (b *binder) resultOr(e ast.Expr, outputs []*expr.Expr, sc *scope) *expr.Expr {
	if at := b.position(e); at >= 0 && at < len(outputs) {
		return b.collateAs(e, outputs[at])
	}
	return b.expr(e, sc)
}

// position returns the result column that an integer stands for, or -1.
func (b *binder) position(e ast.Expr) int {
	operand := bare(e)
	for {
		signed, ok := operand.(*ast.UnaryExpr)
		if !ok || signed.Op != ast.OpPlus && signed.Op != ast.OpMinus {
			break
		}
		operand = unparen(signed.X)
	}
	if literal, ok := operand.(*ast.Literal); !ok || literal.Kind != ast.LitInteger {
		return -1
	}
	return int(b.expr(e, nil).Value.Int() - 1)
}

// collateAs gives a result column the COLLATE of the term that names it.
func (b *binder) collateAs(e ast.Expr, column *expr.Expr) *expr.Expr {
	if collated, ok := unparen(e).(*ast.CollateExpr); ok {
		return b.collate(column, collated.Name.Name)
	}
	return column
}

func (b *binder) order(list []*ast.OrderingTerm, bind func(ast.Expr) *expr.Expr) []expr.Term {
	var order []expr.Term
	for _, o := range list {
		t := term(b.collateAs(o.Expr, bind(o.Expr)))
		t.Desc = o.Order == ast.SortDesc
		t.NullsHigh = o.Nulls != ast.NullsDefault && t.Desc == (o.Nulls == ast.NullsFirst)
		order = append(order, t)
	}
	return order
}

// term returns e as an ascending term under its own collation.
func term(e *expr.Expr) expr.Term {
	return expr.Term{Expr: e, Term: key.Term{Collation: usable(e.Collation)}}
}

func terms(list []*expr.Expr) []expr.Term {
	terms := make([]expr.Term, len(list))
	for i, e := range list {
		terms[i] = term(e)
	}
	return terms
}

func usable(c *value.Collation) *value.Collation {
	if c != nil && c.Key == nil {
		unsupported("collation %s has no sort key", c.Name)
	}
	return c
}
