package plan

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/lexer"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

var (
	null = expr.Constant(value.Null)
	zero = expr.Constant(value.Int(0))
	one  = expr.Constant(value.Int(1))
)

var binaryOps = map[ast.Operator]expr.Op{
	ast.OpOr: expr.Or, ast.OpAnd: expr.And, ast.OpEq: expr.Eq, ast.OpNe: expr.Ne, ast.OpLt: expr.Lt, ast.OpLe: expr.Le,
	ast.OpGt: expr.Gt, ast.OpGe: expr.Ge, ast.OpBitAnd: expr.BitAnd, ast.OpBitOr: expr.BitOr, ast.OpLShift: expr.ShiftLeft,
	ast.OpRShift: expr.ShiftRight, ast.OpAdd: expr.Add, ast.OpSub: expr.Sub, ast.OpMul: expr.Mul, ast.OpDiv: expr.Div,
	ast.OpMod: expr.Mod, ast.OpConcat: expr.Concat,
}

// condition binds a clause, which may be nil, that only asks whether it is true.
func (b *binder) condition(e ast.Expr, sc *scope) []*expr.Expr {
	if e == nil {
		return nil
	}
	return b.positive(e, sc).Conjuncts()
}

// joinCondition is condition for a WHERE or an ON, whose matches go to their searches. left is the item of a left join's.
func (b *binder) joinCondition(e ast.Expr, sc *scope, left Rel) []*expr.Expr {
	if and, ok := unparen(e).(*ast.BinaryExpr); ok && and.Op == ast.OpAnd && len(sc.searches) > 0 {
		return slices.Concat(b.joinCondition(and.X, sc, left), b.joinCondition(and.Y, sc, left))
	}
	if b.match(e, sc, left) {
		return nil
	}
	return b.condition(e, sc)
}

// positive binds an expression for which NULL and false are alike, so that IN needs no search for NULLs.
func (b *binder) positive(e ast.Expr, sc *scope) *expr.Expr {
	if _, ok := discarded(unparen(e)); ok {
		return b.expr(e, sc)
	}
	switch e := unparen(e).(type) {
	case *ast.BinaryExpr:
		if e.Op == ast.OpAnd { // the planner orders its operands
			return b.finish(expr.New(expr.And, b.positive(e.X, sc), b.positive(e.Y, sc)))
		}
		if e.Op == ast.OpOr {
			return b.finish(b.logical(expr.Or, b.positive(e.X, sc), b.positive(e.Y, sc)))
		}
	case *ast.InExpr:
		if !e.Not {
			return b.finish(b.in(e, sc, true))
		}
	}
	return b.expr(e, sc)
}

func (b *binder) exprs(list []ast.Expr, sc *scope) []*expr.Expr {
	bound := make([]*expr.Expr, len(list))
	for i, e := range list {
		bound[i] = b.expr(e, sc)
	}
	return bound
}

func (b *binder) expr(e ast.Expr, sc *scope) *expr.Expr {
	e = unparen(e)
	bound := b.finish(b.node(e, sc))
	b.bound[e] = bound
	return bound
}

// finish checks a new expression, and computes it now if it is constant.
func (b *binder) finish(e *expr.Expr) *expr.Expr {
	usable(e.By)
	if e.Size() > maxExprSize {
		Check(fmt.Errorf("%w: an expression expands to more than %d terms", ErrTooLarge, maxExprSize))
	}
	if e.Op == expr.Const || e.Varies() || b.unchecked {
		return b.absorbed(e)
	}
	var failed error
	v := expr.Compiler{SQLite: b.catalog.Evaluate, Fail: func(err error) { failed = err }}.Eval(e).Of(nil, nil)
	if errors.Is(failed, ErrClock) {
		unsupported("%v", ErrClock)
	}
	if failed != nil {
		return e // it may never be reached
	}
	return expr.Constant(v).With(e.Traits)
}

