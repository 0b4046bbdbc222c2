package result

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

var columns = []string{"id", "v"}

func object(names []string, members value.Row) value.Value {
	v, cells := value.NewObject(&value.Names{List: names})
	copy(cells, members)
	return v
}

func comments(items ...item) value.Value {
	var list seq.Tree[value.Value]
	for k, r := range resultOf(items...).All() {
		list.Set(k, object(columns, r))
	}
	return value.Array(&list)
}

func TestPatchOfACell(t *testing.T) {
	text := value.JSON
	for name, c := range map[string]struct {
		from, to any
		want     string
	}{
		"a number":      {1, 2.0, `[{"op":"replace","path":"/0/v","value":2.0}]`},
		"a blob":        {[]byte{1}, []byte{2}, `[{"op":"replace","path":"/0/v","value":{"$blob":"02"}}]`},
		"plain text":    {"[1]", "[1,2]", `[{"op":"replace","path":"/0/v","value":"[1,2]"}]`},
		"a new comment": {comments(item{2, 1, "a"}), comments(item{1, 2, "b"}, item{2, 1, "a"}), `[{"op":"add","path":"/0/v/0","value":{"id":2,"v":"b"}}]`},
		"a moved comment": {
			comments(item{1, 1, "a"}, item{2, 2, "b"}), comments(item{3, 1, "z"}, item{2, 2, "b"}),
			`[{"op":"move","from":"/0/v/0","path":"/0/v/1"},{"op":"replace","path":"/0/v/1/v","value":"z"}]`,
		},
		"an element of text": {text(`[1,2,3]`), text(`[1,5,3]`), `[{"op":"replace","path":"/0/v/1","value":5}]`},
		"objects in text": {
			text(`[{"id":5,"t":["a"]},{"id":6,"t":[]}]`), text(`[{"id":6,"t":["b"]}]`),
			`[{"op":"remove","path":"/0/v/0"},{"op":"add","path":"/0/v/0/t/0","value":"b"}]`,
		},
		"members": {
			text(`{"a/~":1,"":2}`), text(`{"a/~":2,"\"\n":3}`),
			`[{"op":"replace","path":"/0/v/a~1~0","value":2},{"op":"remove","path":"/0/v/"},{"op":"add","path":"/0/v/\"\n","value":3}]`,
		},
		"a repeated member":     {text(`{"a":1,"a":2}`), text(`{"a":1}`), `[{"op":"replace","path":"/0/v/a","value":1}]`},
		"a hidden member":       {text(`{"a":1,"a":2}`), text(`{"a":3,"a":2}`), ``},
		"the order of members":  {text(`{"a":1,"b":2}`), text(`{"b":2,"a":1}`), ``},
		"a tree and its text":   {comments(item{1, 1, "a"}), text(`[{"id":1,"v":"a"}]`), ``},
		"a blob and its object": {[]byte{1}, text(`{"$blob":"01"}`), ``},
		"a number's spelling":   {text(`[1.50,-0]`), text(`[15e-1,0]`), ``},
		"bytes that read alike": {"\xff", "\xfe", ``},
	} {
		from, to := resultOf(item{0, 1, c.from}), resultOf(item{0, 1, c.to})
		assert.Equal(t, "x"+c.want, string(AppendPatch([]byte("x"), columns, from, to)), name)
		checkPatch(t, from, to)
	}
}

func TestPatchOfRowsWithOtherIdentities(t *testing.T) {
	from := resultOf(item{1, 1, "a"}, item{2, 2, "b"}, item{3, 3, "c"})
	replaceFirst := func(place int, r value.Row) string {
		to := from.Freeze()
		to.Delete(keyOf(1, 1))
		to.Set(keyOf(place, 9), r)
		return string(AppendPatch(nil, columns, from, &to))
	}
	assert.Empty(t, replaceFirst(1, row(1, "a")))
	assert.Equal(t, `[{"op":"move","from":"/0","path":"/2"}]`, replaceFirst(4, row(1, "a")))
	assert.Equal(t, `[{"op":"replace","path":"/0/v","value":"z"}]`, replaceFirst(1, row(1, "z")))
	assert.Equal(t, `[{"op":"replace","path":"/0","value":{"id":9,"v":"z"}}]`, replaceFirst(1, row(9, "z")))
	assert.Equal(t, `[{"op":"remove","path":"/0"},{"op":"add","path":"/2","value":{"id":9,"v":"z"}}]`, replaceFirst(4, row(9, "z")))
}

func TestPatchTellsAnIntegerFromAReal(t *testing.T) {
	patch := AppendPatch(nil, columns, resultOf(item{0, 1, 1}), resultOf(item{0, 1, 1.0}))
	assert.Equal(t, `[{"op":"replace","path":"/0/v","value":1.0}]`, string(patch))
}

func TestPatchOfDeepText(t *testing.T) {
	for _, depth := range []int{maxPatchDepth + 1, MaxDepth + 1} {
		deep := func(core string) *result {
			return resultOf(item{0, 1, value.JSON(strings.Repeat("[", depth) + core + strings.Repeat("]", depth))})
		}
		assert.Len(t, checkPatch(t, deep("1"), deep("2")), 1)
		assert.Empty(t, checkPatch(t, deep("1"), deep(" 1")))
	}
}

type operation struct {
	Op, From, Path string
	Value          any
}

