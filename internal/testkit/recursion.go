package testkit

// recursive returns a SELECT of a recursive common table that ends: by a depth, or since it has few values.
func (g *generator) recursive(s scope) relation {
	name, all := g.name("w"), g.oneIn(2)
	value := func(f from) string {
		if all {
			return g.column(f.scope).sql
		}
		return "CAST(" + g.column(f.scope).sql + " AS INTEGER)" // equal ones are the same
	}
	g.budget = min(g.budget/16, 60)
	base := g.from(scope{outer: s.outer})
	sql := "SELECT " + value(base) + ", 0" + base.String()
	if g.oneIn(3) {
		sql = "SELECT " + value(from{scope: scope{outer: s.outer}}) + ", 0"
	}
	for range 1 + g.IntN(4)/3 {
		g.budget = 8
		row := []column{{sql: name + ".c0"}, {sql: name + ".c1"}}
		step := g.from(scope{outer: row})
		step.items = g.of(step.items+", "+name, step.items+" JOIN "+name, name+" JOIN "+step.items)
		depth := g.of("0", "1 - "+name+".c1")
		if all || g.oneIn(4) {
			depth, step.where = name+".c1 + 1", append(step.where, name+".c1 < 2", g.link(step.own, row[:1]))
		}
		sql += " UNION " + map[bool]string{true: "ALL "}[all] + "SELECT " + value(step) + ", " + depth + step.String()
	}
	return relation{sql: "WITH RECURSIVE " + name + "(c0, c1) AS (" + sql + ") SELECT c0, c1 FROM " + name, columns: []column{{}, {exact: true}}}
}
