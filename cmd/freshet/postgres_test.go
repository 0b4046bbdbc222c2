package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
)

func TestALongCopyPrintsItsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			cmd    cobra.Command
			stderr strings.Builder
		)
		cmd.SetErr(&stderr)
		progress := progressLines(&cmd)
		for rows := range int64(20) {
			progress(rows, 20)
			time.Sleep(300 * time.Millisecond)
		}
		require.Equal(t, "freshet: copied 2 of about 20 rows\nfreshet: copied 19 of about 20 rows\n", stderr.String())
	})
}
