package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

// Reads is what a statement's result depends on. It is known even where the statement cannot be bound.
type Reads struct {
	Tables []string // ordinary tables
	// Opaque is set if it also reads something whose changes are not logged, such as a virtual table.
	Opaque bool
	// Nested marks the columns that are JSON by construction. SQLite loses that mark when it sorts.
	Nested []bool
}

// pure are the table-valued functions whose rows depend on their arguments alone.
var pure = []string{"json_each", "json_tree", "jsonb_each", "jsonb_tree"}

// steady are the functions that SQLite does not call deterministic, yet that depend only on the
// database, on the library or on the clock.
var steady = []string{
	"bm25", "current_date", "current_time", "current_timestamp", "fts5_get_locale", "fts5_insttoken", "fts5_locale",
	"highlight", "match", "rtreedepth", "rtreenode", "snippet", "sqlite_compileoption_get",
	"sqlite_compileoption_used", "sqlite_source_id", "sqlite_version",
}

// Reads finds what the statement reads, through views too. It refuses a function such as random().
func (s *Statement) Reads(catalog *Catalog) (Reads, error) {
	w := &readsWalker{catalog: catalog, seen: map[string]bool{}, views: map[string]*ast.SelectStmt{}}
	w.walk(s.tree, nil)
	w.Nested = make([]bool, len(s.Columns))
	w.markNested(s.tree)
	return w.Reads, w.err
}

type readsWalker struct {
	Reads
	catalog *Catalog
	seen    map[string]bool
	views   map[string]*ast.SelectStmt
	err     error
}

// walk visits a tree in which the given common tables hide real ones. Like SQLite, it ignores those not used.
func (w *readsWalker) walk(tree ast.Node, common []*commonTable) {
	ast.Walk(tree, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.SelectStmt:
			if n.With != nil {
				inside := (&scope{tables: common}).withTables(n.With).tables
				for _, child := range n.Children() {
					w.walk(child, inside)
				}
				return false
			}
		case *ast.With:
			return false
		case *ast.TableRef:
			w.table(n.Name, common)
		case *ast.InExpr:
			w.table(n.Table, common)
		case *ast.FuncCall:
			w.function(n.Name.Name, len(n.Args))
		case *ast.LikeExpr:
			w.function(n.Op.Name, 2)
		}
		return w.err == nil
	})
}

func (w *readsWalker) table(ref *ast.QualifiedName, common []*commonTable) {
	if ref == nil {
		return
	}
	name := value.Lower(ref.Name.Name)
	if t := commonNamed(common, ref); t != nil {
		if !t.binding { // it stays set, so that each is walked once
			t.binding = true
			w.walk(t.Select, t.tables)
		}
		return
	}
	if w.seen[name] {
		return
	}
	w.seen[name] = true
	var t *schema.Table
	switch t, w.err = w.catalog.Table(name); {
	case t == nil:
		w.Opaque = w.Opaque || !slices.Contains(pure, name)
	case t.Kind == schema.View:
		if w.views[name], w.err = parseSelect(t.SQL); w.err == nil {
			w.walk(w.views[name], nil)
		}
	case t.Kind == schema.Ordinary && len(t.Locator()) > 0:
		w.Tables = append(w.Tables, t.Name)
	default:
		w.Opaque = true
	}
}

func (w *readsWalker) function(name string, args int) {
	name = value.Lower(name)
	if f := w.catalog.function(name, args); !f.deterministic && !f.aggregate && !slices.Contains(steady, name) {
		w.err = fmt.Errorf("%w: %s() is not deterministic, so the result can change with no write", ErrUnfollowable, name)
	}
}

// markNested looks at the select list, as far as a star lets it tell positions.
func (w *readsWalker) markNested(tree *ast.SelectStmt) {
	query, ok := tree.Cores[0].(*ast.SelectQuery)
	if !ok || len(tree.Cores) > 1 {
		return
	}
	isStar := func(c *ast.ResultColumn) bool {
		_, star := c.Expr.(*ast.Star)
		return star
	}
	if len(query.Columns) == 1 && isStar(query.Columns[0]) && len(query.From) == 1 {
		if from := query.From[0]; from.Select != nil {
			w.markNested(from.Select)
		} else if from.Name != nil && tree.With == nil && w.views[value.Lower(from.Name.Name.Name)] != nil {
			w.markNested(w.views[value.Lower(from.Name.Name.Name)])
		}
	}
	for i, column := range query.Columns {
		if !slices.ContainsFunc(query.Columns[:i+1], isStar) {
			w.Nested[i] = makesJSON(column.Expr)
		} else if !slices.ContainsFunc(query.Columns[i:], isStar) {
			w.Nested[len(w.Nested)-len(query.Columns)+i] = makesJSON(column.Expr)
		}
	}
}

func makesJSON(e ast.Expr) bool {
	switch e := unparen(e).(type) {
	case *ast.SubqueryExpr:
		query, ok := e.Select.Cores[0].(*ast.SelectQuery)
		return ok && len(e.Select.Cores) == 1 && makesJSON(query.Columns[0].Expr)
	case *ast.FuncCall:
		name, ok := strings.CutPrefix(value.Lower(e.Name.Name), "json")
		return ok && slices.Contains([]string{"", "_array", "_object", "_group_array", "_group_object"}, name)
	}
	return false
}