// checkPatch applies the patch as a client would. It must be absent if, and only if, nothing changed.
func checkPatch(t require.TestingT, from, to *result) (patch []operation) {
	var got, want any
	require.NoError(t, json.Unmarshal(AppendRows(nil, columns, from), &got))
	require.NoError(t, json.Unmarshal(AppendRows(nil, columns, to), &want))
	text := AppendPatch(nil, columns, from, to)
	if text == nil {
		require.Equal(t, want, got)
		return nil
	}
	require.NotEqual(t, want, got, "%s changes nothing", text)
	require.NoError(t, json.Unmarshal(text, &patch))
	for _, o := range patch {
		if o.Op == "move" {
			got, o.Value = apply(t, got, strings.Split(o.From, "/")[1:], "remove", nil)
			o.Op = "add"
		}
		got, _ = apply(t, got, strings.Split(o.Path, "/")[1:], o.Op, o.Value)
	}
	require.Equal(t, want, got, "%s", text)
	return patch
}

var pointerUnescapes = strings.NewReplacer("~1", "/", "~0", "~")

// apply returns the node after one operation, and what stood at the path.
func apply(t require.TestingT, node any, path []string, op string, v any) (after, was any) {
	if len(path) == 0 {
		return v, node
	}
	if list, ok := node.([]any); ok {
		i, err := strconv.Atoi(path[0])
		require.NoError(t, err)
		switch {
		case len(path) == 1 && op == "add":
			return slices.Insert(list, i, v), nil
		case len(path) == 1 && op == "remove":
			was = list[i]
			return slices.Delete(list, i, i+1), was
		}
		list[i], was = apply(t, list[i], path[1:], op, v)
		return list, was
	}
	members, name := node.(map[string]any), pointerUnescapes.Replace(path[0])
	_, present := members[name]
	require.Equal(t, len(path) > 1 || op != "add", present)
	if members[name], was = apply(t, members[name], path[1:], op, v); len(path) == 1 && op == "remove" {
		delete(members, name)
	}
	return members, was
}

// values makes and edits nested values from few parts, so that many are equal.
type values struct{ *rand.Rand }

func (g values) fresh(depth int) value.Value {
	switch g.IntN(2 + min(depth, 1)*3) {
	case 0:
		return value.Int(g.Int64N(2))
	case 1:
		leaves := row(nil, "a", "\xff", "\xfe", 0.5, []byte{1}, value.JSON("0.50"), value.JSON("true"), value.JSON(`"a"`))
		return leaves[g.IntN(len(leaves))]
	case 2:
		var names []string
		var members value.Row
		for range g.IntN(4) {
			names = append(names, []string{"a", "b", "~/", "", "\xff", "\xfe", "0"}[g.IntN(7)])
			members = append(members, g.fresh(depth-1))
		}
		return object(names, members)
	}
	return value.Array(filled(g.Rand, g.IntN(6), func(int) value.Value { return g.fresh(depth - 1) }))
}

func (g values) edit(v value.Value) value.Value {
	switch kind := v.Kind(); {
	case g.IntN(10) == 0:
	case g.IntN(10) == 0:
		return value.JSON(string(AppendValue(nil, v)))
	case kind == value.KindJSON && Parsed(v).Kind() == value.KindObject:
		return value.JSON(string(AppendValue(nil, g.edit(Parsed(v)))))
	case Parsed(v).Kind() == value.KindArray:
		list := Parsed(v)
		list = value.Array(churn(g.Rand, list.Elements(), 1+g.IntN(3), func(int) value.Value { return g.fresh(1) }, g.edit))
		if kind == value.KindJSON {
			return value.JSON(string(AppendValue(nil, list)))
		}
		return list
	case kind == value.KindObject:
		if names, members := v.Members(); len(members) > 0 {
			members, at := slices.Clone(members), g.IntN(len(members))
			members[at] = g.edit(members[at])
			return object(names.List, members)
		}
	}
	return g.fresh(1)
}

func TestPatchesApply(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := values{random(t)}
		depth := g.IntN(4)
		fresh := func(int) value.Row { return row(0, g.fresh(depth)) }
		from := filled(g.Rand, g.IntN(10), fresh)
		for range 10 {
			to := churn(g.Rand, from, g.IntN(6), fresh, func(r value.Row) value.Row { return row(0, g.edit(r[1])) })
			checkPatch(t, from, to)

			// The same content under other keys, as text.
			var twin result
			for _, r := range to.All() {
				twin.Set(keyOf(twin.Len(), g.IntN(1<<30)), row(0, value.JSON(string(AppendValue(nil, r[1])))))
			}
			require.Empty(t, checkPatch(t, to, &twin))
			from = to
		}
	})
}

func TestPatchIsNoLongerThanTheChanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		versions := flatHistory(random(t))
		for i, to := range versions[1:] {
			operations := 0
			for _, c := range Changes(versions[i], to) {
				if operations++; c.Kind == Moved && !value.SameRow(c.Old, c.New) {
					operations++
				}
			}
			require.LessOrEqual(t, len(checkPatch(t, versions[i], to)), operations)
		}
	})
}

func BenchmarkOneMove(b *testing.B) {
	var from result
	for i := range 50 {
		from.Set(keyOf(i, i), row(i, "a"))
	}
	to := from.Freeze()
	to.Delete(keyOf(20, 20))
	to.Set(keyOf(-1, 20), row(20, "b"))
	b.Run("Changes", func(b *testing.B) {
		for b.Loop() {
			Changes(&from, &to)
		}
	})
	b.Run("AppendPatch", func(b *testing.B) {
		var buf []byte
		for b.Loop() {
			buf = AppendPatch(buf[:0], columns, &from, &to)
		}
	})
}
