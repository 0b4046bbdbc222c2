package report

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"time"
)

// Chart is a time for each of some engines on each of some workloads.
type Chart struct {
	Title   string
	Engines []string
	Rows    []ChartRow
}

// ChartRow is one workload. A time of 0 is not drawn.
type ChartRow struct {
	Name  string
	Times []time.Duration // one for each engine
}

// Engines differ in shape as well as in colour.
var marks = []struct{ colour, path string }{
	{"#0969da", "m-6.5 0a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0"},
	{"#6e7781", "m-4.5-4.5h9v9h-9z"},
	{"#d4570a", "m0-6 6 10.5h-12z"},
	{"#1a7f37", "m0-6.5 6.5 6.5-6.5 6.5-6.5-6.5z"},
}

// SVG draws the times as dots on a logarithmic axis. It has a background of its own, since an image
// cannot know its page's.
func (c Chart) SVG() []byte {
	const width, left, right, top, rowHeight, bottom = 820, 120, 780, 76, 26, 36
	low, high := math.Inf(1), math.Inf(-1) // powers of ten of a nanosecond
	for _, row := range c.Rows {
		for _, t := range row.Times {
			if power := math.Log10(float64(t)); t > 0 {
				low, high = min(low, math.Floor(power)), max(high, math.Floor(power)+1)
			}
		}
	}
	x := func(power float64) float64 { return left + (power-low)/(high-low)*(right-left) }
	axis := top + rowHeight*len(c.Rows)

	var b bytes.Buffer
	draw := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	mark := func(engine int, x float64, y int, title string) {
		draw(`<path d="M%.1f %d%s" fill="%s" stroke="#fff"><title>%s</title></path>`, x, y, marks[engine].path, marks[engine].colour, html.EscapeString(title))
	}
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" role="img" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">`, width, axis+bottom)
	draw(`<title>%s</title>`, html.EscapeString(c.Title))
	draw(`<rect width="100%%" height="100%%" rx="8" fill="#fff"/>`)
	draw(`<text x="16" y="28" font-size="15" font-weight="600">%s</text>`, html.EscapeString(c.Title))
	for i, engine := range c.Engines {
		mark(i, float64(left+170*i), 54, engine)
		draw(`<text x="%d" y="59">%s</text>`, left+170*i+12, html.EscapeString(engine))
	}
	for i := 0; i < len(c.Rows); i += 2 {
		draw(`<rect x="8" y="%d" width="%d" height="%d" fill="#f3f5f7"/>`, top+i*rowHeight, width-16, rowHeight)
	}
	for power := low; power <= high; power++ {
		draw(`<path d="M%.1f %dV%d" stroke="#d0d7de"/>`, x(power), top, axis+4)
		draw(`<text x="%.1f" y="%d" text-anchor="middle">%s</text>`, x(power), axis+20, time.Duration(math.Pow10(int(power))))
	}
	for i, row := range c.Rows {
		y := top + i*rowHeight + rowHeight/2
		draw(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-12, y+4, html.EscapeString(row.Name))
		for engine, t := range row.Times {
			if t > 0 {
				mark(engine, x(math.Log10(float64(t))), y, c.Engines[engine]+": "+Time(t))
			}
		}
	}
	draw(`</svg>`)
	return b.Bytes()
}
