package plan

import (
	"maps"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
)

// Exprs returns the expressions of terms.
func Exprs(terms []expr.Term) []*expr.Expr {
	list := make([]*expr.Expr, len(terms))
	for i, t := range terms {
		list[i] = t.Expr
	}
	return list
}

// IDs returns the IDs of the table's columns.
func (s *Scan) IDs() []expr.ID {
	ids := make([]expr.ID, len(s.Columns))
	for i, column := range s.Columns {
		ids[i] = column.ID
	}
	return ids
}

// Exprs returns all that the call evaluates on a row.
func (c *Call) Exprs() []*expr.Expr {
	exprs := slices.Concat(c.Args, c.Filter, Exprs(c.Order), Exprs(c.Distinct))
	if c.Weight != nil {
		exprs = append(exprs, c.Weight)
	}
	return exprs
}

func (s *Scan) parts() ([]Rel, []*expr.Expr, []expr.ID) { return nil, nil, s.IDs() }

func (v *Values) parts() ([]Rel, []*expr.Expr, []expr.ID) {
	return nil, slices.Concat(v.Rows...), v.Columns
}

func (j *Join) parts() (inputs []Rel, exprs []*expr.Expr, added []expr.ID) {
	exprs = slices.Concat(j.Where, j.Implied)
	for _, item := range j.Items {
		inputs = append(inputs, item.Rel)
		if item.Left {
			exprs = append(exprs, item.On...)
			added = append(added, item.Present)
		}
	}
	return inputs, exprs, added
}

func (a *Aggregate) parts() ([]Rel, []*expr.Expr, []expr.ID) {
	exprs, added := Exprs(a.Keys), slices.Clone(a.Columns)
	for _, call := range a.Calls {
		exprs = append(exprs, call.Exprs()...)
		added = append(added, call.ID)
	}
	return []Rel{a.Input}, exprs, added
}

func (o *Order) parts() ([]Rel, []*expr.Expr, []expr.ID) { return []Rel{o.Input}, Exprs(o.Terms), nil }

func (l *Limit) parts() ([]Rel, []*expr.Expr, []expr.ID) {
	return []Rel{l.Input}, []*expr.Expr{l.Count, l.Offset}, nil
}

func (u *Union) parts() (inputs []Rel, exprs []*expr.Expr, added []expr.ID) {
	for _, input := range u.Inputs {
		inputs = append(inputs, input.Rel)
		exprs = append(exprs, input.Outputs...)
	}
	return inputs, exprs, u.Columns
}

func (x *Expand) parts() ([]Rel, []*expr.Expr, []expr.ID) {
	return []Rel{x.Input}, slices.Concat(x.Args, x.On), Mentions(x.Columns...)
}

func (s *Search) parts() (_ []Rel, exprs []*expr.Expr, added []expr.ID) {
	for _, m := range s.Matches {
		exprs = append(exprs, m.Query)
	}
	for _, c := range s.Columns {
		exprs, added = append(exprs, c.Args...), append(added, c.ID)
	}
	return nil, exprs, append(added, s.Rowid.ID)
}

func (c *Clock) parts() ([]Rel, []*expr.Expr, []expr.ID) { return nil, nil, []expr.ID{c.Now} }

func (w *Window) parts() (_ []Rel, exprs []*expr.Expr, added []expr.ID) {
	for _, call := range w.Calls {
		exprs, added = append(exprs, call.Exprs()...), append(added, call.ID)
	}
	return []Rel{w.Input}, exprs, added
}

func (r *Recursive) parts() ([]Rel, []*expr.Expr, []expr.ID) {
	return []Rel{r.Base, r.Step}, nil, r.Base.Columns
}

// Defines returns the columns that a relation and its inputs give.
func (p *Plan) Defines(rel Rel) expr.Set {
	set, ok := p.defines[rel]
	if !ok {
		inputs, _, added := rel.parts()
		set = expr.SetOf(added...)
		for _, input := range inputs {
			set = set.Union(p.Defines(input))
		}
		p.defines[rel] = set
	}
	return set
}

