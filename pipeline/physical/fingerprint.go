package physical

import (
	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/schema"
)

// Fingerprint is equal for two plans only if their operators would compute the same in the same way.
// Estimates, advice and the names that a query gives are no part of it. Tables and indexes count by
// name and definition, so it outlasts changes to the rest of the schema.
type Fingerprint struct{ structure string }

func fingerprint(root Node) Fingerprint {
	var (
		f     expr.Fingerprint
		write func(Node)
	)
	write = func(n Node) {
		inputs := n.Inputs()
		f.Text(n.Name())
		f.IDs(n.Output().Args)
		f.IDs(n.Output().Layout)
		n.write(&f)
		f.Int(len(inputs))
		for _, input := range inputs {
			write(input)
		}
	}
	write(root)
	return Fingerprint{f.Sum()}
}

// writeTable adds what gives a column's position its meaning.
func writeTable(f *expr.Fingerprint, t *schema.Table) {
	f.Text(t.Name)
	f.Int(t.Rowid)
	f.Int(len(t.Columns))
	for _, c := range t.Columns {
		f.Text(c.Name)
		f.Int(int(c.Affinity))
		f.Text(c.Collation)
		f.Text(c.Generated)
		f.Flags(c.NotNull)
	}
}

// writeIndex adds the parts of an index, which may be nil, that a reader puts in its SQL.
func writeIndex(f *expr.Fingerprint, index *schema.Index) {
	if index == nil {
		f.Int(-1)
		return
	}
	f.Int(len(index.Terms))
	for _, t := range index.Terms {
		f.Text(t.SQL)
	}
	f.Text(index.Name)
	f.Text(index.Where)
}
