// Command freshet watches SQL queries on a SQLite file, and records and replays streams of changes.
package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

// version is set by the linker in a release build.
var version string

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "freshet",
		Short: "Live SQL queries on SQLite",
		Long:  "Freshet keeps a SELECT on a SQLite file up to date, whichever program writes to the file.",
		Example: `  freshet demo
  freshet watch app.db 'SELECT status, count(*) FROM issue GROUP BY status'`,
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		root.Version = info.Main.Version
	}
	root.AddCommand(newWatchCommand())
	root.AddCommand(newReplayCommand())
	root.AddCommand(newRecordCommand())
	root.AddCommand(newExplainCommand())
	root.AddCommand(newDemoCommand())
	root.AddCommand(newUninstallCommand())
	root.AddCommand(newServeCommand())
	root.AddCommand(newTypesCommand())
	root.AddCommand(newPublishCommand())
	root.AddCommand(newFollowCommand())
	root.AddCommand(newViewsCommand())
	root.AddCommand(newTailCommand())
	root.AddCommand(newSlotsCommand())
	root.AddCommand(newDropSlotCommand())
	return root
}

// run runs a command line, without the program's name, and returns the exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root, started := newRoot(), false
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		unshield(args)
		if err := cmd.ValidateRequiredFlags(); err != nil {
			return err
		}
		err := cmd.ValidateFlagGroups()
		started = err == nil
		return err
	}
	root.SetArgs(shield(root, args))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = usageError{err}
	}
	return exit(ctx, cmd, err)
}

func main() {
	// Signals end the context and a closed pipe fails the write, so that the database is always closed.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
