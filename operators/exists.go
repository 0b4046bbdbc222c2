package operators

import (
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

// Exists returns the subquery whose value is 1 if inner has a row, and 0 if not. The input must have
// at most one row, which a Cap sees to.
//
// EXISTS is a column that Nest appends, and not a filter, so that it works alike under NOT, under OR
// and in the select list.
func Exists(inner Inner) Subquery {
	return Subquery{inner, expr.Compiler{}.Eval(expr.Constant(value.Int(1))), value.Int(0)}
}
