package physical

import (
	"slices"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/table"
)

// Node is one operator to be: a pointer to one of the types that embed Rows. Its expressions read its
// input's rows and its own arguments, unless a field says otherwise.
type Node interface {
	Output() *Rows
	Inputs() []Node // in the order of the operator's own
	// Name and Detail describe it to people.
	Name() string
	Detail() string

	// write adds every field that wiring reads, other than its output and inputs.
	write(*expr.Fingerprint)
}

// Rows is what a node gives.
type Rows struct {
	Args     []expr.ID // what each of a partition's arguments is
	Layout   []expr.ID // the column at each position of a row; nil if no expression reads them
	Estimate Estimate
}

// Output implements Node.
func (r *Rows) Output() *Rows { return r }

// Inner is an input whose partitions have arguments of their own.
type Inner struct {
	Input Node
	Args  []*expr.Expr
}

// Selection is how partitions select from an index.
type Selection struct {
	Bucket   []expr.Term  // of a row: the terms compared for equality
	Order    []expr.Term  // of a row: its key within a bucket
	Wanted   []expr.Term  // of the arguments: what Bucket must equal
	Possible []*expr.Expr // of the arguments: false if no row can match
	Residual []*expr.Expr // of both: the rest of the condition
	Bounds   *KeyRange    // holds all rows that pass Residual; may be nil

	// These are for people.
	where    []*expr.Expr
	by       []expr.Term
	unrouted bool
}

func (s *Selection) detail() string {
	text := clause("where ", s.where, " AND ") + clause(" by ", s.by, ", ")
	if s.unrouted {
		text += " (not routed: a change is tested against each partition)"
	}
	return strings.TrimSpace(text)
}

// equalities returns the conditions that a row is in the wanted bucket.
func (s *Selection) equalities() []*expr.Expr {
	list := make([]*expr.Expr, len(s.Bucket))
	for i, t := range s.Bucket {
		list[i] = expr.New(expr.Is, t.Expr, s.Wanted[i].Expr)
		list[i].By = t.Collation
	}
	return list
}

func (s *Selection) write(f *expr.Fingerprint) {
	f.Terms(s.Bucket)
	f.Terms(s.Order)
	f.Terms(s.Wanted)
	f.Exprs(s.Possible...)
	f.Exprs(s.Residual...)
	s.Bounds.write(f)
}

// Source reads a table.
type Source struct {
	Rows
	Scan      *plan.Scan
	Path      table.Path
	Selection Selection
	Filter    []*expr.Expr // of a row alone
	Recall    *Recall      // nil if the table's changes bring their old rows
	// Summary is set if it gives its Aggregate totals in place of the first rows. It follows from those two nodes.
	Summary *table.Summary
}

// Recall is how a source remembers the rows that it has given.
type Recall struct {
	Locator  []expr.Term
	Identity []expr.Term // nil if it is the locator
	Whole    bool        // it has no arguments, and each partition is read to its end
	OldRows  bool        // it has the table's changes bring their old rows, and remembers none
	Unread   bool        // it leaves most rows to SQLite, and so opens in less time than copying the table takes
	Block    int         // unless it is 0, it counts the rows that it skips in blocks of so many, and needs no copy
}

// Want is what is needed of one table's changes.
type Want struct {
	Table string
	table.Want
	Unread bool // that of Recall
}

// Want returns what the source needs.
func (n *Source) Want() Want {
	want := Want{Table: n.Scan.Table.Name, Want: table.Want{Columns: n.Path.Columns}}
	if n.Recall != nil {
		want.OldRows, want.Unread = n.Recall.OldRows, n.Recall.Unread
	}
	return want
}

// Reading returns the path that the table is asked for. A declared one gets all conditions that it does not seek by.
func (n *Source) Reading() *table.Path {
	path, s := n.Path, &n.Selection
	if path.Via != table.Declared {
		return &path
	}
	// The filter comes first, since the bucket may fail on a row that it rejects.
	path.Filter = slices.Concat(n.Filter, s.equalities()[len(path.Equal):], s.Residual)
	return &path
}

func (*Source) Name() string   { return "Source" }
func (*Source) Inputs() []Node { return nil }

func (n *Source) Detail() string {
	var how string
	switch {
	case n.Path.Via == table.Unordered:
	case n.Path.Via == table.Built:
		how = "via an index in memory "
	case n.Path.Via == table.PrimaryKey:
		how = "via its primary key "
	case n.Path.Index == nil:
		how = "via its rowid "
	default:
		how = "via index " + n.Path.Index.Name + " "
	}
	if n.Summary != nil {
		how = "added up by SQLite "
	}
	if n.Path.Sorted > 0 {
		how += "and SQLite's sorter "
	}
	if n.Recall != nil && n.Recall.OldRows && n.Summary == nil {
		how += "with old rows from a copy "
	}
	if n.Recall != nil && n.Recall.Block > 0 {
		how += "counted in blocks of " + strconv.Itoa(n.Recall.Block) + " "
	}
	return n.Scan.Table.Name + " " + how + n.Selection.detail()
}

