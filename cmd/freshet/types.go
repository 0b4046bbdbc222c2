package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/cmd/freshet/internal/typescript"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
)

func newTypesCommand() *cobra.Command {
	var out typescript.File
	cmd := &cobra.Command{
		Use:   "types [flags] DATABASE QUERIES.sql",
		Short: "Write TypeScript types for a file's named queries",
		Long: `Write the parameters and rows of the queries that "freshet serve" would serve, as the
TypeScript interface Queries. With connect<Queries>(url), the browser client checks names
and parameters, and knows its rows. No query is run, and the file is left untouched.`,
		Example: `  freshet types app.db queries.sql > src/queries.ts`,
		Args:    needs(false, "DATABASE", "QUERIES.sql"),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := readQueries(cmd, args[1])
			if err != nil {
				return err
			}
			return withDatabase(cmd, args[0], []ivm.Option{ivm.ReadOnly()}, func(db *ivm.DB) error {
				return writeTypes(cmd, db, file, &out)
			})
		},
	}
	cmd.Flags().BoolVar(&out.BigInt, "bigint", false, "type integers as number | bigint, for data that passes 2^53")
	return cmd
}

func writeTypes(cmd *cobra.Command, db *ivm.DB, file *queryFile, out *typescript.File) error {
	file, err := file.check(cmd.Context(), db)
	if err != nil {
		return err
	}
	file.reportLeftOut(cmd)
	for _, q := range file.queries {
		if q.LeftOut != nil {
			continue
		}
		var optional []string
		for _, p := range q.Params {
			if p.Optional {
				optional = append(optional, p.Key)
			}
		}
		signature, err := engine.Of(db).Signature(cmd.Context(), q.SQL, optional)
		if err != nil {
			return fmt.Errorf("query %q: %w", q.Name, err)
		}
		out.Add(q, signature)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), out.String())
	return err
}
