package queryfile

import (
	"cmp"
	"slices"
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
	names := map[string]string{}
	suggest(tree, "", names)
	taken, uses := map[string]bool{}, map[string]int{}
	for _, p := range q.Params {
		taken[p.Key] = true
	}
	for i, p := range q.Params {
		base := names[p.Key]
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

// suggest notes a name for each parameter under n, by its key. The nearest operator or call around a parameter decides.
func suggest(n ast.Node, name string, names map[string]string) {
	special := map[ast.Node]string{}
	switch n := n.(type) {
	case *ast.BindParam:
		names[n.Name] = cmp.Or(names[n.Name], name)
	case *ast.Limit:
		special[n.Count], special[n.Offset] = "limit", "offset"
	case *ast.BetweenExpr:
		name = firstColumn(n.X)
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
			name = firstColumn(n)
		}
	case *ast.InExpr, *ast.IsExpr, *ast.LikeExpr:
		name = firstColumn(n)
	case *ast.CastExpr, *ast.SelectStmt:
		name = ""
	}
	for _, child := range n.Children() {
		suggest(child, cmp.Or(special[child], name), names)
	}
}

// firstColumn returns the name of the first column that an expression has outside its subqueries, or "".
func firstColumn(n ast.Node) string {
	var notColumn *ast.Ident
	switch n := n.(type) {
	case *ast.Ident:
		if n.Quote == ast.QuoteNone {
			return strings.ToLower(n.Name)
		}
		return n.Name
	case *ast.QualifiedRef:
		return firstColumn(n.Parts[len(n.Parts)-1])
	case *ast.SelectStmt, *ast.TypeName, *ast.QualifiedName:
		return ""
	case *ast.FuncCall:
		notColumn = n.Name
	case *ast.LikeExpr:
		notColumn = n.Op
	case *ast.CollateExpr:
		notColumn = n.Name
	}
	for _, child := range slices.DeleteFunc(n.Children(), func(child ast.Node) bool { return child == notColumn }) {
		if name := firstColumn(child); name != "" {
			return name
		}
	}
	return ""
}
