//go:build linux

package postgres_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/e2e/internal/program"
	"github.com/freshet-db/freshet/ivm"
)

const (
	chaosSchema = `CREATE TYPE mood AS ENUM ('a', 'b');
		CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL, mood mood, body text, twice int GENERATED ALWAYS AS (2 * n) STORED);
		CREATE TABLE p (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF p FOR VALUES FROM (10) TO (20);
		CREATE TABLE bag (n int); ALTER TABLE bag REPLICA IDENTITY FULL;
		CREATE TABLE clock (tick int PRIMARY KEY); INSERT INTO clock VALUES (0)`
	// chaosState is the whole database as one result.
	chaosState = `SELECT 1 AS part, id, n, twice + coalesce(length(body), 0) AS more, CAST(mood AS text) AS mood FROM t
		UNION ALL SELECT 2, id, n, 0, '' FROM p UNION ALL SELECT 3, n, count(*), 0, '' FROM bag GROUP BY n
		UNION ALL SELECT 4, tick, 0, 0, '' FROM clock ORDER BY 1, 2`
)

var (
	chaosWrites = []string{
		"INSERT INTO t VALUES (#, #, (enum_range(NULL::mood))[1 + # % 2], LARGE) ON CONFLICT (id) DO UPDATE SET n = t.n + 1",
		"INSERT INTO t VALUES (#, #) ON CONFLICT (id) DO UPDATE SET body = LARGE || '#'",
		"UPDATE t SET n = n + 1 WHERE id < #",
		"UPDATE t SET id = (SELECT max(id) + 1 FROM t) WHERE id = #",
		"DELETE FROM t WHERE id % 20 = #",
		"INSERT INTO p SELECT #, # WHERE (SELECT relispartition FROM pg_class WHERE relname = 'high') ON CONFLICT DO NOTHING",
		"UPDATE p SET id = id - 10 WHERE id = 10 + # / 2 AND id - 10 NOT IN (SELECT id FROM p)",
		"UPDATE high SET n = n + 1",
		"INSERT INTO bag SELECT i % 3 FROM generate_series(1, #) i",
		"DELETE FROM bag WHERE ctid IN (SELECT ctid FROM bag LIMIT #)",
		"UPDATE bag SET n = n + 1 WHERE n = # % 4",
		"SAVEPOINT s; DELETE FROM t; ROLLBACK TO s",
	}
	chaosMigrations = []string{
		"TRUNCATE t", "TRUNCATE low", "TRUNCATE bag, p",
		"ALTER TABLE bag ALTER n TYPE int USING n + 1",
		"ALTER TABLE t DROP twice, ALTER n TYPE int USING n + #, ADD twice int GENERATED ALWAYS AS (# * n) STORED",
		"ALTER TABLE p DROP n, ADD n int DEFAULT #",
		"ALTER TYPE mood RENAME VALUE 'a' TO 'c'; ALTER TYPE mood RENAME VALUE 'b' TO 'a'; ALTER TYPE mood RENAME VALUE 'c' TO 'b'",
		`DO $$ BEGIN IF (SELECT relispartition FROM pg_class WHERE relname = 'high') THEN ALTER TABLE p DETACH PARTITION high;
			ELSE ALTER TABLE p ATTACH PARTITION high FOR VALUES FROM (10) TO (20); END IF; END $$`,
		"ALTER TABLE bag RENAME TO old; CREATE TABLE bag AS SELECT n + 1 AS n FROM old; ALTER TABLE bag REPLICA IDENTITY FULL; DROP TABLE old",
		"CREATE INDEX ON t (n)", "CLUSTER t USING t_pkey",
	}
)

// chaos has a follower in this process, and one on a file in another, which it kills.
type chaos struct {
	*database
	random    *rand.Rand
	path      string
	cmd       *exec.Cmd
	process   *program.Process
	committed map[string]bool

	mu   sync.Mutex
	seen []string
}

