package plan

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

// scope is what names mean within one SELECT.
type scope struct {
	outer   *scope
	tables  []*commonTable // the innermost last
	sources []*source
	aliases []column // the result columns; hidden if they have no name of their own
	calls   []Call
	hits    int // names resolved here

	inRowList bool // a list of row values is being bound, which to SQLite is a subquery

	named    []*ast.WindowDef
	windowed bool // a select list with a window function is being bound, which SQLite computes from a subquery
	windows  []WindowCall
	unbound  []call
	searches []*Search
}

type commonTable struct {
	*ast.CTE
	tables  []*commonTable // those that its body sees
	binding bool
	row     *selection // what it stands for within its own recursive SELECTs, while they are bound
}

// source is a table or subquery in FROM.
type source struct {
	name    string
	table   *schema.Table // nil for a subquery
	columns []column
	shared  []*column // the columns on its left that it is joined to by USING
}

type column struct {
	name        string
	own, merged *expr.Expr // with the source's name, and without: USING can make them differ
	hidden      bool       // left out of *
	joined      bool       // USING has merged it into a column on its left
}

func (sc *scope) inner() *scope { return &scope{outer: sc, tables: sc.tables} }

func (sc *scope) withTables(with *ast.With) *scope {
	inner, first := sc.inner(), len(sc.tables)
	inner.tables = slices.Clone(sc.tables)
	for _, cte := range with.CTEs {
		inner.tables = append(inner.tables, &commonTable{CTE: cte})
	}
	for _, t := range inner.tables[first:] {
		t.tables = inner.tables
	}
	return inner
}

// commonNamed returns the innermost common table that a name means, or nil.
func commonNamed(tables []*commonTable, ref *ast.QualifiedName) *commonTable {
	for _, t := range slices.Backward(tables) {
		if ref.Schema == nil && sameName(t.Name.Name, ref.Name.Name) {
			return t
		}
	}
	return nil
}

func sameName(a, b string) bool { return len(a) == len(b) && value.Lower(a) == value.Lower(b) }

func (s *source) column(name string) *column {
	at := slices.IndexFunc(s.columns, func(c column) bool { return sameName(c.name, name) })
	if at < 0 {
		return nil
	}
	return &s.columns[at]
}

// find returns a column of the sources, in any of them if table is "". A declared column wins over a rowid.
func find(sources []*source, table, name string) *column {
	var rowid *column
	for _, s := range sources {
		if table != "" && !sameName(s.name, table) {
			continue
		}
		c := s.column(name)
		if c != nil && !c.hidden && (table != "" || !c.joined) {
			return c
		}
		if s.table != nil && rowid == nil && (c == nil || c.hidden) && s.table.Column(name) >= 0 {
			rowid = &s.columns[s.table.Column(name)]
		}
	}
	return rowid
}

// resolve returns nil for an unknown name.
func (sc *scope) resolve(table, name string) *expr.Expr {
	for ; sc != nil; sc = sc.outer {
		c := find(sc.sources, table, name)
		if at := sc.aliasNamed(name); c == nil && table == "" && at >= 0 {
			c = &sc.aliases[at]
		}
		if c == nil {
			continue
		}
		sc.hits++
		e := c.own
		if table == "" {
			e = c.merged
		}
		if traits := e.Traits; sc.windowed && e.JSON {
			traits.Opaque = true
			return e.With(traits)
		}
		return e
	}
	return nil
}

// qualified resolves table.column, with or without a schema before it.
func (sc *scope) qualified(e *ast.QualifiedRef) *expr.Expr {
	parts := e.Parts[len(e.Parts)-2:]
	return sc.resolve(parts[0].Name, parts[1].Name)
}

func (sc *scope) aliasNamed(name string) int {
	return slices.IndexFunc(sc.aliases, func(c column) bool { return !c.hidden && sameName(c.name, name) })
}

// alias returns the result column that an ORDER BY term names, or -1.
func (sc *scope) alias(e ast.Expr) int {
	if word, ok := bare(e).(*ast.Ident); ok {
		return sc.aliasNamed(word.Name)
	}
	return -1
}

// innermostUsed runs bind, and returns the innermost scope in which it resolved a name, or else sc.
func (sc *scope) innermostUsed(bind func()) *scope {
	var before []int
	for s := sc; s != nil; s = s.outer {
		before = append(before, s.hits)
	}
	bind()
	for s := sc; s != nil; s, before = s.outer, before[1:] {
		if s.hits > before[0] {
			return s
		}
	}
	return sc
}

// parenthesised returns the sources of a join in parentheses, as the enclosing FROM clause sees them.
func (sc *scope) parenthesised(ref *ast.TableRef, opensClause bool) []*source {
	if ref.Alias != nil || !opensClause { // SQLite drops parentheses that open the clause
		sc.hoistShared()
	}
	if ref.Alias != nil && len(sc.sources) > 1 {
		return append(sc.sources, sc.whole(ref.Alias.Name))
	}
	return sc.sources
}

// hoistShared orders columns as SQLite does for a join in parentheses, where those that USING shares come
// before the table on its left.
func (sc *scope) hoistShared() {
	var sources []*source
	for _, s := range sc.sources {
		hoisted := &source{}
		for _, c := range s.shared {
			if !c.joined {
				hoisted.columns = append(hoisted.columns, *c)
				c.joined = true
			}
		}
		s.shared = nil
		if hoisted.columns != nil {
			sources = slices.Insert(sources, len(sources)-1, hoisted)
		}
		sources = append(sources, s)
	}
	sc.sources = sources
}

// whole returns the alias of a join in parentheses: a second way to all its columns, for qualified names alone.
func (sc *scope) whole(name string) *source {
	src := &source{name: name, columns: sc.expand(&ast.Star{})}
	for i, c := range src.columns {
		src.columns[i].own, src.columns[i].joined = c.merged, true
	}
	return src
}

func (sc *scope) expand(star *ast.Star) (columns []column) {
	for _, s := range sc.sources {
		for _, c := range s.columns {
			if star.Table != nil {
				c.merged = c.own
				c.joined = !sameName(s.name, star.Table.Name)
			}
			if !c.hidden && !c.joined {
				columns = append(columns, c)
			}
		}
	}
	return columns
}

// rewrite replaces every column of the sources.
func rewrite(sources []*source, with func(*expr.Expr) *expr.Expr) {
	for _, s := range sources {
		for i, c := range s.columns {
			own := with(c.own)
			s.columns[i].own, s.columns[i].merged = own, own
			if c.merged != c.own {
				s.columns[i].merged = with(c.merged)
			}
		}
	}
}
