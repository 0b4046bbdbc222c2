// Package plan turns SQL text into a logical plan: a tree of relations with every name resolved.
// The parser's syntax tree goes no further than this package.
//
// There is no projection. A subquery in FROM contributes its relation, and its columns stand in the
// outer query as the expressions that define them. So such subqueries are flat from the start, and a
// select list is computed last, after any LIMIT.
//
// It is not the user's API, and may change in any release. Programs import package ivm.
//
// # Rewrites
//
// After binding, rewrite.go applies the rules that always pay:
//
//   - A left join becomes inner where its row of NULLs is rejected, and NOT EXISTS where only that row is wanted.
//     It goes where nothing reads it.
//   - An equality with a constant or an argument reaches every joined table and subquery. Terms common to all arms
//     of an OR come out of it.
//   - NOT IN is NOT EXISTS where no NULL can occur, and a count compared with zero is EXISTS. INTERSECT and EXCEPT
//     are bound as these too.
//   - DISTINCT or GROUP BY over a key of each table goes, and tables that only multiply its rows become EXISTS.
//
// An expression of the time is planned as a subquery. It takes in as much as is monotone in time, so a value that
// is the same at two times has not changed between them. SQLite's date functions still compute every value.
package plan

import (
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/value"
)

// Plan is a bound query. Its parameters are the IDs below Params.
type Plan struct {
	Query
	SQL    string // the statement's text
	Params int
	// Subqueries gives the meaning of the IDs that stand for a subquery's value. Such an ID may be
	// used wherever the columns that its subquery refers to are at hand. Not all are used.
	Subqueries map[expr.ID]*Subquery

	catalog                *Catalog
	clock                  *Clock // nil unless it reads the time
	nextID                 expr.ID
	defines, free, notNull map[Rel]expr.Set
	needs                  map[*Subquery]expr.Set
}

// Query is a relation and what to compute from each of its rows.
type Query struct {
	Rel     Rel
	Outputs []*expr.Expr
}

// Subquery is the value of Output in a relation's first row, or whether it has one if Output is nil.
type Subquery struct {
	Rel    Rel
	Output *expr.Expr
	Guard  *expr.Expr // if set, 1 for the outer rows that use the value, and 0 for the rest
	Steady bool       // its value changes so seldom that rows may be sought anew by each
}

// Rel is a pointer to one of the types below. It is immutable.
type Rel interface {
	// parts returns its inputs, the expressions that it evaluates, and the columns that it adds.
	parts() ([]Rel, []*expr.Expr, []expr.ID)
}

// Scan is a table's rows.
type Scan struct {
	Table   *schema.Table
	Name    string       // its alias, or else its name as it is written: what EXPLAIN QUERY PLAN calls it
	Columns []*expr.Expr // one for each of the table's, with consecutive IDs
	Locator []expr.Term  // what a row is stored under
	Indexes []Index
}

// Index is an index of a table, bound to a Scan's columns.
type Index struct {
	*schema.Index
	Keys      []expr.Term
	Condition []*expr.Expr
}

// Values is rows that are written out.
type Values struct {
	Rows    [][]*expr.Expr
	Columns []expr.ID
}

// Join is the combinations of its items' rows that pass Where. With no items it has one empty row.
type Join struct {
	Items []Item
	Where []*expr.Expr
	// Implied follows from Where. Each reads one item, whose rows it can thin out before they are joined. It holds
	// no subquery and cannot fail, so it may be tested anywhere or not at all.
	Implied []*expr.Expr
}

// Item is one relation of a Join.
type Item struct {
	Rel     Rel
	Ordinal int // its place in the text
	// A Left item contributes its rows that pass On, or else one row of NULLs. Present is NULL in that row.
	Left    bool
	On      []*expr.Expr
	Present expr.ID
}

// Aggregate is one row for each group. The input's columns stay in reach, with the values of one of its rows.
type Aggregate struct {
	Input    Rel
	Keys     []expr.Term
	Columns  []expr.ID // the value of each key
	Calls    []Call
	Distinct bool // it stands for DISTINCT or a set operation
	// Auxiliary is set if its rows only lead to others, and so add nothing to their identity.
	Auxiliary bool
}

// Call is one use of an aggregate function.
type Call struct {
	ID       expr.ID
	Name     string
	Function expr.Aggregate
	Args     []*expr.Expr
	Filter   []*expr.Expr
	Order    []expr.Term
	Distinct []expr.Term
	// Weight, which only the physical planner sets, is how many times a row is counted or added. nil is once.
	Weight *expr.Expr
}

// Order is its input, sorted.
type Order struct {
	Input Rel
	Terms []expr.Term
}

// Limit is a window of its input. Offset may be nil.
type Limit struct {
	Input         Rel
	Count, Offset *expr.Expr
}

// Union is the rows of all its inputs.
type Union struct {
	Inputs  []Query
	Columns []expr.ID
}

// Expand is each row of its input with each row that a table-valued function gives for it.
type Expand struct {
	Input    Rel
	Function string // "" for the items of a list
	Args     []*expr.Expr
	Columns  []*expr.Expr // the function's, by their names
	// If Left, an input row goes with the rows that pass On, or else with one of NULLs.
	Left bool
	On   []*expr.Expr
}

// Search is the documents of an FTS5 table that pass all of some matches.
type Search struct {
	Table   *schema.Table
	Content *schema.Table // where its columns are stored; nil if nowhere
	Matches []Match
	Rowid   *expr.Expr
	Columns []Found
}

// Match is a full-text query of a column, or of the table's own hidden one.
type Match struct {
	Column string
	Query  *expr.Expr
}

// Found is a column of a Search.
type Found struct {
	ID   expr.ID
	Name string
	// Call is set if Name is a function, of the table and of Args.
	Call bool
	Args []*expr.Expr
}

// Clock is one row, with the time. Only subqueries read it.
type Clock struct{ Now expr.ID }

// Window is its input, with the values of window functions.
type Window struct {
	Input Rel
	Calls []WindowCall
}

// WindowCall is one use of a window function.
type WindowCall struct {
	ID               expr.ID
	Name             string
	Function         expr.Windowed
	Args             []*expr.Expr
	Filter           []*expr.Expr
	By               *value.Collation // of min and max
	Partition, Order []expr.Term
	Frame            expr.Frame
}

// Recursive is the rows of Base, and those that Step gives for each of its own rows. It has Base's columns, which
// Step reads.
type Recursive struct {
	Base, Step *Union
	Keys       []expr.Term // under which it keeps one row of each kind; nil for UNION ALL
}
