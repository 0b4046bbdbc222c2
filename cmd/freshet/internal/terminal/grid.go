package terminal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/freshet-db/freshet/internal/value"
)

// grid lays rows out in columns.
type grid struct {
	names   []string
	room    Size
	rows    []row
	columns []column
}

type row struct {
	values, old value.Row
	mark        span
	style       Style
	gone        bool

	cells  [][]cell // of each value
	height int
}

// heading names a column of the grid: one of the result's, and a member of it if it is nested.
type heading struct {
	at     int
	member string
}

type column struct {
	heading
	width   int
	numeric bool
}

const (
	gap       = "  "
	narrowest = 6   // cells that a column is squeezed to, before the last ones are cut off instead
	widest    = 120 // cells that a column is padded to off a terminal, or one long value would swell every row
)

func (g *grid) add(r row) {
	r.cells, r.height = make([][]cell, len(r.values)), 1
	g.rows = append(g.rows, r)
}

// lines draws the heading and the rows that fit, of a result that has total.
func (g *grid) lines(widths map[heading]int, total int) []Line {
	for at := range g.names {
		if !g.spreadColumn(at, 0) {
			g.spreadColumn(at, mostDepth)
		}
	}
	g.measure(widths)
	g.squeeze()
	lines := g.headings()
	top := len(lines)
	for _, r := range g.rows {
		rest := total
		if !r.gone {
			rest--
		}
		free := g.room.Height - len(lines) - min(rest, 1)                           // a line is kept to say that more follow
		if g.room.Height > 0 && r.height > free && (len(lines) > top || free < 1) { // only the first is shown in part
			break
		}
		drawn := g.draw(r)
		if g.room.Height > 0 {
			drawn = drawn[:min(len(drawn), free)]
		}
		lines, total = append(lines, drawn...), rest
	}
	if total > 0 {
		lines = append(lines, Text(Faint, fmt.Sprintf("  %s%d more", ellipsis, total)))
	}
	return lines
}

// spreadColumn makes the cells of one of the result's columns, unless they would have too many members.
func (g *grid) spreadColumn(at, depth int) bool {
	var members []string
	limits := g.room
	if limits.Height > 0 {
		limits.Height = max(limits.Height/3, 3)
	}
	spreaders, heights := make([]spreader, len(g.rows)), make([]int, len(g.rows))
	for i, r := range g.rows {
		spreaders[i].limits = limits
		heights[i] = spreaders[i].spread(r.values[at], r.old[at], "", 0, depth)
		for _, c := range spreaders[i].cells {
			if isNull := c.member == "" && c.faint; !isNull && !slices.Contains(members, c.member) {
				members = append(members, c.member)
				if len(members) > mostMembers {
					return false
				}
			}
		}
	}
	if members == nil {
		members = []string{""}
	}
	for _, member := range members {
		g.columns = append(g.columns, column{heading: heading{at, member}})
	}
	for i := range g.rows {
		for j, c := range spreaders[i].cells {
			if !slices.Contains(members, c.member) { // a NULL in place of a nested result
				spreaders[i].cells[j].member = members[0]
			}
		}
		g.rows[i].cells[at], g.rows[i].height = spreaders[i].cells, max(g.rows[i].height, heights[i])
	}
	return true
}

func (g *grid) measure(widths map[heading]int) {
	for i := range g.columns {
		c, text := &g.columns[i], false
		c.width = max(uniseg.StringWidth(c.member), widths[c.heading], 1)
		for _, r := range g.rows {
			for _, cell := range r.cells[c.at] {
				if cell.member == c.member {
					c.width = max(c.width, uniseg.StringWidth(cell.text))
					c.numeric, text = c.numeric || cell.number, text || !cell.number && !cell.faint
				}
			}
		}
		c.numeric = c.numeric && !text
		if i+1 == len(g.columns) || g.columns[i+1].at != c.at {
			c.width += max(uniseg.StringWidth(Escape(g.names[c.at]))-g.span(c.at), 0)
		}
		widths[c.heading] = c.width
	}
}

// span returns the width of all the members of one of the result's columns.
func (g *grid) span(at int) int {
	width := -len(gap)
	for _, c := range g.columns {
		if c.at == at {
			width += c.width + len(gap)
		}
	}
	return width
}

// squeeze narrows the widest columns until all fit. It spares numbers, which a cut would make unreadable.
func (g *grid) squeeze() {
	if g.room.Width == 0 {
		for i, c := range g.columns {
			g.columns[i].width = min(c.width, widest)
		}
		return
	}
	fits := func(most int) bool {
		width := 0
		for _, c := range g.columns {
			width += len(gap) + c.within(most)
		}
		return width <= g.room.Width
	}
	most := g.room.Width
	for most > narrowest && !fits(most) {
		most--
	}
	for i, c := range g.columns {
		g.columns[i].width = c.within(most)
	}
}

func (c column) within(most int) int {
	const longestNumber = 22
	if c.numeric {
		most = max(most, longestNumber)
	}
	return min(c.width, most)
}

// put adds text to a line in a given width, and then a gap. Off a terminal, longer text runs over.
func (g *grid) put(line *Line, style Style, text string, width int, right bool) {
	if g.room.Width > 0 {
		text = cut(text, width)
	}
	padding := strings.Repeat(" ", max(width-uniseg.StringWidth(text), 0))
	if right {
		line.add(Plain, padding)
		padding = ""
	}
	line.add(style, text)
	line.add(Plain, padding+gap)
}

func (g *grid) headings() []Line {
	names, members, rule := Text(Plain, gap), Text(Plain, gap), Text(Plain, gap)
	nested := false
	for i, c := range g.columns {
		if i == 0 || g.columns[i-1].at != c.at {
			g.put(&names, Bold, Escape(g.names[c.at]), g.span(c.at), c.numeric && c.member == "")
			g.put(&rule, Faint, strings.Repeat("─", g.span(c.at)), g.span(c.at), false)
		}
		g.put(&members, Faint, c.member, c.width, c.numeric)
		nested = nested || c.member != ""
	}
	if nested {
		return []Line{names, members, rule}
	}
	return []Line{names, rule}
}

func (g *grid) draw(r row) []Line {
	lines := make([]Line, r.height)
	for i := range lines {
		lines[i] = Text(Plain, gap)
	}
	lines[0] = Line{[]span{r.mark, {" ", Plain}}}
	for _, c := range g.columns {
		cells := make([]cell, r.height)
		for _, cell := range r.cells[c.at] {
			if cell.member == c.member {
				cells[cell.line] = cell
			}
		}
		for i, cell := range cells {
			style := r.style
			if cell.fresh && style == Plain {
				style = yellow
			} else if cell.faint && style == Plain {
				style = Faint
			}
			g.put(&lines[i], style, cell.text, c.width, c.numeric)
		}
	}
	return lines
}
