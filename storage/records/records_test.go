package records_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/storage/records"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func openAt(t testing.TB, path string, options ...ivm.Option) (*ivm.DB, *records.Store) {
	db, err := ivm.Open(t.Context(), path, append(options, ivm.Synchronous("OFF"))...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	store, err := records.Open(t.Context(), db)
	require.NoError(t, err)
	return db, store
}

func open(t testing.TB) (*ivm.DB, *records.Store) { return openAt(t, ":memory:") }

func id(owner, collection, key string) records.ID {
	return records.ID{Owner: owner, Collection: collection, Key: key}
}

func note(key string) records.ID { return id("ann", "notes", key) }

var one = json.RawMessage(`1`)

func has(t *testing.T, store *records.Store, id records.ID) bool {
	_, err := store.Get(t.Context(), id)
	if !errors.Is(err, records.ErrNotFound) {
		require.NoError(t, err)
	}
	return err == nil
}

func TestLifeOfARecord(t *testing.T) {
	ctx := t.Context()
	_, store := open(t)
	id := records.ID{Owner: `o'; DROP TABLE _freshet_record; --`, Collection: `"%_`, Key: `007`}
	assert.ErrorIs(t, store.Replace(ctx, id, one), records.ErrNotFound)
	assert.False(t, has(t, store, id), "Replace never inserts")
	assert.ErrorIs(t, store.Delete(ctx, id), records.ErrNotFound)
	require.NoError(t, store.Create(ctx, id, one))
	assert.ErrorIs(t, store.Create(ctx, id, one), records.ErrAlreadyExists)
	assert.False(t, has(t, store, records.ID{Owner: "bob", Collection: id.Collection, Key: id.Key}))

	for _, text := range []string{" {\"b\" : 1.50,\n\"a\":\"\\u00e9é<\\u0000\", \"b\":1e400}\t", `1.0`, `null`, `"2024-01-01 10:00:00"`, `12345678901234567890123`} {
		require.NoError(t, store.Replace(ctx, id, json.RawMessage(text)))
		got, err := store.Get(ctx, id)
		require.NoError(t, err)
		assert.Equal(t, text, string(got))
	}
	require.NoError(t, store.Delete(ctx, id))
	assert.False(t, has(t, store, id))
}

func TestBadInput(t *testing.T) {
	ctx := t.Context()
	_, store := open(t)
	ids := []records.ID{id("_freshet", "c", "k"), id("o", "_FRESHET_x", "k"), id(strings.Repeat("o", 256), "c", "k")}
	for _, bad := range []string{"", " \u00a0", "a\x00b", "a\n", "\xff", strings.Repeat("x", 1025)} {
		ids = append(ids, id(bad, "c", "k"), id("o", bad, "k"), id("o", "c", bad))
	}
	for _, id := range ids {
		assert.ErrorIs(t, store.Create(ctx, id, one), records.ErrInvalidName)
		assert.ErrorIs(t, store.Delete(ctx, id), records.ErrInvalidName)
		_, err := store.Get(ctx, id)
		assert.ErrorIs(t, err, records.ErrInvalidName)
	}
	assert.ErrorIs(t, store.Create(ctx, id(records.ViewOwner, "c", "k"), one), records.ErrInvalidName)
	assert.ErrorIs(t, store.Apply(ctx, records.Write{}), records.ErrInvalidName)

	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, bad := range []string{"", "{", "1 2", "{a:1}", "\"\xff\"", "[1,]", nested(1001), strings.Repeat("1", 16<<20+1)} {
		assert.ErrorIs(t, store.Create(ctx, note("k"), json.RawMessage(bad)), records.ErrInvalidJSON)
	}
	assert.NoError(t, store.Create(ctx, note("deep"), json.RawMessage(nested(1000))))
	assert.NoError(t, store.Create(ctx, note("wide"), json.RawMessage("["+strings.Repeat("{},", 2000)+"{}]")))
}

