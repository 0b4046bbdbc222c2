package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/value"
)

const clean = `{"exec":"CREATE TABLE t(\n\"id\" INTEGER PRIMARY KEY, v)"}
{"watch":"all","query":"SELECT * FROM t WHERE v > ?","args":[8.0,null]}
{"phase":"run"}
{"tx":[{"insert":"t","row":{"id":-9223372036854775808,"v":{"$blob":"00ff"}}},{"update":"t","row":{"id":1,"v":-9e999}}]}
{"tx":[{"delete":"t","key":{"id":9223372036854775807}},{"insert":"t","row":{}}]}
{"tx":[]}
{"print":"all"}
{"unwatch":"all"}
`

// rewrite returns what the decoder reads as an Encoder writes it, with a line for each error.
func rewrite(t require.TestingT, d *Decoder) string {
	var out strings.Builder
	for e := NewEncoder(&out); ; {
		step, err := d.Next()
		switch {
		case errors.Is(err, io.EOF):
			return out.String()
		case err != nil:
			require.ErrorContains(t, err, fmt.Sprintf("line %d: ", step.Line))
			fmt.Fprintf(&out, "# %v\n", err)
		default:
			require.NoError(t, e.Encode(step))
		}
	}
}

func rewriteText(t require.TestingT, text string) string {
	return rewrite(t, NewDecoder(strings.NewReader(text)))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"clean":              clean,
		"byte order mark":    "\ufeff" + clean,
		"CRLF":               strings.ReplaceAll(clean, "\n", "\r\n"),
		"no final newline":   strings.TrimSpace(clean),
		"blanks and remarks": "\ufeff# a\n" + strings.ReplaceAll(clean, "\n", " \n\n\t// b\n-- c\n  "),
		"spaces":             strings.ReplaceAll(clean, `":`, `" : `),
	} {
		assert.Equal(t, clean, rewriteText(t, text), name)
	}
	for _, wide := range []string{"\xff\xfe{\x00\n\x00{\x00", "\xfe\xff\x00{", "{\x00}\x00"} {
		assert.Equal(t, "# line 1: "+ErrNotUTF8.Error()+"\n", rewriteText(t, wide))
	}
}

func TestChanges(t *testing.T) {
	d := NewDecoder(strings.NewReader(`
		{"tx": [{"row": {"a": true, "\u0062": {"x": [1, 2.50]}, "c": 1E2}, "insert": "t"}]}
		{"tx": [{"update": "t", "row": {"a": false, "b": "\ud83d\ude00", "c": {"$blob": ""}}}]}`))
	first, err := d.Next()
	require.NoError(t, err)
	second, err := d.Next()
	require.NoError(t, err)

	insert, update := first.Changes[0], second.Changes[0]
	assert.Equal(t, []int{2, 3}, []int{first.Line, second.Line})
	assert.Equal(t, []mutation.Op{mutation.Insert, mutation.Update}, []mutation.Op{insert.Op, update.Op})
	assert.Equal(t, &mutation.Target{Table: "t", Columns: []string{"a", "b", "c"}}, insert.Target)
	assert.Same(t, insert.Target, update.Target)
	assert.Equal(t, `[1 '{"x":[1,2.50]}' 100.0] [0 '😀' x'']`, fmt.Sprint(insert.Values, update.Values))
	assert.Equal(t, 3, cap(insert.Values))
}

func TestBadLines(t *testing.T) {
	row := func(text string) string { return `{"tx":[{"insert":"t","row":` + text + `}]}` }
	for line, cause := range map[string]string{
		`SELECT 1`:                         `malformed JSON at byte 1`,
		`{"print":"a"`:                     `the line ends in the middle`,
		`{"print":"a",}`:                   `malformed JSON`,
		"{\"print\":\"\xe9\"}":             `invalid UTF-8`,
		`{"print":"a"} {"print":"b"}`:      `more follows the step`,
		`[]`:                               `a step must be a JSON object`,
		`{}`:                               `a step needs one of the keys exec, tx, watch, unwatch, print, phase`,
		`{"prnt":"a"}`:                     `unknown key "prnt"`,
		`{"print":1}`:                      `"print" must be a string`,
		`{"print":"a","print":"b"}`:        `key "print" is given twice`,
		`{"print":"a","exec":"b"}`:         `keys "print" and "exec" cannot go together`,
		`{"print":"a","args":[]}`:          `go with "watch", not "print"`,
		`{"watch":"a"}`:                    `"watch" needs a "query"`,
		`{"args":1}`:                       `"args" must be a JSON array`,
		`{"tx":{}}`:                        `"tx" must be a JSON array`,
		`{"tx":[{"row":{}}]}`:              `change 1: a change needs one of the keys insert, update, delete`,
		`{"tx":[{"insert":"t"}]}`:          `"insert" needs a "row"`,
		`{"tx":[{"delete":"t","row":{}}]}`: `"delete" needs a "key"`,
		row(`{},"key":{}`):                 `"insert" needs a "row", and nothing else`,
		row(`{},"update":"t"`):             `cannot go together`,
		row(`[1]`):                         `must be a JSON object`,
		row(`{"a":1,"A":2}`):               `column "A" is given twice`,
		row(`{"a":9223372036854775808}`):   `column "a": the integer 9223372036854775808 does not fit`,
		row(`{"a":{"$blob":"0"}}`):         `column "a": a blob is`,
		row(`{"a":{"$blob":"00","b":""}}`): `column "a": a blob is`,
		row(`{"a":NaN}`):                   `malformed JSON`,

		row(`{"a":` + strings.Repeat("[", 20_000)): `exceeded max depth`,
	} {
		failure, rest, _ := strings.Cut(rewriteText(t, "\n"+line+"\n"+clean), "\n")
		assert.Contains(t, failure, "line 2: ")
		assert.Contains(t, failure, cause)
		assert.Equal(t, clean, rest)
	}
}

