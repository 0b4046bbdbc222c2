package persist

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/durable"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/events"
	"github.com/freshet-db/freshet/storage"
	"github.com/freshet-db/freshet/storage/records"
)

var (
	low = View{Name: "low", Query: `SELECT name, stock FROM product WHERE stock < ? ORDER BY stock, id`, Args: []any{5}}
	// lowRerun has the same result, from a query that operators cannot keep up.
	lowRerun = View{Name: "low", Args: []any{5}, Query: `WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 10)
		SELECT name, stock FROM product JOIN n ON i = stock WHERE stock < ? ORDER BY stock, id`}
)

func TestTheNetDifferenceLiveAndAfterARestart(t *testing.T) {
	for name, view := range map[string]View{"incremental": low, "rerun": lowRerun} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", restart ", restart), func(t *testing.T) {
				s := newShop(t)
				explanation, err := s.Explain(t.Context(), view.Query)
				require.NoError(t, err)
				require.Equal(t, name, explanation.Mode())
				stop := s.start(view)
				assert.Equal(t, []string{
					`{"kind":"entered","new":{"name":"oil","stock":1}}`,
					`{"kind":"entered","new":{"name":"jam","stock":3}}`,
				}, s.settle(view))
				step := func(statements string, writes int, want ...string) {
					t.Helper()
					if s.writes(); restart {
						stop()
					}
					if s.exec(`BEGIN;` + statements + `; COMMIT`); restart {
						stop = s.start(view)
					}
					assert.Equal(t, want, s.settle(view))
					assert.LessOrEqual(t, s.writes(), writes)
				}
				step(`UPDATE product SET stock = 4 WHERE name = 'jam'; UPDATE product SET stock = 2 WHERE name = 'jam'`, 1,
					`{"kind":"changed","old":{"name":"jam","stock":3},"new":{"name":"jam","stock":2}}`)
				step(`UPDATE product SET stock = 0 WHERE name = 'tea'; DELETE FROM product WHERE name = 'oil'`, 2,
					`{"kind":"left","old":{"name":"oil","stock":1}}`,
					`{"kind":"entered","new":{"name":"tea","stock":0}}`)
				step(`UPDATE product SET stock = 4 WHERE name = 'tea'`, 2,
					`{"kind":"changed","old":{"name":"tea","stock":0},"new":{"name":"tea","stock":4}}`)
				step(`DELETE FROM product WHERE name = 'tea'`, 1, `{"kind":"left","old":{"name":"tea","stock":4}}`)
				// One row gives way to another, which is no edit of it.
				step(`UPDATE product SET stock = 9; INSERT INTO product VALUES (7, 'rye', 2)`, 2,
					`{"kind":"left","old":{"name":"jam","stock":2}}`,
					`{"kind":"entered","new":{"name":"rye","stock":2}}`)
			})
		}
	}
}

func TestUnchangedRowsAreNeverReported(t *testing.T) {
	s := newShop(t)
	stop := s.start(low)
	s.settle(low)
	n := 0
	onlyAMarkerEnters := func(view View) {
		t.Helper()
		n++
		s.exec(`INSERT INTO product (name, stock) VALUES (?, 4)`, fmt.Sprint("m", n))
		assert.Equal(t, []string{fmt.Sprintf(`{"kind":"entered","new":{"name":"m%d","stock":4}}`, n)}, s.settle(view))
	}
	for _, statements := range []string{
		`CREATE INDEX by_stock ON product (stock)`,
		`UPDATE product SET id = 50 WHERE name = 'jam'`,
		`UPDATE product SET id = id + 100`,
		`VACUUM`,
	} {
		s.exec(statements)
		onlyAMarkerEnters(low)
	}

	stop()
	s.exec(`UPDATE _freshet_view_record SET key = key || 'ff'`) // as if another release had told rows apart otherwise
	stop = s.start(low)
	onlyAMarkerEnters(low)
	stop()
	s.start(lowRerun)
	onlyAMarkerEnters(lowRerun)
}

func TestAChangedQueryAndADrop(t *testing.T) {
	ctx, s := t.Context(), newShop(t)
	stop := s.start(low)
	s.settle(low)
	stop()

	wider := View{"low", strings.Replace(low.Query, "?", ":most", 1), []any{sql.Named("most", 10)}}
	stop = s.start(wider)
	assert.Equal(t, []string{`{"kind":"entered","new":{"name":"tea","stock":9}}`}, s.settle(wider))
	views, err := List(ctx, s.DB)
	require.NoError(t, err)
	assert.JSONEq(t, `[{"most": 10}]`, string(views[0].Args))
	stop()

	total := View{Name: "low", Query: `SELECT sum(stock) AS total FROM product`}
	stop = s.start(total)
	replaced := s.settle(total)
	require.Len(t, replaced, 4)
	assert.Equal(t, `{"kind":"entered","new":{"total":13}}`, replaced[3])
	s.exec(`DELETE FROM product WHERE id = 1`)
	assert.Equal(t, []string{`{"kind":"changed","old":{"total":13},"new":{"total":4}}`}, s.settle(total))

	assert.ErrorIs(t, Drop(ctx, s.DB, "low"), ErrRunning)
	stop()
	require.NoError(t, Drop(ctx, s.DB, "low"))
	assert.Equal(t, []string{`{"kind":"left","old":{"total":4}}`}, s.news("low"))
	assert.ErrorIs(t, Drop(ctx, s.DB, "low"), ErrNotFound)
	_, _, err = Read[ivm.Row](ctx, s.DB, "low")
	assert.ErrorIs(t, err, ErrNotFound)
	s.start(low)
	assert.Len(t, s.settle(low), 2, "the stream goes on from its last number")
}

