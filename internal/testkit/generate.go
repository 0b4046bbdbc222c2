package testkit

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
)

// Ordered starts the name of a view whose query fixes the order of its rows.
const Ordered = "ordered"

type generator struct {
	*rand.Rand
	tables []*table
	views  []relation
	// blobs is set if values may be blobs, which JSON functions refuse.
	blobs bool
	// statements is set if writes may be SQL, which the memory store does not run.
	statements bool
	// custom is set if SQL may use a user's function and collation, which `freshet replay` lacks.
	custom bool
	// These are set if queries may have lists and JSON arrays, the time, windows, recursion, and full-text search.
	lists, timed, windows, recurs, searches bool
	elapsed                                 int64 // by the clock, in milliseconds
	spread                                  int   // how many small integers there are
	names                                   int

	// Of the query being made:
	params []func() value.Value // nil while it is a view's definition
	common []relation
	linked []string // the columns that tie its relations together
	budget int      // how far the product of its tables' sizes may still grow
}

// Generate returns the case for a seed.
//
// A case is a mutation stream, so a failure shrinks to a file that `freshet replay` runs. Every query has
// one answer under SQL's rules: orders are total where a LIMIT or an aggregate depends on them, and where
// SQL may keep any of several equal values ('a' or 'A' under NOCASE, 1 or 1.0), the query folds them to one.
func Generate(seed uint64) []stream.Step {
	const rounds, mostOpen = 12, 10
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), spread: 4}
	g.blobs, g.statements, g.custom = g.oneIn(5), g.oneIn(5), g.oneIn(5)
	g.lists, g.timed, g.windows, g.recurs, g.searches = g.oneIn(3), g.oneIn(4), g.oneIn(3), g.oneIn(4), g.statements && !g.oneIn(3)
	steps := g.schema()
	var open []opened
	for range rounds {
		for range 3 {
			q := g.template()
			copies := 1
			if q.varies() && g.oneIn(4) {
				copies = 2 + g.IntN(5)
			}
			for range copies {
				open = append(open, opened{q, g.watch(q)})
				steps = append(steps, open[len(open)-1].step)
			}
		}
		if v := &open[g.IntN(len(open))]; len(v.params) > 0 {
			v.step.Args = v.args()
			steps = append(steps, stream.Step{Kind: stream.Unwatch, Name: v.step.Name}, v.step)
		}
		steps = append(steps, g.write(), g.write())
		if g.timed {
			steps = append(steps, g.tick())
		}
		for len(open) > mostOpen {
			at := g.IntN(len(open))
			steps = append(steps, stream.Step{Kind: stream.Unwatch, Name: open[at].step.Name})
			open = slices.Delete(open, at, at+1)
		}
	}
	return append(steps, g.write(), g.write())
}

// template is a query whose arguments and constants are still to be chosen.
type template struct {
	relation
	params []func() value.Value
}

type opened struct {
	template
	step stream.Step
}

// hole starts the name that stands in a template for a constant that differs from view to view.
const hole = "§"

var holes = regexp.MustCompile(hole + `\d+`)

func (g *generator) template() template {
	return g.templateOf(func() relation { return g.statement(true) })
}

func (g *generator) templateOf(statement func() relation) template {
	g.params = []func() value.Value{}
	q := template{relation: statement()}
	q.params = g.params
	for len(q.params) > 0 && !strings.Contains(q.sql+" ", fmt.Sprintf("?%d ", len(q.params))) {
		q.params = q.params[:len(q.params)-1]
	}
	return q
}

func (q template) varies() bool { return len(q.params) > 0 || strings.Contains(q.sql, hole) }

func (q template) args() value.Row {
	return mapped(q.params, func(draw func() value.Value) value.Value { return draw() })
}

func (g *generator) watch(q template) stream.Step {
	name := g.name("view")
	if q.ordered {
		name = g.name(Ordered)
	}
	return stream.Step{Kind: stream.Watch, Name: name, SQL: g.fill(q.sql), Args: q.args()}
}

func (g *generator) fill(sql string) string {
	chosen := map[string]string{}
	return holes.ReplaceAllStringFunc(sql, func(name string) string {
		if chosen[name] == "" {
			chosen[name] = g.value().String()
		}
		return chosen[name]
	})
}

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// of picks one of some texts.
func (g *generator) of(texts ...string) string { return pick(g, texts) }

// maybe returns text one time in n, and otherwise nothing.
func (g *generator) maybe(n int, text string) string {
	if g.oneIn(n) {
		return text
	}
	return ""
}

func pick[T any](g *generator, list []T) T { return list[g.IntN(len(list))] }

// some makes between least and most things.
func some[T any](g *generator, least, most int, next func() T) []T {
	list := make([]T, least+g.IntN(most-least+1))
	for i := range list {
		list[i] = next()
	}
	return list
}

func mapped[T, U any](list []T, f func(T) U) []U {
	out := make([]U, len(list))
	for i, item := range list {
		out[i] = f(item)
	}
	return out
}

func commas(list []string) string { return strings.Join(list, ", ") }

// clause returns a list after its introduction, or nothing if it is empty.
func clause(intro string, list []string, separator string) string {
	if len(list) == 0 {
		return ""
	}
	return intro + strings.Join(list, separator)
}
