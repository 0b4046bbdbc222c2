package queryfile

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"
)

// nameQuestionMarks names each parameter that has only a position, as sqlc names the fields of a query's Params.
func (q *Query) nameQuestionMarks() {
	tree, err := parser.ParseStatement(q.SQL)
	if err != nil {
		return // the engine has the words for it
	}
	s := suggestions{map[string]string{}, map[ast.Node]string{}}
	s.suggest(tree, "")
	taken, uses := map[string]bool{}, map[string]int{}
	for _, p := range q.Params {
		taken[p.Key] = true
	}
	for i, p := range q.Params {
		base := s.names[p.Key]
		if _, err := strconv.Atoi(p.Key); err != nil || base == "" {
			continue
		}
		name := base
		for taken[name] {
			uses[base]++
			name = base + "_" + strconv.Itoa(uses[base]+1)
		}
		q.Params[i].Name, taken[name] = name, true
	}
}

// suggestions is the names that a statement gives its parameters.
type suggestions struct {
	names   map[string]string   // by key
	columns map[ast.Node]string // what firstColumn has found, since each operator of a long chain asks
}

// suggest notes a name for each parameter under n. The nearest operator or call around a parameter decides.
func (s suggestions) suggest(n ast.Node, name string) {
	special := map[ast.Node]string{}
	switch n := n.(type) {
	case *ast.BindParam:
		s.names[n.Name] = cmp.Or(s.names[n.Name], name)
	case *ast.Limit:
		special[n.Count], special[n.Offset] = "limit", "offset"
	case *ast.BetweenExpr:
		name = s.firstColumn(n.X)
		if name != "" {
			special[n.Lo], special[n.Hi] = "from_"+name, "to_"+name
		}
	case *ast.FuncCall:
		if !strings.EqualFold(n.Name.Name, "coalesce") {
			name = strings.ToLower(n.Name.Name)
		}
	case *ast.BinaryExpr:
		name = ""
		if n.Op != ast.OpAnd && n.Op != ast.OpOr {
			name = s.firstColumn(n)
		}
	case *ast.InExpr, *ast.IsExpr, *ast.LikeExpr:
		name = s.firstColumn(n)
	case *ast.CastExpr, *ast.SelectStmt:
		name = ""
	}
	for _, child := range n.Children() {
		s.suggest(child, cmp.Or(special[child], name))
	}
}

// firstColumn returns the name of the first column that an expression has outside its subqueries, or "".
func (s suggestions) firstColumn(n ast.Node) (name string) {
	if known, ok := s.columns[n]; ok {
		return known
	}
	var notColumn *ast.Ident
	switch n := n.(type) {
	case *ast.Ident:
		if n.Quote == ast.QuoteNone {
			return strings.ToLower(n.Name)
		}
		return n.Name
	case *ast.QualifiedRef:
		return s.firstColumn(n.Parts[len(n.Parts)-1])
	case *ast.SelectStmt, *ast.TypeName, *ast.QualifiedName:
		return ""
	case *ast.FuncCall:
		notColumn = n.Name
	case *ast.LikeExpr:
		notColumn = n.Op
	case *ast.CollateExpr:
		notColumn = n.Name
	}
	for _, child := range n.Children() {
		if name == "" && child != notColumn {
			name = s.firstColumn(child)
		}
	}
	s.columns[n] = name
	return name
}
