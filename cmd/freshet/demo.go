package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/cmd/freshet/internal/demo"
	"github.com/freshet-db/freshet/cmd/freshet/internal/terminal"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

func newDemoCommand() *cobra.Command {
	var web bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch two views of a busy issue tracker",
		Long: `Make a small issue tracker in a temporary database, write to it, and show two live views:
the top issues with their latest comments, and totals by status.

On a terminal it runs until Ctrl-C. Otherwise it prints a few steps and ends.`,
		Example: "  freshet demo\n  freshet demo --web",
		Args:    needs(false),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withDatabase(cmd, ":memory:", nil, func(db *ivm.DB) error {
				if err := demo.Setup(cmd.Context(), db); err != nil {
					return err
				}
				if web {
					return serveDemo(cmd, db)
				}
				return showDemo(cmd, db)
			})
		},
	}
	cmd.Flags().BoolVar(&web, "web", false, "serve a live board beside the inspector, on loopback, until Ctrl-C")
	return cmd
}

func showDemo(cmd *cobra.Command, db *ivm.DB) error {
	ctx := cmd.Context()
	var views []*engine.View
	for _, query := range []string{demo.Top, demo.Totals} {
		view, err := engine.Of(db).Watch(ctx, query, nil)
		if err != nil {
			return err
		}
		views = append(views, view)
	}
	b := newBoard([]string{"Top issues, each with its latest comments", "Totals by status"}, views...)
	if screen := terminal.NewScreen(cmd.OutOrStdout()); !screen.Live() {
		return printDemo(ctx, db, b, screen)
	}
	return withTraffic(ctx, db, func(ctx context.Context) error {
		return b.show(ctx, cmd, "+ entered  - left  ~ changed  ↑↓ moved · Ctrl-C stops")
	})
}

// withTraffic writes to the tracker while show runs. If either ends, so does the other.
func withTraffic(ctx context.Context, db *ivm.DB, show func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	traffic := make(chan error)
	go func() {
		err := demo.Traffic(ctx, db)
		stop()
		traffic <- err
	}()
	err := show(ctx)
	stop()
	return errors.Join(err, <-traffic)
}

// printDemo prints the board, and then again after each of a few writes.
func printDemo(ctx context.Context, db *ivm.DB, b *board, screen *terminal.Screen) error {
	const writes = 4
	follower, err := engine.Follow(b.views...)
	if err != nil {
		return err
	}
	defer follower.Stop()
	users, heading := demo.NewUsers(), "At the start"
	for i := 0; ; i++ {
		snapshots, _, err := follower.Read(ctx, true)
		if err != nil {
			return err
		}
		b.update(snapshots, nil)
		frame := append([]terminal.Line{terminal.Text(terminal.Plain, "== "+heading), {}}, b.lines(terminal.Size{}, "")...)
		if err := screen.Draw(frame); err != nil || i == writes {
			return err
		}
		heading, err = users.Write(ctx, db)
		if err != nil {
			return err
		}
	}
}
