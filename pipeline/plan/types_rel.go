package plan

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/value"
)

// Signature is the types of a statement's parameters and columns.
type Signature struct {
	// A parameter has the type of what it is compared with, or for a list the type of its items. Its name has no sigil.
	Params []Member
	Uses   []Use    // of each parameter
	Row    []Member // under their names in JSON
}

// Signature infers the statement's types. nested is that of its Reads, and the optional parameters may be NULL.
// Of a statement that cannot be bound, only the names are known.
func (s *Statement) Signature(catalog *Catalog, nested []bool, optional []string) (Signature, error) {
	signature := Signature{Uses: s.Uses()}
	for _, name := range result.Names(s.Columns) {
		signature.Row = append(signature.Row, Member{name, anything})
	}
	t := &typer{params: make([]Type, len(s.Params)), items: map[expr.ID]expr.ID{}, hinting: true}
	listed := *s // a list may be empty, and then even NULL is not in it
	listed.lists = make([]bool, len(s.Params))
	for i, use := range signature.Uses {
		listed.lists[i] = use == AsItems
	}
	var err error
	t.Plan, err = listed.bind(catalog, nil, nested, true)
	if err == nil {
		err = Try(func() { t.query(t.Query, nil) })
	}
	for i, param := range s.Params {
		name := param[min(len(param), 1):]
		switch {
		case err != nil:
			t.params[i].Kinds = Scalar | Null
		case t.params[i].Kinds&^Null == 0:
			t.params[i].Kinds |= Scalar
		}
		if slices.Contains(optional, name) {
			t.params[i].Kinds |= Null
		}
		signature.Params = append(signature.Params, Member{name, t.params[i]})
	}
	if err == nil {
		t.hinting, t.steps = false, 0
		err = Try(func() {
			for i, column := range t.query(t.Query, nil) {
				signature.Row[i].Type = column.settled()
			}
		})
	}
	if _, unbound := errors.AsType[*Unsupported](err); unbound {
		err = nil
	}
	return signature, err
}

// typer walks a plan twice: to learn the parameters' types from their uses, and then for the columns'.
type typer struct {
	*Plan
	params  []Type
	items   map[expr.ID]expr.ID // the values of json_each(parameter), and that parameter
	hinting bool
	steps   int
}

// typed is a column.
type typed struct {
	Type
	matched typing // on the nullable side of an outer join: all of that side, where it has a row
}

// typing is columns by their IDs.
type typing map[expr.ID]typed

// row is the columns that are at hand, the innermost last.
type row []typing

func (r row) and(columns typing) row { return append(slices.Clip(r), columns) }

func (r row) find(id expr.ID) (typed, bool) {
	for _, columns := range slices.Backward(r) {
		if column, ok := columns[id]; ok {
			return column, true
		}
	}
	return typed{Type: anything}, false
}

// spend bounds the walk, since relations and expressions share their parts.
func (t *typer) spend(steps int) {
	t.steps += steps
	if t.steps > maxSteps {
		unsupported("its types take too long to infer")
	}
}

// assuming returns what is known of a row besides, where some conditions hold.
func (t *typer) assuming(conditions []*expr.Expr, r row) typing {
	known := typing{}
	r = r.and(known)
	for _, id := range t.required(conditions) {
		column, found := r.find(id)
		for column.matched != nil {
			maps.Copy(known, column.matched)
			column = known[id]
		}
		if found {
			known[id] = typed{Type: column.without(Null)}
		}
	}
	return known
}

func (t *typer) query(q Query, outer row) []Type {
	return t.exprs(q.Outputs, outer.and(t.rel(q.Rel, outer)))
}

// rel returns a relation's columns, in a map that the caller may change.
func (t *typer) rel(rel Rel, outer row) typing {
	columns := t.columns(rel, outer)
	t.spend(1 + len(columns))
	if t.hinting {
		_, exprs, _ := rel.parts()
		t.exprs(slices.DeleteFunc(slices.Clone(exprs), func(e *expr.Expr) bool { return e == nil }), outer.and(columns))
	}
	return columns
}

func (t *typer) columns(rel Rel, outer row) typing {
	columns := typing{}
	switch rel := rel.(type) {
	case *Scan:
		for i, column := range rel.Table.Columns {
			columns[rel.Columns[i].ID] = typed{Type: declaredType(column)}
		}
	case *Values:
		for _, values := range rel.Rows {
			columns.widen(rel.Columns, t.exprs(values, outer))
		}
	case *Union:
		for _, input := range rel.Inputs {
			columns.widen(rel.Columns, t.query(input, outer))
		}
	case *Join:
		for _, item := range rel.Items {
			own := t.rel(item.Rel, outer)
			if item.Left {
				own[item.Present] = typed{Type: Type{Kinds: Integer}}
				own = t.optional(own, item.On)
			}
			maps.Copy(columns, own)
		}
		maps.Copy(columns, t.assuming(rel.Where, row{columns}))
	case *Aggregate:
		return t.groups(rel, outer)
	case *Order:
		return t.rel(rel.Input, outer)
	case *Limit:
		t.hint(rel.Count, Integer)
		t.hint(rel.Offset, Integer)
		return t.rel(rel.Input, outer)
	case *Window:
		columns = t.rel(rel.Input, outer)
		for _, c := range rel.Calls {
			columns[c.ID] = typed{Type: t.window(c, outer.and(columns))}
		}
	case *Expand:
		return t.expanded(rel, outer)
	case *Search:
		return t.found(rel)
	case *Recursive:
		return t.recursion(rel, outer)
	}
	return columns
}

