package sqlitedb

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// plan is the SQL for changes that name the same columns of one table.
type plan struct {
	table      *schema.Table
	name       string // quoted and qualified
	referenced bool   // by a foreign key
	columns    []int  // of the table, for each value
	key        []int  // the values that make the key
	noKey      error  // why there are none

	// These take all values. update is "" if the key is all there is.
	insert, update, overwrite string
	// These take the key.
	delete, count, find string

	scratch value.Row
}

// plans holds the plans made for one version of the schema.
type plans struct {
	version  int64
	byTarget map[string]*plan
	scratch  []byte
}

const maxPlans = 1024

func (ps *plans) refresh(conn *sqlite.Conn) error {
	version, err := conn.Value(`PRAGMA schema_version`)
	if err == nil && (ps.byTarget == nil || version.Int() != ps.version) {
		ps.version, ps.byTarget = version.Int(), map[string]*plan{}
		err = conn.ReloadSchema()
	}
	return err
}

func (ps *plans) find(conn *sqlite.Conn, target *mutation.Target) (*plan, error) {
	if target == nil {
		return nil, errors.New("a change names no table")
	}
	ps.scratch = value.AppendString(ps.scratch[:0], target.Table)
	for _, column := range target.Columns {
		ps.scratch = value.AppendString(ps.scratch, column)
	}
	if p := ps.byTarget[string(ps.scratch)]; p != nil {
		return p, nil
	}
	p, err := newPlan(conn, target)
	if err != nil {
		return nil, err
	}
	if len(ps.byTarget) >= maxPlans {
		clear(ps.byTarget)
	}
	ps.byTarget[string(ps.scratch)] = p
	return p, nil
}

func newPlan(conn *sqlite.Conn, target *mutation.Target) (*plan, error) {
	t, err := schema.Load(conn, target.Table)
	switch {
	case err != nil:
		return nil, err
	case t == nil || t.Kind == schema.Internal || t.Kind == schema.Shadow:
		return nil, fmt.Errorf("%w %q", mutation.ErrUnknownTable, target.Table)
	case t.Kind == schema.View:
		return nil, fmt.Errorf("%w %q: it is a view", mutation.ErrUnknownTable, target.Table)
	case t.Kind == schema.Virtual && t.Column("rowid") < 0:
		t.Rowid, t.Columns = len(t.Columns), append(t.Columns, schema.Column{Name: "rowid", Hidden: true})
	}
	p := &plan{table: t, name: "main." + sqlite.Quote(t.Name)}
	for _, name := range target.Columns {
		column := t.Column(name)
		if column < 0 {
			return nil, fmt.Errorf("table %q: %w %q", t.Name, mutation.ErrUnknownColumn, name)
		}
		if slices.Contains(p.columns, column) {
			return nil, fmt.Errorf("table %q: column %q is given twice", t.Name, name)
		}
		p.columns = append(p.columns, column)
	}
	p.findKey()
	p.write()
	referenced, err := conn.Value(`SELECT 1 FROM main.sqlite_schema t, pragma_foreign_key_list(t.name, 'main') k
		WHERE t.type = 'table' AND k."table" = ? COLLATE NOCASE`, value.Text(t.Name))
	p.referenced = referenced.True()
	return p, err
}

func (p *plan) keyTerms() []schema.Term {
	if len(p.table.PrimaryKey) > 0 {
		return p.table.PrimaryKey
	}
	return p.table.Locator()
}

func (p *plan) findKey() {
	if len(p.keyTerms()) == 0 {
		p.noKey = fmt.Errorf("%w: the table has none, and its columns hide the rowid", mutation.ErrMissingKey)
	}
	for _, term := range p.keyTerms() {
		at := slices.Index(p.columns, term.Column)
		if at < 0 {
			p.key, p.noKey = nil, fmt.Errorf("%w: give column %s", mutation.ErrMissingKey, term.SQL)
			return
		}
		p.key = append(p.key, at)
	}
}

var conflictClause = regexp.MustCompile(`(?i)\bON\s+CONFLICT\b`)

func (p *plan) write() {
	// A table's own conflict clause would hide a duplicate. OR ABORT overrides it, but also those in
	// the table's triggers, so it is used only where needed.
	or := ""
	if conflictClause.MatchString(p.table.SQL) {
		or = "OR ABORT "
	}
	var names, params, sets, resets, byValues, byKey []string
	for i, column := range p.columns {
		names, params = append(names, sqlite.Quote(p.table.Columns[column].Name)), append(params, fmt.Sprintf("?%d", i+1))
		resets = append(resets, names[i]+" = "+params[i])
		if !slices.Contains(p.key, i) {
			sets = append(sets, resets[i])
		}
	}
	p.insert = fmt.Sprintf("INSERT %sINTO %s (%s) VALUES (%s)", or, p.name, strings.Join(names, ", "), strings.Join(params, ", "))
	if len(names) == 0 {
		p.insert = fmt.Sprintf("INSERT %sINTO %s DEFAULT VALUES", or, p.name)
	}
	if p.noKey != nil {
		return
	}
	equals := " = " // which virtual tables can seek by
	if p.table.NullableKey() {
		equals = " IS "
	}
	for i, term := range p.keyTerms() {
		collation := sqlite.Quote(term.Collation) // the key's, which need not be the column's
		byValues = append(byValues, term.SQL+equals+params[p.key[i]]+" COLLATE "+collation)
		byKey = append(byKey, term.SQL+equals+"? COLLATE "+collation)
	}
	for i, column := range p.table.Columns {
		if !slices.Contains(p.columns, i) && column.Generated == "" && !column.Hidden {
			resets = append(resets, sqlite.Quote(column.Name)+" = ("+cmp.Or(column.Default, "NULL")+")")
		}
	}
	update := func(sets []string) string {
		return fmt.Sprintf("UPDATE %s%s SET %s WHERE %s", or, p.name, strings.Join(sets, ", "), strings.Join(byValues, " AND "))
	}
	p.overwrite = update(resets)
	if len(sets) > 0 {
		p.update = update(sets)
	}
	from := " FROM " + p.name + " WHERE " + strings.Join(byKey, " AND ")
	p.delete, p.count, p.find = "DELETE"+from, "SELECT count(*)"+from, "SELECT "+p.locator()+from
}

// locator lists what the table's rows are stored under.
func (p *plan) locator() string {
	var names []string
	for _, term := range p.table.Locator() {
		names = append(names, term.SQL)
	}
	return strings.Join(names, ", ")
}

// keyOf returns a row that is good until the next call.
func (p *plan) keyOf(values value.Row) value.Row {
	p.scratch = p.scratch[:0]
	for _, at := range p.key {
		p.scratch = append(p.scratch, values[at])
	}
	return p.scratch
}

func (p *plan) describeKey(values value.Row) string {
	var parts []string
	for _, at := range p.key {
		parts = append(parts, fmt.Sprintf("%s = %.100v", p.table.Columns[p.columns[at]].Name, values[at]))
	}
	return strings.Join(parts, ", ")
}
