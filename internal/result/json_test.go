package result

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

func TestNamesAgreeWithSQLite(t *testing.T) {
	conn, err := sqlite.Open(":memory:")
	require.NoError(t, err)
	defer conn.Close()
	name := rapid.SampledFrom([]string{"a", "A", "a:1", "A:2", "a:", "a1", "1", ":1", "", "é", "É", "a:1:1"})
	rapid.Check(t, func(t *rapid.T) {
		columns := rapid.SliceOfN(name, 1, 5).Draw(t, "columns") // with more, SQLite's names are random
		var list []string
		for _, column := range columns {
			list = append(list, "1 AS "+sqlite.Quote(column))
		}
		require.NoError(t, conn.Script("DROP VIEW IF EXISTS v; CREATE VIEW v AS SELECT "+strings.Join(list, ", ")))
		stmt, err := conn.Prepare("SELECT * FROM v")
		require.NoError(t, err)
		defer stmt.Close()
		require.Equal(t, stmt.Columns(), Names(columns))
	})
}

func TestNamesStayDistinct(t *testing.T) {
	assert.Equal(t, []string{"a", "a:1", "a:2", "a:3", "a:4", "a:5", "a:6"}, Names(strings.Fields("a a a a a a a")))
	assert.Equal(t, []string{"\ufffd", "\ufffd:1"}, Names([]string{"\xff", "\xfe"}))
}

func TestValues(t *testing.T) {
	for want, v := range map[string]value.Value{
		`null`:                             value.Null,
		`-9223372036854775808`:             value.Int(math.MinInt64),
		`8.0`:                              value.Real(8),
		`-9e999`:                           value.Real(math.Inf(-1)),
		`{"$blob":"00ff"}`:                 value.Blob("\x00\xff"),
		`"[1]"`:                            value.Text("[1]"),
		`"é€\n\u001b\u007f\u009b\u2028\""`: value.Text("é€\n\x1b\x7f\u009b\u2028\""),
		"\"a\ufffd\"":                      value.Text("a\x9b"),
		`{"a":[1.50,true],"a":"\u009b"}`:   value.JSON("{\"a\": [1.50,\n true], \"a\": \"\u009b\"}"),
		`"[1,"`:                            value.JSON("[1,"),
	} {
		assert.Equal(t, "x"+want, string(AppendValue([]byte("x"), v)))
	}
}

func TestRows(t *testing.T) {
	var rows seq.Tree[value.Row]
	assert.Equal(t, `[]`, string(AppendRows(nil, nil, &rows)))
	rows.Set("b", value.Row{value.Int(2), value.Null})
	rows.Set("a", value.Row{value.Int(1), value.Text("x")})
	assert.Equal(t, `[{"z":1,"a":"x"},{"z":2,"a":null}]`, string(AppendRows(nil, []string{"z", "a"}, &rows)))
}

func TestAnyBytesGiveHarmlessJSON(t *testing.T) {
	piece := rapid.SampledFrom([]string{
		"a", `"`, `\`, "\n", "\x00", "\x1b", "\x7f", "\xc2", "\x9b", "\x85", "\xe2\x80", "\xa8", "\xed\xa0\x80", "é", `\ud800`, `\u009b`,
	})
	rapid.Check(t, func(t *rapid.T) {
		s := strings.Join(rapid.SliceOf(piece).Draw(t, "text"), "")
		for _, v := range []value.Value{value.Text(s), value.JSON(s), value.JSON(`["` + s + `"]`)} {
			out := AppendRow(nil, []string{s}, value.Row{v})
			require.True(t, json.Valid(out) && utf8.Valid(out), "%q", out)
			require.NotContains(t, string(out), "\u2028")
			require.False(t, strings.ContainsFunc(string(out), unicode.IsControl), "%q", out)
			require.Equal(t, string(AppendValue(nil, v)), string(AppendValue(nil, Parsed(v))))
		}
		var back string
		require.NoError(t, json.Unmarshal(AppendString(nil, s), &back))
		require.Equal(t, Readable(s), back)
	})
}

func TestParseJSON(t *testing.T) {
	const text = `[1,1.5,"a",null,true,1.50,-0,1e2,18446744073709551615,9.0e+999,{"a":{"b":1},"a":{"c":[]}},[{}]]`
	v, err := ParseJSON(" " + text + "\n")
	require.NoError(t, err)
	assert.Equal(t, text, string(AppendValue(nil, v)))
	var kinds []value.Kind
	for _, element := range v.Elements().All() {
		kinds = append(kinds, element.Kind())
	}
	assert.Equal(t, []value.Kind{
		value.KindInt, value.KindReal, value.KindText, value.KindNull, value.KindJSON, value.KindJSON,
		value.KindJSON, value.KindJSON, value.KindJSON, value.KindJSON, value.KindObject, value.KindArray,
	}, kinds)

	for _, bad := range []string{"", "[", "[1,]", "{1:2}", `{"a"}`, "1 2", "[}", "nul", "{} x"} {
		_, err := ParseJSON(bad)
		assert.ErrorIs(t, err, ErrSyntax, bad)
	}
	_, err = ParseJSON(strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth))
	assert.NoError(t, err)
	_, err = ParseJSON(strings.Repeat("[", MaxDepth+1))
	assert.ErrorIs(t, err, ErrTooDeep)
}

func TestParseJSONKeepsBytesThatAreNotUTF8(t *testing.T) {
	v, err := ParseJSON("{\"\xfe\":\"\xffé\\n\\ud83d\\ude00\xc2\"}")
	require.NoError(t, err)
	names, members := v.Members()
	assert.Equal(t, []string{"\xfe"}, names.List)
	assert.Equal(t, "\xffé\n😀\xc2", members[0].Text())
}

func TestWritingPlainRowsDoesNotAllocate(t *testing.T) {
	buf, names := make([]byte, 0, 256), []string{"a", "b", "c", "d"}
	row := value.Row{value.Int(1), value.Real(0.5), value.Text("x"), value.Null}
	assert.Zero(t, testing.AllocsPerRun(10, func() { AppendRow(buf, names, row) }))
}
