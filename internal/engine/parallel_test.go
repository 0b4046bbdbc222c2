package engine

import (
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
)

func TestALargeBatchIsPushedThroughSeveralShapesAtOnce(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	const schema = `CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT); CREATE TABLE u (id INTEGER PRIMARY KEY, owner INTEGER);
		CREATE INDEX u_owner ON u (owner)`
	inMemory := fixture{t: t, gate: new(gate)}
	var err error
	inMemory.Engine, err = OpenMemory(inMemory.gate.configure(t, Config{}))
	require.NoError(t, err)
	defer inMemory.Close()
	inMemory.exec(schema)

	for _, e := range []fixture{inMemory, openFile(t, schema)} {
		// Each meets the gate, and reads a table, only when a row arrives.
		const query = `SELECT count(*), sum((SELECT count(*) FROM u WHERE owner = t.id) + (name COLLATE gated < 'z')) FROM t WHERE id %% %d > 0`
		views := []*View{e.watch(fmt.Sprintf(query, 2)), e.watch(fmt.Sprintf(query, 3))}
		names, owners := &mutation.Target{Table: "t", Columns: []string{"id", "name"}}, &mutation.Target{Table: "u", Columns: []string{"owner"}}
		var changes []mutation.Change
		for id := range int64(900) {
			changes = append(changes,
				mutation.Change{Target: names, Values: value.Row{value.Int(id), value.Text("slow")}},
				mutation.Change{Target: owners, Values: value.Row{value.Int(id)}})
		}
		open := e.gate.close(t)
		var writing sync.WaitGroup
		writing.Go(func() {
			_, err := e.Apply(t.Context(), changes)
			assert.NoError(t, err)
		})
		e.eventually(func() bool { return e.gate.waiting.Load() == 2 })
		require.Zero(t, len(e.forks), "no shape is on loan")
		open()
		writing.Wait()
		require.Equal(t, "[[450 900]]", e.read(views[0]))
		require.Equal(t, "[[600 1200]]", e.read(views[1]))
	}
}
