package ivm_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/freshet-db/freshet/ivm"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type folder struct{ ID, Parent int }

const (
	folderSchema = `CREATE TABLE folder (id INTEGER PRIMARY KEY, parent INT); CREATE INDEX folder_by_parent ON folder (parent)`
	below        = `WITH RECURSIVE below(id) AS (SELECT ? %s SELECT folder.id FROM folder JOIN below ON parent = below.id) `
)

// fillFolders makes a binary tree under folder 1.
func (db *fixture) fillFolders(n int) {
	folders := make([]folder, n)
	for i := range folders {
		folders[i] = folder{i + 1, (i + 1) / 2}
	}
	db.apply(ivm.ReplaceTable("folder", folders))
}

func TestMovingASubtreeCostsTheSubtree(t *testing.T) {
	for _, union := range []string{"UNION", "UNION ALL"} {
		onBothStores(t, folderSchema, func(t *testing.T, db *fixture) {
			db.fillFolders(4095)
			query := fmt.Sprintf(below, union) + "SELECT count(*) FROM below"
			left, right := watch[int](db, query, 2), watch[int](db, query, 3)
			before := db.Stats()
			db.apply(ivm.UpdateRow("folder", folder{512, 3}))
			assert.Equal(t, []int{2047 - 7}, rowsOf(t, left))
			assert.Equal(t, []int{2047 + 7}, rowsOf(t, right))
			after := db.Stats()
			assert.Equal(t, 1, after.Shapes)
			assert.Equal(t, before.RowsRead, after.RowsRead)
			assert.Less(t, changesTaken(after.Views[0].Root), int64(30))
		}, ivm.NoReruns())
	}
}

func TestRecursiveRowsComeLevelByLevel(t *testing.T) {
	db := onFile(t, folderSchema, ivm.NoReruns())
	db.fillFolders(20)
	view := db.judge(strings.Replace(fmt.Sprintf(below, "UNION ALL"), "?", "1", 1) + "SELECT id FROM below")
	db.exec("UPDATE folder SET parent = 7 WHERE id = 4")
	view.check()
}

func TestChangedColumnThatTheStepIgnoresCostsOneRow(t *testing.T) {
	db := onFile(t, folderSchema+"; ALTER TABLE folder ADD name", ivm.NoReruns())
	db.fillFolders(100)
	view := db.judge(`WITH RECURSIVE below(id, name) AS (SELECT 1, 'root' UNION ALL SELECT f.id, f.name FROM folder f JOIN below ON parent = below.id)
		SELECT * FROM below`)
	db.exec("UPDATE folder SET name = 'new' WHERE id = 2")
	view.check()
	assert.Less(t, changesTaken(view.Explain().Root), int64(4))
}

func TestCycleUnderUnionAllFailsUntilItIsCut(t *testing.T) {
	onBothStores(t, folderSchema, func(t *testing.T, db *fixture) {
		db.fillFolders(100)
		view := watch[int](db, `WITH RECURSIVE below(id, path) AS (SELECT 1, '' UNION ALL
			SELECT folder.id, path || '/' || folder.id FROM folder JOIN below ON parent = below.id) SELECT length(path) FROM below`)
		db.apply(ivm.UpdateRow("folder", folder{1, 90}))
		_, err := view.Rows(soon(t))
		require.ErrorContains(t, err, "does not end")
		db.apply(ivm.UpdateRow("folder", folder{90, 0}))
		assert.Len(t, rowsOf(t, view), 99)
	}, ivm.MemoryBudget(4<<20))
}

func TestRunawayRecursionMeetsTheBudgetOrTheContext(t *testing.T) {
	const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i > 0) "
	onBothStores(t, folderSchema, func(t *testing.T, db *fixture) {
		_, err := ivm.Watch[int](soon(t), db.DB, endless+"SELECT i FROM n")
		require.ErrorContains(t, err, "budget")
	}, ivm.MemoryBudget(4<<20))
	onBothStores(t, folderSchema, func(t *testing.T, db *fixture) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		_, err := ivm.Watch[int](ctx, db.DB, endless+"SELECT count(*) FROM n")
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
	assert.Equal(t, []int{1, 2, 3}, rowsOf(t, watch[int](onFile(t, folderSchema), endless+"SELECT i FROM n LIMIT 3")))
}