func TestLongLines(t *testing.T) {
	const limit = 600_000
	line := func(n int) string { return `{"exec":"` + strings.Repeat("x", n-11) + "\"}\n" }
	d := NewDecoder(strings.NewReader(line(limit) + line(limit+1) + line(3*limit) + "x\n" + line(12) + strings.TrimSpace(line(3*limit))))
	d.maxLine = limit
	tooLong := func(n int) string { return fmt.Sprintf("# line %d: %v\n", n, ErrLineTooLong) }
	rest, ok := strings.CutPrefix(rewrite(t, d), line(limit))
	require.True(t, ok)
	assert.Regexp(t, "^"+tooLong(2)+tooLong(3)+"# line 4: .*\n"+`\{"exec":"x"\}`+"\n"+tooLong(6)+"$", rest)
}

func TestFailedReadEndsTheStream(t *testing.T) {
	input := io.MultiReader(strings.NewReader(clean+`{"print":"a"}`), iotest.ErrReader(io.ErrClosedPipe))
	assert.Equal(t, clean+"# line 9: io: read/write on closed pipe\n", rewrite(t, NewDecoder(input)))
}

func TestValuesSurvive(t *testing.T) {
	cell := rapid.OneOf(
		rapid.Just(value.Null), rapid.Map(rapid.Int64(), value.Int), rapid.Map(rapid.Float64(), value.Real),
		rapid.Map(rapid.String(), value.Text),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) value.Value { return value.Blob(string(b)) }),
	)
	rapid.Check(t, func(t *rapid.T) {
		want := Step{Kind: Watch, Name: rapid.String().Draw(t, "name"), Args: rapid.SliceOf(cell).Draw(t, "args")}
		var buf bytes.Buffer
		require.NoError(t, NewEncoder(&buf).Encode(want))
		got, err := NewDecoder(&buf).Next()
		require.NoError(t, err)
		require.Equal(t, want.Name, got.Name)
		require.True(t, value.SameRow(want.Args, got.Args), "%v became %v", want.Args, got.Args)
	})
}

func TestUnwritableSteps(t *testing.T) {
	var buf bytes.Buffer
	e := NewEncoder(&buf)
	assert.ErrorIs(t, e.Encode(Step{Kind: Watch, Args: value.Row{value.Text("\xff")}}), ErrUnwritable)
	assert.ErrorIs(t, e.Encode(Step{Kind: Tx, Changes: []mutation.Change{{Op: mutation.Clear}}}), ErrUnwritable)
	assert.Zero(t, buf.Len())
}

// FuzzDecoder checks that any input ends, and that the steps read from it survive being written.
func FuzzDecoder(f *testing.F) {
	for line := range strings.Lines(clean) {
		f.Add(line)
	}
	f.Add("\ufeff# a\r\n" + `{"tx":[{"row":{"\u0061":[1, {"b":true}]},"insert":"t"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		for line := range strings.Lines(rewriteText(t, text)) {
			if line[0] != '#' {
				require.Equal(t, line, rewriteText(t, line))
			}
		}
	})
}

func BenchmarkDecoder(b *testing.B) {
	line := `{"tx":[{"update":"issue","row":{"id":123456,"project":12,"title":"A title of some length","open":1,"score":0.25}}]}` + "\n"
	text := strings.Repeat(line, 10_000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		d := NewDecoder(strings.NewReader(text))
		for range 10_000 {
			if _, err := d.Next(); err != nil {
				b.Fatal(err)
			}
		}
	}
}
