package expr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// These keep a statement well within SQLite's limits: a depth of 1,000, of which a level here may take
// six, and 32,766 variables.
const (
	mostSQLDepth = 100
	mostSQLTerms = 10_000
	mostSQLBound = 20_000
)

// InSQL reports whether SQLite can evaluate e, as a condition or a value, on a table whose columns are own.
func (e *Expr) InSQL(own Set) bool { return e.sqlTerms(own, 0, false) <= mostSQLTerms }

// InSQL reports whether SQLite can sort by t and go on after a key. A key does not give back the text
// that a user's collation has folded.
func (t Term) InSQL(own Set) bool {
	return t.Collation.BuiltIn() && t.Expr.sqlTerms(own, 0, true) <= mostSQLTerms
}

// sqlTerms counts the terms of e's SQL. There are too many if it has none.
func (e *Expr) sqlTerms(own Set, depth int, compared bool) int {
	const none = mostSQLTerms + 1
	if e.Op == Column || !e.Varies() || !e.Reads(own) {
		return 1
	}
	args, copies := e.Args, 1
	switch {
	case depth > mostSQLDepth, e.Op >= Plain && e.Op <= Element, e.Op == Select, e.Op == Builtin && strings.Contains(e.Name, " "), e.Op == In && len(args) == 1:
		return none
	case e.Op == Convert && (!compared || e.To > value.NumericAffinity):
		return none
	case e.Op == Convert, e.Op == Widen:
		copies = 4
	case e.Op == And, e.Op == Or:
		args = e.Split(e.Op)
	case e.Op >= Builtin && readsJSON(e.Name):
		// A bound value has no subtype, and SQLite's operators keep one only in some plans.
		if slices.ContainsFunc(args, func(arg *Expr) bool { return arg.JSON && (arg.Op < Builtin || !arg.Reads(own)) }) {
			return none
		}
	}
	terms := 1
	for _, arg := range args {
		terms = min(terms+copies*arg.sqlTerms(own, depth+1, e.Op.IsComparison() || e.Op == In), none)
	}
	return terms
}

// SQLWriter writes expressions that are InSQL, for one statement on one table.
type SQLWriter struct {
	Own   Set      // the table's columns
	Names []string // of each of those
	// Bound is the parts that read no column of the table. The value of Bound[i] is parameter i+1.
	Bound []*Expr
}

// Accepts reports whether e is InSQL, and the statement has room for its parameters.
func (w *SQLWriter) Accepts(e *Expr) bool { return len(w.Bound) < mostSQLBound && e.InSQL(w.Own) }

// All writes the AND of conditions, which SQLite tries in order.
func (w *SQLWriter) All(conditions []*Expr) string {
	return Balanced(w.list(conditions, w.Value), "AND")
}

// Term writes t without its direction. Its value compares as t's does, and has no affinity.
func (w *SQLWriter) Term(t Term) string {
	if t.Expr.Op == Const { // in an ORDER BY, an integer would be the number of a column
		return w.Bind(t.Expr)
	}
	return w.collated(t.Expr, t.Collation)
}

