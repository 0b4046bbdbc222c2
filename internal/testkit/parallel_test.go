package testkit

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
)

var crowdSchema = []string{
	"CREATE TABLE item (id INTEGER PRIMARY KEY, owner INTEGER, parent INTEGER, n INTEGER, name TEXT, tags TEXT)",
	"CREATE INDEX item_owner ON item (owner, n)",
	"CREATE INDEX item_parent ON item (parent)",
	"CREATE TABLE owner (id INTEGER PRIMARY KEY, team INTEGER, name TEXT)",
	"CREATE TABLE link (item INTEGER, owner INTEGER, n INTEGER, note TEXT, PRIMARY KEY (item, owner)) WITHOUT ROWID",
	"CREATE INDEX link_owner ON link (owner)",
}

// crowdQueries each have a shape of their own, and a total order. Those with a parameter get several views.
var crowdQueries = []string{
	"SELECT id, name FROM item ORDER BY id",
	"SELECT id, n FROM item WHERE owner = ? ORDER BY n DESC, id LIMIT 5",
	"SELECT id, n FROM item ORDER BY id DESC LIMIT 10 OFFSET 200",
	"SELECT id, name FROM item ORDER BY name COLLATE mirror, id LIMIT 40",
	"SELECT owner, count(*), sum(n), max(name) FROM item GROUP BY owner ORDER BY 1",
	"SELECT count(DISTINCT name), min(n), avg(n) FROM item WHERE n > ?",
	"SELECT DISTINCT n FROM item ORDER BY 1 LIMIT 20",
	"SELECT item, owner, note FROM link WHERE n < ? ORDER BY 1, 2",
	"SELECT i.id, o.name FROM item i JOIN owner o ON o.id = i.owner ORDER BY i.n, i.id LIMIT 50",
	"SELECT o.team, count(i.id) FROM owner o LEFT JOIN item i ON i.owner = o.id AND i.n < 10 GROUP BY 1 ORDER BY 1",
	"SELECT l.item, l.owner, i.n FROM link l JOIN item i ON i.id = l.item JOIN owner o ON o.id = l.owner WHERE o.team = ? ORDER BY 1, 2",
	"SELECT id FROM item i WHERE NOT EXISTS (SELECT 1 FROM link WHERE item = i.id) ORDER BY id LIMIT 100",
	"SELECT id, (SELECT sum(n) FROM link WHERE item = i.id) FROM item i ORDER BY id",
	"SELECT id FROM owner WHERE id IN (SELECT owner FROM link WHERE n = ?) ORDER BY id",
	"SELECT id, (SELECT json_group_array(json_object('id', id, 'name', name) ORDER BY id) FROM item WHERE owner = o.id) FROM owner o ORDER BY id",
	"SELECT id, n FROM item WHERE n > (SELECT max(n) - 3 FROM link) ORDER BY id",
	"SELECT name FROM item UNION SELECT name FROM owner ORDER BY 1",
	"SELECT id, rank() OVER (PARTITION BY owner ORDER BY n) FROM item ORDER BY id",
	"SELECT id, sum(n) OVER (ORDER BY id ROWS 2 PRECEDING), lag(name) OVER (ORDER BY id) FROM item ORDER BY id",
	"WITH RECURSIVE below (id) AS (SELECT ? UNION SELECT i.id FROM item i JOIN below b ON i.parent = b.id) SELECT id FROM below ORDER BY id",
	"SELECT t.value, count(*) FROM item, json_each(tags) t GROUP BY 1 ORDER BY 1",
	"SELECT id, printf('%05d', n), hex(name), n / 7.0 || '' FROM item WHERE owner < 10 ORDER BY id",
	"SELECT twist(n), count(*) FROM item GROUP BY 1 ORDER BY 1",
	"SELECT id FROM item WHERE date(n * 86400, 'unixepoch') < date('now') AND n % 5 = 0 ORDER BY id",
}

// Only a file has full-text search.
var (
	crowdSearchSchema = []string{
		"CREATE VIRTUAL TABLE fts USING fts5(name)",
		"CREATE TRIGGER item_in AFTER INSERT ON item BEGIN INSERT INTO fts (rowid, name) VALUES (new.id, new.name); END",
		"CREATE TRIGGER item_out AFTER DELETE ON item BEGIN DELETE FROM fts WHERE rowid = old.id; END",
		"CREATE TRIGGER item_change AFTER UPDATE ON item BEGIN UPDATE fts SET name = new.name WHERE rowid = old.id; END",
	}
	crowdSearches = []string{
		"SELECT rowid FROM fts('an*') ORDER BY rowid",
		"SELECT rowid, highlight(fts, 0, '[', ']') FROM fts('cat NOT dog') ORDER BY rowid DESC LIMIT 20",
		"SELECT i.owner, count(*) FROM fts JOIN item i ON i.id = fts.rowid WHERE fts MATCH 'bee' GROUP BY 1 ORDER BY 1",
	}
)