func (n *Source) write(f *expr.Fingerprint) {
	path := &n.Path
	writeTable(f, n.Scan.Table)
	writeIndex(f, path.Index)
	f.Terms(path.Keys)
	f.Flags(path.Keep, path.Wide, n.Recall != nil, n.Summary != nil)
	f.Ints([]int{int(path.Via), int(path.First), path.Sought, path.Sorted, path.Chunk})
	f.Ints(path.Columns)
	f.Ints(path.Tested)
	f.Exprs(path.Filter...)
	f.Terms(path.Equal)
	f.Terms(path.Order)
	f.Exprs(n.Filter...)
	n.Selection.write(f)
	if n.Recall != nil {
		f.Terms(n.Recall.Locator)
		f.Terms(n.Recall.Identity)
		f.Flags(n.Recall.Whole, n.Recall.OldRows, n.Recall.Unread)
		f.Int(n.Recall.Block)
	}
}

// Index holds its input's rows, and selects and sorts among them. The selection's terms of a row read
// the input's arguments.
type Index struct {
	Rows
	Inner     Inner
	Selection Selection
}

func (*Index) Name() string     { return "Index" }
func (n *Index) Inputs() []Node { return []Node{n.Inner.Input} }
func (n *Index) Detail() string { return n.Selection.detail() }

func (n *Index) write(f *expr.Fingerprint) {
	f.Exprs(n.Inner.Args...)
	n.Selection.write(f)
}

// Values is rows that are written out.
type Values struct {
	Rows
	List [][]*expr.Expr
}

func (*Values) Name() string     { return "Values" }
func (*Values) Inputs() []Node   { return nil }
func (n *Values) Detail() string { return strconv.Itoa(len(n.List)) }

func (n *Values) write(f *expr.Fingerprint) {
	f.Int(len(n.List))
	for _, row := range n.List {
		f.Exprs(row...)
	}
}

// Filter keeps the rows that pass all conditions, which it tries in order.
type Filter struct {
	Rows
	Input      Node
	Conditions []*expr.Expr
}

func (*Filter) Name() string                { return "Filter" }
func (n *Filter) Inputs() []Node            { return []Node{n.Input} }
func (n *Filter) Detail() string            { return expr.List(n.Conditions, " AND ") }
func (n *Filter) write(f *expr.Fingerprint) { f.Exprs(n.Conditions...) }

// Project computes a new row from each.
type Project struct {
	Rows
	Input   Node
	Columns []*expr.Expr
}

func (*Project) Name() string                { return "Project" }
func (n *Project) Inputs() []Node            { return []Node{n.Input} }
func (n *Project) Detail() string            { return expr.List(n.Columns, ", ") }
func (n *Project) write(f *expr.Fingerprint) { f.Exprs(n.Columns...) }

// Order puts terms in front of its input's keys.
type Order struct {
	Rows
	Input Node
	Terms []expr.Term
}

func (*Order) Name() string                { return "Order" }
func (n *Order) Inputs() []Node            { return []Node{n.Input} }
func (n *Order) Detail() string            { return clause("by ", n.Terms, ", ") }
func (n *Order) write(f *expr.Fingerprint) { f.Terms(n.Terms) }

// Take is a window of a lazy input. Its bounds read only the arguments, and Offset may be nil.
type Take struct {
	Rows
	Input         Node
	Count, Offset *expr.Expr
	// Margin, unless it is 0, is about how many of the skipped rows it holds. Input is then a Source with OldRows or blocks.
	Margin int
}

func (*Take) Name() string     { return "Take" }
func (n *Take) Inputs() []Node { return []Node{n.Input} }

func (n *Take) write(f *expr.Fingerprint) {
	f.Exprs(n.Count, n.Offset)
	f.Int(n.Margin)
}

func (n *Take) Detail() string {
	if n.Offset == nil {
		return n.Count.String()
	}
	text := n.Count.String() + " after " + n.Offset.String()
	if n.Margin > 0 {
		text += " with a margin of " + strconv.Itoa(n.Margin)
	}
	return text
}

// ReadAhead is the rows of a lazy input, of which it holds up to Count past its consumer's frontier.
type ReadAhead struct {
	Rows
	Input Node
	Count int
}