func (columns typing) widen(ids []expr.ID, types []Type) {
	for i, id := range ids {
		columns[id] = typed{Type: columns[id].or(types[i])}
	}
}

// optional returns the nullable side of an outer join.
func (t *typer) optional(matched typing, on []*expr.Expr) typing {
	maps.Copy(matched, t.assuming(on, row{matched}))
	columns := typing{}
	for id, column := range matched {
		columns[id] = typed{column.with(Null), matched}
	}
	return columns
}

func (t *typer) groups(a *Aggregate, outer row) typing {
	input := t.rel(a.Input, outer)
	columns, r := maps.Clone(input), outer.and(input)
	if len(a.Keys) == 0 { // there is a row even for no input
		for id, column := range input {
			columns[id] = typed{Type: column.with(Null)}
		}
	}
	columns.widen(a.Columns, t.exprs(Exprs(a.Keys), r))
	for _, c := range a.Calls {
		args := t.exprs(c.Args, r.and(t.assuming(c.Filter, r)))
		columns[c.ID] = typed{Type: aggregateType(c.Name, args, len(a.Keys) == 0 || len(c.Filter) > 0)}
	}
	return columns
}

func (t *typer) window(c WindowCall, r row) Type {
	hasRow := c.Frame.Start.Side != expr.Following && c.Frame.End.Side != expr.Preceding && c.Frame.Exclude == expr.ExcludeNone
	return aggregateType(c.Name, t.exprs(c.Args, r), !hasRow || len(c.Filter) > 0)
}

// aggregateType is that of an aggregate or a window function.
func aggregateType(name string, args []Type, mayBeEmpty bool) Type {
	var null Kinds
	if mayBeEmpty || len(args) > 0 && args[0].Kinds&Null != 0 {
		null = Null
	}
	switch name {
	case "count", "row_number", "rank", "dense_rank":
		return Type{Kinds: Integer}
	case "total":
		return Type{Kinds: Real}
	case "avg":
		return Type{Kinds: Real | null}
	case "sum":
		return Type{Kinds: arithmetic(args) | null}
	case "group_concat", "string_agg":
		return Type{Kinds: Text | null}
	case "min", "max", "first_value", "last_value":
		return args[0].with(null)
	case "nth_value":
		return args[0].with(Null)
	case "lag", "lead":
		return args[0].or(args[2])
	case "json_group_array":
		return Type{Kinds: Array, Element: &args[0]}
	}
	return anything
}

// jsonColumns are those of json_each and json_tree that have one type.
var jsonColumns = map[string]Kinds{
	"key": Integer | Text | Null, "type": Text, "atom": number | Text | Null, "id": Integer, "parent": Integer | Null,
	"fullkey": Text, "path": Text, "rowid": Integer,
}

func (t *typer) expanded(x *Expand, outer row) typing {
	own := typing{}
	for _, column := range x.Columns {
		if kinds, ok := jsonColumns[column.Name]; ok {
			own[column.ID] = typed{Type: Type{Kinds: kinds}}
		} else if id, ok := t.param(x.Args[0]); ok && column.Name == "value" {
			t.items[column.ID] = id
		}
	}
	if x.Left {
		own = t.optional(own, x.On)
	}
	columns := t.rel(x.Input, outer)
	maps.Copy(columns, own)
	return columns
}

func (t *typer) found(s *Search) typing {
	for _, m := range s.Matches {
		t.hint(m.Query, Text)
	}
	columns := typing{s.Rowid.ID: {Type: Type{Kinds: Integer}}}
	for _, c := range s.Columns {
		own := Type{Kinds: Text | Null}
		switch {
		case c.Call:
		case s.Table.Text.External && s.Content != nil && s.Content.Column(c.Name) >= 0:
			own = declaredType(s.Content.Columns[s.Content.Column(c.Name)])
		case slices.ContainsFunc(s.Table.Text.Indexing, func(arg string) bool {
			return strings.Contains(arg, c.Name) && strings.HasSuffix(value.Lower(arg), "unindexed")
		}):
			own = own.with(number) // it is not there to be searched, and is often an id
		}
		columns[c.ID] = typed{Type: own}
	}
	return columns
}

// recursion widens the first rows' types by the step's until that adds nothing.
func (t *typer) recursion(r *Recursive, outer row) typing {
	const mostRounds = 8 // a step may nest its JSON deeper each time
	columns := t.rel(r.Base, outer)
	for range mostRounds {
		before := maps.Clone(columns)
		for _, step := range r.Step.Inputs {
			columns.widen(r.Base.Columns, t.query(step, outer.and(before)))
		}
		if reflect.DeepEqual(before, columns) {
			return columns
		}
	}
	return typing{}
}

// hasRow reports whether a relation is sure to have a row.
func hasRow(rel Rel) bool {
	switch rel := rel.(type) {
	case *Join:
		return len(rel.Where) == 0 && !slices.ContainsFunc(rel.Items, func(item Item) bool { return !item.Left && !hasRow(item.Rel) })
	case *Aggregate:
		return len(rel.Keys) == 0
	case *Order:
		return hasRow(rel.Input)
	case *Clock, *Values:
		return true
	}
	return false
}
