package triggers

import (
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

// rewriteColumns returns an expression of a table's definition, in parentheses, with each column
// replaced by what column returns. A column is compared if its affinity can affect the result.
func rewriteColumns(t *schema.Table, sql string, column func(column int, compared bool) string) (string, error) {
	root, err := parser.ParseExpr(sql)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	copied := 0
	replace := func(n ast.Node, with string) {
		out.WriteString(sql[copied:n.Pos()] + " " + with + " ")
		copied = n.End()
	}
	var visit func(n ast.Node, compared bool)
	visit = func(n ast.Node, compared bool) {
		children := n.Children()
		switch n := n.(type) {
		case *ast.Ident:
			if at := t.Column(n.Name); at >= 0 {
				replace(n, column(at, compared))
			} else if n.Quote == ast.QuoteDouble { // a string, in the spelling that some builds refuse
				replace(n, value.Text(n.Name).String())
			}
			return
		case *ast.QualifiedRef:
			if at := t.Column(n.Parts[len(n.Parts)-1].Name); at >= 0 {
				replace(n, column(at, compared))
			}
			return
		case *ast.ParenExpr, *ast.VectorExpr:
		case *ast.CollateExpr:
			children = []ast.Node{n.X}
		case *ast.CastExpr:
			children, compared = []ast.Node{n.X}, false
		case *ast.FuncCall:
			children, compared = children[1:], false
		case *ast.LikeExpr:
			children, compared = []ast.Node{n.X, n.Y}, false
			if n.Escape != nil {
				children = append(children, n.Escape)
			}
		case *ast.CaseExpr:
			if n.Operand != nil {
				visit(n.Operand, true)
			}
			for _, branch := range n.Whens {
				visit(branch.When, n.Operand != nil)
				visit(branch.Then, false)
			}
			if n.Else != nil {
				visit(n.Else, false)
			}
			return
		case *ast.BinaryExpr:
			compared = ast.OpEq <= n.Op && n.Op <= ast.OpGe
		case *ast.IsExpr:
			literal, ok := n.Y.(*ast.Literal)
			compared = !ok || literal.Kind != ast.LitNull
		case *ast.BetweenExpr, *ast.InExpr:
			compared = true
		default:
			compared = false
		}
		for _, child := range children {
			visit(child, compared)
		}
	}
	visit(root, false)
	return "(" + out.String() + sql[copied:] + ")", nil
}
