package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/cmd/freshet/internal/terminal"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/events"
	"github.com/freshet-db/freshet/ivm/persist"
)

// inventory is what a file holds that outlives its processes.
type inventory struct {
	Views     []persist.Info  `json:"views"`
	Streams   []events.Stream `json:"streams"`
	Consumers []events.Status `json:"consumers"`
}

func newViewsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "views [flags] DATABASE",
		Short: "List persisted views, streams, and each consumer's lag",
		Long: `List a file's persisted views, its streams of events, and their consumers.
A consumer's lag is the number of events that it has yet to handle. The file is only read.`,
		Example: `  freshet views shop.db
  freshet views --json shop.db | jq '.consumers[] | select(.lag > 1000)'`,
		Args: needs(false, "DATABASE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withDatabase(cmd, args[0], []ivm.Option{ivm.ReadOnly()}, func(db *ivm.DB) error {
				views, err := persist.List(cmd.Context(), db)
				if err != nil {
					return err
				}
				streams, err := events.Streams(cmd.Context(), db)
				if err != nil {
					return err
				}
				consumers, err := events.Consumers(cmd.Context(), db)
				if err != nil {
					return err
				}
				found := inventory{append([]persist.Info{}, views...), append([]events.Stream{}, streams...), append([]events.Status{}, consumers...)}
				if asJSON {
					return printJSONLine(cmd.OutOrStdout(), found)
				}
				return found.print(cmd.OutOrStdout())
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, `print {"views": [...], "streams": [...], "consumers": [...]}`)
	return cmd
}

// printJSONLine prints v on one line, with nothing in it that a terminal would obey.
func printJSONLine(out io.Writer, v any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := out.Write(append(result.AppendValue(nil, value.JSON(text.String())), '\n'))
	return err
}

func (in inventory) print(out io.Writer) error {
	if len(in.Views)+len(in.Streams)+len(in.Consumers) == 0 {
		_, err := fmt.Fprintln(out, "No persisted views, streams or consumers.")
		return err
	}
	table, gap := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), ""
	line := func(index int, heading string, cells ...any) {
		if index == 0 {
			fmt.Fprintln(table, gap+heading)
			gap = "\n"
		}
		texts := make([]string, len(cells))
		for i, cell := range cells {
			texts[i] = terminal.Escape(fmt.Sprint(cell))
		}
		fmt.Fprintln(table, strings.Join(texts, "\t"))
	}
	for i, v := range in.Views {
		line(i, "VIEW\tROWS\tCHANGED\tQUERY", v.Name, v.Len, v.Updated.Format(time.RFC3339), strings.Join(strings.Fields(v.Query), " "))
	}
	for i, s := range in.Streams {
		line(i, "STREAM\tSOURCE\tHEAD\tKEPT", s.Name, s.Source, s.Head, s.Head-s.Trimmed)
	}
	for i, c := range in.Consumers {
		state := "ok"
		if c.Behind {
			state = "behind retention"
		} else if c.Attempts > 0 {
			cause, _, _ := strings.Cut(c.Error, "\n")
			state = fmt.Sprintf("attempt %d failed: %s", c.Attempts, cause)
		}
		line(i, "CONSUMER\tSTREAM\tOFFSET\tLAG\tDEAD\tSTATE", c.Name, c.Stream, c.Offset, c.Lag, c.DeadLetters, state)
	}
	return table.Flush()
}
