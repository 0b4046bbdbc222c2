package terminal

import (
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Progress is a bar that appears on a terminal once some work has taken a while.
type Progress struct {
	screen *Screen
	label  string
	done   atomic.Uint64 // the bits of a fraction; NaN while that is not known
	stop   func()

	mu      sync.Mutex // covers the rest, and the terminal
	visible bool
	midLine bool // other output has stopped within a line, which the bar must not erase
}

// StartProgress starts a bar on out, if that is a terminal. The caller must Stop it.
func StartProgress(out io.Writer, label string) *Progress {
	const patience, every = 500 * time.Millisecond, 100 * time.Millisecond
	p := &Progress{screen: NewScreen(out), label: label, stop: func() {}}
	p.Set(math.NaN())
	if !p.screen.Live() {
		return p
	}
	quit, start := make(chan struct{}), time.Now()
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for wait := patience; ; wait = every {
			select {
			case <-quit:
				return
			case <-time.After(wait):
				p.draw(time.Since(start))
			}
		}
	})
	p.stop = sync.OnceFunc(func() {
		close(quit)
		drawing.Wait()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.eraseLocked()
	})
	return p
}

// Set says what part of the work is done. Until it is called, the bar only shows that time passes.
func (p *Progress) Set(done float64) { p.done.Store(math.Float64bits(done)) }

// Stop takes the bar away. It may be called twice.
func (p *Progress) Stop() { p.stop() }

func (p *Progress) draw(elapsed time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.midLine {
		line := bar(p.label, math.Float64frombits(p.done.Load()), elapsed)
		p.visible = true
		fmt.Fprint(p.screen.out, "\r", line.render(max(p.screen.Size().Width-1, 1), false), eraseLine)
	}
}

func bar(label string, done float64, elapsed time.Duration) Line {
	const cells, block = 24, 4
	var (
		from, to int
		share    string
	)
	if math.IsNaN(done) {
		from = int(elapsed/(100*time.Millisecond)) % (cells - block + 1)
		to = from + block
	} else {
		done = min(done, 1)
		to, share = int(done*cells), fmt.Sprintf(" %3d%%", int(done*100))
	}
	filled := strings.Repeat("░", from) + strings.Repeat("█", to-from) + strings.Repeat("░", cells-to)
	return Text(Plain, fmt.Sprintf("%s %s%s %s", label, filled, share, elapsed.Truncate(time.Second)))
}

func (p *Progress) eraseLocked() {
	if p.visible {
		p.visible = false
		fmt.Fprint(p.screen.out, "\r", eraseLine)
	}
}

// Around returns a writer on out that keeps clear of the bar, if both are on a terminal.
func (p *Progress) Around(out io.Writer) io.Writer {
	if !p.screen.Live() || !NewScreen(out).Live() {
		return out
	}
	return around{p, out}
}

type around struct {
	progress *Progress
	out      io.Writer
}

func (a around) Write(text []byte) (int, error) {
	a.progress.mu.Lock()
	defer a.progress.mu.Unlock()
	if len(text) > 0 {
		a.progress.eraseLocked()
		a.progress.midLine = text[len(text)-1] != '\n'
	}
	return a.out.Write(text)
}
