package plan

import (
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/sqlc-dev/meyer/ast"
)

// firstRecursive returns where the SELECTs begin that read the common table itself. That is their number if none does.
func (t *commonTable) firstRecursive() int {
	cores, ops := t.Select.Cores, t.Select.Ops
	first := len(cores)
	for ; first > 1 && ops[first-2].Op == "UNION" && ops[first-2].All == ops[len(ops)-1].All; first-- {
		query, ok := cores[first-1].(*ast.SelectQuery)
		if !ok || !slices.ContainsFunc(query.From, func(ref *ast.TableRef) bool {
			return ref.Name != nil && ref.Name.Schema == nil && sameName(ref.Name.Name.Name, t.Name.Name)
		}) {
			break
		}
	}
	return first
}

// recursive binds a common table whose last SELECTs read it. SQLite runs those for one of its rows at a time, so
// they are a subquery with that row as its argument.
func (b *binder) recursive(t *commonTable, first int, outer *scope) selection {
	stmt := t.Select
	if last := stmt.Cores[len(stmt.Cores)-1].(*ast.SelectQuery); (last.Limit != nil || len(last.OrderBy) > 0) && !b.forTypes {
		unsupported("its recursive table %s has an ORDER BY or a LIMIT, so that its rows depend on the order of their making", t.Name.Name)
	}
	if stmt.With != nil {
		outer = outer.withTables(stmt.With)
	}
	base := b.query(&ast.SelectStmt{Cores: stmt.Cores[:first], Ops: stmt.Ops[:first-1]}, outer)
	s := selection{names: t.names(base.names), arms: base.arms}
	rel := &Recursive{Base: &Union{Inputs: []Query{base.Query}}, Step: &Union{}}
	for i, name := range s.names {
		rel.Base.Columns = append(rel.Base.Columns, b.NewID())
		s.Outputs = append(s.Outputs, expr.Ref(rel.Base.Columns[i], name, expr.Traits{JSON: base.Outputs[i].JSON}))
	}
	for range s.names {
		rel.Step.Columns = append(rel.Step.Columns, b.NewID())
	}
	// The columns' types follow from the steps, and the steps' from those.
	rel.Step.Inputs, s.arms = b.steps(t, s, first, base.arms, outer)
	rel.Step.Inputs, _ = b.steps(t, s, first, base.arms, outer)
	for _, step := range rel.Step.Inputs {
		if j, ok := step.Rel.(*Join); ok && len(j.Items)+len(j.Where) == 0 && stmt.Ops[first-1].All {
			unsupported("its recursive table %s never ends", t.Name.Name)
		}
		for i, e := range step.Outputs {
			s.Outputs[i].JSON = s.Outputs[i].JSON || e.JSON
		}
	}
	if !stmt.Ops[first-1].All {
		rel.Keys = terms(collatedBy(s.arms, s.Query).Outputs)
	}
	s.Rel = rel
	return s
}

// steps binds the recursive SELECTs, and returns them and the arms of the whole compound.
func (b *binder) steps(t *commonTable, row selection, first int, base []arm, outer *scope) (steps []Query, arms []arm) {
	t.row = &row
	defer func() { t.row = nil }()
	arms = slices.Clone(base)
	for _, core := range t.Select.Cores[first:] {
		row.Rel = &Join{}
		b.relations++
		step, _ := b.core(core.(*ast.SelectQuery), nil, outer)
		if j, ok := step.Rel.(*Join); ok {
			at := slices.IndexFunc(j.Items, func(item Item) bool { return item.Rel == row.Rel && !item.Left })
			if at > 0 || at == 0 && (len(j.Items) == 1 || !j.Items[1].Left) {
				j.Items = slices.Delete(j.Items, at, at+1)
			}
		}
		steps, arms = append(steps, step.Query), append(arms, step.arms...)
	}
	return steps, arms
}

// names returns those of the table's columns, given those of its SELECT's.
func (t *commonTable) names(selected []string) []string {
	for i, column := range t.Columns {
		selected[i] = column.Name
	}
	return selected
}
