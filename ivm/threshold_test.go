package ivm_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

func TestThresholdSortsOnlyTheRowsNearIt(t *testing.T) {
	const rows = 4000
	db := onFile(t, "CREATE TABLE line (id INTEGER PRIMARY KEY, score INT); CREATE TABLE bar (height INT); INSERT INTO bar VALUES (4000);"+
		fmt.Sprintf(numbersFromTo, 1, rows)+"INSERT INTO line SELECT i, i * 7919 % 4001 FROM s", ivm.NoReruns())
	view := db.judge("SELECT id FROM line WHERE score > (SELECT avg(height) FROM bar) ORDER BY id LIMIT 20")
	threshold := view.Explain().Root
	for threshold.Name != "Threshold" {
		threshold = threshold.Inputs[0]
	}
	require.InDelta(t, rows, threshold.Held, rows/10)
	for _, height := range []int{3990, 3900, 3999, 3400, 4000, 2000, 4000, 10, 3999} {
		db.exec("UPDATE bar SET height = ?; UPDATE line SET score = score * 31 % 4001 WHERE id % 50 = 0", height)
		view.check()
	}
}
