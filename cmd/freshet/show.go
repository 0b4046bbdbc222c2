package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/cmd/freshet/internal/terminal"
	"github.com/freshet-db/freshet/internal/engine"
)

// board is some views, drawn as tables one above the other.
type board struct {
	views  []*engine.View
	titles []string // of each view; nil for none
	tables []terminal.Table
	err    error // why the tables are out of date
}

func newBoard(titles []string, views ...*engine.View) *board {
	return &board{views: views, titles: titles, tables: make([]terminal.Table, len(views))}
}

func (b *board) update(snapshots []*engine.Snapshot, err error) {
	b.err = err
	if err == nil {
		for i, snapshot := range snapshots {
			b.tables[i].Update(snapshot)
		}
	}
}

func (b *board) unmark() {
	for i := range b.tables {
		b.tables[i].Unmark()
	}
}

// lines draws the board, and ends its last line with a note. The first table gets the room that the others leave.
func (b *board) lines(room terminal.Size, note string) (lines []terminal.Line) {
	status := b.tables[0].Summary() + note
	if b.titles != nil {
		status = note
	}
	if b.err != nil {
		lines = append(lines, terminal.Text(terminal.Red, "out of date: "+b.err.Error()))
	}
	if status != "" {
		lines = append(lines, terminal.Text(terminal.Faint, status))
	}
	for i := len(b.tables) - 1; i >= 0; i-- {
		var above, below []terminal.Line
		if b.titles != nil {
			above = []terminal.Line{terminal.Text(terminal.Bold, b.titles[i])}
			if len(lines) > 0 {
				below = []terminal.Line{{}}
			}
		}
		left := room
		if room.Height > 0 {
			left.Height = max(room.Height-len(above)-len(below)-len(lines), 1)
		}
		lines = append(append(append(above, b.tables[i].Lines(left)...), below...), lines...)
	}
	return lines
}

// show draws the board at each change until the context ends. On a terminal it draws in place, at most
// at a rate that the eye can follow, and lets marks fade.
func (b *board) show(ctx context.Context, cmd *cobra.Command, note string) (err error) {
	const frameEvery, resizeEvery, marksLast = 50 * time.Millisecond, 200 * time.Millisecond, 5 * time.Second
	screen := terminal.NewScreen(cmd.OutOrStdout())
	if !screen.Live() {
		return follow(ctx, cmd, b.views[0], func(snapshot *engine.Snapshot) error {
			b.update([]*engine.Snapshot{snapshot}, nil)
			return screen.Draw(b.lines(terminal.Size{}, ""))
		})
	}
	ctx, cancel := context.WithCancel(ctx)
	steps := make(chan func())
	defer func() {
		for cancel(); <-steps != nil; {
		}
		b.unmark()
		err = errors.Join(err, screen.Close(b.lines(screen.Size(), "")))
	}()
	go func() {
		defer close(steps)
		for step, err := range engine.Steps(ctx, b.views...) {
			if snapshots := append([]*engine.Snapshot{}, step.Snapshots...); ctx.Err() == nil {
				steps <- func() { b.update(snapshots, err) }
				time.Sleep(frameEvery)
			}
		}
	}()
	var (
		size terminal.Size
		fade <-chan time.Time
	)
	for err == nil {
		select {
		case update, ok := <-steps:
			if !ok {
				return nil
			}
			update()
			fade = time.After(marksLast)
		case <-fade:
			b.unmark()
		case <-time.After(resizeEvery):
			if screen.Size() == size {
				continue
			}
		}
		size = screen.Size()
		err = screen.Draw(b.lines(size, note))
	}
	return err
}

// follow passes each result of a view to print until the context ends. It outlasts a failure of the view,
// which a migration may cause, and reports that on standard error.
func follow(ctx context.Context, cmd *cobra.Command, view *engine.View, print func(*engine.Snapshot) error) error {
	for step, err := range engine.Steps(ctx, view) {
		switch {
		case ctx.Err() != nil:
		case err != nil:
			printError(cmd, errors.New("the view has no result for now: "+err.Error()))
		default:
			if err := print(step.Snapshots[0]); err != nil {
				return err
			}
		}
	}
	return nil
}
