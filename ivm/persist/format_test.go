package persist

import (
	"context"
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/events"
	"github.com/freshet-db/freshet/storage/records"
)

// The fixture was written by the first release, and is never made again. It has the shop's products, the
// view low, a consumer of that with a dead letter, a record, a schedule, a trimmed stream and a stale lease.
func openFixture(t *testing.T, statements string) (s *shop, path string) {
	content, err := os.ReadFile("testdata/format1.db")
	require.NoError(t, err)
	path = filepath.Join(t.TempDir(), "app.db")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	plain, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	_, err = plain.Exec(statements)
	require.NoError(t, err)
	require.NoError(t, plain.Close())
	db, err := ivm.Open(t.Context(), path, ivm.Logger(quiet))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return &shop{DB: db, t: t}, path
}

var (
	alerts   = events.Consumer{Stream: "low", Name: "alerts"}
	settings = records.ID{Owner: "ann", Collection: "settings", Key: "theme"}
)

func TestFormat1StillOpens(t *testing.T) {
	ctx := t.Context()
	s, _ := openFixture(t, `SELECT 1`)
	store, err := records.Open(ctx, s.DB)
	require.NoError(t, err)
	theme, err := store.Get(ctx, settings)
	require.NoError(t, err)
	assert.Equal(t, `{"dark": true}`, string(theme))
	_, err = events.Read(ctx, s.DB, "orders", 0, 1)
	assert.ErrorIs(t, err, events.ErrBehind)
	letters, err := events.DeadLetters(ctx, s.DB, alerts, 0, 10)
	require.NoError(t, err)
	require.Len(t, letters, 1)
	assert.Equal(t, "no route", letters[0].Error)

	assert.Len(t, s.settle(low), 2)
	s.exec(`UPDATE product SET stock = 2 WHERE name = 'jam'`)
	stop := s.start(low)
	changed := `{"kind":"changed","old":{"name":"jam","stock":3},"new":{"name":"jam","stock":2}}`
	assert.Equal(t, []string{changed}, s.settle(low))
	stop()

	first := func(c events.Consumer) (data string) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		assert.ErrorIs(t, events.Consume(ctx, s.DB, c, func(_ context.Context, e events.Event) error {
			data = string(e.Data)
			cancel()
			return nil
		}), context.Canceled)
		return data
	}
	assert.Equal(t, changed, first(alerts))
	done := make(chan error)
	go func() { done <- events.Every(ctx, s.DB, "hourly", time.Hour) }()
	assert.Equal(t, `{"at":"2020-01-01T01:00:00Z"}`, first(events.Consumer{Stream: "hourly", Name: "clock"}))
	require.NoError(t, s.Close())
	assert.ErrorIs(t, <-done, ivm.ErrClosed)
}

func TestOddValuesOfFormat1KeepTheirMeaning(t *testing.T) {
	dump, err := os.ReadFile("testdata/format1.sql")
	require.NoError(t, err)
	db, err := ivm.Open(t.Context(), ":memory:")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	ctx, s := t.Context(), &shop{DB: db, t: t}
	s.exec(string(dump))
	versions := func() any {
		return s.answer(View{Query: `SELECT group_concat(part || version, ' ') FROM _freshet_format`})[0][0]
	}

	stored, info, err := Read[ivm.Row](ctx, db, "things")
	require.NoError(t, err)
	live, err := ivm.Watch[ivm.Row](ctx, db, info.Query)
	require.NoError(t, err)
	want, err := live.Rows(ctx)
	require.NoError(t, err)
	assert.Equal(t, want[:5], stored[:5], "format 1 could hold all but the last two")
	for i, data := range s.news("things") {
		change, err := Decode[ivm.Row](json.RawMessage(data))
		require.NoError(t, err)
		assert.Equal(t, stored[i], change.New)
	}
	letters, err := events.DeadLetters(ctx, db, events.Consumer{Stream: "things", Name: "alerts"}, 0, 1)
	require.NoError(t, err)
	letter, err := Decode[ivm.Row](letters[0].Data)
	require.NoError(t, err)
	assert.Equal(t, want[0], letter.New)
	store, err := records.Open(ctx, db)
	require.NoError(t, err)
	theme, err := store.Get(ctx, settings)
	require.NoError(t, err)
	assert.Equal(t, `{"$blob": "00"}`, string(theme))

	plain := View{Name: "plain", Query: `SELECT v FROM thing WHERE id <= 5 ORDER BY id`}
	s.start(plain)
	s.settle(plain)
	assert.Equal(t, "leases1 records1 streams1 views1", versions(), "an older release can still share the file")

	s.start(View{Name: "things", Query: info.Query}, Lifetime(50*time.Millisecond))
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		got, info, err := Read[ivm.Row](ctx, db, "things")
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.EqualValues(t, 7+2, info.Seq, "only the two have changed")
	}, patience, time.Millisecond)
	assert.Equal(t, "leases1 records1 streams2 views2", versions())
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	ctx := t.Context()
	s, path := openFixture(t, `UPDATE _freshet_format SET version = 3 WHERE part <> 'leases'`)
	before, err := os.Stat(path + "-wal")
	require.NoError(t, err)
	refused := func(_ any, err error) { t.Helper(); assert.ErrorIs(t, err, ivm.ErrNewerFormat) }
	refused(records.Open(ctx, s.DB))
	refused(List(ctx, s.DB))
	refused(nil, Run(ctx, s.DB, low))
	refused(nil, Drop(ctx, s.DB, "low"))
	refused(events.Read(ctx, s.DB, "low", 0, 1))
	refused(events.Trim(ctx, s.DB, "low", time.Hour))
	refused(nil, events.Consume(ctx, s.DB, alerts, nil))
	refused(nil, events.Seek(ctx, s.DB, alerts, 0))
	refused(nil, events.Retry(ctx, s.DB, alerts, 1))
	refused(nil, events.Every(ctx, s.DB, "hourly", time.Hour))
	refused(nil, s.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := events.Append(ctx, tx, "orders", json.RawMessage(`1`))
		return err
	}))
	after, err := os.Stat(path + "-wal")
	require.NoError(t, err)
	assert.Equal(t, before.Size(), after.Size())
}

func TestAnUpgradeStopsARunningView(t *testing.T) {
	s, done := newShop(t), make(chan error)
	go func() { done <- Run(t.Context(), s.DB, low) }()
	s.settle(low)
	s.exec(`UPDATE _freshet_format SET version = 3 WHERE part = 'views'; DELETE FROM product`)
	assert.ErrorIs(t, <-done, ivm.ErrNewerFormat)
	assert.Empty(t, s.news("low"))
}
