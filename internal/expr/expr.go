// Package expr holds scalar expressions with SQLite's meaning, and compiles them to Go closures.
//
// Only what is hot is evaluated in Go. Every other function is handed to SQLite, so that it cannot drift.
package expr

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// ID names a column, a parameter or a subquery's value, uniquely within one plan.
type ID int

// Op is what an Expr does with its Args.
type Op uint8

// The comparisons, Eq to Ge, apply no affinity: Compare has wrapped their operands in Convert.
const (
	Const Op = iota
	Column
	Eq
	Ne
	Is
	IsNot
	Lt
	Le
	Gt
	Ge
	And
	Or
	Not
	Truth // 1 if the operand is true, else 0
	Add
	Sub
	Mul
	Div
	Mod
	BitAnd
	BitOr
	ShiftLeft
	ShiftRight
	BitNot
	Concat
	In   // the operand, then the list
	Case // pairs of a condition and a result, then the ELSE
	Coalesce
	NullIf
	Least
	Greatest
	Cast
	Convert // applies an affinity
	Widen   // makes an integer a real, as reading a REAL column does
	Plain   // drops the JSON subtype
	Outward // gives it to objects and arrays, and to nothing else
	Member  // the operand, then a parameter that is a list
	Object  // json_object with constant names
	Element // what a JSON function makes of the operand
	Builtin // a function written in Go, which hands its hard cases to SQLite
	Call    // a function that SQLite evaluates
	Select  // a statement that SQLite runs on the operands; Name is its text
)

// Expr is an immutable expression.
type Expr struct {
	Op    Op
	Args  []*Expr
	ID    ID               // of a Column
	Name  string           // of a Column, for people; of a function, in lower case
	Value value.Value      // of a Const
	Names *value.Names     // of an Object
	By    *value.Collation // under which the operation compares
	To    value.Affinity   // of a Cast or Convert, or for the items of a Member
	Traits
	size   int
	varies bool
}

// Traits are what SQLite knows of an expression before running it. They steer the expressions built on it.
type Traits struct {
	Affinity  value.Affinity
	Conforms  bool // applying Affinity would change nothing
	Collation *value.Collation
	Collated  Collated
	JSON      bool // the value may carry the JSON subtype
	Tree      bool // it is always an object or an array that is kept as a tree, or NULL
	Opaque    bool // it has come out of a subquery, so JSON functions no longer see that subtype
}

// Collated says where a collation came from. The greater one wins a comparison.
type Collated uint8

// An expression that is not a column and holds no COLLATE has no collation.
const (
	Uncollated Collated = iota
	Implicit
	Explicit
)

// Term is an expression as part of a key.
type Term struct {
	Expr *Expr
	key.Term
}

// Exact reports whether rows that are equal under a term have the very same value of it.
func (t Term) Exact() bool { return t.Collation == nil && t.Expr.Exact() }

// Constant returns a Const.
func Constant(v value.Value) *Expr {
	return &Expr{Op: Const, Value: v, Traits: Traits{JSON: v.IsJSON()}}
}

// Ref returns a Column.
func Ref(id ID, name string, traits Traits) *Expr {
	return &Expr{Op: Column, ID: id, Name: name, Traits: traits}
}

// New applies an operation.
func New(op Op, args ...*Expr) *Expr {
	e := &Expr{Op: op}
	e.setArgs(args)
	for _, arg := range args {
		if arg.Collated == Explicit && e.Collated != Explicit {
			e.Collation, e.Collated = arg.Collation, Explicit
		}
		e.JSON = e.JSON || arg.JSON && op.passesValue()
	}
	return e
}

// passesValue reports whether the result may be one of the operands, untouched.
func (op Op) passesValue() bool { return op >= Case && op <= Widen }

// IsComparison reports whether the operation is one of Eq to Ge.
func (op Op) IsComparison() bool { return op >= Eq && op <= Ge }

// Mirrored returns the comparison that means the same once the operands are swapped.
func (op Op) Mirrored() Op { return cmp.Or(mirrored[op], op) }

