package expr

import "github.com/freshet-db/freshet/internal/value"

// Windowed is a window function. The others are spelled with these.
type Windowed uint8

// The functions up to WinConcat fold the rows of a frame.
const (
	WinCount Windowed = iota
	WinSum
	WinTotal
	WinAvg
	WinMin
	WinMax
	WinFirst
	WinLast
	WinRank      // its frame is the rows up to the current one
	WinDenseRank // likewise
	WinConcat    // of a value and a separator
	WinNth       // of a value, and its place in the frame
	WinLag       // of a value, a distance and a default; its frame only says how far that can be
	WinLead      // likewise
)

// Folds reports whether the function's value over two runs of rows follows from its state over each.
func (f Windowed) Folds() bool { return f <= WinConcat }

// Frame is the rows that a window function sees from the current one.
type Frame struct {
	Unit       Unit
	Start, End Edge
	Exclude    Exclusion
}

// Unit is what the offsets of a frame count.
type Unit uint8

// The units of a frame.
const (
	Rows Unit = iota
	Groups
	Range
)

// Edge is one end of a frame.
type Edge struct {
	Side   Side
	Offset *Expr // of the arguments; nil unless Side is Preceding or Following
}

// Side is where an edge lies.
type Side uint8

// The sides of an edge.
const (
	Unbounded Side = iota
	Preceding
	Current
	Following
)

// Exclusion is what a frame leaves out.
type Exclusion uint8

// What a frame can leave out.
const (
	ExcludeNone Exclusion = iota
	ExcludeCurrent
	ExcludeGroup
	ExcludeTies
)

// Whole reports whether the frame is all of a partition.
func (f Frame) Whole() bool {
	return f.Start.Side == Unbounded && f.End.Side == Unbounded && f.Exclude == ExcludeNone
}

// Moved returns a number that an offset of a RANGE has moved on in an order. Any other value stays where it is.
func Moved(v, offset value.Value, desc bool) value.Value {
	switch {
	case v.Kind() != value.KindInt && v.Kind() != value.KindReal:
		return v
	case desc:
		return arithmetic(Sub, v, offset)
	}
	return arithmetic(Add, v, offset)
}

// The names of these builtins cannot be written in SQL.
const (
	tileOf    = "tile of"
	isInexact = "is inexact"
)

// Tile returns the value of ntile(tiles) for the row with a number, among so many rows.
func Tile(number, rows, tiles *Expr) *Expr { return builtinCall(tileOf, number, rows, tiles) }

// IsTile reports whether Tile has made e.
func (e *Expr) IsTile() bool { return e.Op == Builtin && e.Name == tileOf }

// tile leaves it to SQLite to refuse a bad number of tiles.
func tile(a value.Row) (value.Value, bool) {
	before, rows, tiles := a[0].Int()-1, a[1].Int(), a[2].Int()
	if tiles <= 0 {
		return value.Null, false
	}
	size, larger := rows/tiles, rows%tiles
	if before < larger*(size+1) {
		return value.Int(1 + before/(size+1)), true
	}
	return value.Int(1 + larger + (before-larger*(size+1))/max(size, 1)), true
}

// Inexact returns whether x makes a sum a real.
func Inexact(x *Expr) *Expr { return builtinCall(isInexact, x) }

func inexact(a value.Row) (value.Value, bool) {
	v := a[0]
	if v.Class() == value.KindText {
		if number, whole := value.ParseNumber(v.Text()); whole {
			v = number
		}
	}
	return value.Bool(!v.IsNull() && v.Kind() != value.KindInt), true
}
