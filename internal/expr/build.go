package expr

import (
	"strings"

	"github.com/freshet-db/freshet/internal/value"
)

// Compare returns a comparison under the affinity and collation that SQLite picks for these operands.
func Compare(op Op, a, b *Expr) *Expr {
	affinity := max(a.Affinity, b.Affinity)
	if affinity == value.TextAffinity && min(a.Affinity, b.Affinity) != value.NoAffinity {
		affinity = value.NoAffinity
	}
	e := New(op, convert(a, affinity), convert(b, affinity))
	e.By = a.Collation
	if b.Collated > a.Collated {
		e.By = b.Collation
	}
	if op == Eq || op == Is {
		e.By = e.By.ForEquality()
	}
	return e
}

// InList returns x IN (list), where only x has a say in affinity and collation.
func InList(x *Expr, list []*Expr) *Expr {
	args := []*Expr{convert(x, x.Affinity)}
	for _, item := range list {
		args = append(args, convert(item, x.Affinity))
	}
	e := New(In, args...)
	e.By = x.Collation.ForEquality()
	return e
}

// convert applies a comparison's affinity, unless that can change nothing: a bare column can use an index.
func convert(e *Expr, to value.Affinity) *Expr {
	to = min(to, value.NumericAffinity)
	switch {
	case to <= value.BlobAffinity,
		e.Conforms && min(e.Affinity, value.NumericAffinity) == to,
		to == value.NumericAffinity && e.Op >= Eq && e.Op <= BitNot:
		return e
	case e.Op == Const:
		return Constant(to.Apply(e.Value)).With(e.Traits)
	}
	converted := New(Convert, e)
	converted.To = to
	return converted
}

// CastTo returns CAST(e AS a type with this affinity).
func CastTo(e *Expr, to value.Affinity) *Expr {
	cast := New(Cast, e)
	cast.To, cast.Affinity, cast.Conforms = to, to, true
	cast.Collation, cast.Collated = e.Collation, e.Collated
	return cast
}

// Embed returns e as an argument of a JSON function, which sees no subtype on a subquery's column.
func Embed(e *Expr) *Expr {
	switch {
	case !e.JSON:
		return e
	case e.Opaque:
		return New(Plain, e)
	case e.Op.passesValue():
		return e.mapArgs(Embed)
	}
	return e
}

// AsElement returns e as a member of a JSON object or array.
func AsElement(e *Expr) *Expr { return New(Element, Embed(e)) }

// AsResult returns e as a column of a result. Only in a nested one do objects and arrays stay JSON.
func AsResult(e *Expr, nested bool) *Expr {
	switch {
	case nested && !e.Tree:
		return New(Outward, e)
	case !nested && e.JSON:
		return New(Plain, e)
	}
	return e
}

// Function returns a call of one of SQLite's own scalar functions, named in lower case.
func Function(name string, args []*Expr) *Expr {
	switch name {
	case "coalesce", "ifnull":
		return New(Coalesce, args...)
	case "iif", "if":
		if len(args)%2 == 0 {
			args = append(args, Constant(value.Null))
		}
		return New(Case, args...)
	case "nullif":
		return collating(NullIf, args)
	case "min":
		return collating(Least, args)
	case "max":
		return collating(Greatest, args)
	case "json":
		if args[0].Tree && args[0].Collated != Explicit {
			return args[0].With(Traits{JSON: true, Tree: true})
		}
	case "json_object":
		if object := object(args); object != nil {
			return object
		}
	}
	e := Foreign(name, args)
	if b, ok := builtins[name]; ok && b.args == len(args) {
		e.Op = Builtin
		if name == "json" { // it makes JSON of its argument, subtype or not
			e.setArgs(args)
		}
	}
	return e
}

// Foreign returns a call that SQLite evaluates, whatever its name.
func Foreign(name string, args []*Expr) *Expr {
	e := New(Call, args...)
	e.Name = name
	if readsJSON(name) {
		e = e.mapArgs(Embed)
		e.JSON = true
	}
	return e
}

func readsJSON(function string) bool {
	return strings.HasPrefix(function, "json") || function == "->" || function == "subtype"
}

// collating builds a function that compares under the first collation among its arguments.
func collating(op Op, args []*Expr) *Expr {
	e := New(op, args...)
	for _, arg := range args {
		if arg.Collated != Uncollated {
			e.By = arg.Collation
			break
		}
	}
	return e
}

// object returns nil unless every name is a text constant.
func object(args []*Expr) *Expr {
	names, members := &value.Names{}, []*Expr{}
	for ; len(args) > 0; args = args[2:] {
		if len(args) == 1 || args[0].Op != Const || args[0].Value.Kind() != value.KindText {
			return nil
		}
		names.List = append(names.List, args[0].Value.Text())
		members = append(members, AsElement(args[1]))
	}
	e := New(Object, members...)
	e.Names, e.JSON, e.Tree = names, true, true
	return e
}
