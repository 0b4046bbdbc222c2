package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Session is the connection that readers use for now. Its owner keeps a read transaction open on it
// while they read, and may swap it for another between steps.
type Session struct{ Conn *sqlite.Conn }

// Path is a way through one index of a table in a file.
type Path struct {
	Table   *schema.Table
	Index   string   // "" for the table's own order
	Columns []int    // to read
	Equal   []string // SQL of the terms that the first values of a bucket fix
	Order   []Term   // the first terms of a key, which together tell rows apart
	Where   []string // further conditions, with a ? for each of Args
	Args    value.Row
	Key     expr.Keyer // of a row of Columns
}

// Term is one term of a Path's order. NULL is its least value.
type Term struct {
	SQL           string
	Desc, NotNull bool
}

// FileReader is a Reader along a Path.
//
// To go on after (a, b) it asks for a = ? AND b > ?, and then for a > ?. Each of these is one seek,
// whatever the directions and the NULLs, which is not so for one condition that covers both.
type FileReader struct {
	Path
	session    *Session
	statements map[step]string
	args       value.Row
	buf        []byte
}

// step is a statement that fixes some terms of the order, and compares the next one.
type step struct {
	fixed   int
	compare string // "" for no comparison
}

// NewFileReader returns a reader along a path.
func NewFileReader(session *Session, path Path) *FileReader {
	return &FileReader{Path: path, session: session, statements: map[step]string{}}
}

// Read implements Reader.
func (r *FileReader) Read(span Range, to Visitor) error {
	bucket, _ := key.Values(span.Bucket, len(r.Equal))
	from, rest := key.Values(span.From, len(r.Order))
	more := true
	visit := func(stmt *sqlite.Stmt) bool {
		row := make(value.Row, len(r.Columns))
		for i := range row {
			row[i] = stmt.Column(i)
		}
		r.buf = r.Key.Append(r.buf[:0], row, nil)
		if k := string(r.buf); k > span.From || k == span.From && !span.After {
			more = to.Visit(k, row)
		}
		return more
	}
	for _, s := range r.steps(from, rest != key.End && (rest != "" || !span.After)) {
		bound := s.fixed + strings.Count(s.compare, "?")
		r.args = append(append(append(r.args[:0], r.Args...), bucket...), from[:bound]...)
		if err := r.session.Conn.Each(r.sql(s), r.args, visit); err != nil {
			return fmt.Errorf("reading %s: %w", r.Table.Name, err)
		}
		if !more {
			break
		}
	}
	return nil
}

// steps lists the statements that give the rows after a position, or at it too.
func (r *FileReader) steps(from value.Row, inclusive bool) []step {
	steps := make([]step, 0, 2*len(from)+1)
	if inclusive {
		steps = append(steps, step{fixed: len(from)})
	}
	for i, v := range slices.Backward(from) {
		switch term := r.Order[i]; {
		case v.IsNull() && !term.Desc:
			steps = append(steps, step{i, "IS NOT NULL"})
		case v.IsNull():
		case !term.Desc:
			steps = append(steps, step{i, "> ?"})
		case term.NotNull:
			steps = append(steps, step{i, "< ?"})
		default:
			steps = append(steps, step{i, "< ?"}, step{i, "IS NULL"})
		}
	}
	return steps
}

func (r *FileReader) sql(s step) string {
	if sql, ok := r.statements[s]; ok {
		return sql
	}
	sql := selectFrom(r.Table, r.Columns) + " NOT INDEXED"
	if r.Index != "" {
		sql = selectFrom(r.Table, r.Columns) + " INDEXED BY " + sqlite.Quote(r.Index)
	}
	where, order := slices.Clone(r.Where), []string{}
	for _, term := range r.Equal {
		where = append(where, term+" IS ?")
	}
	for i, term := range r.Order {
		switch {
		case i < s.fixed:
			where = append(where, term.SQL+" IS ?")
		case term.Desc:
			order = append(order, term.SQL+" DESC")
		default:
			order = append(order, term.SQL)
		}
	}
	if s.compare != "" {
		where = append(where, r.Order[s.fixed].SQL+" "+s.compare)
	}
	if len(where) > 0 {
		sql += " WHERE " + strings.Join(where, " AND ")
	}
	if len(order) > 0 {
		sql += " ORDER BY " + strings.Join(order, ", ")
	}
	r.statements[s] = sql
	return sql
}

func selectFrom(t *schema.Table, columns []int) string {
	names := make([]string, len(columns))
	for i, at := range columns {
		names[i] = sqlite.Quote(t.Columns[at].Name)
	}
	return "SELECT " + strings.Join(names, ", ") + " FROM main." + sqlite.Quote(t.Name)
}

// Size estimates a table's rows without reading many. A small table is counted.
func Size(conn *sqlite.Conn, t *schema.Table) (int64, error) {
	const counted, bytesPerRow = 1000, 32
	name := "main." + sqlite.Quote(t.Name)
	n, err := conn.Value("SELECT count(*) FROM (SELECT 1 FROM "+name+" LIMIT ?)", value.Int(counted))
	if err != nil || n.Int() < counted {
		return n.Int(), err
	}
	estimate := "(SELECT page_count * page_size / ? FROM pragma_page_count, pragma_page_size)"
	if t.Rowid >= 0 {
		estimate = fmt.Sprintf("min(%s, (SELECT max(%s) FROM %s) - (SELECT min(%[2]s) FROM %[3]s) + 1)",
			estimate, t.Locator()[0].SQL, name)
	}
	n, err = conn.Value("SELECT "+estimate, value.Int(bytesPerRow))
	return max(n.Int(), counted), err
}