// Value writes e so that it can be an operand of anything.
func (w *SQLWriter) Value(e *Expr) string {
	if !e.Reads(w.Own) {
		return w.constant(e)
	}
	switch e.Op {
	case Column:
		at, _ := slices.BinarySearch(w.Own, e.ID)
		return sqlite.Quote(w.Names[at])
	case And, Or:
		return Balanced(w.list(e.Split(e.Op), w.Value), e.Op.Symbol())
	case Not, BitNot:
		return "(" + prefix[e.Op] + w.Value(e.Args[0]) + ")"
	case Truth:
		return "CASE WHEN " + w.Value(e.Args[0]) + " THEN 1 ELSE 0 END"
	case In:
		return "(" + w.collated(e.Args[0], e.By) + " IN (" + strings.Join(w.list(e.Args[1:], w.operand), ", ") + "))"
	case Case:
		return w.choice(e.Args)
	case Coalesce:
		return "coalesce(" + strings.Join(w.list(e.Args, w.Value), ", ") + ", NULL)"
	case NullIf, Least, Greatest:
		return prefix[e.Op] + "(" + w.collated(e.Args[0], e.By) + ", " + strings.Join(w.list(e.Args[1:], w.Value), ", ") + ")"
	case Cast:
		return "CAST(" + w.Value(e.Args[0]) + " AS " + e.To.String() + ")"
	case Convert, Widen:
		return w.conversion(e)
	case Builtin, Call:
		return sqlite.Quote(e.Name) + "(" + strings.Join(w.list(e.Args, w.Value), ", ") + ")"
	}
	if e.Op.IsComparison() {
		return "(" + w.collated(e.Args[0], e.By) + " " + e.Op.Symbol() + " " + w.operand(e.Args[1]) + ")"
	}
	return "(" + w.Value(e.Args[0]) + " " + e.Op.Symbol() + " " + w.Value(e.Args[1]) + ")"
}

// constant spells out only NULL, which SQLite can test for without loading a value, and integers.
func (w *SQLWriter) constant(e *Expr) string {
	switch i, isInt := e.Value.AsInt(); {
	case e.Op == Const && e.Value.IsNull():
		return "NULL"
	case e.Op == Const && isInt:
		return "(" + strconv.FormatInt(i, 10) + ")"
	}
	return w.Bind(e)
}

// Bind writes an expression that reads no column of the table as a parameter.
func (w *SQLWriter) Bind(e *Expr) string {
	w.Bound = append(w.Bound, e)
	return "?" + strconv.Itoa(len(w.Bound))
}

// operand writes e without the affinity that a column or a cast would bring to a comparison.
func (w *SQLWriter) operand(e *Expr) string {
	if e.Op == Const {
		return w.Value(e)
	}
	return "+" + w.Value(e)
}

// collated writes a left operand, whose collation wins over any other.
func (w *SQLWriter) collated(e *Expr, by *value.Collation) string {
	return w.operand(e) + " COLLATE " + sqlite.Quote(by.String())
}

func (w *SQLWriter) choice(parts []*Expr) string {
	if len(parts) == 1 {
		return w.Value(parts[0])
	}
	var sql strings.Builder
	sql.WriteString("CASE")
	for ; len(parts) > 1; parts = parts[2:] {
		sql.WriteString(" WHEN " + w.Value(parts[0]) + " THEN " + w.Value(parts[1]))
	}
	return sql.String() + " ELSE " + w.Value(parts[0]) + " END"
}

// conversion writes an affinity, for which SQL has no function. NUMERIC may give 1.0 for 1.
func (w *SQLWriter) conversion(e *Expr) string {
	x := w.Value(e.Args[0])
	var applies, to string
	switch {
	case e.Op == Widen:
		applies, to = "typeof("+x+") = 'integer'", "REAL"
	case e.To == value.TextAffinity: // numbers sort before all text
		applies, to = "+"+x+` COLLATE "BINARY" < ''`, "TEXT"
	case e.To == value.NumericAffinity: // the comparison converts just the text that is a number
		applies, to = "CAST("+x+" AS NUMERIC) = +"+x, "NUMERIC"
	default:
		return x
	}
	return "CASE WHEN " + applies + " THEN CAST(" + x + " AS " + to + ") ELSE " + x + " END"
}

func (w *SQLWriter) list(list []*Expr, write func(*Expr) string) []string {
	texts := make([]string, len(list))
	for i, e := range list {
		texts[i] = write(e)
	}
	return texts
}

// Balanced joins operands in a tree of little depth.
func Balanced(operands []string, operator string) string {
	if len(operands) == 1 {
		return operands[0]
	}
	half := len(operands) / 2
	return "(" + Balanced(operands[:half], operator) + " " + operator + " " + Balanced(operands[half:], operator) + ")"
}

// Opaque returns a condition that has no say in which index SQLite takes, or how: its planner does not
// look into a NOT.
func Opaque(condition string) string { return "NOT NOT " + condition }