func TestRowsEventsAndPositionCommitTogether(t *testing.T) {
	ctx, s := t.Context(), newShop(t)
	stop := s.start(low)
	s.settle(low)
	s.exec(`UPDATE product SET stock = 2 WHERE name = 'jam'`)
	s.settle(low)
	stop()
	rows, info, err := Read[ivm.Row](ctx, s.DB, "low")
	require.NoError(t, err)
	assert.EqualValues(t, 3, info.Seq)
	assert.NotEmpty(t, info.Position)

	s.exec(`DELETE FROM product; CREATE TRIGGER fault BEFORE INSERT ON _freshet_view BEGIN SELECT raise(FAIL, 'fault'); END`)
	assert.ErrorContains(t, Run(ctx, s.DB, low), "fault")
	rowsAfter, infoAfter, err := Read[ivm.Row](ctx, s.DB, "low")
	require.NoError(t, err)
	assert.Equal(t, rows, rowsAfter)
	assert.Equal(t, info, infoAfter)
	assert.Empty(t, s.news("low"))
}

// faulty is scratch storage that loses reads and writes while faults remain.
type faulty struct {
	storage.Memory
	faults *atomic.Int64
}

type faultyStore struct {
	storage.Storage
	faults *atomic.Int64
	fail   func(error)
}

func (f faulty) Store(opID int, fail func(error)) storage.Storage {
	return faultyStore{f.Memory.Store(opID, fail), f.faults, fail}
}

func (s faultyStore) works() bool {
	if s.faults.Add(-1) >= 0 {
		s.fail(errors.New("scratch is broken"))
		return false
	}
	return true
}

func (s faultyStore) Get(key string) (none storage.Value, ok bool) {
	if s.works() {
		return s.Storage.Get(key)
	}
	return none, false
}

func (s faultyStore) Set(key string, value storage.Value) {
	if s.works() {
		s.Storage.Set(key, value)
	}
}

func TestNothingIsPersistedFromAFailedStep(t *testing.T) {
	var faults atomic.Int64
	s := newShop(t, engine.OptionOf[ivm.Option](func(c *engine.Config) error {
		c.Scratch = func() (storage.Backend, error) { return faulty{faults: &faults}, nil }
		return nil
	}), ivm.RefreshEvery(10*time.Millisecond))
	view := View{Name: "total", Query: `SELECT stock > 0 AS k, sum(stock) AS n FROM product GROUP BY 1`}
	s.start(view)
	s.settle(view)

	faults.Store(1)
	s.exec(`INSERT INTO product VALUES (4, 'rye', 7)`)
	assert.Equal(t, []string{`{"kind":"changed","old":{"k":1,"n":13},"new":{"k":1,"n":20}}`}, s.settle(view))
	require.LessOrEqual(t, faults.Load(), int64(0))

	live, err := ivm.Watch[ivm.Row](t.Context(), s.DB, view.Query)
	require.NoError(t, err)
	faults.Store(1 << 60)
	s.exec(`INSERT INTO product VALUES (5, 'ale', 10)`)
	_, err = live.Rows(t.Context())
	require.ErrorContains(t, err, "scratch is broken")
	assert.Empty(t, s.news("total"))
	faults.Store(0)
	assert.Equal(t, []string{`{"kind":"changed","old":{"k":1,"n":20},"new":{"k":1,"n":30}}`}, s.settle(view))
}

func TestAnOldHolderIsFenced(t *testing.T) {
	s := newShop(t)
	at := func(now time.Time) Option {
		return Option{func(job *durable.Job) { job.Clock = durable.NewClock(clockwork.NewFakeClockAt(now)) }}
	}
	done := make(chan error)
	go func() { done <- Run(t.Context(), s.DB, low, at(time.Now())) }()
	s.settle(low)
	successor := View{"low", low.Query, []any{10}}
	s.start(successor, at(time.Now().Add(time.Hour)))
	s.settle(successor)

	s.exec(`DELETE FROM product WHERE name = 'oil'`)
	assert.ErrorIs(t, <-done, ErrLeadershipLost)
	assert.Equal(t, []string{`{"kind":"left","old":{"name":"oil","stock":1}}`}, s.settle(successor))
}

