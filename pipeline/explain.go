package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/value"
)

// Explanation says how a view is kept up.
type Explanation struct {
	Rerun  bool      // SQLite runs the query again after a change
	Reason string    // why it is rerun
	Root   *Operator // nil if it is rerun
	Advice []string  // CREATE INDEX statements that would help
	// Pushes counts the transactions that reached the operators, and PushTime is the mean time of a
	// sample of them. Like the operators' counts, they cover every view that shares those.
	Pushes   int64
	PushTime time.Duration
}

// Operator is one operator of a view.
type Operator struct {
	Name, Detail string
	Inputs       []*Operator
	Partitions   int   // open now
	Held         int   // rows, groups and keys in its scratch storage
	Read         int64 // rows read from a table
	Changes      int64 // changes taken in
}

// Explain plans a query without running it.
func (p *Pipeline) Explain(ctx context.Context, q *Query, args value.Row) (Explanation, error) {
	s, err := p.newShape(ctx, q, slices.Concat(args, q.lifted), p.conn)
	if err != nil {
		return Explanation{}, err
	}
	defer s.teardown()
	return s.explain(), nil
}

// ShapeID is equal for results that share operators.
type ShapeID struct{ shape *shape }

// Shape identifies the result's operators.
func (r *Result) Shape() ShapeID { return ShapeID{r.shape} }

// Explain describes the result's operators.
func (r *Result) Explain() Explanation { return r.shape.explain() }

func (s *shape) explain() Explanation {
	e := Explanation{Root: explainNode(s.root.Node()), Advice: slices.Clone(s.advice), Pushes: s.pushes}
	if s.pushes > 0 {
		e.PushTime = s.pushTime / time.Duration((s.pushes+timedEvery-1)/timedEvery)
	}
	return e
}

func explainNode(n *graph.Node) *Operator {
	return &Operator{n.Name, n.Detail, mapped(n.Inputs, explainNode), n.Partitions, n.Held, n.Read, n.Changes}
}

// Mode returns "incremental" or "rerun".
func (e Explanation) Mode() string {
	if e.Rerun {
		return "rerun"
	}
	return "incremental"
}

// TotalHeld returns the rows, groups and keys that the operator and its inputs hold.
func (o *Operator) TotalHeld() (held int) {
	if o == nil {
		return 0
	}
	for _, input := range o.Inputs {
		held += input.TotalHeld()
	}
	return held + o.Held
}

// printable escapes control characters, since names and constants are the user's text.
func printable(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// String returns the mode, the operators as a tree, and the advice.
func (e Explanation) String() string {
	var out strings.Builder
	if out.WriteString("mode: " + e.Mode()); e.Rerun {
		out.WriteString(", because " + printable(e.Reason))
	}
	out.WriteString("\n")
	var draw func(o *Operator, first, rest string)
	draw = func(o *Operator, first, rest string) {
		out.WriteString(first + strings.TrimSpace(o.Name+" "+printable(o.Detail)) + "\n")
		for i, input := range o.Inputs {
			if i < len(o.Inputs)-1 {
				draw(input, rest+"├─ ", rest+"│  ")
			} else {
				draw(input, rest+"└─ ", rest+"   ")
			}
		}
	}
	if e.Root != nil {
		draw(e.Root, "", "")
	}
	for _, advice := range e.Advice {
		out.WriteString("would help: " + printable(advice) + ";\n")
	}
	return out.String()
}

// Mermaid returns the same as a Mermaid flowchart.
func (e Explanation) Mermaid() string {
	var (
		out   strings.Builder
		count int
	)
	box := func(text string) int {
		count++
		fmt.Fprintf(&out, "    n%d[\"", count)
		for _, r := range printable(text) {
			if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" ,.=?()'_", r) {
				out.WriteRune(r)
			} else {
				fmt.Fprintf(&out, "#%d;", r)
			}
		}
		out.WriteString("\"]\n")
		return count
	}
	var draw func(*Operator, int)
	draw = func(o *Operator, to int) {
		id := box(strings.TrimSpace(o.Name + " " + o.Detail))
		fmt.Fprintf(&out, "    n%d --> n%d\n", id, to)
		for _, input := range o.Inputs {
			draw(input, id)
		}
	}
	out.WriteString("flowchart BT\n")
	if view := box(strings.TrimSuffix(e.Mode()+" view, because "+e.Reason, ", because ")); e.Root != nil {
		draw(e.Root, view)
	}
	for _, advice := range e.Advice {
		box("would help " + advice)
	}
	return out.String()
}
