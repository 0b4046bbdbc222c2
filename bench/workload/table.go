package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
)

// Table is a table of a workload. The peers get it as JSON.
type Table struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
	Key     []string `json:"key"` // the first few columns

	definitions string
	indexes     []string
	row, key    *mutation.Target
}

func newTable(name string, keyColumns int, definitions string, indexes ...string) *Table {
	t := &Table{Name: name, definitions: definitions, indexes: indexes}
	for definition := range strings.SplitSeq(definitions, ",") {
		t.Columns = append(t.Columns, strings.Fields(definition)[0])
	}
	t.Key = t.Columns[:keyColumns]
	t.row, t.key = &mutation.Target{Table: name, Columns: t.Columns}, &mutation.Target{Table: name, Columns: t.Key}
	return t
}

// DDL returns the statements that create the table and its indexes.
func (t *Table) DDL() string {
	ddl := fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s));", t.Name, t.definitions, strings.Join(t.Key, ", "))
	for i, columns := range t.indexes {
		ddl += fmt.Sprintf(" CREATE INDEX %s_%d ON %[1]s (%[3]s);", t.Name, i, columns)
	}
	return ddl
}

func (t *Table) insert(row value.Row) mutation.Change {
	return mutation.Change{Op: mutation.Insert, Target: t.row, Values: row}
}

// update replaces *row with a copy that has another value in one column.
func (t *Table) update(row *value.Row, column string, v value.Value) mutation.Change {
	*row = slices.Clone(*row)
	(*row)[slices.Index(t.Columns, column)] = v
	return mutation.Change{Op: mutation.Update, Target: t.row, Values: *row}
}

func (t *Table) get(row value.Row, column string) value.Value {
	return row[slices.Index(t.Columns, column)]
}

func (t *Table) delete(row value.Row) mutation.Change {
	return mutation.Change{Op: mutation.Delete, Target: t.key, Values: slices.Clone(row[:len(t.Key)])}
}