func (*ReadAhead) Name() string                { return "ReadAhead" }
func (n *ReadAhead) Inputs() []Node            { return []Node{n.Input} }
func (n *ReadAhead) Detail() string            { return strconv.Itoa(n.Count) }
func (n *ReadAhead) write(f *expr.Fingerprint) { f.Int(n.Count) }

// Cap is any one row of a lazy input.
type Cap struct {
	Rows
	Input Node
}

func (*Cap) Name() string            { return "Cap" }
func (n *Cap) Inputs() []Node        { return []Node{n.Input} }
func (*Cap) Detail() string          { return "" }
func (*Cap) write(*expr.Fingerprint) {}

// Union is the rows of all its branches.
type Union struct {
	Rows
	Branches []Node
}

func (*Union) Name() string            { return "Union" }
func (n *Union) Inputs() []Node        { return n.Branches }
func (*Union) Detail() string          { return "" }
func (*Union) write(*expr.Fingerprint) {}

// Nest appends the values of subqueries to each row.
type Nest struct {
	Rows
	Input      Node
	Subqueries []Subquery
}

// Subquery has at most one row for each outer one.
type Subquery struct {
	Column *expr.Expr // what stands for its value
	Inner  Inner
	Value  *expr.Expr // of the inner row and arguments; nil for EXISTS
	Guard  *expr.Expr // if set, it is opened only for the outer rows for which this is true
}

func (*Nest) Name() string { return "Nest" }

func (n *Nest) Inputs() []Node {
	return slices.Insert(mapped(n.Subqueries, func(s Subquery) Node { return s.Inner.Input }), 0, n.Input)
}

func (n *Nest) Detail() string {
	return expr.List(mapped(n.Subqueries, func(s Subquery) *expr.Expr { return s.Column }), ", ")
}

func (n *Nest) write(f *expr.Fingerprint) {
	f.Int(len(n.Subqueries))
	for _, s := range n.Subqueries {
		f.Exprs(s.Inner.Args...)
		f.Exprs(s.Value, s.Guard)
	}
}

// Join pairs each outer row with the rows of the inner partition that it selects. A pair has the chosen
// columns of both, and in a left join one more that is NULL where there is no inner row.
type Join struct {
	Rows
	Outer                      Node
	Inner                      Inner
	OuterColumns, InnerColumns []int
	Left                       bool
	Single                     bool   // it is left, and an inner partition has at most one row
	OuterEnd, InnerEnd         string // follow each side's part of a pair's key
}

func (n *Join) Inputs() []Node { return []Node{n.Outer, n.Inner.Input} }
func (*Join) Detail() string   { return "" }

func (n *Join) Name() string {
	if n.Left {
		return "LeftJoin"
	}
	return "Join"
}

func (n *Join) write(f *expr.Fingerprint) {
	f.Exprs(n.Inner.Args...)
	f.Ints(n.OuterColumns)
	f.Ints(n.InnerColumns)
	f.Flags(n.Single)
	f.Text(n.OuterEnd)
	f.Text(n.InnerEnd)
}

// Aggregate is one row for each group: the values of Calls, then of Carried.
type Aggregate struct {
	Rows
	Input    Node
	Distinct bool // it stands for DISTINCT or a set operation
	Keys     []expr.Term
	Calls    []plan.Call
	Carried  []*expr.Expr
	// If Varies, the rows of a group may differ in their carried values, and those of its first row
	// in the order of Pick are used.
	Varies bool
	Pick   []expr.Term
}

func (n *Aggregate) Inputs() []Node { return []Node{n.Input} }

func (n *Aggregate) Name() string {
	if n.Distinct {
		return "Distinct"
	}
	return "Aggregate"
}

func (n *Aggregate) Detail() string {
	calls := mapped(n.Calls, func(c plan.Call) string {
		text := c.Name + "(" + expr.List(c.Args, ", ") + ")"
		if c.Weight != nil {
			text += " weighted by " + c.Weight.String()
		}
		return text
	})
	return strings.TrimSpace(strings.Join(calls, ", ") + clause(" by ", n.Keys, ", "))
}

func (n *Aggregate) write(f *expr.Fingerprint) {
	f.Terms(n.Keys)
	f.Exprs(n.Carried...)
	f.Flags(n.Varies)
	f.Terms(n.Pick)
	f.Int(len(n.Calls))
	for _, c := range n.Calls {
		f.Int(int(c.Function))
		f.Exprs(c.Args...)
		f.Exprs(c.Filter...)
		f.Terms(c.Order)
		f.Terms(c.Distinct)
		f.Exprs(c.Weight)
	}
}

// clause returns a list after its introduction, or nothing if it is empty.
func clause[T interface{ String() string }](intro string, list []T, separator string) string {
	if len(list) == 0 {
		return ""
	}
	return intro + expr.List(list, separator)
}