func TestABatchIsAllOrNothing(t *testing.T) {
	ctx := t.Context()
	db, store := open(t)
	failing := []records.Write{records.Create(note("a"), one), records.Delete(note("missing"))}
	assert.ErrorIs(t, store.Apply(ctx, failing...), records.ErrNotFound)
	assert.False(t, has(t, store, note("a")))
	assert.NoError(t, store.Apply(ctx))

	require.NoError(t, db.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		in := store.In(tx)
		require.NoError(t, in.Apply(ctx, records.Create(note("b"), one), records.Replace(note("b"), one), records.Create(note("c"), one), records.Delete(note("c"))))
		assert.ErrorIs(t, in.Apply(ctx, failing...), records.ErrNotFound)
		assert.True(t, has(t, in, note("b")))
		assert.False(t, has(t, store, note("b")), "not yet committed")
		assert.ErrorIs(t, store.Create(ctx, note("d"), one), ivm.ErrLockHeldByOwner)
		return nil
	}))
	assert.True(t, has(t, store, note("b")))
	assert.False(t, has(t, store, note("a")), "the failed batch left nothing in the transaction")

	tx, err := db.SQL().Begin()
	require.NoError(t, err)
	require.NoError(t, store.In(tx).Delete(ctx, note("b")))
	require.NoError(t, tx.Rollback())
	assert.True(t, has(t, store, note("b")))
}

func TestWritersTakeTurns(t *testing.T) {
	db, store := open(t)
	require.NoError(t, store.Create(t.Context(), note("count"), json.RawMessage(`0`)))
	var writers sync.WaitGroup
	for range 20 {
		writers.Go(func() {
			assert.NoError(t, db.Update(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
				text, err := store.In(tx).Get(ctx, note("count"))
				n, _ := strconv.Atoi(string(text))
				return errors.Join(err, store.In(tx).Replace(ctx, note("count"), json.RawMessage(strconv.Itoa(n+1))))
			}))
		})
	}
	writers.Wait()
	got, err := store.Get(t.Context(), note("count"))
	require.NoError(t, err)
	assert.Equal(t, "20", string(got))
}

func TestTheResultIsCertainWhenTheContextEnds(t *testing.T) {
	_, store := open(t)
	for n, committed := 0, 0; committed < 5; n++ {
		first, last := note(fmt.Sprint("first", n)), note(fmt.Sprint("last", n))
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(n*n)*time.Microsecond/4)
		err := store.Apply(ctx, records.Create(first, one), records.Create(last, one))
		if cancel(); err == nil {
			committed++
		} else {
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		require.Equal(t, err == nil, has(t, store, first))
		require.Equal(t, err == nil, has(t, store, last))
	}
}

func TestRecordsCanBeWatched(t *testing.T) {
	ctx := t.Context()
	db, store := openAt(t, ":memory:", ivm.NoReruns())
	view, err := ivm.Watch[string](ctx, db, `SELECT value ->> '$.title' FROM _freshet_record
		WHERE owner = ? AND collection = 'notes' AND value ->> '$.tags[0]' = 'work' ORDER BY key`, "ann")
	require.NoError(t, err)
	require.NoError(t, store.Apply(ctx,
		records.Create(note("a"), json.RawMessage(`{"title": "Plan", "tags": ["work"]}`)),
		records.Create(note("b"), json.RawMessage(`{"title": "Shop", "tags": []}`))))
	titles, err := view.Rows(ctx)
	require.NoError(t, err)
	assert.Equal(t, []string{"Plan"}, titles)
}

func TestAReadOnlyFileWithoutRecords(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	db, err := ivm.Open(t.Context(), path)
	require.NoError(t, err)
	require.NoError(t, db.Close())
	_, store := openAt(t, path, ivm.ReadOnly())
	assert.False(t, has(t, store, note("a")))
	assert.ErrorIs(t, store.Create(t.Context(), note("a"), one), ivm.ErrReadOnly)
}
