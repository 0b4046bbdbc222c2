// Command freshet watches SQL queries on a SQLite file, and replays recorded streams of changes.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/internal/wire"
)

func newRoot() *cobra.Command {
	root := &cobra.Command{Use: "freshet", Short: "Live SQL queries on SQLite", SilenceUsage: true, SilenceErrors: true}
	// commands
	return root
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newRoot().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "freshet:", wire.Readable(err.Error()))
		os.Exit(1)
	}
}