var mirrored = map[Op]Op{Lt: Gt, Gt: Lt, Le: Ge, Ge: Le}

func (e *Expr) setArgs(args []*Expr) {
	e.Args, e.size, e.varies = args, 0, false
	for _, arg := range args {
		e.size, e.varies = min(e.size+arg.Size(), 1<<30), e.varies || arg.Varies()
	}
}

// Size counts e's nodes. A shared operand counts each time that it is used.
func (e *Expr) Size() int { return e.size + 1 }

// With returns e with other traits.
func (e *Expr) With(traits Traits) *Expr {
	copied := *e
	copied.Traits = traits
	return &copied
}

// Equal reports whether two expressions compute the same value in the same way.
func Equal(a, b *Expr) bool {
	if a.Op == Column || b.Op == Column {
		return a.Op == b.Op && a.ID == b.ID
	}
	return a == b || a.Op == b.Op && a.size == b.size && a.Name == b.Name && a.By == b.By && a.To == b.To &&
		value.Same(a.Value, b.Value) && (a.Names == nil || slices.Equal(a.Names.List, b.Names.List)) &&
		slices.EqualFunc(a.Args, b.Args, Equal)
}

// Any reports whether match holds for e or any part of it.
func (e *Expr) Any(match func(*Expr) bool) bool {
	return match(e) || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Any(match) })
}

// Replace returns e with each outermost part for which with returns non-nil replaced. Traits stay.
func (e *Expr) Replace(with func(*Expr) *Expr) *Expr {
	if replaced := with(e); replaced != nil {
		return replaced.With(e.Traits)
	}
	if len(e.Args) == 0 {
		return e
	}
	return e.mapArgs(func(arg *Expr) *Expr { return arg.Replace(with) })
}

func (e *Expr) mapArgs(f func(*Expr) *Expr) *Expr {
	copied, args := *e, make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		args[i] = f(arg)
	}
	copied.setArgs(args)
	return &copied
}

// Conjuncts splits e at its outer ANDs.
func (e *Expr) Conjuncts() []*Expr { return e.Split(And) }

// Split returns the operands of a chain of ANDs or of ORs.
func (e *Expr) Split(op Op) []*Expr {
	if e.Op != op {
		return []*Expr{e}
	}
	return append(e.Args[0].Split(op), e.Args[1].Split(op)...)
}

// Reads reports whether any of the columns stands in e.
func (e *Expr) Reads(columns Set) bool {
	return e.Any(func(e *Expr) bool { return e.Op == Column && columns.Has(e.ID) })
}

// AppendColumns appends the IDs that stand in e.
func (e *Expr) AppendColumns(ids []ID) []ID {
	if e.Op == Column {
		return append(ids, e.ID)
	}
	for i := 0; e.varies && i < len(e.Args); i++ {
		ids = e.Args[i].AppendColumns(ids)
	}
	return ids
}

// Varies reports whether any column stands in e.
func (e *Expr) Varies() bool { return e.Op == Column || e.varies }

// CanFail reports whether evaluating e can raise an error.
func (e *Expr) CanFail() bool {
	return e.Any(func(e *Expr) bool {
		return e.Op >= Call || e.Op == Element || e.Op == Builtin && !builtins[e.Name].total
	})
}

// Exact reports whether values of e that compare equal under BINARY are the same value. They are not
// where both 1 and 1.0 can occur.
func (e *Expr) Exact() bool {
	switch {
	case e.Op == Const, e.Op >= Eq && e.Op <= Truth, e.Op >= BitAnd && e.Op <= In:
		return true
	case e.Op == Cast:
		return e.To != value.NumericAffinity
	case e.Op == Convert:
		return true
	case e.Op == Column:
		return e.Conforms && e.Affinity > value.BlobAffinity
	}
	return slices.Contains(oneTypeFunctions, e.Name)
}

var oneTypeFunctions = []string{
	"date", "datetime", "instr", "length", "lower", "round", "strftime", "substr", "time", "trim", "typeof", "upper",
}
