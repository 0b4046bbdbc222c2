package plan

import (
	"math"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/value"
)

func (t *typer) exprs(list []*expr.Expr, r row) []Type {
	types := make([]Type, len(list))
	for i, e := range list {
		types[i] = t.expr(e, r)
	}
	return types
}

func (t *typer) expr(e *expr.Expr, r row) Type {
	t.spend(1)
	switch e.Op {
	case expr.Const:
		return constantType(e.Value)
	case expr.Column:
		return t.column(e.ID, r)
	case expr.Case:
		return t.choice(e.Args, r)
	default:
	}
	args := t.exprs(e.Args, r)
	if t.hinting {
		t.hintOperands(e, args)
	}
	all := union(args)
	null := all.Kinds & Null
	switch e.Op {
	case expr.Is, expr.IsNot, expr.Truth:
		return Type{Kinds: Integer}
	case expr.Div, expr.Mod:
		if divisor := e.Args[1]; divisor.Op != expr.Const || math.Abs(divisor.Value.Real()) < 1 {
			null = Null
		}
		return Type{Kinds: arithmetic(args) | null}
	case expr.Add, expr.Sub, expr.Mul:
		return Type{Kinds: arithmetic(args) | null}
	case expr.Concat:
		return Type{Kinds: Text | null}
	case expr.Coalesce:
		if slices.ContainsFunc(args, func(arg Type) bool { return arg.Kinds&Null == 0 }) {
			return all.without(Null)
		}
		return all
	case expr.NullIf:
		return args[0].with(Null)
	case expr.Least, expr.Greatest:
		return all
	case expr.Cast:
		return castType(all, e.To)
	case expr.Convert:
		return all.with(kindsOf(e.To))
	case expr.Widen:
		return all.turning(Integer|Boolean, Real)
	case expr.Plain:
		return all.asText()
	case expr.Outward:
		return all.asJSON()
	case expr.Element:
		return elementType(e.Args[0], all)
	case expr.Object:
		return objectType(e.Names.List, args)
	case expr.Builtin, expr.Call:
		return t.call(e, args)
	default: // a comparison, logic or bits
		return Type{Kinds: Integer | null}
	}
}

func union(types []Type) (all Type) {
	for _, t := range types {
		all = all.or(t)
	}
	return all
}

func (t *typer) column(id expr.ID, r row) Type {
	if int(id) < t.Params {
		if t.hinting {
			return Type{}
		}
		return t.params[id]
	}
	sub := t.Subqueries[id]
	if sub == nil {
		column, _ := r.find(id)
		return column.Type
	}
	r = r.and(t.rel(sub.Rel, r))
	switch {
	case sub.Output == nil:
		return Type{Kinds: Integer}
	case hasRow(sub.Rel):
		return t.expr(sub.Output, r)
	}
	return t.expr(sub.Output, r).with(Null)
}

// choice is a CASE, each of whose branches knows that its condition holds and that the earlier ones do not.
func (t *typer) choice(args []*expr.Expr, r row) (all Type) {
	for ; len(args) > 1; args = args[2:] {
		t.spend(len(r))
		t.expr(args[0], r)
		all = all.or(t.expr(args[1], r.and(t.assuming(args[:1], r))))
		r = r.and(t.assuming([]*expr.Expr{expr.New(expr.Not, expr.New(expr.Truth, args[0]))}, r))
	}
	return all.or(t.expr(args[0], r))
}

func arithmetic(args []Type) Kinds {
	if slices.ContainsFunc(args, func(arg Type) bool { return arg.Kinds&^Null == Real }) {
		return Real
	}
	return number // integers overflow to reals
}

func castType(from Type, to value.Affinity) Type {
	switch to {
	case value.TextAffinity: // which keeps the JSON subtype
		return from.turning(Scalar|Boolean, Text)
	case value.BlobAffinity:
		return Type{Kinds: Blob | from.Kinds&Null}
	default:
		return Type{Kinds: kindsOf(to) | from.Kinds&Null}
	}
}

// elementType is what a JSON function makes of an argument. It reads a blob as JSONB.
func elementType(e *expr.Expr, t Type) Type {
	if e.JSON && e.Op != expr.Plain { // as a generated column may be
		t = t.turning(Text, Unknown)
	}
	return t.turning(Blob, Unknown).settled()
}