func (b *binder) node(e ast.Expr, sc *scope) *expr.Expr {
	if truth, ok := discarded(e); ok {
		return expr.Constant(value.Bool(truth))
	}
	switch e := e.(type) {
	case *ast.Literal:
		return b.literal(e)
	case *ast.BindParam:
		return expr.Ref(expr.ID(e.Number-1), "?"+strconv.Itoa(e.Number), expr.Traits{})
	case *ast.Ident:
		return b.checkReadable(word(e, sc))
	case *ast.QualifiedRef:
		if column := sc.qualified(e); column != nil {
			return b.checkReadable(column)
		}
	case *ast.UnaryExpr:
		return b.unary(e, sc)
	case *ast.BinaryExpr:
		return b.binary(e, sc)
	case *ast.IsExpr:
		return b.is(e, sc)
	case *ast.NullCheckExpr:
		if e.Test == ast.TestIsNull {
			return isNull(b.expr(e.X, sc))
		}
		return expr.New(expr.IsNot, b.expr(e.X, sc), null)
	case *ast.BetweenExpr:
		x := b.subject(e.X, sc)
		return negated(e.Not, expr.New(expr.And, compareRows(expr.Ge, x, b.vector(e.Lo, sc)), compareRows(expr.Le, x, b.vector(e.Hi, sc))))
	case *ast.InExpr:
		return negated(e.Not, b.in(e, sc, false))
	case *ast.LikeExpr:
		return negated(e.Not, b.scalar(value.Lower(e.Op.Name), b.exprs(likeOperands(e), sc)))
	case *ast.CaseExpr:
		return b.guardBranches(b.choice(e, sc))
	case *ast.CastExpr:
		return expr.CastTo(b.expr(e.X, sc), castAffinity(e))
	case *ast.CollateExpr:
		return b.collate(b.expr(e.X, sc), e.Name.Name)
	case *ast.FuncCall:
		return b.call(e, sc)
	case *ast.ExistsExpr:
		return b.subquery(b.query(withoutDistinct(e.Select), sc).Rel, nil)
	case *ast.SubqueryExpr:
		return b.vector(e, sc)[0]
	}
	unsupported("its expression %.80s cannot be resolved", ast.String(e))
	return nil
}

// castAffinity reads a type as SQLite does: all of its text, or only its first word if that is quoted.
func castAffinity(e *ast.CastExpr) value.Affinity {
	if e.Type == nil {
		return value.NumericAffinity
	}
	name := e.Type.Raw
	if strings.IndexAny(name, "\"'`[") == 0 {
		name = lexer.Lex(name)[0].Text(name)
	}
	return value.AffinityOf(name)
}

func (b *binder) literal(e *ast.Literal) *expr.Expr {
	if id, ok := b.lifted[e]; ok {
		return expr.Ref(id, "?"+strconv.Itoa(int(id)+1), expr.Traits{})
	}
	if e.Kind >= ast.LitCurrentDate {
		name := [...]string{"date", "time", "datetime"}[e.Kind-ast.LitCurrentDate]
		if !b.catalog.BuiltIn(name, 1) || !b.catalog.BuiltIn(value.Lower(e.Raw), 0) {
			unsupported("%v", ErrClock)
		}
		return b.dateCall(name, nil)
	}
	return expr.Constant(must(b.catalog.literal(e)))
}

// literal leaves reals, blobs and unusual integers to SQLite.
func (c *Catalog) literal(e *ast.Literal) (value.Value, error) {
	if e.Kind == ast.LitString {
		return value.Text(e.Value), nil
	}
	if i, err := strconv.ParseInt(e.Raw, 10, 64); err == nil {
		return value.Int(i), nil
	}
	return c.Evaluate("SELECT "+e.Raw, nil)
}

// word binds a name, which SQLite reads as a string or a truth value if nothing has it.
func word(e *ast.Ident, sc *scope) *expr.Expr {
	switch column := sc.resolve("", e.Name); {
	case column != nil:
		return column
	case e.Quote == ast.QuoteDouble:
		return expr.Constant(value.Text(e.Name))
	case sameName(e.Raw, "true"):
		return one
	case !sameName(e.Raw, "false"):
		unsupported("its column %q cannot be resolved", e.Name)
	}
	return zero
}

func (b *binder) unary(e *ast.UnaryExpr, sc *scope) *expr.Expr {
	if literal := negativeLiteral(e); literal != nil {
		return expr.Constant(must(b.catalog.literal(literal)))
	}
	switch x := b.expr(e.X, sc); e.Op {
	case ast.OpNot:
		return expr.New(expr.Not, x)
	case ast.OpBitNot:
		return expr.New(expr.BitNot, x)
	case ast.OpMinus:
		return expr.New(expr.Sub, zero, x)
	default:
		return withoutAffinity(x)
	}
}

func (b *binder) binary(e *ast.BinaryExpr, sc *scope) *expr.Expr {
	switch op, ok := binaryOps[e.Op]; {
	case !ok:
		return b.scalar(e.Op.String(), b.exprs([]ast.Expr{e.X, e.Y}, sc))
	case op.IsComparison():
		return compareRows(op, b.vector(e.X, sc), b.vector(e.Y, sc))
	case op == expr.And || op == expr.Or:
		return b.logical(op, b.expr(e.X, sc), b.expr(e.Y, sc))
	default:
		return expr.New(op, b.expr(e.X, sc), b.expr(e.Y, sc))
	}
}

func (b *binder) is(e *ast.IsExpr, sc *scope) *expr.Expr {
	not, x, y := e.Not != e.Distinct, b.vector(e.X, sc), b.vector(e.Y, sc)
	if isTruthValue(bare(e.Y), sc) {
		return negated(not, expr.New(expr.Truth, negated(!y[0].Value.True(), x[0])))
	}
	if not {
		return compareRows(expr.IsNot, x, y)
	}
	return compareRows(expr.Is, x, y)
}

