package physical

import (
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/fulltext"
	"github.com/freshet-db/freshet/storage/table"
)

// Search is the matches of a full-text query: each one's rowid, and then the query's columns.
type Search struct {
	Rows
	Query    fulltext.Query
	Possible []*expr.Expr // of the arguments: false if it is not to be made at all
	Wants    []Want       // the tables whose changes tell which documents have changed
}

func (*Search) Name() string   { return "Search" }
func (*Search) Inputs() []Node { return nil }

func (n *Search) Detail() string {
	matches := mapped(n.Query.Matches, func(m fulltext.Match) string { return m.Column + " MATCH " + m.Query.String() })
	text := n.Query.Table.Name + " where " + strings.Join(matches, " AND ") + clause(" AND ", n.Possible, " AND ") + " by rowid"
	if n.Query.Desc {
		text += " DESC"
	}
	return text
}

func (n *Search) write(f *expr.Fingerprint) {
	f.Text(n.Query.Table.SQL)
	f.Flags(n.Query.Desc)
	f.Exprs(n.Possible...)
	f.Int(len(n.Query.Matches))
	for _, m := range n.Query.Matches {
		f.Text(m.Column)
		f.Exprs(m.Query)
	}
	for _, c := range n.Query.Columns {
		f.Text(c.Name)
		f.Flags(c.Call)
		f.Exprs(c.Args...)
	}
}

func (b *builder) search(r plan.Rel, req request) stream {
	rel := r.(*plan.Search)
	n, layout := &Search{Query: fulltext.Query{Table: rel.Table}, Possible: req.filter}, []expr.ID{rel.Rowid.ID}
	var given []*expr.Expr
	for _, m := range rel.Matches {
		n.Query.Matches, given = append(n.Query.Matches, fulltext.Match(m)), append(given, m.Query)
	}
	for _, c := range rel.Columns {
		if req.need.Has(c.ID) {
			n.Query.Columns = append(n.Query.Columns, fulltext.Column{Name: c.Name, Call: c.Call, Args: c.Args})
			layout, given = append(layout, c.ID), append(given, c.Args...)
		}
	}
	if slices.ContainsFunc(given, b.HasSubquery) {
		plan.Check(&plan.Unsupported{Reason: "it searches " + rel.Table.Name + " for what a subquery gives"})
	}
	if plan.Mentions(given...).Meets(b.paramIDs()) {
		b.paramUses++
	}
	n.follow(rel)
	byRowid := len(req.order) > 0 && expr.Equal(req.order[0].Expr, rel.Rowid)
	n.Query.Desc = byRowid && req.order[0].Desc
	each := remembering(len(layout)).plus(Work{Cost: decodeCost + fetchCost*float64(len(layout)-1), Read: 1})
	matches := b.matches(rel, n.Query.Matches)
	n.Estimate = Estimate{Rows: matches}.starting(Work{Cost: 10 * seekCost}).plus(each.times(matches))
	return stream{node: b.add(n, req.args, layout), lazy: true, ordered: byRowid}
}

// matches estimates those of a search from how far apart its first lie.
func (b *builder) matches(rel *plan.Search, matches []fulltext.Match) float64 {
	const guessed = 200
	queries := mapped(matches, func(m fulltext.Match) *expr.Expr { return m.Query })
	if b.blind || slices.ContainsFunc(queries, func(e *expr.Expr) bool { return !b.evaluable(e, nil) }) {
		return guessed
	}
	name := nameOf(append(queries, rel.Rowid))
	if _, known := b.measured[name]; !known {
		reader := fulltext.NewReader(b.store.Session, fulltext.Query{Table: rel.Table, Matches: matches}, b.compiler(nil))
		b.measured[name], b.documents[rel.Rowid.ID] = reader.Estimate(b.params)
	}
	return max(b.measured[name], 0.5)
}

// inSearchOrder returns the plan that takes the wanted order from a search, if that starts with what its rowid equals.
func (b *builder) inSearchOrder(j *plan.Join, req request) []alternative {
	for _, item := range j.Items {
		search, ok := item.Rel.(*plan.Search)
		if !ok || item.Left || !req.lazy || len(req.order) == 0 || !req.order[0].Exact() {
			continue
		}
		if slices.ContainsFunc(j.Where, func(e *expr.Expr) bool {
			c, ok := asComparison(e, expr.Set{search.Rowid.ID})
			return ok && c.op == expr.Eq && expr.Equal(c.row, search.Rowid) && expr.Equal(c.other, req.order[0].Expr)
		}) {
			req.order = slices.Clone(req.order)
			req.order[0].Expr, req.need = search.Rowid, req.need.Union(expr.Set{search.Rowid.ID})
			return []alternative{func() stream { return b.newJoinGraph(b.withSoleRow(j, req), req).inOnePiece(j) }}
		}
	}
	return nil
}

// follow chooses the tables to watch.
func (n *Search) follow(rel *plan.Search) {
	text := rel.Table.Text
	n.Wants = []Want{{Table: text.Index, Want: table.Want{All: true}}}
	if text.Sizes != "" {
		n.Wants = append(n.Wants, Want{Table: text.Sizes, Want: table.Want{All: true}})
	}
	switch content := rel.Content; {
	case text.Content == "" || len(n.Query.Columns) == 0 && (text.External || text.Sizes != ""):
	case !text.External:
		n.Wants = append(n.Wants, Want{Table: text.Content, Want: table.Want{All: true}})
	case content == nil || content.Kind != schema.Ordinary || content.Rowid < 0 || content.Column(text.Rowid) != content.Rowid:
		plan.Check(&plan.Unsupported{Reason: "it reads the content of " + rel.Table.Name + ", which is not in a table by its rowid"})
	default:
		want := Want{Table: content.Name}
		for at, column := range content.Columns {
			if rel.Table.Column(column.Name) >= 0 {
				want.Columns = append(want.Columns, at)
			}
		}
		n.Wants = append(n.Wants, want)
	}
}
