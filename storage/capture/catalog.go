package capture

import (
	"cmp"
	"errors"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

var (
	errRedefined = errors.New("the table has appeared, gone or been redefined")
	errWidened   = errors.New("more columns are wanted than were kept")
)

// definition is a table's or a view's row in sqlite_schema.
type definition struct {
	Name, SQL string
	Root      uint32
}

// readCatalog reads all definitions, and has the tables whose own has changed be defined again.
// A table whose root has moved, as by VACUUM, is compared like any other. It returns those to reload.
func (r *Reader) readCatalog() (redefined []*tree, err error) {
	catalog := map[string]definition{}
	err = r.file.conn.Each(`SELECT name, sql, rootpage FROM main.sqlite_schema WHERE type IN ('table', 'view')`, nil, func(s *sqlite.Stmt) bool {
		name := s.Column(0).Text()
		catalog[value.Lower(name)] = definition{name, s.Column(1).Text(), uint32(s.Column(2).Int())}
		return true
	})
	if err != nil {
		return nil, err
	}
	for t := range r.watched {
		was, now := r.catalog[value.Lower(t.name)], catalog[value.Lower(t.name)]
		if now.SQL != was.SQL {
			r.drop(t)
			*t = tree{id: t.id, name: cmp.Or(was.Name, t.name), want: t.want, reason: errRedefined}
			redefined = append(redefined, t)
		}
		t.definition = now
	}
	r.catalog = catalog
	return redefined, nil
}

// define loads a table's layout, if it can have one.
func (r *Reader) define(t *tree) error {
	t.definition = r.catalog[value.Lower(t.name)]
	if t.definition.SQL == "" {
		t.defined = true
		return nil
	}
	t.name = t.definition.Name
	described, err := schema.Load(r.file.conn, t.name)
	if err == nil && described == nil {
		err = errRedefined
	}
	if err == nil {
		t.layout, err = newLayout(r.file.conn, described, r.file.Encoding, r.collations)
	}
	if isTransient(err) {
		return err
	}
	t.defined = true
	if err != nil {
		r.drop(t)
		t.reason = err
		return nil
	}
	r.applyWant(t)
	return nil
}

// applyWant fits a tree to what is now wanted of it.
func (r *Reader) applyWant(t *tree) {
	t.layout.want(t.want)
	if t.layout.needed > t.needed && t.cutShort {
		r.drop(t)
		t.reason = errWidened
	}
	t.needed = t.layout.needed
}

// isTransient reports whether an error is the connection's, and says nothing about the table.
func isTransient(err error) bool {
	const generic, corrupt = 1, 11
	code := sqlite.Code(err)
	return code != 0 && code != generic && code != corrupt
}
