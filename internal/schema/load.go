package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Load describes the named table or view, or returns nil if there is none.
func Load(conn *sqlite.Conn, name string) (*Table, error) {
	found, err := conn.Rows(`SELECT l.name, l.type, l.wr, l.strict,
		(SELECT sql FROM main.sqlite_schema WHERE name = l.name AND type IN ('table', 'view'))
		FROM pragma_table_list(?) l WHERE l.schema = 'main'`, value.Text(name))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	info := found[0]
	t := &Table{Name: info[0].Text(), SQL: info[4].Text(), Strict: info[3].True(), Rowid: -1}
	switch kind := info[1].Text(); {
	case kind == "view":
		t.Kind = View
	case kind == "virtual":
		t.Kind = Virtual
	case kind == "shadow":
		t.Kind = Shadow
	case strings.HasPrefix(value.Lower(t.Name), "sqlite_"):
		t.Kind = Internal
	}
	err = t.loadColumns(conn)
	if err == nil && t.Stored() {
		err = t.loadKeys(conn, !info[2].True())
	}
	if err == nil && t.Kind == Virtual {
		err = t.loadShadows(conn)
	}
	if err != nil {
		return nil, fmt.Errorf("table %q: %w", t.Name, err)
	}
	return t, nil
}

func (t *Table) loadColumns(conn *sqlite.Conn) error {
	rows, err := conn.Rows(`SELECT name, type, "notnull", dflt_value, hidden = 1, hidden = 2 FROM pragma_table_xinfo(?, 'main')`,
		value.Text(t.Name))
	for _, r := range rows {
		column := Column{
			Name: r[0].Text(), Type: r[1].Text(), Affinity: value.AffinityOf(r[1].Text()), Collation: "BINARY",
			NotNull: r[2].True(), Default: r[3].Text(), Hidden: r[4].True(), Virtual: r[5].True(),
		}
		if t.Strict && strings.EqualFold(column.Type, "ANY") {
			column.Affinity = value.BlobAffinity
		}
		t.Columns = append(t.Columns, column)
	}
	if err != nil || t.Kind != Ordinary {
		return err
	}
	// No pragma tells a column's collation or its generating expression.
	create, err := parse[*ast.CreateTableStmt](t.SQL)
	if err != nil {
		return err
	}
	for i, definition := range create.Columns {
		// The pragma shows the type "" as it does no type at all.
		if t.Columns[i].Type == "" && definition.Type != nil && strings.IndexAny(definition.Type.Raw, "\"'`[") == 0 {
			t.Columns[i].Affinity = value.NumericAffinity
		}
		for _, c := range definition.Constraints {
			t.AutoIncrement = t.AutoIncrement || c.AutoIncrement
			switch c.Kind {
			case ast.ColumnCollate:
				t.Columns[i].Collation = strings.ToUpper(c.Collation.Name)
			case ast.ColumnGenerated:
				t.Columns[i].Generated = t.SQL[c.Expr.Pos():c.Expr.End()]
			case ast.ColumnCheck:
				t.Checks = append(t.Checks, t.SQL[c.Expr.Pos():c.Expr.End()])
			case ast.ColumnDefault:
				if word, ok := c.Expr.(*ast.Ident); ok && !isBoolean(word) { // DEFAULT abc means 'abc'
					t.Columns[i].Default = value.Text(word.Name).String()
				}
			default:
			}
		}
	}
	for _, c := range create.Constraints {
		t.AutoIncrement = t.AutoIncrement || c.AutoIncrement
		if c.Kind == ast.TableCheck {
			t.Checks = append(t.Checks, t.SQL[c.Expr.Pos():c.Expr.End()])
		}
	}
	return nil
}

func isBoolean(word *ast.Ident) bool {
	return strings.EqualFold(word.Raw, "true") || strings.EqualFold(word.Raw, "false")
}

func parse[T ast.Stmt](sql string) (T, error) {
	stmt, err := parser.ParseStatement(sql)
	typed, ok := stmt.(T)
	if err == nil && !ok {
		err = fmt.Errorf("unexpected definition %q", sql)
	}
	return typed, err
}

func (t *Table) loadKeys(conn *sqlite.Conn, hasRowid bool) error {
	rows, err := conn.Rows(`SELECT i.name, i."unique", i.origin = 'pk',
		(SELECT sql FROM main.sqlite_schema WHERE name = i.name AND type = 'index')
		FROM pragma_index_list(?, 'main') i ORDER BY i.name`, value.Text(t.Name))
	if err != nil {
		return err
	}
	for _, r := range rows {
		index := &Index{Name: r[0].Text(), Unique: r[1].True(), Primary: r[2].True()}
		if err := t.loadTerms(conn, index, r[3].Text()); err != nil {
			return err
		}
		if index.Refused, err = t.refuses(conn, index); err != nil {
			return err
		}
		t.Indexes = append(t.Indexes, index)
		if index.Primary {
			t.PrimaryKey = index.Terms
		}
	}
	if !hasRowid {
		return nil
	}
	// A primary key that has no index of its own is the rowid.
	alias, err := conn.Value(`SELECT cid FROM pragma_table_xinfo(?, 'main') WHERE pk`, value.Text(t.Name))
	if t.PrimaryKey == nil && !alias.IsNull() {
		t.Rowid = int(alias.Int())
		t.Columns[t.Rowid].NotNull = true
		t.PrimaryKey = t.Locator()
	} else if free := slices.IndexFunc(rowidNames, func(name string) bool { return t.Column(name) < 0 }); free >= 0 {
		t.Rowid = len(t.Columns)
		t.Columns = append(t.Columns, Column{
			Name: rowidNames[free], Affinity: value.IntegerAffinity, Collation: "BINARY", NotNull: true, Hidden: true,
		})
	}
	return err
}

func (t *Table) refuses(conn *sqlite.Conn, index *Index) (bool, error) {
	if index.Where == "" {
		return false, nil
	}
	stmt, err := conn.Prepare("SELECT 1 FROM main." + sqlite.Quote(t.Name) + " INDEXED BY " + sqlite.Quote(index.Name) + " WHERE " + index.Where)
	switch {
	case sqlite.Code(err) == sqlite3.SQLITE_ERROR:
		return true, nil
	case err == nil:
		stmt.Close()
	}
	return false, err
}

func (t *Table) term(column int) Term {
	return Term{Column: column, SQL: sqlite.Quote(t.Columns[column].Name), Collation: "BINARY"}
}

func (t *Table) loadTerms(conn *sqlite.Conn, index *Index, sql string) error {
	rows, err := conn.Rows(`SELECT cid, coll, "desc" FROM pragma_index_xinfo(?, 'main') WHERE key`, value.Text(index.Name))
	var create *ast.CreateIndexStmt
	if err == nil && sql != "" {
		create, err = parse[*ast.CreateIndexStmt](sql)
	}
	if err != nil {
		return err
	}
	if create != nil && create.Where != nil {
		index.Where = sql[create.Where.Pos():create.Where.End()]
	}
	for i, r := range rows {
		term := Term{Column: -1}
		if column := int(r[0].Int()); column >= 0 {
			term = t.term(column)
		} else {
			e := create.Columns[i].Expr
			if collated, ok := e.(*ast.CollateExpr); ok {
				e = collated.X
			}
			term.SQL = "(" + sql[e.Pos():e.End()] + ")"
		}
		term.Collation, term.Desc = strings.ToUpper(r[1].Text()), r[2].True()
		index.Terms = append(index.Terms, term)
	}
	return nil
}