// objectType keeps the last of the members that have one name, as JSON.parse does.
func objectType(names []string, types []Type) Type {
	object := Type{Kinds: Object}
	for i, name := range names {
		if !slices.Contains(names[i+1:], name) {
			object.Members = append(object.Members, Member{name, types[i]})
		}
	}
	return object
}

// resultKinds has SQLite's functions by what they return. One without Null gives that only for an argument that is NULL.
var resultKinds = func() map[string]Kinds {
	byName := map[string]Kinds{}
	for kinds, names := range map[Kinds]string{
		Integer:        "glob instr length like octet_length json_valid",
		Integer | Null: "json_array_length sign unicode",
		Real:           "bm25 round",
		Real | Null:    "acos asin atan atan2 cos degrees exp julianday ln log log10 log2 mod pow power radians sin sqrt tan",
		number:         "abs",
		number | Null:  "ceil ceiling floor trunc unixepoch",
		Text:           "char concat concat_ws hex lower ltrim quote replace rtrim substr substring trim typeof upper",
		Text | Null:    "date datetime format json_type printf strftime time timediff",
		Blob | Null:    "unhex zeroblob",
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = kinds
		}
	}
	return byName
}()

func (t *typer) call(e *expr.Expr, args []Type) Type {
	kinds, known := resultKinds[e.Name]
	switch {
	case e.IsTile():
		return Type{Kinds: Integer}
	case e.Name != "bm25" && !t.catalog.BuiltIn(e.Name, len(args)):
		return anything
	case e.Name == "json":
		return args[0].asJSON().turning(Scalar|Boolean|plainText, Unknown)
	case e.Name == "json_array":
		for i, arg := range args {
			args[i] = elementType(e.Args[i], arg)
		}
		return Type{Kinds: Array, Element: new(union(args))}
	case e.Name == "->>":
		return Type{Kinds: number | Text | Null}
	case !known:
		return anything
	case slices.Contains([]string{"bm25", "char", "concat", "hex", "quote", "typeof"}, e.Name):
		return Type{Kinds: kinds}
	case strings.HasPrefix(e.Name, "substr") && args[0].Kinds&(Blob|Unknown) != 0:
		kinds |= Blob | Null
	case e.Name == "replace": // which returns its first argument as it is, given nothing to look for
		kinds |= args[0].Kinds & (number | Blob)
	}
	return Type{Kinds: kinds | union(args).Kinds&Null}
}

// param returns the parameter that e is, or whose items it is.
func (t *typer) param(e *expr.Expr) (expr.ID, bool) {
	for e != nil && (e.Op == expr.Convert || e.Op == expr.Plain || e.Op == expr.Coalesce) {
		e = e.Args[0]
	}
	if e == nil || e.Op != expr.Column {
		return 0, false
	}
	if id, ok := t.items[e.ID]; ok {
		return id, true
	}
	return e.ID, int(e.ID) < t.Params
}

// hint notes that e, if it is a parameter, is used as some kinds of value.
func (t *typer) hint(e *expr.Expr, kinds Kinds) {
	if id, ok := t.param(e); ok && t.hinting && kinds&Unknown == 0 {
		t.params[id].Kinds |= Type{Kinds: kinds}.asText().settled().Kinds
	}
}

func (t *typer) hintOperands(e *expr.Expr, args []Type) {
	var kinds Kinds
	switch {
	case e.Op.IsComparison() || e.Op == expr.Member || e.Op >= expr.In && e.Op <= expr.Greatest:
		for i, arg := range args {
			if _, ok := t.param(e.Args[i]); !ok {
				kinds |= arg.Kinds &^ Null
			}
		}
		if e.Op == expr.Is || e.Op == expr.IsNot || e.Op == expr.Coalesce {
			kinds |= Null
		}
	case e.Op >= expr.Add && e.Op <= expr.BitNot:
		kinds = number
	case e.Op == expr.Concat || slices.Contains([]string{"glob", "instr", "like", "lower", "trim", "upper"}, e.Name):
		kinds = Text
	case e.Op == expr.Cast:
		kinds = castType(Type{Kinds: Text}, e.To).Kinds
	}
	for _, arg := range e.Args {
		t.hint(arg, kinds)
	}
}
