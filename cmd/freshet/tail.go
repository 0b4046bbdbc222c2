package main

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/events"
)

func newTailCommand() *cobra.Command {
	var last, after uint64
	cmd := &cobra.Command{
		Use:   "tail [flags] DATABASE STREAM",
		Short: "Follow a stream of events",
		Long: `Print a stream's last events, and then each new one, until Ctrl-C.
Each is a line of JSON: {"seq": 7, "time": "...", "data": ...}. A persisted view's stream has the view's name.
The file is only read, and no consumer's offset moves.`,
		Example: `  freshet tail shop.db low-stock
  freshet tail --after 0 shop.db orders | jq .data`,
		Args: needs(false, "DATABASE", "STREAM"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return untilStopped(cmd.Context(), withDatabase(cmd, args[0], []ivm.Option{ivm.ReadOnly()}, func(db *ivm.DB) error {
				streams, err := events.Streams(cmd.Context(), db)
				if err != nil {
					return err
				}
				at := slices.IndexFunc(streams, func(s events.Stream) bool { return s.Name == args[1] })
				if at < 0 {
					return fmt.Errorf("there is no stream %q: 'freshet views' lists them", args[1])
				}
				if s := streams[at]; !cmd.Flags().Changed("after") {
					after = uint64(s.Head) - min(last, uint64(s.Head-s.Trimmed))
				}
				return whileRead(cmd, func(ctx context.Context) error {
					for event, err := range events.Follow(ctx, db, args[1], int64(min(after, math.MaxInt64))) {
						if err == nil {
							err = printJSONLine(cmd.OutOrStdout(), event)
						}
						if err != nil {
							return err
						}
					}
					return nil
				})
			}))
		},
	}
	cmd.Flags().Uint64VarP(&last, "last", "n", 10, "begin with this many of the latest events")
	cmd.Flags().Uint64Var(&after, "after", 0, "begin after the event with this number")
	cmd.MarkFlagsMutuallyExclusive("last", "after")
	return cmd
}