// isTruthValue reports whether e is TRUE or FALSE, which SQLite's parser also makes of x IN () if x calls nothing.
func isTruthValue(e ast.Expr, sc *scope) bool {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Quote != ast.QuoteDouble && sc.resolve("", e.Name) == nil
	case *ast.InExpr:
		_, ok := discarded(e)
		return ok
	}
	return false
}

func (b *binder) collate(e *expr.Expr, name string) *expr.Expr {
	traits := e.Traits
	traits.Collation = b.catalog.collation(name)
	traits.Collated = expr.Explicit
	return e.With(traits)
}

func (b *binder) choice(e *ast.CaseExpr, sc *scope) *expr.Expr {
	var operand, parts []*expr.Expr
	if e.Operand != nil {
		operand = b.subject(e.Operand, sc)
	}
	for _, when := range e.Whens {
		condition := b.vector(when.When, sc)
		if operand != nil {
			condition[0] = compareRows(expr.Eq, operand, condition)
		}
		parts = append(parts, condition[0], b.expr(when.Then, sc))
	}
	if e.Else == nil {
		return expr.New(expr.Case, append(parts, null)...)
	}
	return expr.New(expr.Case, append(parts, b.expr(e.Else, sc))...)
}

// vector binds a row value. Anything else is a row of one.
func (b *binder) vector(e ast.Expr, sc *scope) []*expr.Expr { return b.row(e, sc, false) }

// subject binds the left side of IN, BETWEEN or CASE. Only there does a subquery's row keep its collations.
func (b *binder) subject(e ast.Expr, sc *scope) []*expr.Expr { return b.row(e, sc, true) }

func (b *binder) row(e ast.Expr, sc *scope, collated bool) []*expr.Expr {
	switch e := unparen(e).(type) {
	case *ast.VectorExpr:
		return b.exprs(e.List, sc)
	case *ast.SubqueryExpr:
		s := b.operand(e.Select, sc)
		row := slices.Clone(s.Outputs)
		for i, output := range s.Outputs {
			row[i] = b.subquery(s.Rel, output)
			if j, ok := s.Rel.(*Join); ok && len(j.Items)+len(j.Where) == 0 && b.Timed(output) != nil {
				row[i] = output.With(row[i].Traits)
			}
			if collated && len(row) > 1 {
				row[i].Collation, row[i].Collated = output.Collation, output.Collated
			}
		}
		return row
	}
	return []*expr.Expr{b.expr(e, sc)}
}

func negated(not bool, e *expr.Expr) *expr.Expr {
	if not {
		return expr.New(expr.Not, e)
	}
	return e
}

func isNull(e *expr.Expr) *expr.Expr { return expr.New(expr.Is, e, null) }

func compare(op expr.Op, x, y *expr.Expr) *expr.Expr {
	if x.Affinity == value.TextAffinity && y.Affinity == value.TextAffinity {
		x, y = unconverted(x), unconverted(y)
	}
	e := expr.Compare(op, x, y)
	usable(e.By)
	return e
}

// unconverted marks a side of a comparison that converts nothing. If it may be a number, a seek must not take it for text.
func unconverted(e *expr.Expr) *expr.Expr {
	if e.Conforms {
		return e
	}
	traits := e.Traits
	traits.Affinity = value.BlobAffinity
	traits.Conforms = true
	return e.With(traits)
}

// compareValues is compare for an operator, which leaves two numbers as they are even under TEXT affinity.
// A compound can give a number that affinity.
func compareValues(op expr.Op, x, y *expr.Expr) *expr.Expr {
	mixed := func(e *expr.Expr) bool { return e.Affinity == value.TextAffinity && !e.Conforms }
	if !mixed(x) && !mixed(y) {
		return compare(op, x, y)
	}
	noText := expr.Constant(value.Text("")) // numbers sort before it
	numbers := expr.New(expr.And, expr.New(expr.Lt, x, noText), expr.New(expr.Lt, y, noText))
	return expr.New(expr.Case, numbers, expr.New(op, x, y), compare(op, x, y))
}

// compareRows spells a comparison of row values out, column by column.
func compareRows(op expr.Op, x, y []*expr.Expr) *expr.Expr {
	if len(x) == 1 {
		return compareValues(op, x[0], y[0])
	}
	return collatedAs(compareColumns(op, x, y), x[0], y[0])
}

func compareColumns(op expr.Op, x, y []*expr.Expr) *expr.Expr {
	rest := compareRows(op, x[1:], y[1:])
	switch op {
	case expr.Eq, expr.Is:
		return expr.New(expr.And, compareValues(op, x[0], y[0]), rest)
	case expr.Ne, expr.IsNot:
		return expr.New(expr.Or, compareValues(op, x[0], y[0]), rest)
	case expr.Le:
		op = expr.Lt
	case expr.Ge:
		op = expr.Gt
	default:
	}
	return expr.New(expr.Or, compareValues(op, x[0], y[0]), expr.New(expr.And, compareValues(expr.Eq, x[0], y[0]), rest))
}
