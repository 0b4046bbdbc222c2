//go:build linux

package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
)

// The stream has nothing of a partition that was never published, so the states of its lifetime cannot be shown.

const countedPartitions = partitioned + "CREATE TABLE counted (n int PRIMARY KEY); INSERT INTO counted VALUES (2)"

// partitionComesAndGoes commits more than one step's worth of changes in the partition's lifetime.
func (d *database) partitionComesAndGoes() {
	d.exec("CREATE TABLE brief PARTITION OF t FOR VALUES FROM (40) TO (50); INSERT INTO t VALUES (10, 45, ''); UPDATE counted SET n = 3")
	for range 3 {
		d.exec("DO $$ BEGIN FOR i IN 1..2500 LOOP UPDATE early SET note = i; END LOOP; END $$")
	}
	d.exec("DROP TABLE brief; UPDATE counted SET n = 2; UPDATE t SET note = 'last'")
}

// missingRows gives the number of rows that the first state to lack any lacks, or 0 once the last has come.
func missingRows(t *testing.T, db *ivm.DB) <-chan int {
	type state struct{ Missing, Last int }
	view, err := ivm.Watch[state](t.Context(), db, "SELECT (SELECT n FROM counted) - count(*) AS missing, sum(note = 'last') AS last FROM t")
	require.NoError(t, err)
	missing := make(chan int, 1)
	go func() {
		var now state
		for update, err := range view.Updates(t.Context()) {
			if !assert.NoError(t, err) {
				break
			}
			now = update.Rows()[0]
			if now != (state{}) {
				break
			}
		}
		missing <- now.Missing
	}()
	return missing
}

func TestAPartitionComesAndGoesWhileAFileIsStopped(t *testing.T) {
	d := newDatabase(t, countedPartitions)
	options := d.resuming("t", "counted")
	d.again(options, 1)
	d.partitionComesAndGoes()

	file, err := ivm.Open(t.Context(), options.Path, ivm.ReadOnly())
	require.NoError(t, err)
	defer file.Close()
	missing := missingRows(t, file)
	d.again(options, 0)
	require.Zero(t, <-missing)
}

func TestAPartitionComesAndGoesWhileAFollowerLags(t *testing.T) {
	d := newDatabase(t, countedPartitions)
	f := d.followWith(d.resuming("t", "counted"))
	missing := missingRows(t, f.DB())

	local, err := f.DB().SQL().BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = local.ExecContext(t.Context(), "CREATE TABLE local (n)") // the follower's next step waits for this to end
	require.NoError(t, err)
	d.exec("UPDATE early SET note = 'first'")
	d.partitionComesAndGoes()
	require.NoError(t, local.Rollback())

	f.agrees(allOfT)
	require.Zero(t, <-missing)
}
