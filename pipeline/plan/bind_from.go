package plan

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

func (b *binder) item(rel Rel) Item {
	b.ordinal++
	return Item{Rel: rel, Ordinal: b.ordinal}
}

// from binds a FROM clause into sc. It leaves the ON clauses of inner joins for the caller to bind
// with the WHERE clause, since they may name any table or alias.
func (b *binder) from(refs []*ast.TableRef, sc *scope) (join *Join, pending []ast.Expr) {
	join = &Join{}
	for _, ref := range refs {
		left, kind := slices.Clip(sc.sources), joinType(ref)
		if kind&ast.JoinRight != 0 {
			b.bindCalls(join, sc)
		}
		rel, right := b.tableRef(ref, sc)
		if kind&ast.JoinRight != 0 {
			if len(sc.unbound)+len(sc.searches) > 0 {
				unsupported("it has a virtual table in a right or full join")
			}
			for _, condition := range pending {
				join.Where = append(join.Where, b.condition(condition, sc)...)
			}
			pending = nil
		}
		sc.sources = append(sc.sources, right...)
		pairs := using(ref, left, right)
		var on []*expr.Expr
		for _, pair := range pairs {
			on = append(on, compare(expr.Eq, pair[0].merged, pair[1].merged))
		}
		if kind&(ast.JoinLeft|ast.JoinRight) == 0 {
			join.Items = append(join.Items, b.item(rel))
			join.Where = append(join.Where, on...)
			pending = append(pending, ref.On)
			continue
		}
		on = append(on, b.joinCondition(ref.On, sc, rel)...)
		switch {
		case kind&ast.JoinRight == 0:
			join.Items = append(join.Items, b.optional(rel, right, on))
		case kind&ast.JoinLeft == 0:
			join = &Join{Items: []Item{b.item(rel), b.optional(join, left, on)}}
			for _, pair := range pairs {
				pair[0].merged = pair[1].own
			}
		default:
			join = &Join{Items: []Item{b.item(b.fullJoin(join, rel, left, right, on))}}
			for _, pair := range pairs {
				pair[0].merged = coalesced(pair[0].merged, pair[1].own)
			}
		}
	}
	b.bindCalls(join, sc)
	return join, pending
}

// coalesced is the column that a full join's USING makes. It compares as the left one does.
func coalesced(left, right *expr.Expr) *expr.Expr {
	traits := left.Traits
	traits.Conforms = left.Conforms && right.Conforms && left.Affinity == right.Affinity
	traits.JSON = left.JSON || right.JSON
	traits.Tree = left.Tree && right.Tree
	return expr.New(expr.Coalesce, left, right).With(traits)
}

func joinType(ref *ast.TableRef) ast.JoinType {
	if ref.Join == nil {
		return 0
	}
	return ref.Join.Type
}

// using joins the columns that USING or NATURAL pairs up, and returns them.
func using(ref *ast.TableRef, left, right []*source) (pairs [][2]*column) {
	var names []string
	for _, name := range ref.Using {
		names = append(names, name.Name)
	}
	if joinType(ref)&ast.JoinNatural != 0 {
		for _, c := range (&scope{sources: right}).expand(&ast.Star{}) {
			if match := find(left, "", c.name); match != nil && !match.hidden {
				names = append(names, c.name)
			}
		}
	}
	for _, name := range names {
		l, r := find(left, "", name), find(right, "", name)
		if l == nil || r == nil {
			unsupported("its USING column %q cannot be resolved", name)
		}
		pairs = append(pairs, [2]*column{l, r})
		r.joined = true
		right[0].shared = append(right[0].shared, l)
	}
	return pairs
}

// optional returns the item for the nullable side of an outer join. Its computed columns become NULL
// along with its stored ones.
func (b *binder) optional(rel Rel, sources []*source, on []*expr.Expr) Item {
	b.optionals[rel] = true
	item := b.item(rel)
	item.Left = true
	item.On = on
	item.Present = b.NewID()
	present, stored := expr.Ref(item.Present, "matched", expr.Traits{}), b.Defines(rel)
	rewrite(sources, func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.Column && stored.Has(e.ID) {
			return e
		}
		return expr.New(expr.Case, present, e, null).With(e.Traits)
	})
	return item
}

// fullJoin returns the left join, and after it the right rows that match nothing.
func (b *binder) fullJoin(left *Join, right Rel, leftSources, rightSources []*source, on []*expr.Expr) Rel {
	union := &Union{Inputs: make([]Query, 2)}
	matched, unmatched := &union.Inputs[0], &union.Inputs[1]
	rewrite(leftSources, func(e *expr.Expr) *expr.Expr {
		unmatched.Outputs = append(unmatched.Outputs, null)
		return e
	})
	rewrite(rightSources, func(e *expr.Expr) *expr.Expr {
		unmatched.Outputs = append(unmatched.Outputs, e)
		return e
	})
	exists := b.subquery(&Join{Items: []Item{b.item(left)}, Where: on}, nil)
	unmatched.Rel = &Join{Items: []Item{b.item(right)}, Where: []*expr.Expr{expr.New(expr.Not, exists)}}
	matched.Rel = &Join{Items: []Item{b.item(left), b.optional(right, rightSources, on)}}
	rewrite(slices.Concat(leftSources, rightSources), func(e *expr.Expr) *expr.Expr {
		column := expr.Ref(b.NewID(), label(e), e.Traits)
		matched.Outputs = append(matched.Outputs, e)
		union.Columns = append(union.Columns, column.ID)
		return column
	})
	return union
}

