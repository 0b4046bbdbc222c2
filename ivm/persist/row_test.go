package persist

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/events"
)

func TestAnyRowReadsBackAsItWas(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "00", "$blob", "text", exactMember, `"`, `\`, "\x00", "\xff", "\xc2", "\x9b", "é", "\ufffd", "\u2028", `\u00e9`, `\ud800`})
	text := rapid.Map(rapid.SliceOfN(piece, 0, 3), func(pieces []string) string { return strings.Join(pieces, "") })
	cell := rapid.OneOf(
		rapid.Map(text, value.Text), rapid.Map(text, value.Blob), rapid.Map(text, value.JSON),
		rapid.Map(rapid.Int64(), value.Int), rapid.Map(rapid.Float64(), value.Real),
		rapid.SampledFrom([]value.Value{value.Null, value.Real(math.Inf(-1)), value.Real(math.Copysign(0, -1)), value.Real(1 << 63)}),
		rapid.Custom(func(t *rapid.T) value.Value {
			return value.JSON(`{"` + text.Draw(t, "name") + `":"` + text.Draw(t, "member") + `"}`)
		}),
	)
	rapid.Check(t, func(t *rapid.T) {
		names := result.Names(rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", "$blob", "exact", `\u0000exact`, "\xff", `"`}), 1, 4).Draw(t, "names"))
		cells := value.Row(rapid.SliceOfN(cell, len(names), len(names)).Draw(t, "cells"))
		gotNames, got, err := parseRow(encodeRow(names, cells))
		require.NoError(t, err)
		require.Equal(t, names, gotNames)
		for i, want := range cells {
			require.Equal(t, want.String(), got[i].String())
			require.Equal(t, want.IsJSON(), got[i].IsJSON())
		}
	})
}

// readsAsWatched checks a view's rows, events and dead letters, which hold one row, against a live view.
func readsAsWatched[T any](t *testing.T, s *shop, view View) {
	ctx := t.Context()
	live, err := ivm.Watch[T](ctx, s.DB, view.Query)
	require.NoError(t, err)
	defer live.Close()
	want, err := live.Rows(ctx)
	require.NoError(t, err)
	got, _, err := Read[T](ctx, s.DB, view.Name)
	require.NoError(t, err)
	stream, err := events.Read(ctx, s.DB, view.Name, 0, 1)
	require.NoError(t, err)
	letters, err := events.DeadLetters(ctx, s.DB, events.Consumer{Stream: view.Name, Name: "fails"}, 0, 1)
	require.NoError(t, err)
	for _, event := range []events.Event{stream[0], letters[0].Event} {
		change, err := Decode[T](event.Data)
		require.NoError(t, err)
		got = append(got, change.New)
	}
	for _, row := range got {
		assert.Equal(t, want[0], row, view.Query)
		assert.Equal(t, fmt.Sprint(want[0]), fmt.Sprint(row), "the sign of zero")
	}
}

func TestRowsEventsAndDeadLettersReadBackAsTheyWere(t *testing.T) {
	s := newShop(t)
	s.exec(`CREATE TABLE odd (bad, nul, tag); INSERT INTO odd VALUES (CAST(x'61ff0a' AS TEXT), CAST(x'610062' AS TEXT), '{"$blob":"00"}')`)
	for i, column := range []string{
		`bad`, `nul`, `tag`, `CAST(tag AS BLOB)`, `9e999`, `-0.0`, `8.0`, `-9223372036854775808`, `1 AS "$blob"`, `bad AS ""`,
		`json(tag)`, `json_object('$blob', 'ab')`, `json_array(json(tag))`, `json_object('text', '00')`,
		`json_object(bad, bad, 'n', nul)`, `(SELECT json_group_array(json_object('b', bad, 'r', 1e21, 'i', 9e999)) FROM odd)`,
		`json('["\u00e9\/\ud800",0.3333333333333333,1e+21,18446744073709551616]')`,
		`json('` + strings.Repeat("[", result.MaxDepth) + strings.Repeat("]", result.MaxDepth) + `')`,
	} {
		for mode, from := range map[string]string{"incremental": `odd`, "rerun": `(SELECT * FROM odd` + rerunOnly + `)`} {
			view := View{Name: fmt.Sprint(mode, i), Query: `SELECT ` + column + ` FROM ` + from}
			stop := s.start(view)
			ctx, cancel := context.WithCancel(t.Context())
			consumer, done := events.Consumer{Stream: view.Name, Name: "fails"}, make(chan error)
			go func() {
				done <- events.Consume(ctx, s.DB, consumer, func(context.Context, events.Event) error { return errors.New("no") }, events.Attempts(1))
			}()
			require.Eventually(t, func() bool {
				letters, _ := events.DeadLetters(ctx, s.DB, consumer, 0, 1)
				return len(letters) == 1
			}, patience, time.Millisecond)
			cancel()
			require.ErrorIs(t, <-done, context.Canceled)
			stop()
			readsAsWatched[ivm.Row](t, s, view)
			readsAsWatched[string](t, s, view)
		}
	}
}

func TestAChangeThatPlainJSONHidesIsAnEvent(t *testing.T) {
	s := newShop(t)
	view := View{Name: "names", Query: `SELECT id, name FROM product WHERE id = 1 AND name <> ?`, Args: []any{"\xfd"}}
	s.exec(`UPDATE product SET name = CAST(x'ff' AS TEXT)`)
	s.start(view)
	assert.Equal(t, []string{`{"kind":"entered","new":{"id":1,"name":"` + "\ufffd" + `","\u0000exact":{"name":{"text":"ff"}}}}`}, s.settle(view))
	s.exec(`UPDATE product SET name = CAST(x'fe' AS TEXT)`)
	assert.Len(t, s.settle(view), 1)
	views, err := List(t.Context(), s.DB)
	require.NoError(t, err)
	assert.Equal(t, `[{"$text":"fd"}]`, string(views[0].Args))
}

// rerunOnly ends a query, and changes nothing of its rows. Operators lack its aggregate, so SQLite has to rerun it.
const rerunOnly = " LIMIT (SELECT -length(jsonb_group_array(1)))"