// crowd returns a case in which all the queries are watched through transactions of the given sizes.
func crowd(seed uint64, schema, queries []string, sizes ...int) (steps []stream.Step) {
	const items, owners = 600, 40
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	below := func(n int) value.Value { return integer(g.IntN(n)) }
	name := func() value.Value { return value.Text(pick(g, words) + " " + pick(g, words)) }
	write := func(rows int, table string, keyed int, columns []string, draw func() value.Row) (changes []mutation.Change) {
		whole, key := &mutation.Target{Table: table, Columns: columns}, &mutation.Target{Table: table, Columns: columns[:keyed]}
		for range rows { // the judge leaves out those that do not fit
			c := mutation.Change{Target: whole, Op: pick(g, []mutation.Op{mutation.Insert, mutation.Insert, mutation.Update, mutation.Delete}), Values: draw()}
			if c.Op == mutation.Delete {
				c.Target, c.Values = key, c.Values[:keyed]
			}
			changes = append(changes, c)
		}
		return changes
	}
	transaction := func(rows int) stream.Step {
		return stream.Step{Kind: stream.Tx, Changes: slices.Concat(
			write(rows, "item", 1, []string{"id", "owner", "parent", "n", "name", "tags"}, func() value.Row {
				id := g.IntN(items)
				return value.Row{integer(id), below(owners), below(id/2 + 1), below(50), name(), value.Text(fmt.Sprintf("[%d,%d]", g.IntN(9), g.IntN(9)))}
			}),
			write(rows/10, "owner", 1, []string{"id", "team", "name"}, func() value.Row { return value.Row{below(owners), below(5), name()} }),
			write(rows, "link", 2, []string{"item", "owner", "n", "note"}, func() value.Row { return value.Row{below(items), below(2), below(50), name()} }))}
	}
	for _, sql := range schema {
		steps = append(steps, stream.Step{Kind: stream.Exec, SQL: sql})
	}
	steps = append(steps, transaction(2*items))
	for _, sql := range queries {
		q := template{relation: relation{sql: sql, ordered: true}}
		if slices.Contains([]byte(sql), '?') {
			q.params = []func() value.Value{func() value.Value { return below(5) }}
			steps = append(steps, g.watch(q))
		}
		steps = append(steps, g.watch(q))
	}
	for _, rows := range sizes {
		steps = append(steps, transaction(rows))
	}
	return steps
}

// seeds returns FRESHET_SEEDS of them, from FRESHET_SEED on.
func seeds(t *testing.T) (all []uint64) {
	for i := range setting(t, "FRESHET_SEEDS", 1) {
		all = append(all, uint64(setting(t, "FRESHET_SEED", 1)+i))
	}
	return all
}

// This is worth most under the race detector.
func TestViewsThatArePushedAtOnceEqualSQLite(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	const tinyBudget = 64 << 10
	for _, seed := range seeds(t) {
		for _, setup := range []Setup{{}, {Budget: tinyBudget}, {File: true}, {File: true, Budget: tinyBudget}} {
			t.Run(fmt.Sprintf("seed %d, file %v, budget %d", seed, setup.File, setup.Budget), func(t *testing.T) {
				schema, queries := crowdSchema, crowdQueries
				if setup.File {
					schema, queries = slices.Concat(schema, crowdSearchSchema), slices.Concat(queries, crowdSearches)
				}
				var tally Tally
				require.NoError(t, Check(t.Context(), crowd(seed, schema, queries, 100, 500, 200, 400), []Setup{setup}, &tally))
				assert.Equal(t, len(queries), tally.Queries)
				assert.Zero(t, tally.TooLarge)
				assert.Greater(t, tally.Parallel, int64(len(queries)))
				assert.Equal(t, setup.Budget > 0, tally.Moves > 0)
			})
		}
	}
}

// The old rows of a large table's leaves are not kept, so a write to one comes as a range of keys and all its new rows.
func TestViewsOfRewrittenLeavesEqualSQLite(t *testing.T) {
	padding := ", padding DEFAULT '" + strings.Repeat("x", 800) + "'"
	schema := slices.Clone(crowdSchema)
	schema[0] = strings.Replace(schema[0], "tags TEXT", "tags TEXT"+padding, 1)
	schema[4] = strings.Replace(schema[4], "note TEXT", "note TEXT"+padding, 1)
	queries := []string{ // none has a copy of its table made
		"SELECT id, name FROM item ORDER BY id DESC LIMIT 90",
		"SELECT id, n FROM item WHERE owner = ? AND name > 'bee' ORDER BY n DESC, id LIMIT 5",
		"SELECT item, owner, note FROM link WHERE n > ? ORDER BY 1, 2 LIMIT 90",
		"SELECT id, (SELECT note FROM link WHERE item = i.id ORDER BY owner LIMIT 1) FROM item i ORDER BY id LIMIT 300",
	}
	for _, seed := range seeds(t) {
		var tally Tally
		steps := crowd(seed, schema, queries, 1, 2, 5, 5, 10, 10, 20, 40, 80)
		require.NoError(t, Check(t.Context(), steps, []Setup{{File: true}, {File: true, Budget: 4 << 10}}, &tally), "seed %d", seed)
		assert.Equal(t, len(queries), tally.Queries)
		assert.Positive(t, tally.Updates)
	}
}
