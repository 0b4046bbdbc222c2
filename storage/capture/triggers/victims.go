package triggers

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// victims is the makings of a BEFORE trigger that logs the rows which REPLACE may be about to delete,
// since that fires no delete trigger. Each unique index is probed with the values of the new row.
//
// The new row of a BEFORE trigger is not always the row that gets stored: it lacks an automatic rowid,
// and the defaults that REPLACE puts in place of NULL. Where that could mislead a probe, the trigger
// logs the whole table.
type victims struct {
	when    []string // the trigger has work if any of these holds
	log     []string
	columns []int // an UPDATE that sets none of these has no victims

	table    *schema.Table
	updating bool
	doubts   []string // if any of these holds, the probes cannot be trusted
	inputs   []string // what the generated columns in use are computed from
	err      error
}

// probed is the table's alias in a probe. Its own name could be "new" or "old".
const probed = "_freshet"

func findVictims(t *schema.Table, updating bool) (*victims, error) {
	v := &victims{table: t, updating: updating}
	var probes []string
	for _, index := range t.Indexes {
		if index.Unique && !containsLocator(t, index) {
			probes = append(probes, v.probe(index))
		}
	}
	if doubt := anyOf(distinct(v.doubts)); doubt != "" {
		v.when = append(v.when, doubt)
		v.log = appendSQL(t.Name, []string{"NULL"}, "WHERE "+doubt)
	}
	for _, probe := range probes {
		v.when = append(v.when, "EXISTS (SELECT 1 "+probe+")")
		v.log = append(v.log, appendSQL(t.Name, keyOf(t, probed), probe)...)
	}
	if updating && len(v.inputs) > 0 {
		// Before an UPDATE, SQLite computes generated columns from only the columns that a trigger names.
		v.log = append(v.log, "SELECT "+strings.Join(distinct(v.inputs), ", "))
	}
	return v, v.err
}

func distinct(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

// containsLocator reports whether a victim of the index must have the new row's own key, which is logged anyway.
func containsLocator(t *schema.Table, index *schema.Index) bool {
	return !slices.ContainsFunc(t.Locator(), func(k schema.Term) bool {
		return !slices.ContainsFunc(index.Terms, func(term schema.Term) bool {
			return term.Column == k.Column && (term.Collation == k.Collation || k.Column == t.Rowid)
		})
	})
}

// probe returns a FROM clause that finds the row with which the new row collides in an index.
func (v *victims) probe(index *schema.Index) string {
	var conditions []string
	for _, term := range index.Terms {
		var stored, incoming string
		if term.Column >= 0 {
			stored, incoming = v.stored(term.Column, false), v.incomingTerm(term.Column)
		} else {
			stored, incoming = v.rewrite(term.SQL, v.stored), v.incomingExpression(term.SQL, index.Where)
		}
		conditions = append(conditions, stored+" COLLATE "+sqlite.Quote(term.Collation)+" = "+incoming)
	}
	if index.Where != "" {
		conditions = append(conditions, v.rewrite(index.Where, v.stored))
	}
	if v.updating {
		conditions = append(conditions, differs(v.table, probed, "old"))
	}
	return "FROM " + sqlite.Quote(v.table.Name) + " AS " + probed + " WHERE " + allOf(conditions)
}

// stored returns a column of the probed row.
func (v *victims) stored(column int, _ bool) string {
	v.columns = append(v.columns, v.sources(column)...)
	return probed + "." + sqlite.Quote(v.table.Columns[column].Name)
}

// sources returns the ordinary columns that a column's value comes from.
func (v *victims) sources(column int) (sources []int) {
	seen := map[int]bool{}
	var visit func(int, bool) string
	visit = func(column int, _ bool) string {
		if seen[column] {
			return ""
		}
		seen[column] = true
		if generated := v.table.Columns[column].Generated; generated != "" {
			return v.rewrite(generated, visit)
		}
		sources = append(sources, column)
		return ""
	}
	visit(column, false)
	return sources
}

func (v *victims) newColumn(column int) string {
	return "new." + sqlite.Quote(v.table.Columns[column].Name)
}

// incomingTerm returns what the new row will hold in an indexed column. The comparison with that
// column gives a default its affinity.
func (v *victims) incomingTerm(column int) string {
	if c := v.table.Columns[column]; c.NotNull && isConstant(c.Default) {
		return "coalesce(" + v.newColumn(column) + ", " + c.Default + ")"
	}
	return v.incoming(column, false)
}

// incomingExpression returns an indexed expression's value in the new row. The expression may raise
// an error on a row that SQLite would never show it: one outside a partial index, or refused by a CHECK.
func (v *victims) incomingExpression(sql, where string) string {
	var read []int
	incoming := v.rewrite(sql, func(column int, compared bool) string {
		read = append(read, column)
		return v.incoming(column, compared)
	})
	if where != "" {
		incoming = "CASE WHEN " + v.rewrite(where, v.incoming) + " THEN " + incoming + " END"
	}
	for _, check := range v.table.Checks {
		relevant := false
		v.rewrite(check, func(column int, _ bool) string {
			relevant = relevant || slices.Contains(read, column)
			return ""
		})
		if relevant && strings.Contains(value.Lower(check), "json_") { // it is JSON functions that refuse their input
			refused := "NOT " + v.rewrite(check, v.incoming)
			v.doubts = append(v.doubts, refused) // a writer can turn checks off
			incoming = "CASE WHEN " + refused + " THEN NULL ELSE " + incoming + " END"
		}
	}
	return incoming
}

// incoming returns a column of the new row, and notes when it may not be the value that is stored.
func (v *victims) incoming(column int, compared bool) string {
	c, sql := v.table.Columns[column], v.newColumn(column)
	for _, source := range v.sources(column) {
		if s := v.table.Columns[source]; source == v.table.Rowid && !v.updating {
			v.doubts = append(v.doubts, v.newColumn(source)+" = -1")
		} else if s.NotNull && s.Default != "" {
			v.doubts = append(v.doubts, v.newColumn(source)+" IS NULL")
		}
		if source != column {
			v.inputs = append(v.inputs, v.newColumn(source))
		}
	}
	if !compared {
		return sql
	}
	// Unlike a table's column, new.x has no affinity. CAST gives it one, but would alter some values.
	cast, altered := "CAST("+sql+" AS NUMERIC)", "'text', 'blob'"
	switch c.Affinity {
	case value.TextAffinity:
		cast, altered = "CAST("+sql+" AS TEXT)", "'blob'"
	case value.BlobAffinity:
		cast, altered = sql, "'integer', 'real'"
	default:
	}
	v.doubts = append(v.doubts, "typeof("+sql+") IN ("+altered+")")
	return cast
}

func (v *victims) rewrite(sql string, column func(column int, compared bool) string) string {
	rewritten, err := rewriteColumns(v.table, sql, column)
	if err != nil {
		v.err = err
	}
	return rewritten
}

func isConstant(sql string) bool {
	e, _ := parser.ParseExpr(sql)
	if signed, ok := e.(*ast.UnaryExpr); ok {
		e = signed.X
	}
	literal, ok := e.(*ast.Literal)
	return ok && literal.Kind <= ast.LitBlob && literal.End() == len(sql)
}
