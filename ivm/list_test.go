package ivm_test

import (
	"database/sql"
	"testing"

	"github.com/freshet-db/freshet/ivm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type task struct {
	ID, Owner int
	Key       []byte
}

const taskSchema = `CREATE TABLE task (id INTEGER PRIMARY KEY, owner INT, key BLOB); CREATE INDEX task_by_owner ON task (owner)`

func (db *fixture) fillTasks(n int) {
	tasks := make([]task, n)
	for i := range tasks {
		tasks[i] = task{i, i, []byte{byte(i), 0xff}}
	}
	db.apply(ivm.ReplaceTable("task", tasks))
}

// changesTaken sums what the operators of a view have taken in, but for its sources, which get each change once.
func changesTaken(o *ivm.Operator) (n int64) {
	for _, input := range o.Inputs {
		n += changesTaken(input)
	}
	if o.Name != "Source" {
		n += o.Changes
	}
	return n
}

func TestListsOfAnyLengthShareAShapeAndAreRouted(t *testing.T) {
	for _, query := range []string{
		"SELECT id FROM task WHERE owner IN (?) ORDER BY id",
		"SELECT id FROM task WHERE id IN (/*SLICE:ids*/?) ORDER BY id",
		"SELECT id FROM task WHERE owner IN (SELECT value FROM json_each(?)) ORDER BY id",
	} {
		onBothStores(t, taskSchema, func(t *testing.T, db *fixture) {
			db.fillTasks(2000)
			var views []*ivm.View[int]
			for length := range 40 {
				ids := make([]int, length)
				for i := range ids {
					ids[i] = 40*length + i
				}
				views = append(views, watch[int](db, query, ids))
				assert.Equal(t, ids, append([]int{}, rowsOf(t, views[length])...))
			}
			stats := db.Stats()
			assert.Equal(t, 1, stats.Shapes, query)
			assert.Less(t, stats.RowsRead, int64(1000))
			assert.NotContains(t, stats.Views[0].String(), "not routed")

			db.apply(ivm.InsertRow("task", task{ID: 5000, Owner: 5000}), ivm.DeleteRow("task", task{ID: 81}))
			assert.Equal(t, []int{80}, rowsOf(t, views[2]))
			assert.Less(t, changesTaken(db.Stats().Views[0].Root), int64(5))
		}, ivm.NoReruns())
	}
}

func TestListItems(t *testing.T) {
	onBothStores(t, taskSchema, func(t *testing.T, db *fixture) {
		db.fillTasks(5)
		ids := func(query string, args ...any) []int {
			return append([]int{}, rowsOf(t, watch[int](db, "SELECT id FROM task WHERE "+query+" ORDER BY id", args...))...)
		}
		assert.Equal(t, []int{1}, ids("key IN (?)", []byte{1, 0xff}), "bytes are one blob")
		assert.Equal(t, []int{1, 3}, ids("key IN (?)", [][]byte{{1, 0xff}, {3, 0xff}}))
		assert.Equal(t, []int{2, 4}, ids("id IN (?)", []string{"2", "4", "4"}), "items take the column's affinity")
		assert.Equal(t, []int{0, 1, 2, 3, 4}, ids("id NOT IN (?)", []int(nil)))
		assert.Equal(t, []int{}, ids("id NOT IN (?)", []any{1, nil}))
		assert.Equal(t, []int{0, 2, 3}, ids("id IN (0, :a, :b)", sql.Named("a", []int{}), sql.Named("b", []int{2, 3})))
		assert.Equal(t, []int{3}, ids("id IN (?)", 3))
		assert.Equal(t, []int{1, 2}, ids("?1 IS NULL OR id IN (?1)", [2]int{1, 2}))
	})
}

func TestRerunTakesAList(t *testing.T) {
	db := onFile(t, taskSchema)
	db.fillTasks(5)
	view := watch[int](db, "SELECT length(jsonb_group_array(id)) FROM task WHERE id IN (?, ?) AND owner <> ?", []int{}, []int{1, 2, 3}, 2)
	assert.Equal(t, ask(t, db.SQL(), "SELECT length(jsonb_array(1, 3))")[0][0], int64(rowsOf(t, view)[0]))
	assert.Positive(t, db.Stats().Reruns)
}

func TestBadLists(t *testing.T) {
	db := inMemory(t, taskSchema)
	for want, bad := range map[string]struct {
		query string
		list  any
	}{
		"can only be an item of IN": {"SELECT id FROM task WHERE id = ?", []int{1}},
		"item 2":                    {"SELECT id FROM task WHERE id IN (?)", []any{1, []int{2}}},
		"JSON cannot hold":          {"SELECT value FROM json_each(?)", [][]byte{{1}}},
		"the limit is 32766":        {"SELECT id FROM task WHERE id IN (?)", make([]int, 40_000)},
	} {
		_, err := ivm.Watch[int](t.Context(), db.DB, bad.query, bad.list)
		require.ErrorIs(t, err, ivm.ErrArguments)
		assert.ErrorContains(t, err, want)
	}
}
