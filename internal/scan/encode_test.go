package scan

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

type cents int

var errNegative = errors.New("negative")

func (c *cents) Value() (driver.Value, error) {
	if *c < 0 {
		return nil, errNegative
	}
	return float64(*c) / 100, nil
}

type order struct {
	ID int
	*Audit
	Name    string  `db:"title" json:"name"`
	Note    *string `json:"remark"`
	Price   cents
	TagIDs  [2]byte
	Skipped int `db:"-"`
}

func encoded(t *testing.T, row any) string {
	target, values, err := Encode("t", row)
	require.NoError(t, err)
	return fmt.Sprint(target.Columns, values)
}

func TestEncode(t *testing.T) {
	o := order{ID: 1, Name: "a", Price: 150, TagIDs: [2]byte{1, 2}}
	assert.Equal(t, `[id title remark price tag_ids] [1 'a' NULL 1.5 x'0102']`, encoded(t, o))
	o.Audit = &Audit{ID: 9, CreatedAt: time.Unix(0, 0).UTC()}
	assert.Equal(t, `[id created_at title remark price tag_ids] [1 '1970-01-01 00:00:00+00:00' 'a' NULL 1.5 x'0102']`, encoded(t, &o))
	assert.Equal(t, `[a b c] [1 NULL 0.5]`, encoded(t, map[string]any{"b": nil, "a": true, "c": cents(50)}))
	assert.Equal(t, `[a] [2]`, encoded(t, map[string]uint8{"a": 2}))
}

func TestEncodeErrors(t *testing.T) {
	for _, row := range []any{nil, (*order)(nil), 1, map[int]any{}, time.Now(), struct{}{}} {
		_, _, err := Encode("t", row)
		assert.ErrorIs(t, err, ErrUnsupportedType)
	}
	for cell, want := range map[any]error{cents(-1): errNegative, uint64(math.MaxUint64): ErrConversion, 1i: ErrConversion} {
		_, _, err := Encode("t", map[string]any{"c": cell})
		assert.ErrorIs(t, err, want)
		assert.ErrorContains(t, err, `column "c"`)
	}
	_, _, err := Encode("t", struct{ UserID, User_ID int }{})
	assert.ErrorIs(t, err, ErrAmbiguous)
}

func TestSnakeCase(t *testing.T) {
	for name, want := range map[string]string{
		"ID": "id", "UserID": "user_id", "HTTPStatus": "http_status", "URLs": "urls", "Line2": "line2",
		"SHA256Sum": "sha256_sum", "Due_At": "due_at", "APIUsage": "api_usage",
	} {
		assert.Equal(t, want, snakeCase(name))
	}
}

func TestTargetsAreSharedAndBounded(t *testing.T) {
	for i := range maxCached + 10 {
		intern(strconv.Itoa(i), nil)
		require.LessOrEqual(t, len(targets.entries), maxCached)
	}
	a, _, _ := Encode("t", struct{ A, B int }{})
	b, _, _ := Encode("t", map[string]any{"b": 1, "a": 2})
	c, _, _ := Encode("u", struct{ A, B int }{})
	assert.Same(t, a, b)
	assert.NotSame(t, a, c)
}

func TestDecodeUndoesEncode(t *testing.T) {
	type record struct {
		UserID int64
		Small  *int8
		Count  uint32
		Ratio  float32
		Open   bool
		Text   *string `db:"body"`
		Hash   [4]byte
		Maybe  sql.Null[string]
	}
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[record]().Draw(t, "record")
		if !want.Maybe.Valid {
			want.Maybe.V = ""
		}
		target, row, err := Encode("t", want)
		require.NoError(t, err)
		d, err := New[record](target.Columns)
		require.NoError(t, err)
		got, err := d.Decode(row)
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func BenchmarkEncode(b *testing.B) {
	row := &struct {
		ID    int64
		Title string
		Open  bool
	}{1000, "a", true}
	for b.Loop() {
		if _, _, err := Encode("issue", row); err != nil {
			b.Fatal(err)
		}
	}
}
