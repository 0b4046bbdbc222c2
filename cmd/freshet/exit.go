package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/cmd/freshet/internal/terminal"
)

// Exit statuses. The last two are what a shell reports of a program that the signal has killed.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
	exitClosedPipe  = 141
)

// usageError is a mistake in the command line itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exit reports a command's error, and returns the exit status.
func exit(ctx context.Context, cmd *cobra.Command, err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, syscall.EPIPE):
		return exitClosedPipe
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return exitInterrupted
	}
	printError(cmd, err)
	if errors.As(err, &usageError{}) {
		cmd.PrintErrf("Usage: %s\nRun '%s --help' for more.\n", cmd.UseLine(), cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}

// printError writes an error, which may quote users' text, to standard error.
func printError(cmd *cobra.Command, err error) {
	cmd.PrintErrln("freshet:", terminal.EscapeLines(hidePasswords(strings.TrimSpace(err.Error()))))
}

// untilStopped is for a command that runs until Ctrl-C, which is then no failure.
func untilStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// needs is a cobra.PositionalArgs that names what is missing. Unless more, it takes no further arguments.
func needs(more bool, names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("missing %s", strings.Join(names[len(args):], " and "))
		case len(args) > len(names) && !more:
			return fmt.Errorf("unexpected argument %q", strings.TrimPrefix(args[len(names)], shieldMark))
		}
		return nil
	}
}
