package scan

import (
	"database/sql"
	"encoding/json"
	"math"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

func decode[T any](columns []string, cells ...any) (result T, err error) {
	d, err := New[T](columns)
	if err != nil {
		return result, err
	}
	row := make(value.Row, len(cells))
	for i, cell := range cells {
		if row[i], err = value.Of(cell); err != nil {
			return result, err
		}
	}
	return d.Decode(row)
}

func gives[T any](t *testing.T, cell any, want T) {
	t.Helper()
	got, err := decode[struct{ C T }]([]string{"c"}, cell)
	if assert.NoError(t, err) {
		assert.Equal(t, want, got.C)
	}
}

func fails[T any](t *testing.T, cell any, want error) {
	t.Helper()
	_, err := decode[struct{ C T }]([]string{"c"}, cell)
	assert.ErrorIs(t, err, want)
	assert.ErrorContains(t, err, `column "c`)
}

func tree(text string) value.Value { return result.Parsed(value.JSON(text)) }

type Comment struct {
	ID      int64
	Body    string `json:"text,omitempty"`
	Replies []*Comment
}

type Audit struct {
	ID        int64 // hidden by Issue.ID
	CreatedAt time.Time
}

type owner struct{ OwnerID *int }

type Issue struct {
	ID int64
	*Audit
	owner
	Title    string `db:"name" json:"title"`
	Name     string
	Secret   string `json:"-"`
	Skipped  string `db:"-"`
	Comments []Comment
	OnClose  func()
}

func TestStruct(t *testing.T) {
	const comments = `[{"id":1,"text":"a","replies":[{"id":2,"id":3},null]},{"ID":4,"replies":[]}]`
	for _, nested := range []any{tree(comments), value.JSON(comments), comments} {
		got, err := decode[*Issue]([]string{"id", "created_at", "OWNER_ID", "NAME", "secret", "comments"}, 7, 60, 8, "x", "s", nested)
		require.NoError(t, err)
		assert.Equal(t, &Issue{
			ID: 7, Audit: &Audit{CreatedAt: time.Unix(60, 0).UTC()}, owner: owner{new(8)}, Title: "x", Secret: "s",
			Comments: []Comment{{1, "a", []*Comment{{ID: 3}, nil}}, {4, "", []*Comment{}}},
		}, got)
	}
}

type doubled int64

func (d *doubled) Scan(src any) error {
	*d = doubled(2 * src.(int64))
	return nil
}

func TestFieldsThatTakeCellsAsTheyAre(t *testing.T) {
	type Inner struct {
		Small int8
		Count int
	}
	type Behind struct{ Far int64 }
	type row struct {
		Name string
		Inner
		*Behind
		Ratio     float64
		Twice     doubled
		Converted int64
		At        string
	}
	columns := []string{"name", "small", "count", "far", "ratio", "twice", "converted", "at"}
	d, err := ForQuery[row](columns, []string{7: "DATETIME"})
	require.NoError(t, err)
	got, err := d.Decode(value.Row{
		value.Text("ann"), value.Int(1), value.Int(-2), value.Int(3), value.Real(0.5), value.Int(4), value.Text("5"), value.Text("2020-01-02 03:04:05"),
	})
	require.NoError(t, err)
	assert.Equal(t, row{"ann", Inner{1, -2}, &Behind{3}, 0.5, 8, 5, "2020-01-02T03:04:05Z"}, got)
}

func TestColumnsThatDoNotMatch(t *testing.T) {
	for message, columns := range map[string][]string{
		`column "count(*)": no matching field in scan.Issue`:                     {"id", "count(*)"},
		`column "skipped": no matching field in scan.Issue`:                      {"skipped"},
		`column "id:1": no matching field in scan.Issue`:                         {"id", "id"},
		`column "title": ambiguous match: scan.Issue.Title already holds "name"`: {"name", "title"},
		`column "on_close": field scan.Issue.OnClose: unsupported type func()`:   {"on_close"},
	} {
		_, err := New[Issue](columns)
		assert.EqualError(t, err, message)
	}
	_, err := New[struct {
		Audit
		Comment
	}]([]string{"id"})
	assert.ErrorIs(t, err, ErrAmbiguous)
	assert.ErrorContains(t, err, "both Audit.ID and Comment.ID")
	_, err = New[int]([]string{"a", "b"})
	assert.ErrorIs(t, err, ErrUnsupportedType)
}

func TestErrorsNameThePath(t *testing.T) {
	_, err := decode[Issue]([]string{"comments"}, tree(`[{},{"replies":[{"author":1}]}]`))
	assert.EqualError(t, err, `column "comments[1].replies[0].author": no matching field in scan.Comment`)
	_, err = decode[Issue]([]string{"comments"}, tree(`[{"id":null}]`))
	assert.EqualError(t, err, `column "comments[0].id": unexpected NULL: int64 cannot hold it; use a pointer or sql.Null`)
}

func TestNumbers(t *testing.T) {
	gives(t, 3.0, int8(3))
	gives(t, " 12", time.Duration(12))
	gives(t, value.JSON("12"), uint16(12))
	gives(t, "18446744073709551615", uint64(math.MaxUint64))
	gives(t, 0x1p63, uint64(1<<63))
	gives(t, 0.1, float32(0.1))
	gives(t, 1<<53, float64(1<<53))
	gives(t, math.Inf(1), float32(math.Inf(1)))
	gives(t, 1, true)
	gives(t, value.JSON("false"), false)
	gives(t, 1.5, "1.5")

	fails[int8](t, 128, ErrRange)
	fails[int](t, 1.5, ErrRange)
	fails[int64](t, 0x1p63, ErrRange)
	fails[int64](t, "-9223372036854775809", ErrRange)
	fails[uint](t, -1, ErrRange)
	fails[uint64](t, "18446744073709551616", ErrRange)
	fails[float32](t, 1e39, ErrRange)
	fails[float32](t, 1<<24+1, ErrRange)
	fails[float64](t, math.MaxInt64, ErrRange)
	fails[int](t, "12 monkeys", ErrConversion)
	fails[int](t, tree("[1]"), ErrConversion)
	fails[bool](t, 2, ErrConversion)
}

func TestNull(t *testing.T) {
	gives[*int](t, nil, nil)
	gives[*int](t, value.JSON("null"), nil)
	gives[*Comment](t, "null", nil)
	gives(t, "null", new("null"))
	gives[[]byte](t, nil, nil)
	gives[[]int](t, nil, nil)
	gives[map[string]int](t, nil, nil)
	gives[any](t, nil, nil)
	gives(t, nil, sql.NullString{})

	fails[int](t, nil, ErrNull)
	fails[uint](t, nil, ErrNull)
	fails[float64](t, nil, ErrNull)
	fails[bool](t, nil, ErrNull)
	fails[string](t, nil, ErrNull)
	fails[time.Time](t, nil, ErrNull)
	fails[Comment](t, nil, ErrNull)
	fails[[2]byte](t, nil, ErrNull)
}

func TestNestedResults(t *testing.T) {
	type forest []forest
	gives(t, tree(`{"a":[1]}`), `{"a":[1]}`)
	gives(t, tree(`[1]`), []byte(`[1]`))
	gives(t, tree(`[1]`), json.RawMessage(`[1]`))
	gives(t, `[1]`, json.RawMessage(`[1]`))
	gives(t, tree(`["a",{"b":1.50}]`), []json.RawMessage{[]byte(`"a"`), []byte(`{"b":1.50}`)})
	gives(t, `{"a":1,"b":null}`, map[string]*int{"a": new(1), "b": nil})
	gives(t, `[1,2]`, [2]int{1, 2})
	gives(t, `[[],[[]]]`, forest{{}, {{}}})
	gives(t, []byte{1, 2}, [2]byte{1, 2})

	fails[[2]int](t, `[1]`, ErrConversion)
	fails[[]int](t, `{}`, ErrConversion)
	fails[[]int](t, `[1,`, result.ErrSyntax)
}

func TestTypesThatHoldNothing(t *testing.T) {
	type loop *loop
	fails[chan int](t, nil, ErrUnsupportedType)
	fails[[]complex128](t, nil, ErrUnsupportedType)
	fails[map[int]int](t, nil, ErrUnsupportedType)
	fails[error](t, nil, ErrUnsupportedType)
	fails[*sync.Mutex](t, nil, ErrUnsupportedType)
	fails[loop](t, nil, ErrUnsupportedType)
}

func TestScannersAndTimes(t *testing.T) {
	type date time.Time
	noon := time.Date(2024, 2, 29, 12, 0, 0, 0, time.UTC)
	gives(t, 5, sql.NullInt32{Int32: 5, Valid: true})
	gives(t, "a", &sql.NullString{String: "a", Valid: true})
	gives(t, "2024-02-29 12:00:00", sql.NullTime{Time: noon, Valid: true})
	gives(t, noon.Unix(), sql.Null[time.Time]{V: noon, Valid: true})
	gives(t, noon, date(noon))
	gives(t, noon.String()+" m=+0.01", noon)
	fails[time.Time](t, "yesterday", ErrConversion)
	fails[time.Time](t, noon.UnixMilli(), ErrConversion)
	_, err := decode[sql.NullInt16]([]string{"c"}, 1<<20)
	assert.ErrorContains(t, err, "out of range")
}

func TestTimesAgreeWithSQLite(t *testing.T) {
	conn, err := sqlite.Open(":memory:")
	require.NoError(t, err)
	defer conn.Close()
	rapid.Check(t, func(t *rapid.T) {
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "part") }
		at := time.UnixMilli(rapid.Int64Range(1e10, 4e12).Draw(t, "time")).UTC()
		layout := pick("2006-01-02 ", "2006-01-02T", "") + pick("15:04", "15:04:05", "15:04:05.000")
		text := at.Format(layout) + pick("", "Z", "z", "+02:00", " -09:30")
		for _, cell := range []value.Value{
			value.Text(text), value.Text(at.Format(time.DateOnly)), value.Int(at.Unix()),
			value.Real(float64(at.Unix()) + 0.25), value.Real(float64(at.UnixMilli())/86400e3 + 2440587.5),
		} {
			want, err := conn.Value(`SELECT strftime('%Y-%m-%d %H:%M:%f', ?, 'auto')`, cell)
			require.NoError(t, err)
			got, err := decode[time.Time]([]string{"c"}, cell)
			require.NoError(t, err)
			require.Equal(t, want.Text(), got.UTC().Format("2006-01-02 15:04:05.000"), cell)
		}
	})
}

