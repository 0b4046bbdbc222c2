package memtable

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage/sqlitedb"
	"github.com/freshet-db/freshet/storage/table"
)

var (
	someKeys = value.Row{
		value.Int(1), value.Int(2), value.Int(3), value.Int(4), value.Int(-7), value.Int(1000), value.Real(1), value.Real(2.5),
		value.Text("2"), value.Text("a"), value.Text("A"), value.Text("a "), value.Blob("a"), value.Null,
	}
	someValues = append(slices.Clone(someKeys), value.Int(math.MaxInt64), value.Int(1<<53+1), value.Real(1e100), value.Real(-0x1p63),
		value.Real(math.Inf(1)), value.Real(math.Copysign(0, -1)),
		value.Text(""), value.Text(" 1e2 "), value.Text("0x10"), value.Text("1.50"), value.Text("9223372036854775808"))
	someOps = []mutation.Op{
		mutation.Insert, mutation.Insert, mutation.Insert, mutation.Upsert, mutation.Upsert, mutation.Update, mutation.Delete,
		mutation.DeleteIfPresent, mutation.DeleteIfPresent,
	}
)

// TestAgreesWithTheSQLiteStore gives both stores the same transactions, of which many fail.
func TestAgreesWithTheSQLiteStore(t *testing.T) {
	steps := 150
	if os.Getenv("FRESHET_LONG") != "" {
		steps = 20_000
	}
	for seed, test := range []struct{ name, key, others, definition string }{
		{"affinity", "id", "i r t n b", "(id INTEGER PRIMARY KEY, i INT, r REAL, t TEXT, n NUMERIC, b)"},
		{"defaults", "id", "a b c d", `(id INTEGER PRIMARY KEY DEFAULT 9, a INT NOT NULL DEFAULT '5', b TEXT DEFAULT (1 / 2.0),
			c DEFAULT word, d REAL DEFAULT TRUE)`},
		{"generated", "id", "a b", `(id INTEGER PRIMARY KEY, c TEXT AS (d || id) NOT NULL, a INT DEFAULT 1, b,
			d REAL AS (coalesce(a, b) + 1) STORED)`},
		{"autoincrement", "id", "a", "(id INTEGER PRIMARY KEY AUTOINCREMENT, a)"},
		{"no key", "rowid", "a b", "(a, b TEXT)"},
		{"nocase", "id", "a", "(id TEXT NOT NULL PRIMARY KEY COLLATE NOCASE, a)"},
		{"composite", "id part", "a", "(id, part TEXT, a, PRIMARY KEY (part COLLATE RTRIM DESC, id)) WITHOUT ROWID"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := define(t, "CREATE TABLE t "+test.definition)
			file, err := sqlitedb.Open(t.Context(), ":memory:", sqlitedb.Options{})
			require.NoError(t, err)
			defer func() { require.NoError(t, file.Close()) }()
			_, err = file.SQL().Exec("CREATE TABLE t " + test.definition)
			require.NoError(t, err)

			var names []string
			for _, column := range s.Named("t").Schema.Columns {
				names = append(names, column.Name)
			}
			spec := IndexSpec{Order: keyer(1)}
			for _, at := range s.Named("t").keyAt {
				spec.Order = append(spec.Order, keyer(expr.ID(at))...)
			}
			index, random := s.Named("t").Index(spec), rand.New(rand.NewPCG(uint64(seed), 0))
			var mirror []string // kept up from Changes alone
			for step := range steps {
				changes := make([]mutation.Change, 1+random.IntN(3))
				for i := range changes {
					changes[i] = randomChange(random, strings.Fields(test.key), strings.Fields(test.others))
				}
				context := fmt.Sprint("step ", step, ": ", describeChanges(changes))
				want := file.Apply(t.Context(), changes)
				got := s.Apply(t.Context(), changes)
				require.Equal(t, kindOf(want), kindOf(got), "%s\nSQLite: %v\nmemory: %v", context, want, got)

				var rows []string
				require.NoError(t, file.Write(t.Context(), func(conn *sqlite.Conn) error {
					return conn.Each("SELECT "+strings.Join(names, ", ")+" FROM t", nil, func(stmt *sqlite.Stmt) bool {
						rows = append(rows, fmt.Sprint(stmt.Row()))
						return true
					})
				}))
				for _, c := range s.Named("t").changes {
					if c.Old != nil {
						at := slices.Index(mirror, fmt.Sprint(c.Old))
						mirror = slices.Delete(mirror, at, at+1)
					}
					if c.New != nil {
						mirror = append(mirror, fmt.Sprint(c.New))
					}
				}
				require.ElementsMatch(t, rows, contents(t, s), context)
				require.ElementsMatch(t, rows, mirror, context)
				require.ElementsMatch(t, rows, read(t, index, table.Range{}), context)
			}
		})
	}
}

func randomChange(random *rand.Rand, key, others []string) mutation.Change {
	c := mutation.Change{Op: someOps[random.IntN(len(someOps))], Target: &mutation.Target{Table: "T"}}
	if random.IntN(40) == 0 {
		c.Op = mutation.Clear
		return c
	}
	whole := random.IntN(3) == 0
	for i, name := range slices.Concat(key, others) {
		values, given := someValues, random.IntN(2) == 0
		if i < len(key) {
			values, given = someKeys, c.Op != mutation.Insert || random.IntN(3) > 0
		}
		if whole || given {
			c.Target.Columns, c.Values = append(c.Target.Columns, name), append(c.Values, values[random.IntN(len(values))])
		}
	}
	return c
}

func describeChanges(changes []mutation.Change) (described []string) {
	for _, c := range changes {
		described = append(described, fmt.Sprint("op ", c.Op, c.Target.Columns, c.Values))
	}
	return described
}

func kindOf(err error) string {
	for _, kind := range []error{mutation.ErrDuplicateKey, mutation.ErrMissingRow, mutation.ErrMissingKey, mutation.ErrNotNull} {
		if errors.Is(err, kind) {
			return kind.Error()
		}
	}
	return fmt.Sprint("failed: ", err != nil)
}
