package pipeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/internal/work"
	"github.com/freshet-db/freshet/operators"
	"github.com/freshet-db/freshet/pipeline/physical"
	"github.com/freshet-db/freshet/storage/fulltext"
	"github.com/freshet-db/freshet/storage/table"
)

// This file wires the operators that have SQLite do a part of their work.

func (w *wirer) expand(n *physical.Expand) graph.Operator {
	input := w.operator(n.Input)
	spec := operators.ExpandSpec{
		Args: w.over(n.Input).Evals(n.Args), Items: w.items(n), Columns: n.Kept,
		Left: n.Left, On: w.over(n).Test(n.On), Width: len(n.Columns), Lazy: n.Lazy,
	}
	return operators.NewExpand(w.graph, input, spec)
}

// items returns what gives the rows of a list, or of a table-valued function.
func (w *wirer) items(n *physical.Expand) func(value.Row) []value.Row {
	width, catalog, g := len(n.Columns), w.store.Catalog, w.graph
	if n.Function == "" {
		return func(args value.Row) (rows []value.Row) {
			for _, item := range args[0].Items() {
				rows = append(rows, value.Row{item}[:width])
			}
			return rows
		}
	}
	columns := make([]string, width)
	for i, name := range n.Columns {
		columns[i] = sqlite.Quote(name)
	}
	sql := "SELECT " + cmp.Or(strings.Join(columns, ", "), "1") + " FROM " + sqlite.Quote(n.Function) + "(?" + strings.Repeat(", ?", len(n.Args)-1) + ")"
	return func(args value.Row) (rows []value.Row) {
		err := catalog.Each(sql, args, func(s *sqlite.Stmt) bool {
			rows = append(rows, s.Row()[:width])
			return true
		})
		g.Meter().Add(work.Call + work.Units(len(rows))*work.Row)
		if err != nil {
			g.Reject(err)
			return nil
		}
		return rows
	}
}

func (w *wirer) search(n *physical.Search) graph.Operator {
	arguments := w.compiler(nil, n.Args)
	reader := fulltext.NewReader(w.store.Session, n.Query, arguments)
	search := operators.NewSearch(w.graph, reader, arguments.Test(n.Possible), n.Query.Desc)
	for _, want := range n.Wants {
		w.sources = append(w.sources, wiredSource{want: want, unfeed: reader.Unfeed, feed: func(d *table.Delta) {
			reader.Feed(d)
			search.Node().Schedule()
		}, reload: func() {
			reader.Doubt()
			search.Node().Schedule()
		}})
	}
	w.closers = append(w.closers, reader.Close)
	return search
}

func (w *wirer) timed(n *physical.Timed) graph.Operator {
	input := w.operator(n.Input)
	c := w.compiler(append(slices.Clip(n.Input.Output().Layout), n.Now), n.Args)
	c.SQLite = remembering(c.SQLite)
	return operators.NewTimed(w.graph, input, operators.TimedSpec{Values: c.Evals(n.Values), Witnesses: c.Evals(n.Witnesses)})
}

// remembering keeps the last answers. A row is evaluated at several times, and all rows at the same few.
func remembering(evaluate func(string, value.Row) (value.Value, error)) func(string, value.Row) (value.Value, error) {
	const mostAnswers, longestQuestion = 512, 256
	var (
		answers  = map[string]value.Value{}
		question []byte
	)
	return func(sql string, args value.Row) (value.Value, error) {
		question = value.AppendRow(append(question[:0], sql...), args)
		if answer, known := answers[string(question)]; known {
			return answer, nil
		}
		answer, err := evaluate(sql, args)
		if len(answers) == mostAnswers {
			clear(answers)
		}
		if err == nil && len(question) <= longestQuestion {
			answers[string(question)] = answer
		}
		return answer, err
	}
}
