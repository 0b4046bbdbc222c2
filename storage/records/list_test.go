package records_test

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/storage/records"
)

func fill(t testing.TB, store *records.Store, keys ...string) {
	writes := make([]records.Write, len(keys))
	for i, key := range keys {
		writes[i] = records.Create(note(key), one)
	}
	require.NoError(t, store.Apply(t.Context(), writes...))
}

func page(t testing.TB, store *records.Store, limit int, descending bool, cursor string) (keys []string, next string) {
	p, err := store.List(t.Context(), records.Query{Owner: "ann", Collection: "notes", Limit: limit, Descending: descending, Cursor: cursor})
	require.NoError(t, err)
	for _, r := range p.Records {
		keys = append(keys, r.Key)
	}
	return keys, p.Next
}

func TestPagesAreInByteOrder(t *testing.T) {
	_, store := open(t)
	keys, next := page(t, store, 1, false, "")
	assert.Empty(t, keys)
	assert.Empty(t, next)

	want := []string{"10", "9", "Z", "a", "a ", "é", "\uffff", "😀"}
	fill(t, store, want...)
	require.NoError(t, store.Apply(t.Context(), records.Create(id("ann", "other", "b"), one), records.Create(id("bob", "notes", "b"), one)))
	for _, descending := range []bool{false, true} {
		for _, limit := range []int{1, 3, 4, 8, 100} {
			var pages [][]string
			for cursor := ""; len(pages) == 0 || cursor != ""; {
				keys, cursor = page(t, store, limit, descending, cursor)
				pages = append(pages, keys)
			}
			assert.Equal(t, slices.Collect(slices.Chunk(want, limit)), pages, "a full last page has no cursor")
		}
		slices.Reverse(want)
	}
	for _, limit := range []int{-1, 0, 101} {
		_, err := store.List(t.Context(), records.Query{Owner: "ann", Collection: "notes", Limit: limit})
		assert.ErrorIs(t, err, records.ErrPageSize)
	}
}

func TestACursorSurvives(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	db, store := openAt(t, path)
	fill(t, store, "a", "b", "c", "d", "e")
	_, cursor := page(t, store, 2, false, "")
	require.NoError(t, store.Delete(t.Context(), note("b")))
	require.NoError(t, db.Close())

	_, store = openAt(t, path)
	keys, _ := page(t, store, 3, false, cursor)
	assert.Equal(t, []string{"c", "d", "e"}, keys)
}

func TestTheLongestCursorFits(t *testing.T) {
	_, store := open(t)
	name := strings.Repeat(`"`, 255)
	for _, key := range []string{"<", ">"} {
		require.NoError(t, store.Create(t.Context(), id(name, name, strings.Repeat(key, 1024)), one))
	}
	q := records.Query{Owner: name, Collection: name, Limit: 1}
	first, err := store.List(t.Context(), q)
	require.NoError(t, err)
	assert.LessOrEqual(t, len(first.Next), 8192)
	q.Cursor = first.Next
	second, err := store.List(t.Context(), q)
	require.NoError(t, err)
	assert.Equal(t, strings.Repeat(">", 1024), second.Records[0].Key)
}

func TestBadCursors(t *testing.T) {
	_, store := open(t)
	fill(t, store, "alpha", "beta")
	_, good := page(t, store, 1, false, "")
	list := func(owner, collection string, descending bool, cursor string) error {
		_, err := store.List(t.Context(), records.Query{Owner: owner, Collection: collection, Limit: 1, Descending: descending, Cursor: cursor})
		return err
	}
	encode := func(text string) string {
		return base64.RawURLEncoding.EncodeToString([]byte(strings.ReplaceAll(text, "|", "\x00")))
	}
	require.Equal(t, encode("1|false|ann|notes|alpha|"), good)

	assert.ErrorIs(t, list("bob", "notes", false, good), records.ErrForeignCursor)
	assert.ErrorIs(t, list("ann", "other", false, good), records.ErrForeignCursor)
	assert.ErrorIs(t, list("ann", "notes", true, good), records.ErrForeignCursor)
	assert.ErrorIs(t, list("ann", "notes", false, encode("2|anything")), records.ErrCursorVersion)
	bad := []string{"!", "hello", good + "=", good + "\n", good + "AA", strings.Repeat("A", 8193),
		encode("1|no|ann|notes|alpha|"), encode("1|false|ann|notes||"), encode("1|false|ann|notes|alpha|x")}
	for n := 1; n < len(good); n++ {
		bad = append(bad, good[:n])
	}
	for _, cursor := range bad {
		err := list("ann", "notes", false, cursor)
		assert.ErrorIs(t, err, records.ErrInvalidCursor, "%.40q", cursor)
		assert.NotErrorIs(t, err, records.ErrForeignCursor, "%.40q", cursor)
	}
}

// BenchmarkPage reads the first and the last page of 100,000 records.
func BenchmarkPage(b *testing.B) {
	_, store := open(b)
	keys := make([]string, 100_000)
	for i := range keys {
		keys[i] = fmt.Sprintf("%06d", i)
	}
	fill(b, store, keys...)
	var deep string
	for range len(keys)/records.MaxPage - 1 {
		_, deep = page(b, store, records.MaxPage, false, deep)
	}
	for _, at := range []struct{ name, cursor string }{{"first", ""}, {"deep", deep}} {
		b.Run(at.name, func(b *testing.B) {
			for b.Loop() {
				page(b, store, records.MaxPage, false, at.cursor)
			}
		})
	}
}