// Every state that either follower shows must be one that was committed, and both must end at the last.
// $FRESHET_SEED repeats a run's statements and kills.
func TestWritesMigrationsAndKills(t *testing.T) {
	seed, steps := uint64(1), 200
	if long {
		seed, steps = rand.Uint64(), 4000
	}
	if given, err := strconv.ParseUint(os.Getenv("FRESHET_SEED"), 10, 64); err == nil {
		seed = given
	}
	t.Log("seed", seed)
	c := &chaos{database: databaseOn(t, newServer(t), chaosSchema), random: rand.New(rand.NewPCG(seed, 0)), path: t.TempDir() + "/copy.db"}
	c.committed = map[string]bool{c.state(): true}
	c.spawn(t)
	c.process.Stdout.Await(t, "rows")
	memory := c.follow("t", "p", "bag", "clock")
	file, err := ivm.Open(t.Context(), c.path, ivm.ReadOnly())
	require.NoError(t, err)
	defer file.Close()
	stopMemory, stopFile := c.observe(memory.DB()), c.observe(file)

	for step := range steps {
		switch dice := c.random.IntN(100); {
		case dice < 4:
			require.NoError(t, c.cmd.Process.Kill())
			require.Equal(t, -1, c.process.Wait(), &c.process.Stderr)
			c.spawn(t)
		case dice < 5 || step == steps/2:
			c.process.Stdout.Await(t, "rows") // or it would end, as a command does that cannot connect
			c.server.Crash()
			c.restart()
		case dice < 6:
			c.process.Stdout.Await(t, "rows")
			c.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'freshet'")
		case dice < 16:
			c.commit(chaosMigrations, chaosWrites)
		case dice < 24:
			memory.agrees(chaosState)
		default:
			c.commit(chaosWrites, chaosWrites, chaosWrites)
		}
		time.Sleep(time.Duration(c.random.IntN(10)) * time.Millisecond)
	}

	memory.agrees(chaosState)
	last := c.state()
	view, err := ivm.Watch[ivm.Row](t.Context(), file, chaosState)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		rows, err := view.Rows(t.Context())
		return err == nil && canonical(rows) == last
	}, patience, 10*time.Millisecond, &c.process.Stderr)
	stopMemory()
	stopFile()
	t.Log(len(c.committed), "states committed,", len(c.seen), "seen")
	for _, state := range c.seen {
		require.True(t, c.committed[state], "never committed: %s", state)
	}
}

func (c *chaos) spawn(t *testing.T) {
	path, err := binary()
	require.NoError(t, err)
	c.cmd = program.Command(t, path, "watch", "--json", "--file", c.path, "--slot", "chaos", c.url, chaosState)
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // or it would wait for its server for ever
	c.process = program.Start(t, c.cmd)
}

// commit runs a statement of each list in one transaction.
func (c *chaos) commit(lists ...[]string) {
	script := []string{"BEGIN", "SET LOCAL lock_timeout = '30s'", "UPDATE clock SET tick = tick + 1"}
	for _, list := range lists {
		statement := large(list[c.random.IntN(len(list))])[0]
		for strings.Contains(statement, "#") {
			statement = strings.Replace(statement, "#", fmt.Sprint(c.random.IntN(20)), 1)
		}
		script = append(script, statement)
	}
	c.exec(strings.Join(append(script, "COMMIT"), "; "))
	c.committed[c.state()] = true
}

func canonical(rows []ivm.Row) string {
	text, _ := json.Marshal(rows) // which sorts the names, and cannot fail on these values
	return string(text)
}

func (c *chaos) state() string {
	var rows []ivm.Row
	require.NoError(c.t, json.Unmarshal([]byte(c.json(chaosState)), &rows))
	return canonical(rows)
}

// observe notes each state of a database.
func (c *chaos) observe(db *ivm.DB) (stop func()) {
	view, err := ivm.Watch[ivm.Row](c.t.Context(), db, chaosState)
	require.NoError(c.t, err)
	ctx, cancel := context.WithCancel(c.t.Context())
	var reading sync.WaitGroup
	reading.Go(func() {
		for update, err := range view.Updates(ctx) {
			if ctx.Err() != nil {
				return
			}
			state := fmt.Sprint(err)
			if err == nil {
				state = canonical(update.Rows())
			}
			c.mu.Lock()
			c.seen = append(c.seen, state)
			c.mu.Unlock()
		}
	})
	return func() {
		cancel()
		reading.Wait()
	}
}
