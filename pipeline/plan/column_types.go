package plan

import (
	"slices"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// The SELECTs of a compound need not agree on a column's affinity and collation. Which of them has its way
// depends on who asks:
//
//	                            affinity                                 collation
//	UNION, EXCEPT, ORDER BY     none is applied                          the first that has one
//	an enclosing FROM           the first that has one, if all fit it    the first
//	an enclosing expression     the last                                 the last

// arm describes the columns of one SELECT, or of one row of VALUES.
type arm []armColumn

type armColumn struct {
	expr.Traits
	classes classes
	cast    bool // it is spelt as a CAST
}

// classes are the storage classes that SQLite expects of an expression, as far as an affinity would convert them.
type classes uint8

const (
	numbers classes = 1 << iota
	texts
)

func classesOf(affinity value.Affinity) classes {
	switch {
	case affinity >= value.NumericAffinity:
		return numbers
	case affinity == value.TextAffinity:
		return texts
	}
	return numbers | texts
}

// classes goes by the spelling of an expression that has just been bound, not by its value.
func (b *binder) classes(e ast.Expr) classes {
	switch e := bare(e).(type) {
	case *ast.Literal:
		switch e.Kind {
		case ast.LitNull, ast.LitBlob:
			return 0
		case ast.LitString:
			return texts
		default:
		}
	case *ast.Ident:
		switch word := b.bound[e]; {
		case word.Op != expr.Const || word.Opaque:
			return classesOf(word.Affinity)
		case e.Quote == ast.QuoteDouble: // no column has the name
			return texts
		}
	case *ast.QualifiedRef, *ast.CastExpr, *ast.SubqueryExpr:
		return classesOf(b.bound[e].Affinity)
	case *ast.BindParam, *ast.FuncCall:
		return numbers | texts
	case *ast.LikeExpr:
		if !e.Not {
			return numbers | texts
		}
	case *ast.UnaryExpr:
		if e.Op == ast.OpPlus {
			return b.classes(e.X)
		}
	case *ast.BinaryExpr:
		if _, operator := binaryOps[e.Op]; !operator {
			return numbers | texts
		}
		if e.Op == ast.OpConcat {
			return texts
		}
	case *ast.CaseExpr:
		var all classes
		for _, branch := range branches(e) {
			all |= b.classes(branch)
		}
		return all
	}
	return numbers
}

// branches returns the expressions whose value a CASE can have.
func branches(e *ast.CaseExpr) (list []ast.Expr) {
	for _, when := range e.Whens {
		list = append(list, when.Then)
	}
	if e.Else != nil {
		list = append(list, e.Else)
	}
	return list
}

// written describes a column that e spells and that has just been bound.
func (b *binder) written(e ast.Expr, bound *expr.Expr) armColumn {
	_, cast := unparen(e).(*ast.CastExpr)
	return armColumn{bound.Traits, b.classes(e), cast}
}

// selected describes a column that a * stands for.
func selected(traits expr.Traits) armColumn {
	return armColumn{Traits: traits, classes: classesOf(traits.Affinity)}
}

// subqueryColumn describes a column of the arms as an enclosing FROM sees it.
func subqueryColumn(arms []arm, at int) armColumn {
	first := arms[0][at]
	traits := expr.Traits{Collation: first.Collation, Collated: expr.Implicit}
	var others classes
	for _, a := range arms {
		if traits.Affinity == value.NoAffinity && a[at].Affinity != value.NoAffinity {
			traits.Affinity = a[at].Affinity
		} else {
			others |= a[at].classes
		}
	}
	switch {
	case traits.Affinity <= value.BlobAffinity:
	case others&^classesOf(traits.Affinity) != 0:
		traits.Affinity = value.BlobAffinity
	case traits.Affinity == value.RealAffinity && first.cast && len(arms) > 1:
		traits.Affinity = value.NumericAffinity // it compares the same, and leaves integers alone
	}
	return selected(traits)
}

// comparedAs returns e with the affinity and collation of a column.
func comparedAs(e *expr.Expr, column armColumn) *expr.Expr {
	traits := e.Traits
	traits.Conforms = traits.Conforms && traits.Affinity == column.Affinity
	traits.Affinity, traits.Collation, traits.Collated = column.Affinity, column.Collation, column.Collated
	return e.With(traits)
}

// wrapped returns SELECT * FROM (s).
func wrapped(s selection) selection {
	outputs, columns := slices.Clone(s.Outputs), make(arm, len(s.Outputs))
	for i, e := range outputs {
		columns[i] = subqueryColumn(s.arms, i)
		e = comparedAs(e, columns[i])
		e.Opaque = true
		if e.Affinity == value.RealAffinity && !e.Conforms {
			e = expr.New(expr.Widen, e).With(e.Traits)
		}
		outputs[i] = e
	}
	return selection{Query{s.Rel, outputs}, s.names, []arm{columns}}
}

// collatedBy returns q with each column under the first collation that any of the arms gives it.
func collatedBy(arms []arm, q Query) Query {
	outputs := slices.Clone(q.Outputs)
	for i, e := range outputs {
		traits := e.Traits
		traits.Collation = nil
		if at := slices.IndexFunc(arms, func(a arm) bool { return a[i].Collated != expr.Uncollated }); at >= 0 {
			traits.Collation = arms[at][i].Collation
		}
		outputs[i] = e.With(traits)
	}
	return Query{q.Rel, outputs}
}
