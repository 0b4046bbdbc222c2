package plan_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/testkit"
	"github.com/freshet-db/freshet/pipeline/plan"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the expected output of the scripts in testdata")

// TestScripts runs the files in testdata. Each command takes SQL.
//
//	define   runs it
//	plan     draws its logical plan, in which name@n is the column whose ID is n
//	lift     does so with its constants as parameters, after the text that it shares with its family
//	reads    lists the tables that it reads, and the columns that hold nested results
func TestScripts(t *testing.T) {
	testkit.RunScripts(t, *rewrite, func(t *testing.T) testkit.Command {
		conn, catalog := newCatalog(t)
		return func(words []string, sql string) string {
			if words[0] == "define" {
				require.NoError(t, conn.Script(sql))
				return ""
			}
			require.Contains(t, []string{"plan", "lift", "reads"}, words[0])
			output, err := describe(conn, catalog, words[0], sql)
			if err != nil {
				return "error: " + err.Error()
			}
			return output
		}
	})
}

func newCatalog(t *testing.T) (*sqlite.Conn, *plan.Catalog) {
	conn, err := sqlite.Open(":memory:")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	catalog, err := plan.NewCatalog(conn, nil)
	require.NoError(t, err)
	catalog.Table = func(name string) (*schema.Table, error) { return schema.Load(conn, name) }
	return conn, catalog
}

func describe(conn *sqlite.Conn, catalog *plan.Catalog, command, sql string) (string, error) {
	statement, err := plan.Parse(conn, catalog, sql)
	if err != nil {
		return "", err
	}
	reads, err := statement.Reads(catalog)
	if err != nil {
		return "", err
	}
	var (
		p      printer
		lifted []plan.Constant
	)
	switch command {
	case "reads":
		return fmt.Sprintf("tables %v, opaque %v, nested %v", reads.Tables, reads.Opaque, reads.Nested), nil
	case "lift":
		var template string
		template, lifted = statement.Template()
		p.line(0, strings.ReplaceAll(template, "\x00", "_"))
	}
	p.Plan, err = statement.Bind(catalog, lifted, reads.Nested)
	if err != nil {
		return "", err
	}
	p.query(0, p.Query)
	for i := 0; i < len(p.mentioned); i++ { // the list grows meanwhile
		p.subquery(p.mentioned[i])
	}
	return p.text.String(), nil
}

type printer struct {
	*plan.Plan
	text      strings.Builder
	mentioned []expr.ID // the subqueries to draw
}

func (p *printer) line(depth int, parts ...string) {
	p.text.WriteString(strings.Repeat("  ", depth) + strings.Join(parts, "") + "\n")
}

func (p *printer) query(depth int, q plan.Query) {
	p.line(depth, "Select", p.exprs(" ", q.Outputs, ", "))
	p.rel(depth+1, q.Rel)
}

func (p *printer) subquery(id expr.ID) {
	sub := p.Subqueries[id]
	p.line(0, "Subquery", ids(id), p.exprs(" gives ", []*expr.Expr{sub.Output}, ""), p.exprs(" if ", []*expr.Expr{sub.Guard}, ""))
	p.rel(1, sub.Rel)
}

func (p *printer) rel(depth int, rel plan.Rel) {
	switch rel := rel.(type) {
	case *plan.Scan:
		p.line(depth, "Scan ", rel.Table.Name, ids(rel.IDs()...))
	case *plan.Values:
		p.line(depth, "Values", ids(rel.Columns...))
		for _, row := range rel.Rows {
			p.line(depth+1, p.exprs("", row, ", "))
		}
	case *plan.Join:
		p.line(depth, "Join", p.exprs(" where ", rel.Where, " AND "), p.exprs(" implying ", rel.Implied, " AND "))
		for _, item := range rel.Items {
			if item.Left {
				p.line(depth+1, "Left", ids(item.Present), p.exprs(" on ", item.On, " AND "))
				p.rel(depth+2, item.Rel)
			} else {
				p.rel(depth+1, item.Rel)
			}
		}
	case *plan.Aggregate:
		p.aggregate(depth, rel)
	case *plan.Order:
		p.line(depth, "Order", p.terms(" by ", rel.Terms))
		p.rel(depth+1, rel.Input)
	case *plan.Limit:
		p.line(depth, "Limit", p.exprs(" ", []*expr.Expr{rel.Count, rel.Offset}, " offset "))
		p.rel(depth+1, rel.Input)
	case *plan.Union:
		p.line(depth, "Union", ids(rel.Columns...))
		for _, input := range rel.Inputs {
			p.query(depth+1, input)
		}
	}
}

func (p *printer) aggregate(depth int, rel *plan.Aggregate) {
	name := "Aggregate"
	if rel.Distinct {
		name = "Distinct"
	}
	p.line(depth, name, ids(rel.Columns...), p.terms(" by ", rel.Keys))
	for _, c := range rel.Calls {
		p.line(depth+1, "Call", ids(c.ID), " ", c.Name, "(", p.exprs("", c.Args, ", "), ")",
			p.terms(" distinct ", c.Distinct), p.exprs(" filter ", c.Filter, " AND "), p.terms(" order ", c.Order))
	}
	p.rel(depth+1, rel.Input)
}

func ids(list ...expr.ID) (text string) {
	for _, id := range list {
		text += fmt.Sprint(" @", id)
	}
	return text
}

// numbered adds each column's ID to its name, and notes the subqueries among them.
func (p *printer) numbered(e *expr.Expr) *expr.Expr {
	return e.Replace(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.Column || int(e.ID) < p.Params {
			return nil
		}
		if p.Subqueries[e.ID] != nil && !slices.Contains(p.mentioned, e.ID) {
			p.mentioned = append(p.mentioned, e.ID)
		}
		return expr.Ref(e.ID, fmt.Sprint(e.Name, "@", e.ID), e.Traits)
	})
}

// exprs returns those that are not nil after an introduction, or nothing if there are none.
func (p *printer) exprs(intro string, list []*expr.Expr, separator string) (text string) {
	for _, e := range list {
		if e != nil {
			text += intro + p.numbered(e).String()
			intro = separator
		}
	}
	return text
}

func (p *printer) terms(intro string, list []expr.Term) (text string) {
	for _, t := range list {
		t.Expr = p.numbered(t.Expr)
		text += intro + t.String()
		intro = ", "
	}
	return text
}
