package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/ivm/postgres"
)

func newSlotsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "slots URL",
		Short:   "List followers' slots in a Postgres database, and the WAL that each holds",
		Example: "  freshet slots postgres://localhost/app",
		Args:    needs(false, "URL"),
		RunE: func(cmd *cobra.Command, args []string) error {
			slots, err := postgres.Slots(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			out := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(out, "slot\tstate\tWAL held")
			for _, slot := range slots {
				fmt.Fprintf(out, "%s\t%s\t%s\n", slot.Name, slotState(slot), humanize.IBytes(uint64(max(0, slot.Held))))
			}
			return out.Flush()
		},
	}
}

func slotState(slot postgres.Slot) string {
	switch {
	case slot.Lost:
		return "lost"
	case slot.Temporary:
		return "temporary"
	case slot.Active:
		return "following"
	}
	return "stopped"
}

func newDropSlotCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "drop-slot URL NAME",
		Short: "Drop a stopped follower's slot, so that Postgres keeps no more WAL for it",
		Long: `Drop the slot that --slot has made, and its publication. The file stays, and its tables are
copied again if it follows again.`,
		Example: "  freshet drop-slot postgres://localhost/app board",
		Args:    needs(false, "URL", "NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return postgres.DropSlot(cmd.Context(), args[0], args[1])
		},
	}
}
