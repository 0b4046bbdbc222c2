package terminal

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/rivo/uniseg"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

// show gives a table its next result. A string that begins as JSON does is a nested result.
func show(table *Table, columns []string, rows ...[]any) {
	var values []value.Row
	for _, row := range rows {
		converted := make(value.Row, len(row))
		for i, x := range row {
			converted[i], _ = value.Of(x)
			if strings.IndexAny(converted[i].Text(), "[{") == 0 {
				converted[i] = value.JSON(converted[i].Text())
			}
		}
		values = append(values, converted)
	}
	previous := &seq.Tree[value.Row]{}
	if table.snapshot != nil {
		previous = &table.snapshot.Rows
	}
	table.Update(&engine.Snapshot{Columns: &engine.Columns{SQL: columns}, Rows: result.Rekey(previous, values)})
}

func drawn(table *Table, room Size, colour bool) string {
	return "\n" + strings.Join((&Screen{colour: colour}).render(table.Lines(room), room.Width), "\n")
}

func TestOffATerminalALongValueIsWholeAndSwellsNoOtherRow(t *testing.T) {
	var table Table
	long := strings.Repeat("x", 10_000)
	show(&table, []string{"body", "n"}, []any{"short", 1}, []any{long, 2})
	text := drawn(&table, Size{}, false)
	assert.Contains(t, text, long+"  2")
	assert.Less(t, len(text), len(long)+1000)
}

func TestMarks(t *testing.T) {
	var table Table
	columns := []string{"id", "name"}
	show(&table, columns, []any{1, "one"}, []any{2, "two"}, []any{3, "three"}, []any{4, nil}, []any{5, "five"})
	show(&table, columns, []any{10, "ten"}, []any{1, "one"}, []any{2, "deux"}, []any{4, nil}, []any{5, "five"})
	assert.Equal(t, `
  id  name
  ──  ─────
+ 10  ten
   1  one
~  2  deux
-  3  three
   4  NULL
   5  five`, drawn(&table, Size{}, false))
	assert.Equal(t, "5 rows, 1 entered, 1 left, 1 changed", table.Summary())
	assert.Contains(t, drawn(&table, Size{}, true), " 2  \x1b[1;33mdeux\x1b[0m\n", "only the value that changed stands out")

	show(&table, columns, []any{5, "five"}, []any{10, "ten"}, []any{1, "one"}, []any{2, "deux"}, []any{4, nil})
	assert.Contains(t, drawn(&table, Size{}, false), "↑  5  five")
	table.Unmark()
	assert.Equal(t, "5 rows", table.Summary())
}

func TestNestedResults(t *testing.T) {
	var table Table
	show(&table, []string{"sum", "comments", "tags"},
		[]any{0.1 + math.Nextafter(0.2, 1), `[{"by":"user-1","likes":[7,12]},{"by":"user-2","likes":[]}]`, `["a","b"]`},
		[]any{8.0, `[]`, nil},
		[]any{math.Inf(1), nil, `[]`})
	assert.Equal(t, `
  sum  comments       tags
       by      likes
  ───  ─────────────  ────
  0.3  user-1      7  a
                  12  b
       user-2
  8.0                 NULL
  Inf  NULL`, drawn(&table, Size{}, false))
}

func TestASmallTerminal(t *testing.T) {
	var table Table
	rows := [][]any{{1234567, "日本語のとても長い題名です", `[1,2,3,4,5]`}}
	for i := range 1000 {
		rows = append(rows, []any{i, "short", `[]`})
	}
	show(&table, []string{"id", "title", "n"}, rows...)
	assert.Equal(t, `
       id  title             n
  ───────  ──────────  ───────
  1234567  日本語の…         1
                             2
                             3
                       …2 more
        0  short
  …999 more`, drawn(&table, Size{30, 8}, false))
}

func TestEscape(t *testing.T) {
	assert.Equal(t, `é<b>\x1b[2J\r\n\t\a\u009b\u202e\xff`, Escape("é<b>\x1b[2J\r\n\t\a\u009b\u202e\xff"))
	assert.Equal(t, "one\n    two\\r", EscapeLines("one\n\ttwo\r"))
}

func TestAnyTextStaysTextAndFits(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.SampledFrom([]rune("a \x1b\n\u009b日👩\u200d\u0301"))))
	rapid.Check(t, func(t *rapid.T) {
		cell := rapid.Custom(func(t *rapid.T) any {
			quoted := value.AppendQuoted(nil, text.Draw(t, "member"))
			return rapid.SampledFrom([]any{
				text.Draw(t, "text"), []byte{0xff}, nil, -1.5, "{", fmt.Sprintf(`[{%s:%[1]s},[%[1]s,{"a":[[1]]}],null]`, quoted),
			}).Draw(t, "cell")
		})
		var table Table
		columns := rapid.SliceOfN(text, 1, 5).Draw(t, "columns")
		for range 2 {
			show(&table, columns, rapid.SliceOfN(rapid.SliceOfN(cell, len(columns), len(columns)), 0, 12).Draw(t, "rows")...)
		}
		room := Size{rapid.IntRange(1, 100).Draw(t, "width"), rapid.IntRange(4, 30).Draw(t, "height")}
		lines := table.Lines(room)
		require.LessOrEqual(t, len(lines), room.Height)
		for _, line := range lines {
			shown := line.render(room.Width, false)
			require.LessOrEqual(t, uniseg.StringWidth(shown), room.Width)
			require.False(t, strings.ContainsFunc(shown, unicode.IsControl), "%q", shown)
			require.Equal(t, shown, sgr.ReplaceAllString(line.render(room.Width, true), ""))
		}
	})
}

var sgr = regexp.MustCompile("\x1b\\[[0-9;]*m")

func TestBar(t *testing.T) {
	assert.Equal(t, "work ██████░░░░░░░░░░░░░░░░░░  25% 3s", bar("work", 0.25, 3200*time.Millisecond).render(0, false))
	assert.Equal(t, "work ░░░░░░████░░░░░░░░░░░░░░ 0s", bar("work", math.NaN(), 600*time.Millisecond).render(0, false))
}
