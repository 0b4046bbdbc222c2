package operators

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
)

// probe is a span, and what it should be: a range [from, to) that has been read as far as a key.
type probe struct {
	span
	bucket, from, to, read string
	pushed                 []string
}

func (p *probe) Row(string, value.Row) bool { return false }
func (p *probe) Push(c graph.Change)        { p.pushed = append(p.pushed, c.Key) }

func TestRouterAgreesWithAskingEverySpan(t *testing.T) {
	anyKey := rapid.Map(rapid.IntRange(0, 30), func(i int) string { return fmt.Sprintf("%02d", i) })
	rapid.Check(t, func(t *rapid.T) {
		r := &router{graph: graph.New(nil), Selection: Selection{
			Bounds:   func(args value.Row) (string, string) { return args[0].Text(), args[1].Text() },
			Residual: func(row, args value.Row) bool { return row[0].Text() < args[1].Text() },
		}}
		var probes []*probe
		for range rapid.IntRange(30, 120).Draw(t, "steps") {
			at, call := anyKey.Draw(t, "key"), rapid.IntRange(0, 9).Draw(t, "call")
			if call < 4 || len(probes) == 0 {
				p := &probe{bucket: "aab"[call%3:][:1], from: at, to: rapid.OneOf(rapid.Just(key.End), anyKey).Draw(t, "to")}
				r.open(&p.span, p.bucket, value.Row{value.Text(p.from), value.Text(p.to)}, p)
				probes = append(probes, p)
				continue
			}
			i := rapid.IntRange(0, len(probes)-1).Draw(t, "span")
			switch p := probes[i]; {
			case call < 8:
				if _, _, more := p.next(); more && at > p.read && at >= p.from {
					r.offer(&p.span, at, value.Row{value.Text(at)})
					p.finish()
					p.read = min(at, p.to)
				}
			case call < 9:
				p.trim(at)
				p.read = min(p.read, at)
			default:
				r.close(&p.span)
				probes = slices.Delete(probes, i, i+1)
			}

			changed := anyKey.Draw(t, "changed")
			buf, borrowed := []byte(changed), true
			r.route(r.buckets.Get("a"), &graph.Change{Key: key.Borrow(buf), New: value.Row{value.Text(changed)}}, &borrowed)
			clear(buf)
			for _, p := range probes {
				var want []string
				if p.bucket == "a" && p.from <= changed && changed <= p.read && changed < p.to {
					want = []string{changed}
				}
				if !slices.Equal(want, p.pushed) {
					t.Fatalf("span [%q, %q) read to %q got %q for %q", p.from, p.to, p.read, p.pushed, changed)
				}
				p.pushed = nil
			}
			for _, p := range probes {
				checkTreap(t, r.buckets.Get(p.bucket), nil)
			}
		}
		for _, p := range probes {
			r.close(&p.span)
		}
		require.Zero(t, r.buckets.Len())
	})
}

// checkTreap returns the furthest frontier under s. A reach beyond that would give right answers, slowly.
func checkTreap(t *rapid.T, s, up *span) string {
	if s == nil {
		return ""
	}
	reach := max(s.frontier, checkTreap(t, s.left, s), checkTreap(t, s.right, s))
	if s.up != up || s.reach != reach || up != nil && s.priority > up.priority {
		t.Fatalf("span %+v under %+v should reach %q", s, up, reach)
	}
	return reach
}

func TestRouterStaysShallow(t *testing.T) {
	var depth func(*span) int
	depth = func(s *span) int {
		if s == nil {
			return 0
		}
		return 1 + max(depth(s.left), depth(s.right))
	}
	for name, from := range map[string]func(int) string{
		"equal bounds":     func(int) string { return "" },
		"ascending bounds": func(i int) string { return fmt.Sprintf("%05d", i) },
	} {
		r := &router{graph: graph.New(nil), Selection: Selection{Bounds: func(args value.Row) (string, string) { return args[0].Text(), key.End }}}
		for i := range 10_000 {
			r.open(&span{}, "", value.Row{value.Text(from(i))}, nil)
		}
		require.Less(t, depth(r.buckets.Get("")), 100, name) // about 30 is usual
	}
}
