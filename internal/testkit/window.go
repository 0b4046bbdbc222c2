package testkit

import (
	"slices"

	"github.com/freshet-db/freshet/internal/value"
)

// windowed returns a SELECT with window functions, at times under a limit on a rank.
func (g *generator) windowed(s scope, width int) relation {
	f := g.from(s)
	if g.oneIn(6) {
		g.group(&f)
	}
	rows := f.scope
	rows.outer, rows.depth = nil, min(rows.depth, g.IntN(2))
	w := g.window(f, rows)
	outputs := some(g, width, width, func() column {
		if g.oneIn(4) {
			w = g.window(f, rows)
		}
		return g.windowCall(w, rows)
	})
	if f.aggregates != nil && f.groups == nil {
		outputs[0] = f.aggregates[0]
	} else if width > 1 && g.oneIn(2) {
		outputs[0] = g.column(rows)
	}
	if g.oneIn(4) {
		return g.firstRanks(f, w, outputs)
	}
	q := relation{sql: selectList(outputs) + f.String(), columns: outputs}
	if g.oneIn(2) {
		return q
	}
	lead := slices.Concat(w.partition, pick(g, [][]string{w.order, w.order, w.total, nil}))
	q.sql, q.ordered = q.sql+" ORDER BY "+commas(slices.Concat(lead, settling(outputs)))+g.limit(), true
	return q
}

// window is the terms of an OVER clause. Under total, the rows that tie are the same.
type window struct{ partition, order, total []string }

func (g *generator) window(f from, rows scope) window {
	w := window{partition: some(g, 0, 1+g.IntN(2), func() string { return g.term(rows).sql })}
	w.order = some(g, g.IntN(2), 1+g.IntN(2), func() string { return g.term(rows).sql + g.direction() })
	w.total = slices.Concat(w.order, f.identity, settling(slices.Concat(rows.own, rows.aggregates)))
	if f.sole != nil && f.aggregates == nil && len(f.own) == len(f.sole.columns) {
		w.total = slices.Concat(w.order, f.identity)
	}
	return w
}

func (w window) over(order []string, frame string) string {
	return " OVER (" + clause("PARTITION BY ", w.partition, ", ") + clause(" ORDER BY ", order, ", ") + frame + ")"
}

func (g *generator) offset() string {
	return g.param(func() value.Value { return value.Int(pick(g, []int64{0, 1, 1, 2, 3, 40})) })
}

func (g *generator) frame(unit string) string {
	edges := []string{"UNBOUNDED PRECEDING", "PRECEDING", "CURRENT ROW", "FOLLOWING", "UNBOUNDED FOLLOWING"}
	from := g.IntN(4)
	to := max(from, 1) + g.IntN(5-max(from, 1))
	edge := func(at int) string {
		if at%2 == 1 {
			return g.offset() + " " + edges[at]
		}
		return edges[at]
	}
	return " " + unit + " BETWEEN " + edge(from) + " AND " + edge(to) + g.maybe(4, " EXCLUDE "+g.of("CURRENT ROW", "GROUP", "TIES", "NO OTHERS"))
}

func (g *generator) windowCall(w window, rows scope) column {
	x, filter := g.column(rows), g.maybe(6, " FILTER (WHERE "+g.column(rows).sql+g.comparison()+g.given(rows)+")")
	exactly := w.over(w.total, g.maybe(2, g.frame(g.of("ROWS", "ROWS", "GROUPS"))))
	anyhow := pick(g, []string{exactly, w.over(w.order, ""), w.over(nil, ""), w.over(w.order, g.frame("GROUPS"))})
	if len(w.order) == 1 && g.oneIn(2) {
		anyhow = w.over(w.order, g.frame("RANGE"))
	}
	switch g.IntN(14) {
	case 0:
		return column{sql: "row_number()" + w.over(w.total, ""), exact: true}
	case 1:
		return column{sql: g.of("rank()", "dense_rank()") + w.over(w.order, ""), exact: true}
	case 2:
		return column{sql: "round(64 * " + g.of("percent_rank()", "cume_dist()") + w.over(w.order, "") + ")"}
	case 3:
		return column{sql: "ntile(1 + " + g.offset() + ")" + w.over(w.total, ""), exact: true}
	case 4, 5:
		distance := g.of("", "", ", "+g.offset(), ", "+g.offset()+", "+g.column(rows).sql, ", length("+x.sql+") % 3")
		return column{sql: g.of("lag(", "lead(") + x.sql + distance + ")" + w.over(w.total, "")}
	case 6:
		return column{sql: g.of("first_value(", "last_value(") + x.sql + ")" + exactly}
	case 7:
		return column{sql: "nth_value(" + x.sql + ", " + g.of("2", "1 + "+g.offset(), "1 + ("+x.sql+" IS NULL)") + ")" + exactly}
	case 8:
		return column{sql: "count(" + g.of("*", x.sql) + ")" + filter + anyhow, exact: true}
	case 9, 10:
		return column{sql: g.of("sum(", "sum(", "total(") + x.sql + ")" + filter + anyhow}
	case 11:
		return folded(column{sql: g.of("min(", "max(") + x.sql + ")" + filter + anyhow, exact: x.exact})
	case 12:
		return column{sql: "round(64 * avg(" + x.sql + ")" + filter + anyhow + ")"}
	}
	// SQLite takes an empty text for no value as a frame moves on.
	item := "'v' || quote(" + x.sql + ")"
	return column{sql: g.of("group_concat(", "group_concat(", "json_group_array(") + item + ")" + filter + exactly}.asText()
}

func (g *generator) firstRanks(f from, w window, outputs []column) relation {
	rank := g.of("row_number()"+w.over(w.total, ""), g.of("rank()", "dense_rank()")+w.over(w.order, ""))
	ranked := append(slices.Clone(outputs), column{sql: rank, exact: true})
	rows := g.alias(relation{sql: "(" + selectList(ranked) + f.String() + ")", columns: ranked})
	outputs = rows.columns[:len(outputs)]
	limit := rows.columns[len(outputs)].sql + g.of(" <= ", " < ", " = ") + g.offset()
	return relation{sql: selectList(outputs) + " FROM " + rows.sql + " WHERE " + limit, columns: outputs}
}
