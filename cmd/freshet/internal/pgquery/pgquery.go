// Package pgquery finds the Postgres tables that a query reads.
package pgquery

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Query is a query for a follower's database.
type Query struct {
	SQL    string   // with audit.issue spelt as its copy is, "audit.issue"
	Tables []string // as Postgres's SQL names them
}

// Parse reads a query in SQLite's dialect, whose tables may have Postgres's schemas.
func Parse(sql string) (Query, error) {
	statements, err := parser.ParseString(sql)
	if err != nil {
		return Query{}, err
	}
	f := &finder{spelt: map[string]bool{}}
	for _, statement := range statements {
		ast.Walk(statement, f.column)
		f.walk(statement, nil)
	}
	slices.SortFunc(f.edits, func(a, b edit) int { return cmp.Compare(b.from, a.from) })
	for _, e := range f.edits {
		sql = sql[:e.from] + e.text + sql[e.to:]
	}
	slices.Sort(f.tables)
	return Query{sql, slices.Compact(f.tables)}, nil
}

type edit struct {
	from, to int
	text     string
}

type finder struct {
	tables []string
	edits  []edit
	spelt  map[string]bool // the copies whose columns are given as schema.table.column
}

// folded is what Postgres makes of a name.
func folded(name *ast.Ident) string {
	if name.Quote == ast.QuoteNone {
		return value.Lower(name.Name)
	}
	return name.Name
}

func inSchema(schema *ast.Ident) bool { return schema != nil && folded(schema) != "main" }

// join writes a schema and a table as one name, and returns that.
func (f *finder) join(schema, table *ast.Ident, alias string) string {
	name := folded(schema) + "." + folded(table)
	f.edits = append(f.edits, edit{schema.Pos(), table.End(), sqlite.Quote(name) + alias})
	return name
}

func (f *finder) column(n ast.Node) bool {
	if ref, ok := n.(*ast.QualifiedRef); ok && len(ref.Parts) == 3 && inSchema(ref.Parts[0]) {
		f.spelt[f.join(ref.Parts[0], ref.Parts[1], "")] = true
	}
	return true
}

// walk visits a tree in which some common tables hide real ones.
func (f *finder) walk(tree ast.Node, common []string) {
	ast.Walk(tree, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.SelectStmt:
			if n.With == nil {
				break
			}
			inside := slices.Clone(common)
			for _, cte := range n.With.CTEs {
				inside = append(inside, value.Lower(cte.Name.Name))
			}
			for _, child := range n.Children() {
				f.walk(child, inside)
			}
			return false
		case *ast.TableRef:
			if n.Name != nil && !n.HasArgs {
				f.table(n.Name, n.Alias == nil, common)
			}
		case *ast.InExpr:
			if n.Table != nil && !n.HasArgs {
				f.table(n.Table, false, common)
			}
		}
		return true
	})
}

func (f *finder) table(ref *ast.QualifiedName, needsAlias bool, common []string) {
	parts := strings.SplitN(folded(ref.Name), ".", 2)
	switch {
	case inSchema(ref.Schema):
		parts = []string{folded(ref.Schema), folded(ref.Name)}
		alias := ""
		if needsAlias && !f.spelt[strings.Join(parts, ".")] {
			alias = " AS " + sqlite.Quote(ref.Name.Name)
		}
		f.join(ref.Schema, ref.Name, alias)
	case ref.Schema == nil && slices.Contains(common, value.Lower(ref.Name.Name)):
		return
	}
	for i, part := range parts {
		parts[i] = sqlite.Quote(part) // as Postgres quotes too
	}
	f.tables = append(f.tables, strings.Join(parts, "."))
}
