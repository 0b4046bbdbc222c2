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
	Tables []string // ordinary tables
	// Opaque is set if it also reads something whose changes are not logged, such as a virtual table.
	Opaque bool
	// Nested marks the columns in which a JSON object or array is a nested result, and not a string.
	Nested []bool
}

// pure are the table-valued functions whose rows depend on their arguments alone.
var pure = []string{"json_each", "json_tree", "jsonb_each", "jsonb_tree"}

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
	w := &readsWalker{catalog: catalog, seen: map[string]bool{}, otherSchemas: s.otherSchemas}
	err := Try(func() {
		w.walk(s.tree, nil)
		w.Nested = s.nested(catalog)
	})
	return w.Reads, err
}

type readsWalker struct {
	Reads
	catalog      *Catalog
	seen         map[string]bool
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
		case *ast.InExpr:
			w.table(n.Table, common)
		case *ast.FuncCall:
			w.function(n.Name.Name, len(n.Args))
		case *ast.LikeExpr:
			w.function(n.Op.Name, 2)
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
			w.walk(t.Select, t.tables)
		}
		return
	}
	Check(checkSchema(ref, w.otherSchemas))
	if w.seen[name] {
		return
	}
	w.seen[name] = true
	switch t := must(w.catalog.Table(name)); {
	case t == nil:
		w.Opaque = w.Opaque || !slices.Contains(pure, name)
	case t.Kind == schema.View:
		others := w.otherSchemas
		w.otherSchemas = nil
		w.walk(must(parseSelect(t.SQL)), nil)
		w.otherSchemas = others
	case t.Kind == schema.Ordinary && len(t.Locator()) > 0:
		w.Tables = append(w.Tables, t.Name)
	default:
		w.Opaque = true
	}
}

func (w *readsWalker) function(name string, args int) {
	name = value.Lower(name)
	if f := w.catalog.function(name, args); !f.deterministic && !f.aggregate && !slices.Contains(stable, name) {
		Check(fmt.Errorf("%w: %s() is not deterministic, so the result can change with no write", ErrUnfollowable, name))
	}
}