func TestUntypedRows(t *testing.T) {
	type record map[string]any
	got, err := decode[record]([]string{"a", "a", "b", "c"}, 1, []byte{1}, value.JSON(`[{"x":1.50},true,null]`), "[1]")
	require.NoError(t, err)
	assert.Equal(t, record{"a": int64(1), "a:1": []byte{1}, "b": []any{map[string]any{"x": 1.5}, true, nil}, "c": "[1]"}, got)

	cells, err := decode[[]any]([]string{"a"}, tree(`[1]`))
	require.NoError(t, err)
	assert.Equal(t, []any{[]any{int64(1)}}, cells)
}

func TestDecodedValuesAreTheCallers(t *testing.T) {
	type result struct {
		A []byte
		B any
		C map[string][]int
	}
	d, err := New[result]([]string{"a", "b", "c"})
	require.NoError(t, err)
	row := value.Row{value.Blob(strconv.Itoa(1234)), value.Blob(strconv.Itoa(1234)), tree(`{"x":[1],"y":[2]}`)}
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			got, err := d.Decode(row)
			assert.NoError(t, err)
			assert.Equal(t, result{[]byte("1234"), []byte("1234"), map[string][]int{"x": {1}, "y": {2}}}, got)
			got.A[0], got.B.([]byte)[0], got.C["x"][0] = 0, 0, 0
		})
	}
	readers.Wait()
}

func BenchmarkDecode(b *testing.B) {
	d, err := New[Issue]([]string{"id", "name", "comments"})
	require.NoError(b, err)
	row := value.Row{value.Int(1), value.Text("a"), tree(`[{"id":1,"text":"a"},{"id":2,"text":"b"},{"id":3,"text":"c"}]`)}
	for b.Loop() {
		if _, err := d.Decode(row); err != nil {
			b.Fatal(err)
		}
	}
}
