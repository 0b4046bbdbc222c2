package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/replica"
)

func newPublishCommand() *cobra.Command {
	var (
		n       natsFlags
		options replica.PublishOptions
		unpin   bool
	)
	cmd := &cobra.Command{
		Use:   "publish [flags] DATABASE [TABLE...]",
		Short: "Send a file's commits to NATS JetStream, for followers",
		Long: `Send each commit of the named tables and views, or of all, to a JetStream stream, until Ctrl-C.
Any program may write to the file, and none waits for NATS. A second publisher of the same
stream stands by, and takes over when the first stops. The file is put in WAL mode.

The file gets one small table, _freshet_publisher. On Ctrl-C a copy of the published tables is saved
beside it, so that the next publisher sends only what has changed. After a crash, followers load a
snapshot. --unpin removes the table and the copy.

A backup or a copy that may lack some of the stream's commits is refused. --start-over publishes
it all the same, and followers lose what it lacks.`,
		Example: `  freshet publish app.db
  freshet publish --server tls://nats.example.com --creds app.creds app.db issue comment
  freshet publish --unpin app.db`,
		Args: needs(true, "DATABASE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if unpin && len(args) > 1 {
				return usagef("--unpin is for a whole stream, and takes no tables")
			}
			options.Stream, options.Tables = n.stream, args[1:]
			log := replicationLogger(cmd)
			logged := []ivm.Option{ivm.Logger(log)}
			if unpin {
				return withDatabase(cmd, args[0], append(logged, keepJournalMode), func(db *ivm.DB) error {
					return replica.Unpin(cmd.Context(), db, n.stream)
				})
			}
			nc, err := n.connect(cmd, log)
			if err != nil {
				return err
			}
			defer nc.Close()
			check := func(db *ivm.DB) error { // Publish checks all that it is given before it writes
				if _, err := replica.Publish(cmd.Context(), db, nc, options); !errors.Is(err, ivm.ErrReadOnly) {
					return err
				}
				return nil
			}
			return withWAL(cmd, args[0], logged, check, func(db *ivm.DB) error {
				publisher, err := replica.Publish(cmd.Context(), db, nc, options)
				if err != nil {
					return err
				}
				select {
				case <-cmd.Context().Done():
				case <-publisher.Done():
				}
				err = publisher.Close()
				if errors.Is(err, replica.ErrBehind) || errors.Is(err, replica.ErrOtherDatabase) {
					return fmt.Errorf("%w (see --start-over)", err)
				}
				return err
			})
		},
	}
	n.addFlags(cmd)
	cmd.Flags().IntVar(&options.Replicas, "replicas", 0, "copies of a new stream; by default 3 on a cluster, and otherwise 1")
	cmd.Flags().Int64Var(&options.Retain, "retain", replica.DefaultRetain, "`BYTES` of batches between snapshots")
	cmd.Flags().BoolVar(&unpin, "unpin", false, "remove what the file keeps for the stream, and exit")
	cmd.Flags().BoolVar(&options.StartOver, "start-over", false, "replace the followers' rows, even if the file is behind the stream or unknown to it")
	cmd.MarkFlagsMutuallyExclusive("unpin", "start-over")
	return cmd
}
