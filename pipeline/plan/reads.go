package plan

import (
	"fmt"
	"slices"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

// Reads is what a statement's result depends on. It is known even where the statement cannot be bound.
type Reads struct {
	Tables []string // ordinary tables, and those that store virtual ones
	// Opaque is set if it also reads something whose changes cannot be told, such as a pragma.
	Opaque  bool
	Virtual bool // it reads a virtual table, or a table that stores one
	// Recursive is set if it has a recursive common table, which may never end.
	Recursive bool
	// Nested marks the columns in which a JSON object or array is a nested result, and not a string.
	Nested []bool
}

// stable are the functions that SQLite does not call deterministic, yet that depend only on the
// database, on the library or on the clock.
var stable = []string{
	"bm25", "current_date", "current_time", "current_timestamp", "fts5_get_locale", "fts5_insttoken", "fts5_locale",
	"highlight", "match", "rtreedepth", "rtreenode", "snippet", "sqlite_compileoption_get",
	"sqlite_compileoption_used", "sqlite_source_id", "sqlite_version",
}

// Reads finds what the statement reads, through views too. It refuses a function such as random(), and a
// table outside the main database.
func (s *Statement) Reads(catalog *Catalog) (Reads, error) {
	w := &readsWalker{catalog: catalog, seen: map[string]int{}, names: map[string]int{}, matched: map[string]int{}, otherSchemas: s.otherSchemas}
	err := Try(func() {
		w.walk(s.tree, nil)
		w.contents()
		w.Nested = s.nested(catalog)
	})
	return w.Reads, err
}

type readsWalker struct {
	Reads
	catalog      *Catalog
	seen         map[string]int // the uses of each table
	names        map[string]int // likewise of each column and function, and of *
	matched      map[string]int // and the searches of each table
	texts        []*schema.Table
	otherSchemas map[string]string // nil within a view, whose names all mean the main database
}

// walk visits a tree in which the given common tables hide real ones. Like SQLite, it ignores those not used.
func (w *readsWalker) walk(tree ast.Node, common []*commonTable) {
	ast.Walk(tree, func(n ast.Node) bool {
		if _, ok := discarded(n); ok {
			return false
		}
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
			if n.HasArgs {
				w.matched[value.Lower(n.Name.Name.Name)]++
			}
			if n.Join != nil && n.Join.Type&ast.JoinNatural != 0 {
				w.names["*"]++
			}
		case *ast.Ident:
			w.names[value.Lower(n.Name)]++
		case *ast.Star:
			w.names["*"]++
		case *ast.InExpr:
			w.table(n.Table, common)
		case *ast.FuncCall:
			w.function(n.Name.Name, len(n.Args))
		case *ast.LikeExpr:
			w.function(n.Op.Name, 2)
			if sameName(n.Op.Name, "match") {
				w.matched[value.Lower(givenName(&ast.ResultColumn{Expr: n.X}))]++
			}
		}
		return true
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
			w.Recursive = w.Recursive || t.firstRecursive() < len(t.Select.Cores)
			w.walk(t.Select, t.tables)
		}
		return
	}
	Check(checkSchema(ref, w.otherSchemas))
	w.tableNamed(name)
}

func (w *readsWalker) tableNamed(name string) {
	w.seen[name]++
	if w.seen[name] > 1 {
		return
	}
	switch t := must(w.catalog.Table(name)); {
	case t == nil:
		w.Opaque = w.Opaque || !slices.Contains(pure, name)
	case t.Kind == schema.View:
		others := w.otherSchemas
		w.otherSchemas = nil
		w.walk(must(parseSelect(t.SQL)), nil)
		w.otherSchemas = others
	case t.Stored() && len(t.Locator()) > 0:
		w.Tables, w.Virtual = append(w.Tables, t.Name), w.Virtual || t.Kind == schema.Shadow
	case len(t.Shadows) > 0:
		if t.Text != nil {
			w.texts = append(w.texts, t)
		}
		for _, shadow := range t.Shadows {
			w.tableNamed(value.Lower(shadow))
		}
	default:
		w.Opaque = true
	}
}

// contents adds the external content of each FTS5 table, unless the statement evidently needs only its index.
func (w *readsWalker) contents() {
	for i := 0; i < len(w.texts); i++ { // a view may bring more
		t, name := w.texts[i], value.Lower(w.texts[i].Name)
		shown := w.names["*"]+w.names["snippet"]+w.names["highlight"] > 0 ||
			slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return !c.Hidden && w.names[value.Lower(c.Name)] > 0 })
		if t.Text.Content != "" && (shown || t.Text.Sizes == "" || w.seen[name] > 1 || w.matched[name] == 0) {
			w.tableNamed(value.Lower(t.Text.Content))
		}
	}
}

func (w *readsWalker) function(name string, args int) {
	name = value.Lower(name)
	if f := w.catalog.function(name, args); !f.deterministic && !f.aggregate && !slices.Contains(stable, name) {
		Check(fmt.Errorf("%w: %s() is not deterministic, so the result can change with no write", ErrUnfollowable, name))
	}
}
