package live_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/live"
)

// BenchmarkStreams holds 5,000 streams on loopback under 200 writes a second for 10 seconds. Each write
// changes one project's board, so the number of projects sets how many clients it must reach. The clients
// run in the server's process, and count in its memory.
//
//	go test ./ivm/live -run '^$' -bench Streams -benchtime 1x
func BenchmarkStreams(b *testing.B) {
	for _, projects := range []int{5000, 100, 1} {
		b.Run(fmt.Sprintf("%d_views", projects), func(b *testing.B) {
			for b.Loop() {
				for unit, figure := range runLoad(b, 5000, projects, 2000) {
					b.ReportMetric(figure, unit)
				}
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func TestManyStreamsEndEqualToSQLite(t *testing.T) { t.Log(runLoad(t, 100, 5, 40)) }

const (
	writeEvery = time.Second / 200
	issuesEach = 20
	boardSQL   = `SELECT id, title, modified FROM issue WHERE project = ? ORDER BY modified DESC, id LIMIT 10`
	lastTitle  = "the end"
)

// loadClient notes when each event arrives. Events are folded after the run, to leave the cores to the server.
type loadClient struct {
	project int
	events  []string
	times   []time.Time
}

// write is an update that set an issue's modified to a number. Its delay counts from when it began.
type write struct {
	number int
	began  time.Time
}

func runLoad(t testing.TB, streams, projects, writes int) map[string]float64 {
	db, err := ivm.Open(t.Context(), filepath.Join(t.TempDir(), "load.db"))
	require.NoError(t, err)
	defer db.Close()
	exec := func(statements string, args ...any) {
		_, err := db.SQL().Exec(statements, args...)
		require.NoError(t, err)
	}
	exec(`CREATE TABLE issue (id INTEGER PRIMARY KEY, project INTEGER, title TEXT, modified INTEGER);
		CREATE INDEX issue_by_project ON issue (project, modified DESC, id)`)
	exec(`WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ?1 * ?2)
		INSERT INTO issue SELECT i, i / ?2, 'The title of issue number ' || i, 0 FROM n`, projects, issuesEach)
	handler, err := live.New(t.Context(), db, live.Queries{"Board": {SQL: boardSQL, Args: param("project")}}, live.Options{})
	require.NoError(t, err)
	server := httptest.NewServer(handler)
	defer server.Close()
	defer handler.Close()

	before, clients := memoryInUse(), make([]loadClient, streams)
	var reading sync.WaitGroup
	for i := range clients {
		clients[i].project = i % projects
		clients[i].start(t, server.Listener.Addr().String(), &reading)
	}
	memory := memoryInUse() - before

	random, written, start := rand.New(rand.NewPCG(1, 2)), make([][]write, projects), time.Now()
	for number := 1; number <= writes; number++ {
		time.Sleep(time.Until(start.Add(time.Duration(number) * writeEvery)))
		id := random.IntN(projects * issuesEach)
		written[id/issuesEach] = append(written[id/issuesEach], write{number, time.Now()})
		exec(`UPDATE issue SET modified = ? WHERE id = ?`, number, id)
	}
	seconds := time.Since(start).Seconds()
	time.Sleep(100 * time.Millisecond) // the next write reaches every client, and should not delay those measured
	exec(`UPDATE issue SET title = ?, modified = ? WHERE id % ? = 0`, lastTitle, writes+1, issuesEach)
	reading.Wait()

	var delays []time.Duration
	events, folder := 0, folder{t, map[[2]string]board{}}
	for _, c := range clients {
		rows, due := board{}, written[c.project]
		for i, event := range c.events {
			// A write that was skipped arrives with the first event that includes it.
			for rows = folder.fold(rows, event); len(due) > 0 && due[0].number <= rows.newest; due = due[1:] {
				delays = append(delays, c.times[i].Sub(due[0].began))
			}
		}
		require.JSONEq(t, askSQLite(t, db, c.project), rows.text)
		events += len(c.events) - 2
	}
	slices.Sort(delays)
	milliseconds := func(percent int) float64 { return delays[(len(delays)-1)*percent/100].Seconds() * 1000 }
	return map[string]float64{
		"p50-ms": milliseconds(50), "p99-ms": milliseconds(99), "max-ms": milliseconds(100),
		"writes/s": float64(writes) / seconds, "events/s": float64(events) / seconds, "KB/stream": memory / 1024 / float64(streams),
	}
}

// start connects, reads the first result, and goes on reading in the background until the last write.
func (c *loadClient) start(t testing.TB, address string, reading *sync.WaitGroup) {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	_, err = fmt.Fprintf(conn, "GET /Board?project=%d HTTP/1.1\r\nHost: %s\r\n\r\n", c.project, address)
	require.NoError(t, err)
	response, err := http.ReadResponse(bufio.NewReaderSize(conn, 1024), nil)
	require.NoError(t, err)
	lines := bufio.NewScanner(response.Body)
	more := func() bool {
		for lines.Scan() {
			if event, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				c.events, c.times = append(c.events, event), append(c.times, time.Now())
				return !strings.Contains(event, lastTitle)
			}
		}
		return false
	}
	require.True(t, more(), response.Status)
	reading.Go(func() {
		for more() {
		}
		assert.NoError(t, lines.Err())
	})
}

// board is a client's rows, and the number of the newest write in them.
type board struct {
	text   string
	newest int
}

// folder remembers what each event made of each result, since many clients get the same.
type folder struct {
	t     testing.TB
	known map[[2]string]board
}

func (f folder) fold(before board, event string) board {
	after, ok := f.known[[2]string{before.text, event}]
	if !ok {
		var rows []struct{ Modified int }
		after.text = fold(f.t, before.text, event)
		require.NoError(f.t, json.Unmarshal([]byte(after.text), &rows))
		after.newest = rows[0].Modified
		f.known[[2]string{before.text, event}] = after
	}
	return after
}

func askSQLite(t testing.TB, db *ivm.DB, project int) (rows string) {
	const query = `SELECT json_group_array(json_object('id', id, 'title', title, 'modified', modified)) FROM (` + boardSQL + `)`
	require.NoError(t, db.SQL().QueryRow(query, project).Scan(&rows))
	return rows
}

func memoryInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}
