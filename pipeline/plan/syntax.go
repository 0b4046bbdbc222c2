package plan

import (
	"strconv"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
)

// SQLite's parser rewrites some expressions by their spelling, before any name is resolved.

// discarded reports whether SQLite's parser replaces e by a truth value, and by which. It never looks at
// the operands again, so they may name anything, and an aggregate among them makes no groups.
func discarded(e ast.Node) (truth, ok bool) {
	switch e := e.(type) {
	case *ast.InExpr:
		return e.Not, len(e.List) == 0 && e.Select == nil && e.Table == nil && !callsFunction(e.X)
	case *ast.BinaryExpr:
		return false, e.Op == ast.OpAnd && (plainlyFalse(e.X) || plainlyFalse(e.Y)) && !callsFunction(e)
	}
	return false, false
}

func plainlyFalse(e ast.Expr) bool {
	if literal, ok := unparen(e).(*ast.Literal); ok {
		n, err := strconv.ParseInt(literal.Raw, 0, 32)
		return err == nil && n == 0 && !strings.Contains(literal.Raw, "_")
	}
	truth, ok := discarded(unparen(e))
	return ok && !truth
}

// callsFunction does not look into subqueries.
func callsFunction(e ast.Expr) (calls bool) {
	ast.Walk(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.SelectStmt:
			return false
		case *ast.FuncCall, *ast.LikeExpr:
			calls = true
		case *ast.Literal:
			calls = calls || n.Kind >= ast.LitCurrentDate
		case *ast.BinaryExpr:
			_, operator := binaryOps[n.Op]
			calls = calls || !operator
		}
		return !calls
	})
	return calls
}

// isConstant reports whether SQLite's parser takes e for a constant: it names no column and holds no subquery.
func isConstant(e ast.Expr) bool {
	constant := true
	var visit func(ast.Node) bool
	visit = func(n ast.Node) bool {
		if _, ok := discarded(n); ok {
			return false
		}
		switch n := n.(type) {
		case *ast.Ident:
			constant = constant && (sameName(n.Raw, "true") || sameName(n.Raw, "false"))
		case *ast.SelectStmt:
			constant = false
		case *ast.CollateExpr: // this and the next two have a name that is no column's
			ast.Walk(n.X, visit)
			return false
		case *ast.LikeExpr:
			for _, operand := range likeOperands(n) {
				ast.Walk(operand, visit)
			}
			return false
		case *ast.FuncCall:
			for _, arg := range n.Args {
				ast.Walk(arg, visit)
			}
			return false
		}
		return constant
	}
	ast.Walk(e, visit)
	return constant
}

// likeOperands returns the arguments of the function that the operator calls.
func likeOperands(e *ast.LikeExpr) []ast.Expr {
	if e.Escape != nil {
		return []ast.Expr{e.Y, e.X, e.Escape}
	}
	return []ast.Expr{e.Y, e.X}
}

// negativeLiteral returns the literal that a minus sign and a number make, or nil. It is not 0 - x: the
// least integer has no positive counterpart, and 0 - 0.0 is not -0.0.
func negativeLiteral(e *ast.UnaryExpr) *ast.Literal {
	operand := unparen(e.X)
	for {
		plus, ok := operand.(*ast.UnaryExpr)
		if !ok || plus.Op != ast.OpPlus {
			break
		}
		operand = unparen(plus.X)
	}
	literal, ok := operand.(*ast.Literal)
	if !ok || e.Op != ast.OpMinus || literal.Kind != ast.LitInteger && literal.Kind != ast.LitFloat {
		return nil
	}
	return &ast.Literal{Kind: literal.Kind, Raw: "-" + literal.Raw}
}

func unparen(e ast.Expr) ast.Expr {
	for {
		paren, ok := e.(*ast.ParenExpr)
		if !ok {
			return e
		}
		e = paren.X
	}
}

// bare strips parentheses and COLLATE.
func bare(e ast.Expr) ast.Expr {
	if collated, ok := unparen(e).(*ast.CollateExpr); ok {
		return bare(collated.X)
	}
	return unparen(e)
}

// isCollated reports whether e ends in COLLATE.
func isCollated(e ast.Expr) bool { return bare(e) != unparen(e) }
