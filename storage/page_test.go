package storage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/value"
)

// contents gives each row as "key=text".
func contents(pages ...*Page) (rows []string) {
	for _, p := range pages {
		for i := range p.Len() {
			rows = append(rows, p.Key(i)+"="+p.Row(i)[0].Text())
		}
	}
	return rows
}

// A long text is too large to pack, so the page goes back and forth between its forms.
func TestAPageAgreesWithASortedSliceAndItsStoreCountsIt(t *testing.T) {
	random, store := rand.New(rand.NewPCG(1, 1)), NewMovable(Memory{}, 0, mustNotFail(t))
	page, packed := &Page{}, 0
	store.Set("", page)
	var model []string
	for step := range 5000 {
		key, text := fmt.Sprintf("%03d", random.IntN(300)), strings.Repeat("x", random.IntN(30))
		if step%200 == 0 {
			text = strings.Repeat("y", 300)
		}
		i, found := page.Search(key)
		require.Equal(t, slices.ContainsFunc(model, func(row string) bool { return row[:3] == key }), found)
		switch row := (value.Row{value.Text(text)}); {
		case !found:
			page.Insert(i, key, row)
			model = slices.Insert(model, i, key+"="+text)
		case step%2 == 0:
			page.Replace(i, key, row)
			model[i] = key + "=" + text
		default:
			page.Remove(i)
			model = slices.Delete(model, i, i+1)
			page.Pack()
		}
		if page.Full() {
			upper := page.Split(min(i, page.Len()-1))
			require.Equal(t, model, contents(page, upper))
			page.Truncate(page.Len() / 2)
			model = model[:page.Len()]
		}
		if page.data != nil {
			packed++
		}
		require.True(t, slices.Equal(model, contents(page)), "step %d", step)
		counted := store.Usage().Memory
		page.measure()
		require.EqualValues(t, keyBytes+page.Size(), counted)
	}
	require.InDelta(t, 2500, packed, 2000)
	store.Del("")
	require.Zero(t, store.Usage())
}

func TestAPackedRowTakesAFractionOfALooseOne(t *testing.T) {
	page := &Page{}
	for i := range looseRows {
		page.Insert(i, fmt.Sprintf("%04d", i), value.Row{value.Int(int64(i)), value.Int(1000), value.Text("open")})
	}
	loose := page.Size()
	page.Pack()
	require.Less(t, page.Size(), loose/3)
}
