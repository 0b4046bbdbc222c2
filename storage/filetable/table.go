// Package filetable is the SQLite store. It reads a file's tables through the indexes that its schema
// declares, and reports what any process writes there.
package filetable

import (
	"fmt"
	"slices"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/table"
)

// Tables is the tables of whichever file a session's connection is open on.
type Tables struct{}

// Table implements table.Tables.
func (Tables) Table(session *table.Session, t *schema.Table) table.Table { return file{session, t} }

type file struct {
	session *table.Session
	schema  *schema.Table
}

// Abilities implements table.Table.
func (f file) Abilities() table.Abilities {
	// The old value of a virtual column is stored nowhere.
	return table.Abilities{OldRowsOnRequest: !slices.ContainsFunc(f.schema.Columns, func(c schema.Column) bool { return c.Virtual })}
}

// Open implements table.Table.
func (f file) Open(path *table.Path, c expr.Compiler) table.ReadCloser {
	r := &reader{file: f, path: path, key: c.Keyer(path.Order), statements: map[step]string{}}
	if path.Index != nil && path.Index.Where != "" {
		r.where = append(r.where, "("+path.Index.Where+"\n)") // it may end in a comment
	}
	for _, condition := range path.Filter {
		r.pushDown(condition)
	}
	return r
}

// Sample implements table.Table.
func (f file) Sample(path *table.Path, c expr.Compiler, span table.Range, to string, n int, visit func(value.Row)) error {
	if span.From >= to {
		return nil
	}
	return f.Open(path, c).Read(span, &sampler{to, n, visit})
}

type sampler struct {
	to    string
	left  int
	visit func(value.Row)
}

func (s *sampler) Visit(key string, row value.Row) bool {
	if key >= s.to {
		return false
	}
	s.visit(row)
	s.left--
	return s.left > 0
}

// Size implements table.Table. A small table is counted.
func (f file) Size() (int64, error) {
	const counted, bytesPerRow = 1000, 32
	conn, t := f.session.Conn, f.schema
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
