package expr

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/value"
)

var infix = map[Op]string{
	Eq: "=", Ne: "<>", Is: "IS", IsNot: "IS NOT", Lt: "<", Le: "<=", Gt: ">", Ge: ">=", And: "AND", Or: "OR",
	Add: "+", Sub: "-", Mul: "*", Div: "/", Mod: "%", BitAnd: "&", BitOr: "|", ShiftLeft: "<<", ShiftRight: ">>",
	Concat: "||",
}

var prefix = map[Op]string{
	Not: "NOT ", Truth: "is_true", BitNot: "~", In: "in", Member: "in", Case: "iif", Coalesce: "coalesce", NullIf: "nullif",
	Least: "min", Greatest: "max", Widen: "real", Plain: "text", Outward: "", Element: "json_quote",
}

// Symbol returns the SQL of an infix operation.
func (op Op) Symbol() string { return infix[op] }

var plainName = regexp.MustCompile(`^[\w?:@$#]+$`)

// String returns e in a form close to SQL. Over one table, different expressions give different text.
func (e *Expr) String() string {
	switch e.Op {
	case Const:
		return e.Value.String()
	case Column:
		if plainName.MatchString(e.Name) && (e.Name[0] < '0' || e.Name[0] > '9') && e.Name != "NULL" {
			return e.Name
		}
		return strconv.Quote(e.Name)
	case Object:
		return "json_object(" + strings.Join(e.Names.List, ", ") + ")"
	case Select:
		return "(" + e.Name + " of " + List(e.Args, ", ") + ")"
	case Builtin:
		if e.Name == timeText {
			return e.Args[0].String()
		}
	case Cast:
		return "CAST(" + e.Args[0].String() + " AS " + e.To.String() + ")"
	case Convert:
		if x := e.Args[0]; x.Op == Column && strings.HasPrefix(x.String(), "?") && x.Affinity == value.NoAffinity {
			return x.Name // a parameter always takes the affinity of what it is compared with
		}
		return strings.ToLower(e.To.String()) + "_affinity(" + e.Args[0].String() + ")"
	}
	collate := ""
	if e.By != nil {
		collate = " COLLATE " + e.By.Name
	}
	if symbol, ok := infix[e.Op]; ok {
		return e.Args[0].operand() + " " + symbol + " " + e.Args[1].operand() + collate
	}
	return prefix[e.Op] + e.Name + "(" + List(e.Args, ", ") + collate + ")"
}

func (e *Expr) operand() string {
	if _, ok := infix[e.Op]; ok {
		return "(" + e.String() + ")"
	}
	return e.String()
}

// String returns the term as in an ORDER BY.
func (t Term) String() string {
	text := t.Expr.String()
	if t.Collation != nil {
		text += " COLLATE " + t.Collation.Name
	}
	if t.Desc {
		text += " DESC"
	}
	switch {
	case t.NullsHigh && t.Desc:
		text += " NULLS FIRST"
	case t.NullsHigh:
		text += " NULLS LAST"
	}
	return text
}

// List joins the text of expressions or terms.
func List[T interface{ String() string }](items []T, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return strings.Join(texts, separator)
}
