package replay

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// query is a SELECT that can be rewritten to break its ties. Its parameters are numbered, and the SQL views
// that it reads are common tables, so that their text can be rewritten too.
type query struct {
	conn *sqlite.Conn
	sql  string
	tree *ast.SelectStmt
	top  *ast.SelectQuery // has the ORDER BY and LIMIT of the whole

	limitsRows bool // a subquery outside the select list has a LIMIT
	picks      bool // it keeps one of several equal values
	folds      bool // it or the schema names a collation under which different texts are equal
}

// edit replaces the text between two positions.
type edit struct {
	from, to int
	text     string
}

func insert(at int, text string) edit { return edit{at, at, text} }

func rewrite(sql string, edits []edit) string {
	var out strings.Builder
	at := 0
	for _, e := range slices.SortedStableFunc(slices.Values(edits), func(a, b edit) int { return a.from - b.from }) {
		if e.from >= at {
			out.WriteString(sql[at:e.from] + e.text)
			at = e.to
		}
	}
	return out.String() + sql[at:]
}

func each[T ast.Node](tree ast.Node, visit func(T)) {
	ast.Walk(tree, func(n ast.Node) bool {
		if typed, ok := n.(T); ok {
			visit(typed)
		}
		return true
	})
}

func parse[T ast.Stmt](sql string) (stmt T, err error) {
	stmts, err := parser.ParseString(sql)
	if err != nil {
		return stmt, err
	}
	if len(stmts) > 0 {
		if stmt, ok := stmts[0].(T); ok {
			return stmt, nil
		}
	}
	return stmt, errors.New("unexpected statement")
}

// last returns the part of a SELECT that has its ORDER BY and LIMIT, or nil if that is a VALUES.
func last(tree *ast.SelectStmt) *ast.SelectQuery {
	core, _ := tree.Cores[len(tree.Cores)-1].(*ast.SelectQuery)
	return core
}

var folding = regexp.MustCompile(`(?i)\b(nocase|rtrim)\b`)

func parseQuery(conn *sqlite.Conn, sql string) (*query, error) {
	sql = strings.TrimPrefix(sql, "\ufeff")
	tree, err := parse[*ast.SelectStmt](sql)
	if err != nil {
		return nil, err
	}
	edits, err := inlineViews(conn, tree)
	if err != nil {
		return nil, err
	}
	each(tree, func(p *ast.BindParam) { edits = append(edits, edit{p.Pos(), p.End(), fmt.Sprintf("?%d", p.Number)}) })
	end := tree.Cores[len(tree.Cores)-1].End()
	q := &query{conn: conn, sql: rewrite(sql, append(edits, edit{end, len(sql), ""}))}
	if last(tree) == nil {
		q.sql = "SELECT * FROM (" + q.sql + ")"
	}
	if q.tree, err = parse[*ast.SelectStmt](q.sql); err != nil {
		return nil, err
	}
	q.top = last(q.tree)
	q.survey()
	schema, err := conn.Value(`SELECT group_concat(sql) FROM sqlite_schema WHERE type = 'table'`)
	q.folds = folding.MatchString(q.sql + " " + schema.Text())
	return q, err
}

// inlineViews returns the edit that defines, in a WITH clause, the SQL views that a query reads.
func inlineViews(conn *sqlite.Conn, tree *ast.SelectStmt) ([]edit, error) {
	var (
		tables []string
		seen   = map[string]bool{}
		failed error
		visit  func(*ast.TableRef)
	)
	each(tree, func(cte *ast.CTE) { seen[value.Lower(cte.Name.Name)] = true })
	visit = func(ref *ast.TableRef) {
		if ref.Name == nil || seen[value.Lower(ref.Name.Name.Name)] {
			return
		}
		name := ref.Name.Name.Name
		seen[value.Lower(name)] = true
		sql, err := conn.Value(`SELECT sql FROM sqlite_schema WHERE type = 'view' AND name = ? COLLATE NOCASE`, value.Text(name))
		if failed = errors.Join(failed, err); sql.IsNull() {
			return
		}
		view, err := parse[*ast.CreateViewStmt](sql.Text())
		if failed = errors.Join(failed, err); err == nil {
			between, body := sql.Text()[view.Name.End():view.Select.Pos()], sql.Text()[view.Select.Pos():view.Select.End()]
			tables = append(tables, sqlite.Quote(name)+between+"("+body+")")
			each(view.Select, visit)
		}
	}
	switch each(tree, visit); {
	case tables == nil:
		return nil, failed
	case tree.With != nil:
		return []edit{insert(tree.With.CTEs[0].Pos(), strings.Join(tables, ", ")+", ")}, failed
	default:
		return []edit{insert(tree.Pos(), "WITH "+strings.Join(tables, ", ")+" ")}, failed
	}
}

func (q *query) survey() {
	listed := map[*ast.SelectQuery]bool{q.top: true}
	for _, column := range q.top.Columns {
		each(column, func(s *ast.SelectQuery) { listed[s] = true })
	}
	each(q.tree, func(s *ast.SelectQuery) {
		q.limitsRows = q.limitsRows || s.Limit != nil && !listed[s]
		q.picks = q.picks || s.Distinct == ast.DistinctDistinct || len(s.GroupBy) > 0
	})
	each(q.tree, func(s *ast.SelectStmt) {
		q.picks = q.picks || slices.ContainsFunc(s.Ops, func(op ast.CompoundOp) bool { return !op.All })
	})
	each(q.tree, func(call *ast.FuncCall) { q.picks = q.picks || call.Distinct || isExtreme(call) })
}

var (
	computing = []string{"count", "sum", "total", "avg"}
	gathering = []string{"group_concat", "string_agg", "json_group_array", "json_group_object", "jsonb_group_array", "jsonb_group_object"}
)

func calls(call *ast.FuncCall, names ...string) bool {
	return call.Over == nil && slices.Contains(names, value.Lower(call.Name.Name))
}

func isExtreme(call *ast.FuncCall) bool { return calls(call, "min", "max") && len(call.Args) == 1 }

// aggregates reports whether an expression calls an aggregate outside its subqueries.
func aggregates(e ast.Node) (found bool) {
	ast.Walk(e, func(n ast.Node) bool {
		if call, ok := n.(*ast.FuncCall); ok {
			found = found || isExtreme(call) || calls(call, computing...) || calls(call, gathering...)
		}
		_, subquery := n.(*ast.SelectStmt)
		return !subquery
	})
	return found
}

// equals tells for each of n columns whether it may show any of several equal values.
func (q *query) equals(n int) []bool {
	equals := slices.Repeat([]bool{q.picks}, n)
	if len(q.tree.Cores) == 1 && len(q.top.Columns) == n {
		for i, column := range q.top.Columns {
			if call, ok := column.Expr.(*ast.FuncCall); ok && calls(call, computing...) && !call.Distinct {
				equals[i] = false
			}
		}
	}
	return equals
}
