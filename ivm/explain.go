package ivm

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/freshet-db/freshet/pipeline"
)

// Explanation says how a view is kept up. Its String and Mermaid methods draw it.
type Explanation struct {
	Rerun  bool      // SQLite runs the query again after a change
	Reason string    // why it is rerun, or why SQLite stands in for its operators for now
	Root   *Operator // gives the result; nil if the view is rerun, has failed, is being rebuilt or is closed
	Advice []string  // CREATE INDEX statements that would help
	// Estimate is what the planner expected of one view. It is nil if there are no operators, or if the
	// plan needed no look at the tables. [DB.Explain] always looks.
	Estimate *Estimate
	// Pushes counts the transactions that reached the operators. Like the operators' own counts, it
	// covers every view that shares them.
	Pushes   int64
	PushTime time.Duration // their mean time: of one in 64, or of all once the database has an inspector or metrics
}

// Estimate is what a view is expected to take, going by samples of its tables.
type Estimate struct {
	Read   int64 // rows of tables, for its first result
	Held   int64 // rows, groups and keys in its operators
	Memory int64 // bytes that those take
}

// Operator is one step in keeping a view up.
type Operator struct {
	Name       string      // its kind, such as "Source" or "Join"
	Detail     string      // what it works on, for people to read
	Inputs     []*Operator // whose rows it takes
	Partitions int         // open now: one for each set of arguments that it serves
	Held       int         // rows, groups and keys in its scratch storage
	Read       int64       // rows read from a table
	Changes    int64       // changes taken in
	Memory     int64       // bytes of its state that are in memory
	Disk       int64       // bytes of its state that are on disk
}

func explanationOf(e pipeline.Explanation) Explanation {
	return Explanation{e.Rerun, e.Reason, operatorOf(e.Root), e.Advice, (*Estimate)(e.Estimate), e.Pushes, e.PushTime}
}

func operatorOf(o *pipeline.Operator) *Operator {
	if o == nil {
		return nil
	}
	inputs := make([]*Operator, len(o.Inputs))
	for i, input := range o.Inputs {
		inputs[i] = operatorOf(input)
	}
	return &Operator{o.Name, o.Detail, inputs, o.Partitions, o.Held, o.Read, o.Changes, o.Memory, o.Disk}
}

// Mode returns "incremental" or "rerun".
func (e Explanation) Mode() string { return pipeline.Explanation{Rerun: e.Rerun}.Mode() }

// TotalHeld returns the rows, groups and keys that the operator and its inputs hold.
func (o *Operator) TotalHeld() int { return o.Total().Held }

// Total returns an operator whose counts are the sums of those of o and all below it.
func (o *Operator) Total() (total Operator) {
	if o == nil {
		return total
	}
	total = Operator{Partitions: o.Partitions, Held: o.Held, Read: o.Read, Changes: o.Changes, Memory: o.Memory, Disk: o.Disk}
	for _, input := range o.Inputs {
		below := input.Total()
		total.Partitions += below.Partitions
		total.Held += below.Held
		total.Read += below.Read
		total.Changes += below.Changes
		total.Memory += below.Memory
		total.Disk += below.Disk
	}
	return total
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

// figures returns a line for the estimate, and one for the real counts of operators that are running.
func (e Explanation) figures() (lines []string) {
	describe := func(read, held, memory int64) string {
		return fmt.Sprintf("%s rows read, %s held, %s of memory", humanize.Comma(read), humanize.Comma(held), humanize.IBytes(uint64(memory)))
	}
	if e.Estimate != nil {
		lines = append(lines, "estimate: "+describe(e.Estimate.Read, e.Estimate.Held, e.Estimate.Memory))
	}
	if total := e.Root.Total(); total.Partitions > 0 {
		lines = append(lines, "measured: "+describe(total.Read, int64(total.Held), total.Memory)+", "+humanize.IBytes(uint64(total.Disk))+" on disk")
	}
	return lines
}

// String returns the mode, the operators as a tree, what they read and hold, and the advice.
func (e Explanation) String() string {
	var out strings.Builder
	out.WriteString("mode: " + e.Mode())
	if e.Rerun {
		out.WriteString(", because " + printable(e.Reason))
	} else if e.Reason != "" {
		out.WriteString(", but " + printable(e.Reason))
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
	for _, line := range e.figures() {
		out.WriteString(line + "\n")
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
	view := box(strings.TrimSuffix(e.Mode()+" view, because "+e.Reason, ", because "))
	if e.Root != nil {
		draw(e.Root, view)
	}
	for _, line := range e.figures() {
		box(strings.Replace(line, ":", "", 1))
	}
	for _, advice := range e.Advice {
		box("would help " + advice)
	}
	return out.String()
}