func (b *binder) tableRef(ref *ast.TableRef, sc *scope) (Rel, []*source) {
	var (
		rel Rel
		src *source
	)
	switch {
	case ref.Select != nil:
		s := b.query(ref.Select, sc.outer)
		rel = s.Rel
		src = derived("", s)
	case ref.Name != nil:
		rel, src = b.named(ref.Name, ref.Args, sc)
	default:
		inner := sc.outer.inner()
		join, pending := b.from(ref.List, inner)
		for _, condition := range pending {
			join.Where = append(join.Where, b.condition(condition, inner)...)
		}
		if len(inner.searches) > 0 {
			unsupported("it has a virtual table in a join in parentheses")
		}
		sources := inner.parenthesised(ref, len(sc.sources) == 0)
		if len(sources) > 1 {
			return join, sources
		}
		rel, src = join, sources[0]
	}
	if ref.Alias != nil {
		src.name = ref.Alias.Name
		if scan, ok := rel.(*Scan); ok {
			scan.Name = src.name
		}
	}
	return rel, []*source{src}
}

// named binds a common table, a view, a table or a table-valued function, in the FROM clause of sc.
func (b *binder) named(ref *ast.QualifiedName, args []ast.Expr, sc *scope) (Rel, *source) {
	name := ref.Name.Name
	if common := commonNamed(sc.tables, ref); common != nil {
		s := b.common(common, sc.outer)
		return s.Rel, derived(name, s)
	}
	table := must(b.catalog.Table(name))
	switch {
	case table != nil && table.Kind == schema.View:
		defer func(text string, firstWith int) { b.text, b.firstWith = text, firstWith }(b.text, b.firstWith)
		b.text, b.firstWith = table.SQL, 0
		s := b.query(must(parseSelect(table.SQL)), &scope{})
		for i, column := range table.Columns {
			s.names[i] = column.Name
		}
		return s.Rel, derived(name, s)
	case table == nil && slices.Contains(pure, value.Lower(name)) && len(args) > 0:
		return b.function(value.Lower(name), args, sc)
	case table != nil && table.Text != nil:
		return b.search(table, args, sc)
	case table == nil || table.Kind != schema.Ordinary:
		unsupported("it reads %s, which is not an ordinary table", name)
	}
	scan, src := b.scan(table)
	scan.Name = name
	if ref.Schema != nil {
		scan.Name = ref.Schema.Name + "." + name
	}
	return scan, src
}

func (b *binder) common(t *commonTable, outer *scope) selection {
	switch {
	case t.row != nil:
		return *t.row
	case t.binding:
		unsupported("its common table %s reads itself", t.Name.Name)
	}
	t.binding = true
	defer func() { t.binding = false }()
	outer = &scope{outer: outer, tables: t.tables}
	if first := t.firstRecursive(); first < len(t.Select.Cores) {
		return b.recursive(t, first, outer)
	}
	s := b.query(t.Select, outer)
	s.names = t.names(s.names)
	if t.Materialized == ast.MaterializedYes {
		s.Outputs = wrapped(s).Outputs
	}
	return s
}

// derived returns a subquery's results as columns.
func derived(name string, s selection) *source {
	src, outputs := &source{name: name}, wrapped(s).Outputs
	for i, name := range result.Names(s.names) {
		outputs[i].Opaque = s.Outputs[i].Opaque || !isItem(s.Rel, s.Outputs[i])
		src.columns = append(src.columns, column{name: name, own: outputs[i], merged: outputs[i]})
	}
	return src
}

func (b *binder) scan(table *schema.Table) (*Scan, *source) {
	scan, src := &Scan{Table: table}, &source{name: table.Name, table: table}
	for i, c := range table.Columns {
		traits := expr.Traits{Affinity: c.Affinity, Conforms: true, Collation: b.catalog.collation(c.Collation), JSON: c.Virtual}
		if i != table.Rowid {
			traits.Collated = expr.Implicit
		}
		e := expr.Ref(b.NewID(), c.Name, traits)
		scan.Columns = append(scan.Columns, e)
		src.columns = append(src.columns, column{name: c.Name, own: e, merged: e, hidden: c.Hidden})
	}
	sc := &scope{sources: []*source{src}}
	scan.Locator = b.indexTerms(table.Locator(), scan, sc)
	if len(scan.Locator) == 0 {
		unsupported("the rows of %s cannot be told apart", table.Name)
	}
	for _, declared := range table.Indexes {
		// An index that cannot be bound is merely not used.
		_ = Try(func() {
			index := Index{Index: declared, Keys: b.indexTerms(declared.Terms, scan, sc)}
			if declared.Where != "" {
				index.Condition = assumption{Plan: b.Plan}.conjuncts(b.condition(must(parser.ParseExpr(declared.Where)), sc))
			}
			scan.Indexes = append(scan.Indexes, index)
		})
	}
	return scan, src
}

func (b *binder) indexTerms(declared []schema.Term, scan *Scan, sc *scope) []expr.Term {
	terms := make([]expr.Term, len(declared))
	for i, t := range declared {
		if t.Column >= 0 {
			terms[i].Expr = scan.Columns[t.Column]
		} else {
			terms[i].Expr = b.expr(must(parser.ParseExpr(t.SQL)), sc)
		}
		// To seek in an index, a key must be read back as a value, which only SQLite's collations allow.
		collation := b.catalog.collation(t.Collation)
		if !collation.BuiltIn() {
			unsupported("the key of %s has the collation %s", scan.Table.Name, collation)
		}
		terms[i].Collation, terms[i].Desc = collation, t.Desc
	}
	return terms
}
