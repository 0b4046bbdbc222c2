package plan

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/sqlc-dev/meyer/ast"
)

// search binds an FTS5 table. What it is searched for comes from its arguments, and from the conditions that follow.
func (b *binder) search(declared *schema.Table, args []ast.Expr, sc *scope) (*Search, *source) {
	table := *declared
	table.Rowid = len(table.Columns)
	table.Columns = append(slices.Clip(table.Columns), rowidColumn)
	if declared.Column("rowid") >= 0 || len(args) > 1 {
		unsupported("it ranks the matches of %s", table.Name)
	}
	s, src := &Search{Table: declared}, b.virtualColumns(&table)
	for i, c := range src.columns {
		b.searched[c.own.ID] = searchColumn{s, c.name, c.hidden && i != table.Rowid}
		switch {
		case !c.hidden:
			s.Columns = append(s.Columns, Found{ID: c.own.ID, Name: c.name})
		case sameName(c.name, "rank"):
			b.unreadable[c.own.ID] = ranksMatches(s)
		case i != table.Rowid:
			b.unreadable[c.own.ID] = "it uses " + table.Name + " other than in a MATCH that every row must pass, snippet() or highlight()"
		}
	}
	s.Rowid = src.columns[table.Rowid].own
	for _, arg := range args {
		s.Matches = append(s.Matches, Match{table.Name, b.expr(arg, sc)})
	}
	if content := declared.Text.Content; content != "" {
		s.Content = must(b.catalog.Table(content))
	}
	sc.searches = append(sc.searches, s)
	return s, src
}

func ranksMatches(s *Search) string {
	return "it ranks the matches of " + s.Table.Name + ", which every document moves"
}

// searchColumn is a column of an FTS5 table.
type searchColumn struct {
	*Search
	name   string
	hidden bool // it is the table's own, or the rank
}

// searchColumn returns the column that e names, if that is one of a search of this very SELECT.
func (b *binder) searchColumn(e ast.Expr, sc *scope) (c searchColumn, ok bool) {
	var column *expr.Expr
	switch e := unparen(e).(type) {
	case *ast.Ident:
		column = sc.resolve("", e.Name)
	case *ast.QualifiedRef:
		column = sc.qualified(e)
	}
	if column == nil || column.Op != expr.Column {
		return c, false
	}
	c = b.searched[column.ID]
	return c, slices.Contains(sc.searches, c.Search) && column.ID != c.Rowid.ID && !sameName(c.name, "rank")
}

// match gives a condition to the search that it is a query of, and reports whether there is one. In a left join's
// ON clause only that item's can be, and elsewhere only another's.
func (b *binder) match(e ast.Expr, sc *scope, left Rel) bool {
	if len(sc.searches) == 0 {
		return false
	}
	var (
		operands  [][2]ast.Expr
		anyColumn bool
	)
	switch e := unparen(e).(type) {
	case *ast.LikeExpr:
		if sameName(e.Op.Name, "match") && !e.Not {
			operands, anyColumn = [][2]ast.Expr{{e.X, e.Y}}, true
		}
	case *ast.BinaryExpr:
		if e.Op == ast.OpEq {
			operands = [][2]ast.Expr{{e.X, e.Y}, {e.Y, e.X}}
		}
	}
	for _, pair := range operands {
		c, ok := b.searchColumn(pair[0], sc)
		if ok && (c.hidden || anyColumn) && (left == c.Search || left == nil && !b.optionals[c.Search]) {
			c.Matches = append(c.Matches, Match{c.name, b.expr(pair[1], sc)})
			b.forget()
			return true
		}
	}
	return false
}

// excerpt binds snippet or highlight as one more column of a search. It returns nil for any other call.
func (b *binder) excerpt(name string, args []ast.Expr, sc *scope) *expr.Expr {
	if name != "snippet" && name != "highlight" || len(args) == 0 {
		return nil
	}
	c, ok := b.searchColumn(args[0], sc)
	if !ok || !c.hidden || b.optionals[c.Search] {
		return nil
	}
	found := Found{ID: b.NewID(), Name: name, Args: b.exprs(args[1:], sc), Call: true}
	c.Columns = append(c.Columns, found)
	b.forget()
	return expr.Ref(found.ID, name, expr.Traits{})
}

// checkSearches refuses the searches of a SELECT that operators cannot keep up.
func (b *binder) checkSearches(from *Join, sc *scope) {
	for _, s := range sc.searches {
		switch {
		case len(s.Matches) == 0:
			unsupported("it reads %s without a MATCH that every row must pass", s.Table.Name)
		case b.Free(s).Meets(b.Defines(from)):
			unsupported("it searches %s for each row of a join", s.Table.Name)
		case s.Columns[len(s.Columns)-1].Call && slices.ContainsFunc(from.Where, func(e *expr.Expr) bool {
			return (e.Name == "like" || e.Name == "glob") && e.Reads(b.Defines(s))
		}): // with trigrams, FTS5 takes a pattern for one more phrase
			unsupported("it marks the matches of %s, and tests it with LIKE or GLOB", s.Table.Name)
		}
	}
}

// checkReadable refuses the hidden columns that the rest of the query cannot have.
func (b *binder) checkReadable(e *expr.Expr) *expr.Expr {
	if why, hidden := b.unreadable[e.ID]; hidden && e.Op == expr.Column && !b.forTypes {
		unsupported("%s", why)
	}
	return e
}
