package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/postgres/internal/mapping"
)

// ErrRefused is the error of a table that cannot be followed as it is.
var ErrRefused = errors.New("it cannot be followed")

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}

// SendsGenerated is the first version that can publish stored generated columns.
const SendsGenerated = 18_00_00

// planner makes a Table of what a name stands for, or says why not and what to do.
type planner struct {
	Request
	source source
	types  types
}

func (p planner) plan(f found) (*Table, error) {
	if len(f.Relations) == 0 {
		return nil, mutation.ErrUnknownTable
	}
	if name := value.Lower(f.Name); strings.HasPrefix(name, "sqlite_") || strings.HasPrefix(name, "_freshet_") {
		return nil, refuse("its name is reserved here: give it with its schema")
	}
	t := &Table{Name: f.Name, Relations: f.Relations, Salt: p.Salt}
	for _, r := range t.Relations {
		if err := p.admit(r, t.Relations[0]); err != nil {
			return nil, err
		}
	}
	sent, err := p.published(t)
	if err != nil {
		return nil, err
	}
	t.filter = sent.Filter
	if err := p.chooseColumns(t, sent.Columns); err != nil {
		return nil, err
	}
	if err := p.chooseKey(t); err != nil {
		return nil, err
	}
	p.mapColumns(t)
	return t, nil
}

func (p planner) admit(r, root *Relation) error {
	virtual := slices.ContainsFunc(r.Columns, func(a Attribute) bool { return a.Generated == "v" })
	switch {
	case r.Kind != ordinary && r.Kind != partitioned:
		return refuse("%s is not a table whose changes Postgres sends: for a view, follow the tables that it reads", r.SQL)
	case r != root && !r.Partition:
		return refuse("%s inherits from it, and their keys may collide: follow tables that have no heirs, or use partitions", r.SQL)
	case r.RowSecurity && !p.AllRows:
		return refuse("%s is under row-level security, which a copy does not have: "+
			"if whoever reads the views may see every row, set Options.AllRows or pass --all-rows", r.SQL)
	case r == root && r.Filtered:
		return refuse("row-level security hides rows of %s from this role: ALTER ROLE ... BYPASSRLS", r.SQL)
	case !r.Leaf():
		return nil
	case !r.Logged:
		return refuse("its changes are not in the WAL: ALTER TABLE %s SET LOGGED", r.SQL)
	case len(r.identity()) == 0:
		return refuse("it has no replica identity, so publishing it would make its updates and deletes fail: "+
			"add a primary key that is not deferrable, or ALTER TABLE %s REPLICA IDENTITY FULL", r.SQL)
	case r.full() && virtual:
		return refuse("with a virtual column in its replica identity, publishing it would make its updates and deletes fail: "+
			"give it a primary key, and ALTER TABLE %s REPLICA IDENTITY DEFAULT", r.SQL)
	}
	return nil
}

// published returns what the publication sends of a table. Its Columns are nil for all.
func (p planner) published(t *Table) (published, error) {
	root := t.Relations[0]
	if p.Own {
		return published{}, nil
	}
	if root.Published != nil {
		return *root.Published, nil
	}
	var sent *published
	for _, r := range t.leaves() {
		if r.Published == nil {
			return published{}, refuse("the publication does not have it under its own name: ALTER PUBLICATION %s ADD TABLE %s", Quote(p.Publication), root.SQL)
		}
		slices.Sort(r.Published.Columns)
		if sent != nil && (sent.Filter != r.Published.Filter || !slices.Equal(sent.Columns, r.Published.Columns)) {
			return published{}, refuse("the publication has other columns or another filter for %s than for the other partitions", r.SQL)
		}
		sent = r.Published
	}
	if sent == nil {
		return published{}, nil
	}
	return *sent, nil
}

// chooseColumns keeps those that are sent. If all plain ones are, the generated ones can be computed.
func (p planner) chooseColumns(t *Table, sent []string) error {
	root := t.Relations[0]
	hidden := func(a Attribute) bool { return sent != nil && !slices.Contains(sent, a.Name) }
	partial := slices.ContainsFunc(root.Columns, func(a Attribute) bool { return a.Generated == "" && hidden(a) })
	names := map[string]bool{}
	for i, a := range root.Columns {
		switch {
		case partial && hidden(a):
			continue
		case !a.Readable:
			return refuse("this role may not read its column %s: GRANT SELECT ON %s TO ...", Quote(a.Name), root.SQL)
		case names[value.Lower(a.Name)]:
			return refuse("SQLite cannot tell its column %s from another, since it ignores case: rename one", Quote(a.Name))
		}
		names[value.Lower(a.Name)] = true
		t.Columns = append(t.Columns, Column{Attribute: &root.Columns[i]})
	}
	if len(t.Columns) == 0 {
		return refuse("it has no columns")
	}
	return nil
}

// chooseKey takes the first unique index whose old values come with every change.
func (p planner) chooseKey(t *Table) error {
	for _, index := range t.Relations[0].Indexes {
		if columns := index.columns(); index.Unique && !slices.ContainsFunc(columns, func(name string) bool { return !p.identifies(t, name) }) {
			for _, name := range columns {
				t.Key = append(t.Key, t.Column(name))
			}
			t.keyOrigin = index.Origin
			return nil
		}
	}
	for _, r := range t.leaves() {
		if !r.full() {
			return refuse("its replica identity is no key of the whole table among the columns that Postgres sends: "+
				"ALTER TABLE %s REPLICA IDENTITY FULL", r.SQL)
		}
	}
	return nil
}

func (p planner) identifies(t *Table, name string) bool {
	at := t.Column(name)
	if at < 0 || !t.Columns[at].NotNull || t.Columns[at].Generated != "" && p.source.Version < SendsGenerated {
		return false
	}
	return !slices.ContainsFunc(t.leaves(), func(r *Relation) bool { return !slices.Contains(r.identity(), name) })
}

func (p planner) mapColumns(t *Table) {
	for at := range t.Columns {
		c, numerics := &t.Columns[at], mapping.Exact
		switch {
		case slices.ContainsFunc(p.TextNumerics, func(name string) bool { return strings.EqualFold(name, t.Name+"."+c.Name) }):
			numerics = mapping.AsText
		case p.RoundNumerics && !slices.Contains(t.Key, at): // rounding a key could make two rows one
			numerics = mapping.Rounded
		}
		c.Mapping = mapping.Of(p.types.resolve(c.Type, c.Spelt), numerics)
	}
}