func TestOwnWritesDoNotSpin(t *testing.T) {
	ctx, s := t.Context(), newShop(t, ivm.RefreshEvery(time.Hour))
	store, err := records.Open(ctx, s.DB)
	require.NoError(t, err)
	require.NoError(t, store.Create(ctx, records.ID{Owner: "o", Collection: "c", Key: "k"}, json.RawMessage(`1`)))
	s.exec(`CREATE VIRTUAL TABLE doc USING fts5 (body); INSERT INTO doc VALUES ('tea')`)
	for name, query := range map[string]string{"records": `SELECT * FROM _freshet_record`, "a": `SELECT body FROM doc`, "b": `SELECT count(*) FROM pragma_table_info('doc')`} {
		s.start(View{Name: name, Query: query}, Lifetime(time.Hour))
		s.settle(View{Name: name, Query: query})
	}
	s.start(View{Name: "clock", Query: `SELECT body, julianday('now') FROM doc`}, Lifetime(time.Hour))
	assert.Eventually(t, func() bool {
		views, _ := List(ctx, s.DB)
		before := s.Stats().Version
		time.Sleep(200 * time.Millisecond)
		return len(views) == 4 && s.Stats().Version == before
	}, patience, time.Millisecond)

	s.exec(`CREATE VIEW indirect AS SELECT * FROM _freshet_view_record`)
	for _, query := range []string{`SELECT count(*) FROM _FRESHET_EVENT`, `SELECT * FROM indirect`} {
		assert.ErrorIs(t, Run(ctx, s.DB, View{Name: "loop", Query: query}), ErrFeedback)
	}
}

func TestAnyProcessReadsWhatAWatchWould(t *testing.T) {
	type part struct {
		Name string
		OK   bool
	}
	type thing struct {
		ID    int64
		Price float64
		Photo []byte
		Note  *string
		Made  time.Time
		Parts []part
	}
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "app.db")
	db, err := ivm.Open(ctx, path)
	require.NoError(t, err)
	defer db.Close()
	s := &shop{DB: db, t: t}
	s.exec(`CREATE TABLE thing (id INTEGER PRIMARY KEY, price REAL, photo BLOB, note TEXT, made TEXT);
		INSERT INTO thing VALUES (9007199254740993, 8, x'00ff', NULL, '2030-01-02 03:04:05'), (1, 9e999, x'', '<é>', '2030-01-02')`)
	view := View{Name: "things", Query: `SELECT *, json_array(json_object('name', note, 'ok', json('true'))) AS parts
		FROM (SELECT id, price, photo, coalesce(note, '') AS note, made FROM thing) ORDER BY id DESC`}
	live, err := ivm.Watch[thing](ctx, db, view.Query)
	require.NoError(t, err)
	want, err := live.Rows(ctx)
	require.NoError(t, err)
	stop := s.start(view)
	require.Eventually(t, func() bool { views, _ := List(ctx, db); return len(views) == 1 }, patience, time.Millisecond)
	stop()
	require.NoError(t, db.Close())

	db, err = ivm.Open(ctx, path, ivm.ReadOnly())
	require.NoError(t, err)
	defer db.Close()
	got, _, err := Read[thing](ctx, db, "things")
	require.NoError(t, err)
	assert.Equal(t, want, got)
	store, err := records.Open(ctx, db)
	require.NoError(t, err)
	page, err := store.List(ctx, records.Query{Owner: records.ViewOwner, Collection: "things", Limit: 1})
	require.NoError(t, err)
	assert.Contains(t, string(page.Records[0].Value), `{"id":9007199254740993,"price":8.0,"photo":{"$blob":"00ff"}`)
	assert.ErrorIs(t, Run(ctx, db, view), ivm.ErrReadOnly)
}

func TestBadInput(t *testing.T) {
	ctx, s := t.Context(), newShop(t)
	for _, name := range []string{"", "  ", "_freshet_view"} {
		assert.ErrorIs(t, Run(ctx, s.DB, View{Name: name, Query: `SELECT 1`}), ErrInvalidName)
		assert.ErrorIs(t, Drop(ctx, s.DB, name), ErrInvalidName)
	}
	assert.ErrorContains(t, Run(ctx, s.DB, low, Lifetime(0)), "lifetime must be positive")
	s.start(low)
	s.settle(low)
	assert.ErrorContains(t, Run(ctx, s.DB, View{Name: "low", Query: `SELECT nope`}), "no such column", "without waiting for the lease")

	require.NoError(t, s.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := events.Append(ctx, tx, "orders", json.RawMessage(`1`))
		return err
	}))
	assert.ErrorIs(t, Run(ctx, s.DB, View{Name: "orders", Query: `SELECT 1`}), ErrStreamTaken)
	for _, data := range []string{`1`, `{"at": 1}`, `{"kind": "entered"}`, `{"kind": "left", "old": 1}`} {
		_, err := Decode[ivm.Row](json.RawMessage(data))
		assert.Error(t, err, data)
	}
}

func TestPlainViewsLinkNoneOfThis(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", "..").Output()
	require.NoError(t, err)
	require.Contains(t, string(deps), "/internal/engine\n")
	for _, name := range []string{"ivm/persist", "ivm/events", "storage/records", "internal/durable", "robfig/cron/v3"} {
		assert.NotContains(t, string(deps), "/"+name+"\n")
	}
}
