package plan

import (
	"cmp"
	"errors"
	"strings"
	"sync"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// Catalog is what names mean: tables, functions and collations.
type Catalog struct {
	// Table describes a table or view, or returns nil if there is none.
	Table      func(name string) (*schema.Table, error)
	functions  map[string][]function
	collations map[string]*value.Collation

	mu   sync.Mutex // covers conn
	conn *sqlite.Conn
}

type function struct {
	args                              int // negative for any number
	builtin, aggregate, deterministic bool
}

// NewCatalog returns a catalog of the functions that conn has. It keeps conn to evaluate them on.
// Collations are the user's own, by their names in upper case.
func NewCatalog(conn *sqlite.Conn, collations map[string]*value.Collation) (*Catalog, error) {
	c := &Catalog{conn: conn, functions: map[string][]function{}, collations: value.Collations(collations)}
	const deterministic = "0x800"
	rows, err := conn.Rows(`SELECT name, narg, builtin, type <> 's', flags & ` + deterministic +
		` FROM pragma_function_list ORDER BY builtin, narg DESC`) // the order in which SQLite looks
	for _, r := range rows {
		name := value.Lower(r[0].Text())
		c.functions[name] = append(c.functions[name], function{int(r[1].Int()), r[2].True(), r[3].True(), r[4].True()})
	}
	return c, err
}

func (c *Catalog) function(name string, args int) function {
	for _, f := range c.functions[name] {
		if f.args == args || f.args < 0 {
			return f
		}
	}
	return function{}
}

// BuiltIn reports whether a call is of one of SQLite's own functions, and not of a user's of that name.
func (c *Catalog) BuiltIn(name string, args int) bool { return c.function(name, args).builtin }

// collation returns a collation without a Key for one that only SQLite knows.
func (c *Catalog) collation(name string) *value.Collation {
	name = strings.ToUpper(name)
	if _, ok := c.collations[name]; !ok {
		c.collations[name] = cmp.Or(value.DescribedCollation(name), &value.Collation{Name: name})
	}
	return c.collations[name]
}

// builtInTable describes a table that no schema declares, such as json_each.
func (c *Catalog) builtInTable(name string) (*schema.Table, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	table := &schema.Table{Name: name, Kind: schema.Virtual}
	rows, err := c.conn.Rows(`SELECT name, hidden FROM pragma_table_xinfo(?)`, value.Text(name))
	for _, r := range rows {
		table.Columns = append(table.Columns, schema.Column{Name: r[0].Text(), Hidden: r[1].True()})
	}
	return table, err
}

// ErrClock means that an expression read the clock unforeseen, so that its value will not last.
var ErrClock = errors.New("it reads the clock by way of an argument or a stored value")

// Each has SQLite run a SELECT that reads no table. Any goroutine may call it.
func (c *Catalog) Each(sql string, args value.Row, row func(*sqlite.Stmt) bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	stmt, err := c.conn.Cached(sql)
	if err != nil {
		return err
	}
	err = stmt.Each(args, row)
	if err == nil && stmt.Clock {
		return ErrClock
	}
	return err
}

// Evaluate has SQLite compute a SELECT of one value. Any goroutine may call it.
func (c *Catalog) Evaluate(sql string, args value.Row) (v value.Value, err error) {
	err = c.Each(sql, args, func(s *sqlite.Stmt) bool {
		v = s.Column(0)
		return false
	})
	return v, err
}