// Free returns what a relation needs from outside: parameters, and the columns of enclosing queries.
func (p *Plan) Free(rel Rel) expr.Set {
	set, ok := p.free[rel]
	if !ok {
		inputs, exprs, _ := rel.parts()
		set = p.Refs(exprs...).Minus(p.Defines(rel))
		for _, input := range inputs {
			set = set.Union(p.Free(input))
		}
		if recursive, ok := rel.(*Recursive); ok {
			set = set.Minus(recursive.Base.Columns)
		}
		p.free[rel] = set
	}
	return set
}

// Refs returns the columns and parameters that expressions read, themselves or through subqueries.
func (p *Plan) Refs(exprs ...*expr.Expr) expr.Set {
	direct := Mentions(exprs...)
	if !slices.ContainsFunc(direct, func(id expr.ID) bool { return p.Subqueries[id] != nil }) {
		return direct
	}
	var ids []expr.ID
	for _, id := range direct {
		if sub := p.Subqueries[id]; sub != nil {
			ids = append(ids, p.Needs(sub)...)
		} else {
			ids = append(ids, id)
		}
	}
	return expr.SetOf(ids...)
}

// Needs returns a subquery's arguments.
func (p *Plan) Needs(sub *Subquery) expr.Set {
	set, ok := p.needs[sub]
	if !ok {
		set = p.Free(sub.Rel).Union(p.Refs(sub.Output).Minus(p.Defines(sub.Rel))).Union(p.Refs(sub.Guard))
		p.needs[sub] = set
	}
	return set
}

// Mentions returns the IDs that stand in expressions, of which any may be nil.
func Mentions(exprs ...*expr.Expr) expr.Set {
	ids := make([]expr.ID, 0, 16)
	for _, e := range exprs {
		if e != nil {
			ids = e.AppendColumns(ids)
		}
	}
	return expr.SetOf(ids...)
}

// HasSubquery reports whether e holds a subquery.
func (p *Plan) HasSubquery(e *expr.Expr) bool {
	return e.Any(func(e *expr.Expr) bool { return e.Op == expr.Column && p.Subqueries[e.ID] != nil })
}

// NewID returns an ID that is not in use.
func (p *Plan) NewID() expr.ID {
	p.nextID++
	return p.nextID - 1
}

// Scratch returns a copy of the plan that may be extended and analysed without changing p.
func (p *Plan) Scratch() *Plan {
	return &Plan{
		Query: p.Query, SQL: p.SQL, Params: p.Params, Subqueries: maps.Clone(p.Subqueries), catalog: p.catalog, clock: p.clock, nextID: p.nextID,
		defines: map[Rel]expr.Set{}, free: map[Rel]expr.Set{}, notNull: map[Rel]expr.Set{}, needs: map[*Subquery]expr.Set{},
	}
}

// forget drops what is known of relations, after the binder has added to one.
func (p *Plan) forget() {
	clear(p.defines)
	clear(p.free)
	clear(p.needs)
}

// GroupBy returns the groups of input under keys, and the keys as columns of the result.
func (p *Plan) GroupBy(input Rel, keys []expr.Term) (*Aggregate, []*expr.Expr) {
	a, columns := &Aggregate{Input: input, Keys: keys}, make([]*expr.Expr, len(keys))
	for i, key := range keys {
		columns[i] = key.Expr
		if key.Expr.Op != expr.Column || !p.Defines(input).Has(key.Expr.ID) {
			columns[i] = expr.Ref(p.NewID(), label(key.Expr), key.Expr.Traits)
		}
		a.Columns = append(a.Columns, columns[i].ID)
	}
	return a, columns
}

// label names a computed column for people.
func label(e *expr.Expr) string {
	const largest, longest = 8, 80
	switch {
	case e.Op == expr.Column:
		return e.Name
	case e.Size() > largest || len(e.String()) > longest:
		return "expression"
	}
	return e.String()
}
